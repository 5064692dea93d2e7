#include "heap/walk.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/thread.h"
#include "gc/collector.h"
#include "gc/forwarding.h"
#include "heap/trace.h"

enum { MAX_DAMAGED_REGIONS = 64 };

typedef struct {
    const hs_region *region;
    hs_error error;
} damage;

typedef struct {
    hs_probe *probe;
    const hs_walk *walk;
    hs_scan_plan plan;
    uint64_t total;
    unsigned slice_shift;
    atomic_size_t next_region, damaged;
    atomic_uint_fast64_t done;
    atomic_bool stopped;
    damage *damages;
} team;

typedef struct {
    team *team;
    size_t number;
    hs_reader *reader;
    pthread_t thread;
    bool started;
} walker;

static void fill_slices(hs_probe *p, void *block) {
    const hs_heap *heap = hs_read_heap(p);
    uint64_t used = HS_READ_GRANULE;
    HS_EACH (region, &heap->regions)
        used += region->used;
    ((hs_slices *)block)->shift = (unsigned)(63 - __builtin_clzll(used / 32));
}

static void release_slices(void *block) { free(((hs_slices *)block)->by_class); }

hs_slices *hs_heap_slices(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_slices), fill_slices, release_slices};
    return hs_cached(p, &CACHE);
}

static bool is_skipped(const team *all, const hs_region *region) {
    uint64_t slices = 0, step = UINT64_C(1) << all->slice_shift;
    for (uint64_t at = region->start - region->start % step; at < region->top && ~slices;
         at += step)
        slices |= hs_slice_of(at, all->slice_shift);
    return !(slices & ~all->walk->skipped_slices);
}

static void poll(void *context, hs_reader *reader, uint64_t bytes) {
    walker *self = context;
    team *all = self->team;
    uint64_t done = atomic_fetch_add(&all->done, bytes);
    if (self->number == 0 && !hs_progress(all->probe, all->walk->task, done, all->total))
        all->stopped = true;
    if (all->stopped)
        hs_error_set(&reader->error, HS_INTERRUPTED, "interrupted");
}

static void *scan_regions(void *context) {
    walker *self = context;
    team *all = self->team;
    const hs_heap *heap = all->plan.heap;
    hs_scan_client client = {all->walk->visit, all->walk->contexts[self->number], poll, self};
    for (size_t i; !all->stopped && (i = all->next_region++) < heap->regions.count;) {
        if (is_skipped(all, &heap->regions.items[i]))
            continue;
        hs_scan_region(&all->plan, &heap->regions.items[i], self->reader, client);
        hs_error *error = &self->reader->error;
        if (error->status == HS_CORRUPT || error->status == HS_UNREADABLE) {
            size_t slot = all->damaged++;
            if (slot < MAX_DAMAGED_REGIONS)
                all->damages[slot] = (damage){&heap->regions.items[i], *error};
            error->status = HS_OK;
        } else if (error->status != HS_OK) {
            all->stopped = true;
        }
    }
    return NULL;
}

static void report_damage(hs_probe *p, team *all) {
    size_t listed = hs_min(all->damaged, MAX_DAMAGED_REGIONS);
    qsort(all->damages, listed, sizeof *all->damages, hs_by_first_word);
    for (const damage *each = all->damages; each < all->damages + listed; each++) {
        bool is_claimed = each->error.status == HS_CORRUPT &&
                          hs_awaits_object(p, &all->plan, each->region, each->error.address);
        if (is_claimed && !all->plan.tlabs.count)
            continue; /* no thread has allocated since, so nothing lies behind it */
        hs_add_problem(
            p,
            hs_format(p, "some objects of %s region %" PRIu64 " at 0x%" PRIx64, each->region->type,
                      each->region->index, each->region->start),
            is_claimed
                ? "a collection had just claimed room there for an object that was not written yet"
                : each->error.message,
            each->error.address);
    }
    if (all->damaged > listed)
        hs_add_problem(p, hs_format(p, "some objects of %zu more regions", all->damaged - listed),
                       "they cannot be read either", 0);
}

static void scan_heap(hs_probe *p, const hs_walk *walk) {
    team all = {.probe = p, .walk = walk, .plan = hs_plan_scan(p)};
    all.plan.copies = hs_pause_copies(p);
    const hs_slices *slices = hs_heap_slices(p);
    all.slice_shift = slices ? slices->shift : 0;
    all.damages = hs_alloc(p, MAX_DAMAGED_REGIONS, sizeof *all.damages);
    HS_EACH (region, &all.plan.heap->regions)
        all.total += region->top - region->start;
    walker walkers[HS_MAX_WALKERS] = {0};
    for (size_t i = 0; i < walk->context_count; i++)
        walkers[i] = (walker){.team = &all, .number = i, .reader = hs_reader_new(p)};
    for (size_t i = 1; i < walk->context_count && hs_ok(p); i++)
        walkers[i].started = hs_start_thread(&walkers[i].thread, scan_regions, &walkers[i]);
    if (hs_ok(p) && walkers[0].team)
        scan_regions(&walkers[0]);
    for (size_t i = 0; i < walk->context_count; i++) {
        if (walkers[i].started)
            pthread_join(walkers[i].thread, NULL);
        /* The walker that failed first has the cause; it stopped the others. */
        if (walkers[i].reader && walkers[i].reader->error.status != HS_INTERRUPTED)
            hs_reader_report(walkers[i].reader, p);
        hs_reader_free(&walkers[i].reader);
    }
    if (all.stopped)
        hs_fail(p, HS_INTERRUPTED, "interrupted");
    if (hs_ok(p))
        report_damage(p, &all);
}

void hs_report_gc_pause(hs_probe *p, bool traced) {
    if (!hs_is_collecting(p))
        return;
    bool copying = !hs_current_collector(p)->must_trace && hs_pause_copies(p);
    hs_add_problem(p,
                   traced    ? "certainty about what is reachable"
                   : copying ? "certainty about the regions being evacuated"
                             : "certainty about any region",
                   copying ? "the VM was in a collection. Each copied object counts once, but a "
                             "worker's last copy may be unfinished"
                           : "the VM was in a collection, which may have been moving objects",
                   0);
}

void hs_walk_heap(hs_probe *p, const hs_walk *walk) {
    if (p->target->rebuilt && p->target->rebuilt->obstacle) {
        hs_fail(p, HS_UNREADABLE, "the heap cannot be walked in this truncated core");
        return;
    }
    bool traced = walk->only_live || hs_current_collector(p)->must_trace;
    hs_report_gc_pause(p, traced);
    if (traced)
        hs_trace(p,
                 walk->without_guesses ? HS_WITHOUT_GUESSES
                 : walk->only_live     ? HS_THROUGH_REFERENTS
                                       : HS_FROM_WEAK_ROOTS,
                 walk->task, walk->visit, walk->contexts[0]);
    else if (hs_ok(p))
        scan_heap(p, walk);
}
