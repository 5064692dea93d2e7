/* Holds every thread of a process still with ptrace.
 *
 * Threads are seized, never sent SIGSTOP, so the kernel lets them run on if we are killed.
 *
 * The tracer is a thread that lasts for one pause. PTRACE_DETACH fails on a tracee that has not
 * stopped yet or that was killed, and only the end of its tracer frees such a one. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "target/target.h"

typedef struct {
    int tid;
    bool stopped;
    int signal;         /* that it was about to take; delivered on release */
    bool has_registers; /* only the tracer can ask for them */
    hs_gregset gregset;
    hs_fpregset fpregset;
} hs_tracee;

typedef struct {
    HS_VEC(hs_tracee) tracees;
    hs_arena arena;
    int pid;
    int owner, thread_id; /* our own process, and the tracer in it; 0 if nothing is held */
    pthread_t thread;
    sem_t settled, released;
    hs_pause_log *log;
    uint64_t began, deadline, ended; /* by hs_monotonic_nanos */
    atomic_bool reached_limit;
    hs_error failure;       /* why the process could not be held */
    atomic_bool was_let_go; /* before hs_tracer_release; ask after a read */
} hs_tracer;

/* One of a stopped thread's register sets, by its note's type. Only its tracer may ask. */
bool hs_read_regset(int tid, unsigned type, void *out, size_t size);

/* On failure nothing stays held. The hold ends early if the process is killed, at the log's limit,
 * or if we are about to be suspended; see job_control.h. It is in the log once it is released. */
bool hs_tracer_hold(hs_tracer *tracer, int pid, hs_pause_log *log, hs_error *error);
void hs_tracer_release(hs_tracer *tracer);
/* Say that we let the process go for Ctrl-Z. Always false. */
bool hs_explain_suspension(int pid, hs_error *error);
/* The same for the log's limit. */
bool hs_explain_pause_limit(hs_error *error);
