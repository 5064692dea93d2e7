#include "target/tracer.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

#include "base/map.h"

enum { STOP_TIMEOUT_SECONDS = 10, POLL_NANOSECONDS = 20000 };

typedef struct {
    char state; /* 0 when the thread is gone */
    int tracer, own_id;
} thread_status;

static thread_status status_of(int tid) {
    thread_status status = {.own_id = tid};
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", tid);
    FILE *file = fopen(line, "re");
    if (!file)
        return status;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, "State:\t", 7) == 0)
            status.state = line[7];
        if (strncmp(line, "TracerPid:", 10) == 0)
            status.tracer = (int)strtol(line + 10, NULL, 10);
        if (strncmp(line, "NSpid:\t", 7) == 0)
            status.own_id = (int)strtol(strrchr(line, '\t'), NULL, 10);
    }
    fclose(file);
    return status;
}

int hs_own_id(int tid) { return status_of(tid).own_id; }

static bool has_ended(int tid) {
    char state = status_of(tid).state;
    return state == 0 || state == 'Z' || state == 'X';
}

bool hs_explain_denial(int pid, int errno_value, hs_error *error) {
    if (errno_value == ENOENT || errno_value == ESRCH)
        return hs_error_set(error, HS_BAD_INPUT,
                            "there is no process %d. `jcmd -l` lists the running JVMs", pid);
    int tracer = status_of(pid).tracer;
    if (tracer)
        return hs_error_set(error, HS_BAD_INPUT,
                            "process %d is already traced by process %d. Use the `jvm` command in "
                            "that debugger, or detach it",
                            pid, tracer);
    return hs_error_set(error, HS_BAD_INPUT,
                        "no permission to trace process %d (%s). Run as root, or as the JVM's user "
                        "where kernel.yama.ptrace_scope is 0; a container needs CAP_SYS_PTRACE",
                        pid, strerror(errno_value));
}

static void seize(hs_tracer *tracer, int pid, int tid, hs_error *error) {
    /* Listed first, so that running out of memory cannot leave a thread held and forgotten. */
    HS_VEC_PUSH(&tracer->arena, error, &tracer->tracees, (hs_tracee){.tid = tid});
    if (error->status != HS_OK)
        return;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0) {
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
        return;
    }
    int reason = errno;
    tracer->tracees.count--;
    if (!has_ended(tid))
        hs_explain_denial(pid, reason, error);
}

static void seize_new_threads(hs_tracer *tracer, int pid, hs_map *seen, hs_error *error) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *tasks = opendir(path);
    if (!tasks) {
        hs_explain_denial(pid, errno, error);
        return;
    }
    for (const struct dirent *entry; error->status == HS_OK && (entry = readdir(tasks));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && !hs_map_get(seen, (uint64_t)tid) &&
            hs_map_put(seen, (uint64_t)tid, tracer, error))
            seize(tracer, pid, tid, error);
    }
    closedir(tasks);
}

/* True once the thread has stopped or ended. */
static bool has_settled(hs_tracee *tracee, int pid) {
    siginfo_t event = {0};
    /* WNOWAIT leaves a pending signal with the kernel, which delivers it even if we are killed. */
    if (waitid(P_PID, (id_t)tracee->tid, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL))
        return errno != EINTR;
    if (event.si_pid == 0)
        return tracee->tid == pid && has_ended(pid); /* an ended leader reports only at the last */
    if (event.si_code == CLD_TRAPPED) {
        tracee->stopped = true;
        tracee->signal = event.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : event.si_status;
    } else if (tracee->tid != pid) {
        waitpid(tracee->tid, NULL, __WALL);
    }
    return true;
}

static void wait_for_stops(hs_tracer *tracer, int pid, size_t first, hs_error *error) {
    time_t deadline = time(NULL) + STOP_TIMEOUT_SECONDS;
    for (size_t i = first; i < tracer->tracees.count; i++)
        while (!has_settled(&tracer->tracees.items[i], pid)) {
            if (time(NULL) > deadline) {
                hs_error_set(error, HS_BAD_INPUT,
                             "thread %d of process %d does not stop: it is blocked in the kernel "
                             "or frozen. Try again later",
                             tracer->tracees.items[i].tid, pid);
                break;
            }
            nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
        }
}

bool hs_tracer_hold(hs_tracer *tracer, int pid, hs_error *error) {
    HS_AUTO_MAP hs_map seen = {0};
    /* A thread can start another until it stops, so repeat until a pass finds none. */
    size_t known;
    do {
        known = seen.count;
        size_t first = tracer->tracees.count;
        seize_new_threads(tracer, pid, &seen, error);
        wait_for_stops(tracer, pid, first, error);
    } while (error->status == HS_OK && seen.count > known);
    if (tracer->tracees.count == 0)
        hs_explain_denial(pid, ESRCH, error);
    if (error->status != HS_OK)
        hs_tracer_release(tracer);
    return error->status == HS_OK;
}

void hs_tracer_release(hs_tracer *tracer) {
    HS_EACH (tracee, &tracer->tracees)
        ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal);
    hs_arena_free(&tracer->arena);
    *tracer = (hs_tracer){0};
}
