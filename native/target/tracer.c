#include "target/tracer.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "cpu/architecture.h"
#include "target/job_control.h"
#include "target/thread_status.h"

/* The other threads stand still meanwhile. One that only waits for a CPU is given longer. */
enum { BLOCKED_TIMEOUT_MILLISECONDS = 2000, STOP_TIMEOUT_MILLISECONDS = 10000 };
enum { POLL_NANOSECONDS = 20000, WATCH_NANOSECONDS = 20000000 };

static int64_t milliseconds(void) { return (int64_t)(hs_monotonic_nanos() / 1000000); }

static void nap(void) { nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL); }

bool hs_explain_suspension(int pid, hs_error *error) {
    return hs_error_set(error, HS_BAD_INPUT,
                        "hsprobe was suspended, so it let process %d run on, and what it had read "
                        "is out of date. Ask again",
                        pid);
}

bool hs_explain_pause_limit(hs_error *error) {
    return hs_error_set(error, HS_BAD_INPUT,
                        "the pause reached its limit, so the JVM was resumed. Give a higher "
                        "--max-pause, or max_pause in Python");
}

static void seize(hs_tracer *tracer, int tid, hs_error *error) {
    /* Listed first, so that running out of memory cannot leave a thread held and forgotten. */
    HS_VEC_PUSH(&tracer->arena, error, &tracer->tracees, (hs_tracee){.tid = tid});
    if (error->status != HS_OK)
        return;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0)
        return;
    int reason = errno;
    tracer->tracees.count--;
    if (!hs_has_ended(tid))
        hs_explain_denial(tracer->pid, reason, error);
}

static void seize_new_threads(hs_tracer *tracer, hs_map *seen, hs_error *error) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", tracer->pid);
    DIR *tasks = opendir(path);
    if (!tasks) {
        hs_explain_denial(tracer->pid, errno, error);
        return;
    }
    for (const struct dirent *entry; error->status == HS_OK && (entry = readdir(tasks));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && !hs_map_get(seen, (uint64_t)tid) &&
            hs_map_put(seen, (uint64_t)tid, tracer, error))
            seize(tracer, tid, error);
    }
    closedir(tasks);
}

bool hs_read_regset(int tid, unsigned type, void *out, size_t size) {
    return ptrace(PTRACE_GETREGSET, tid, (long)type, &(struct iovec){out, size}) == 0;
}

static bool read_gregset(int tid, hs_gregset *out) {
    const hs_linux_facts *kernel = &hs_host_architecture()->kernel;
    unsigned note = kernel->thread_pointer_note;
    return hs_read_regset(tid, NT_PRSTATUS, out, kernel->gregset_words * sizeof *out->words) &&
           (!note ||
            hs_read_regset(tid, note, out->words + kernel->gregset_words, sizeof *out->words));
}

/* True once the thread has stopped or ended. */
static bool has_settled(hs_tracee *tracee, int pid) {
    siginfo_t event = {0};
    /* WNOWAIT leaves a pending signal with the kernel, which delivers it even if we are killed. */
    if (waitid(P_PID, (id_t)tracee->tid, &event, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL))
        return errno != EINTR;
    if (event.si_pid == 0) /* an ended leader reports only at the last */
        return tracee->tid == pid && hs_has_ended(pid);
    if (event.si_code == CLD_TRAPPED) {
        tracee->stopped = true;
        tracee->signal = event.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : event.si_status;
        tracee->has_registers =
            read_gregset(tracee->tid, &tracee->gregset) &&
            hs_read_regset(tracee->tid, NT_FPREGSET, &tracee->fpregset, sizeof tracee->fpregset);
    } else if (tracee->tid != pid) {
        waitpid(tracee->tid, NULL, __WALL);
    }
    return true;
}

static bool is_overdue(hs_tracer *tracer) {
    if (hs_monotonic_nanos() >= tracer->deadline)
        tracer->reached_limit = true;
    return tracer->reached_limit;
}

static void wait_for_stop(hs_tracer *tracer, hs_tracee *tracee, int64_t start, hs_error *error) {
    while (!has_settled(tracee, tracer->pid) && error->status == HS_OK) {
        int64_t waited = milliseconds() - start;
        if (hs_stop_is_waiting())
            hs_explain_suspension(tracer->pid, error);
        else if (is_overdue(tracer))
            hs_explain_pause_limit(error);
        else if (waited > STOP_TIMEOUT_MILLISECONDS ||
                 (waited > BLOCKED_TIMEOUT_MILLISECONDS && hs_status_of(tracee->tid).state == 'D'))
            hs_error_set(error, HS_BAD_INPUT,
                         "thread %d of process %d does not stop: it is blocked in the kernel or "
                         "frozen, and /proc/%d/wchan says where. Try again later",
                         tracee->tid, tracer->pid, tracee->tid);
        else
            nap();
    }
}

/* A seized thread runs on, so the pause begins only here. */
static void interrupt_from(hs_tracer *tracer, size_t first) {
    const hs_pause_log *log = tracer->log;
    if (!tracer->began) {
        tracer->began = hs_monotonic_nanos();
        tracer->deadline =
            log->limit ? tracer->began + log->limit - hs_min(log->limit, log->total) : UINT64_MAX;
    }
    for (size_t i = first; i < tracer->tracees.count; i++)
        ptrace(PTRACE_INTERRUPT, tracer->tracees.items[i].tid, NULL, NULL);
}

