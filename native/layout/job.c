#include "layout/job.h"

#include <sched.h>
#include <string.h>
#include <time.h>

#include "base/limits.h"
#include "base/thread.h"

enum { POLL_NANOSECONDS = HS_NANOS_PER_SECOND / 50 };

size_t hs_walker_count(hs_probe *p) {
    const char *given = getenv("HSPROBE_THREADS");
    cpu_set_t cpus;
    uint64_t count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (uint64_t)CPU_COUNT(&cpus) : 1;
    if (given && *given &&
        (given[strspn(given, "0123456789")] || !(count = strtoull(given, NULL, 10))))
        hs_fail(p, HS_BAD_INPUT, "HSPROBE_THREADS must be a number from 1 on, such as 4");
    return p->target->kind == HS_REMOTE ? 1 : hs_min(hs_max(count, 1), HS_MAX_WALKERS);
}

void hs_job_begin(hs_job *job, hs_probe *p, size_t workers) {
    *job = (hs_job){.probe = p,
                    .workers = workers,
                    .budget = hs_large_budget(&p->error),
                    .owner = pthread_self(),
                    .lock = PTHREAD_MUTEX_INITIALIZER};
}

void hs_job_task(hs_job *job, const char *task, uint64_t total) {
    job->task = task;
    job->total = total;
    job->done = 0;
}

bool hs_job_poll(hs_job *job, uint64_t more) {
    uint64_t done = atomic_fetch_add(&job->done, more) + more;
    if (pthread_equal(pthread_self(), job->owner)) {
        pthread_mutex_lock(&job->lock);
        if (!hs_progress(job->probe, job->task, hs_min(done, job->total), job->total))
            job->stopped = true;
        pthread_mutex_unlock(&job->lock);
    }
    return !job->stopped;
}

hs_probe *hs_job_lock(hs_job *job) {
    pthread_mutex_lock(&job->lock);
    job->watcher = job->probe->watcher;
    job->probe->watcher = NULL; /* it runs on the owner's thread only */
    return job->probe;
}

void hs_job_unlock(hs_job *job) {
    job->probe->watcher = job->watcher;
    if (!hs_ok(job->probe))
        job->stopped = true;
    pthread_mutex_unlock(&job->lock);
}

static void *new_array(hs_job *job, uint64_t count, size_t size, uint64_t budget) {
    void *array = hs_large_new(count, size, budget, &hs_job_lock(job)->error);
    hs_job_unlock(job);
    return array;
}

void *hs_job_array(hs_job *job, uint64_t count, size_t size) {
    return new_array(job, count, size, job->budget);
}

void *hs_job_array_in_order(hs_job *job, uint64_t count, size_t size) {
    return new_array(job, count, size, job->is_short ? 0 : job->budget);
}

void hs_job_set_aside(hs_job *job, void *array) {
    if (!job->is_short || !hs_job_poll(job, 0))
        return;
    hs_large_move_to_file(array, &hs_job_lock(job)->error);
    hs_job_unlock(job);
}

typedef struct {
    void (*work)(void *context, size_t number);
    void *context;
    size_t number;
    pthread_t thread;
    bool started;
} worker;

static void *run_worker(void *context) {
    const worker *self = context;
    self->work(self->context, self->number);
    return NULL;
}

static bool has_ended(const worker *other) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + POLL_NANOSECONDS) / HS_NANOS_PER_SECOND;
    until.tv_nsec = (until.tv_nsec + POLL_NANOSECONDS) % HS_NANOS_PER_SECOND;
    return pthread_timedjoin_np(other->thread, NULL, &until) == 0;
}

bool hs_job_run(hs_job *job, size_t count, void (*work)(void *context, size_t number),
                void *context) {
    if (!hs_ok(job->probe))
        return false;
    worker workers[HS_MAX_WALKERS];
    for (size_t i = 0; i < count; i++) {
        workers[i] = (worker){work, context, i};
        workers[i].started = job->workers > 1 && count > 1 &&
                             hs_start_thread(&workers[i].thread, run_worker, &workers[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (!workers[i].started)
            work(context, i);
    for (size_t i = 0; i < count; i++)
        while (workers[i].started && !has_ended(&workers[i]))
            hs_job_poll(job, 0);
    return hs_ok(job->probe);
}

typedef struct {
    hs_job *job;
    void (*work)(void *context, uint64_t from, uint64_t to);
    void *context;
    uint64_t count;
    atomic_uint_fast64_t next;
} shared_range;

static void take_ranges(void *context, size_t number) {
    shared_range *all = context;
    for (uint64_t from; (from = atomic_fetch_add(&all->next, HS_STEPS_PER_POLL)) < all->count;) {
        uint64_t to = hs_min(from + HS_STEPS_PER_POLL, all->count);
        all->work(all->context, from, to);
        if (!hs_job_poll(all->job, to - from))
            return;
    }
}

bool hs_job_share(hs_job *job, uint64_t count,
                  void (*work)(void *context, uint64_t from, uint64_t to), void *context) {
    return hs_job_run(job, hs_min(job->workers, count / HS_STEPS_PER_POLL + 1), take_ranges,
                      &(shared_range){job, work, context, count});
}
