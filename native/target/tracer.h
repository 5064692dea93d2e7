/* Holds every thread of a process still with ptrace.
 *
 * Threads are seized, never sent SIGSTOP, so the kernel lets them run on if we are killed. */
#pragma once

#include "base/arena.h"

typedef struct {
    int tid;
    bool stopped;
    int signal; /* that it was about to take; delivered on release */
} hs_tracee;

typedef struct {
    HS_VEC(hs_tracee) tracees;
    hs_arena arena;
} hs_tracer;

/* On failure nothing stays held. */
bool hs_tracer_hold(hs_tracer *tracer, int pid, hs_error *error);
void hs_tracer_release(hs_tracer *tracer);

/* A thread's id in its own pid namespace, which is the one that the JVM records. */
int hs_own_id(int tid);

/* Say why `errno_value` kept us from the process, and what to do. Always false. */
bool hs_explain_denial(int pid, int errno_value, hs_error *error);
