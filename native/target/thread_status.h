/* What /proc/ID/status says of a thread on this machine. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

typedef struct {
    char state; /* 0 when the thread is gone */
    int tracer;
    int own_id;        /* in its own pid namespace, which is the id that the JVM records */
    bool in_namespace; /* below ours, so that the two ids can differ */
} hs_thread_status;

hs_thread_status hs_status_of(int tid);
bool hs_has_ended(int tid);

enum { HS_BLOCKED_ARGUMENTS = 6 };

typedef struct {
    int64_t system_call; /* negative outside any */
    uint64_t arguments[HS_BLOCKED_ARGUMENTS], sp, pc;
} hs_blocked_thread;

/* From /proc/PID/task/TID/syscall. False for a thread that runs. */
bool hs_read_blocked_thread(int pid, int tid, hs_blocked_thread *out);

/* In clock ticks since boot, which tells a process from a later one of its id. 0 if it is gone. */
uint64_t hs_start_time(int pid);

/* Say why `errno_value` kept us from the process, and what to do. Always false. */
bool hs_explain_denial(int pid, int errno_value, hs_error *error);