static void stop_all(hs_tracer *tracer, hs_error *error) {
    HS_AUTO_MAP hs_map seen = {0};
    /* A thread can start another until it stops, so repeat until a pass finds none. */
    size_t known;
    do {
        known = seen.count;
        size_t next = tracer->tracees.count;
        seize_new_threads(tracer, &seen, error);
        interrupt_from(tracer, next);
        for (int64_t start = milliseconds(); next < tracer->tracees.count; next++)
            wait_for_stop(tracer, &tracer->tracees.items[next], start, error);
    } while (error->status == HS_OK && seen.count > known);
    if (tracer->tracees.count == 0)
        hs_explain_denial(tracer->pid, ESRCH, error);
}

/* Only SIGKILL takes a thread out of its stop, and that ends all of them. */
static bool was_killed(const hs_tracer *tracer) {
    unsigned long message;
    HS_EACH (tracee, &tracer->tracees)
        if (tracee->stopped)
            return ptrace(PTRACE_GETEVENTMSG, tracee->tid, NULL, &message) != 0;
    return true;
}

static void wait_for_release(hs_tracer *tracer) {
    struct timespec until;
    do {
        uint64_t left = tracer->deadline - hs_min(tracer->deadline, hs_monotonic_nanos());
        clock_gettime(CLOCK_REALTIME, &until);
        long nanos = until.tv_nsec + (long)hs_min(left, WATCH_NANOSECONDS);
        until.tv_sec += nanos / HS_NANOS_PER_SECOND;
        until.tv_nsec = nanos % HS_NANOS_PER_SECOND;
        tracer->was_let_go = hs_stop_is_waiting() || is_overdue(tracer);
    } while (!tracer->was_let_go && sem_timedwait(&tracer->released, &until) != 0 &&
             !was_killed(tracer));
}

/* Each thread that is stopped or let go wakes, and could take the CPU from the tracer for a whole
 * time slice while the rest wait. Without the right to this, it is only slower. */
static void hurry(const hs_tracer *tracer) {
    setpriority(PRIO_PROCESS, (id_t)tracer->thread_id, PRIO_MIN);
    prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
}

static void *trace(void *argument) {
    hs_tracer *tracer = argument;
    tracer->thread_id = (int)syscall(SYS_gettid);
    hurry(tracer);
    stop_all(tracer, &tracer->failure);
    /* Letting the threads go takes about as long as stopping them did. */
    tracer->deadline -= hs_min(tracer->deadline, hs_monotonic_nanos() - tracer->began);
    bool holds = tracer->failure.status == HS_OK;
    sem_post(&tracer->settled);
    if (holds)
        wait_for_release(tracer);
    HS_EACH (tracee, &tracer->tracees)
        ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->signal);
    tracer->ended = hs_monotonic_nanos();
    if (holds)
        hs_end_delaying_stops();
    return NULL;
}

/* The host's signals are for its own threads. */
static int start_thread(hs_tracer *tracer) {
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    int failure = pthread_create(&tracer->thread, NULL, trace, tracer);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return failure;
}

bool hs_tracer_hold(hs_tracer *tracer, int pid, hs_pause_log *log, hs_error *error) {
    if (log->limit && (log->reached_limit || log->total >= log->limit)) {
        log->reached_limit = true;
        return hs_explain_pause_limit(error);
    }
    *tracer = (hs_tracer){.pid = pid, .log = log};
    sem_init(&tracer->settled, 0, 0);
    sem_init(&tracer->released, 0, 0);
    hs_begin_delaying_stops();
    int failure = start_thread(tracer);
    if (failure) {
        hs_error_set(&tracer->failure, HS_BAD_INPUT,
                     "cannot start a thread to hold process %d (%s). Raise `ulimit -u` or the "
                     "container's limit on pids",
                     pid, strerror(failure));
    } else {
        tracer->owner = getpid();
        while (sem_wait(&tracer->settled) != 0)
            continue;
    }
    if (tracer->failure.status == HS_OK)
        return true;
    *error = tracer->failure;
    hs_tracer_release(tracer);
    hs_end_delaying_stops();
    return false;
}

static void log_pause(const hs_tracer *tracer) {
    hs_pause_log *log = tracer->log;
    uint64_t length = tracer->tracees.count ? tracer->ended - tracer->began : 0;
    log->count += length != 0;
    log->total += length;
    log->longest = hs_max(log->longest, length);
    log->reached_limit |= tracer->reached_limit;
}

void hs_tracer_release(hs_tracer *tracer) {
    if (tracer->owner == getpid()) { /* and not in a child that was forked during the pause */
        sem_post(&tracer->released);
        pthread_join(tracer->thread, NULL);
        log_pause(tracer);
        /* The join returns before the kernel has freed the remaining tracees. */
        for (int64_t start = milliseconds();
             syscall(SYS_tgkill, tracer->owner, tracer->thread_id, 0) == 0 &&
             milliseconds() - start < BLOCKED_TIMEOUT_MILLISECONDS;)
            nap();
    }
    hs_arena_free(&tracer->arena);
    *tracer = (hs_tracer){0};
}
