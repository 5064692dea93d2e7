/* Work on several threads for one probe. The thread that began it reports progress and takes Ctrl-C
 * while the workers run. */
#pragma once

#include <stdatomic.h>

#include "base/large.h"
#include "layout/probe.h"

enum { HS_MAX_WALKERS = 16, HS_STEPS_PER_POLL = 1 << 16 };

/* How many threads a walk of this target can keep busy: $HSPROBE_THREADS, or one for each CPU. */
size_t hs_walker_count(hs_probe *p);

typedef struct {
    hs_probe *probe;
    size_t workers; /* at most HS_MAX_WALKERS */
    uint64_t budget;
    bool is_short; /* of memory, which is then for the arrays that are used in random order */

    pthread_t owner;
    pthread_mutex_t lock;
    hs_watcher watcher; /* the probe's, while a worker holds that */
    const char *task;
    uint64_t total;
    atomic_uint_fast64_t done;
    atomic_bool stopped;
} hs_job;

void hs_job_begin(hs_job *job, hs_probe *p, size_t workers);
/* Names the next part for the progress bar. */
void hs_job_task(hs_job *job, const char *task, uint64_t total);
/* From any thread: `more` of the task's total is done. False if the work must stop. */
bool hs_job_poll(hs_job *job, uint64_t more);

/* For a long loop: `step` counts its turns. */
static inline bool hs_job_goes_on(hs_job *job, uint64_t step) {
    return step % HS_STEPS_PER_POLL != HS_STEPS_PER_POLL - 1 || hs_job_poll(job, HS_STEPS_PER_POLL);
}

/* Calls `work` with each number below `count`, at the same time where threads can be had.
 * False if the probe has an error afterwards. */
bool hs_job_run(hs_job *job, size_t count, void (*work)(void *context, size_t number),
                void *context);

/* Calls `work` on all workers, with ranges that make up [0, count). It counts as that much done. */
bool hs_job_share(hs_job *job, uint64_t count,
                  void (*work)(void *context, uint64_t from, uint64_t to), void *context);

/* A worker may use the probe between these two. An error left in it stops the job. */
hs_probe *hs_job_lock(hs_job *job);
void hs_job_unlock(hs_job *job);

/* A large array, from any thread. NULL, with the probe's error set, on failure. */
void *hs_job_array(hs_job *job, uint64_t count, size_t size);
/* The same for one that is used from end to end, or near the last place used. */
void *hs_job_array_in_order(hs_job *job, uint64_t count, size_t size);
/* From now on the array, which may be NULL, is used in that way or rarely. */
void hs_job_set_aside(hs_job *job, void *array);
