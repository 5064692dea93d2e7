#include "heap/heap_bytes.h"

#include "target/copy.h"

typedef struct {
    hs_job *job;
    const hs_words *granules;
    hs_heap_bytes *bytes;
    atomic_size_t next;
} copier;

static void copy_granules(void *context, size_t worker) {
    copier *c = context;
    for (size_t i; (i = c->next++) < c->granules->count && hs_job_poll(c->job, 1);) {
        hs_window_copy copy = {c->granules->items[i], HS_GRANULE, c->bytes->copy + i * HS_GRANULE};
        hs_error absent = {0}; /* whoever reads an object there is told */
        if (hs_target_read(c->job->probe->target, copy.start, copy.bytes, copy.size, &absent))
            c->bytes->ranges[i] = copy;
    }
}

static void join_neighbours(hs_window_copy *ranges, size_t count) {
    for (size_t first = 0, end; first < count; first = end) {
        hs_window_copy run = ranges[first];
        for (end = first + 1; end < count && run.size && ranges[end].start == run.start + run.size;
             end++)
            run.size += HS_GRANULE;
        for (size_t i = first; i < end; i++)
            ranges[i] = run;
    }
}

static hs_window_copy in_place(hs_target *target, uint64_t address) {
    hs_bytes_in_place piece = hs_target_in_place(target, address);
    return (hs_window_copy){piece.start, piece.size, (unsigned char *)piece.bytes};
}

void hs_heap_bytes_open(hs_job *job, const hs_numbering *numbering, hs_heap_bytes *out) {
    hs_target *target = job->probe->target;
    const hs_words *granules = &numbering->granules;
    hs_target_need(target, HS_WHOLE_HEAP, &job->probe->error);
    if (!(out->ranges = hs_job_array(job, granules->count, sizeof *out->ranges)))
        return;
    if (target->kind != HS_REMOTE) {
        for (size_t i = 0; i < granules->count; i++)
            out->ranges[i] = in_place(target, granules->items[i]);
        return;
    }
    out->copy = hs_job_array(job, granules->count, HS_GRANULE);
    hs_job_task(job, "Reading the heap", granules->count);
    if (hs_job_run(job, job->workers, copy_granules, &(copier){job, granules, out}))
        join_neighbours(out->ranges, granules->count);
}

void hs_heap_bytes_close(hs_heap_bytes *bytes) {
    hs_large_free(&bytes->ranges);
    hs_large_free(&bytes->copy);
}
