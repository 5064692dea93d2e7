#include "heap/walk.h"

#include <inttypes.h>

#include "gc/collector.h"
#include "heap/slices.h"
#include "target/copy.h"

enum { MAX_DAMAGED_REGIONS = 64 };

typedef struct {
    hs_job job;
    const hs_walk *walk;
    unsigned slice_shift;
    uint64_t wanted_slices;

    hs_scan_plan plan;
    hs_reader *readers[HS_MAX_WALKERS];
    hs_class_tally *classes[HS_MAX_WALKERS];
    atomic_size_t next_region;
    const hs_error **damage; /* by region */

    const hs_numbering *reached;
} team;

static bool is_wanted(const team *all, uint64_t start, uint64_t end) {
    return hs_slices_between(start, end, all->slice_shift) & all->wanted_slices;
}

static bool is_in_part(const hs_walk *walk, const hs_region *region) {
    return !walk->part.end || (region->start >= walk->part.start && region->start < walk->part.end);
}

static void poll(void *job, hs_reader *reader, uint64_t bytes) {
    if (!hs_job_poll(job, bytes))
        hs_error_set(&reader->error, HS_INTERRUPTED, "interrupted");
}

static void keep_error(team *all, size_t region, hs_reader *reader) {
    hs_probe *p = hs_job_lock(&all->job);
    hs_status status = reader->error.status;
    hs_error *kept = NULL;
    if (status != HS_CORRUPT && status != HS_UNREADABLE)
        hs_reader_report(reader, p);
    else if ((kept = hs_alloc(p, 1, sizeof *kept)))
        *kept = reader->error;
    all->damage[region] = kept;
    reader->error.status = HS_OK;
    hs_job_unlock(&all->job);
}

static void scan_regions(void *context, size_t worker) {
    team *all = context;
    const hs_heap *heap = all->plan.heap;
    hs_reader *reader = all->readers[worker];
    hs_scan_client client = {all->walk->visit, all->walk->contexts[worker], poll,
                             &all->job,        all->classes[worker],        all->slice_shift};
    for (size_t i; !all->job.stopped && (i = all->next_region++) < heap->regions.count;) {
        const hs_region *region = &heap->regions.items[i];
        if (!is_in_part(all->walk, region) || !is_wanted(all, region->start, region->top))
            continue;
        hs_scan_region(&all->plan, region, reader, client);
        if (reader->error.status != HS_OK)
            keep_error(all, i, reader);
    }
}

static void report_damage(hs_probe *p, const team *all) {
    size_t damaged = 0;
    for (size_t i = 0; i < all->plan.heap->regions.count && hs_ok(p); i++) {
        const hs_region *region = &all->plan.heap->regions.items[i];
        const hs_error *error = all->damage[i];
        if (error && all->walk->meet_damage)
            all->walk->meet_damage(all->walk->contexts[0], &all->plan, region, error);
        if (!error || all->walk->meet_damage || ++damaged > MAX_DAMAGED_REGIONS)
            continue;
        bool is_claimed =
            error->status == HS_CORRUPT && hs_awaits_object(p, &all->plan, region, error->address);
        if (is_claimed && !all->plan.tlabs.count)
            continue; /* no thread has allocated since, so nothing lies behind it */
        hs_add_problem(
            p,
            hs_format(p, "some objects of %s region %" PRIu64 " at 0x%" PRIx64, region->type,
                      region->index, region->start),
            is_claimed
                ? "a collection had just claimed room there for an object that was not written yet"
                : error->message,
            error->address);
    }
    if (damaged > MAX_DAMAGED_REGIONS)
        hs_add_problem(
            p, hs_format(p, "some objects of %zu more regions", damaged - MAX_DAMAGED_REGIONS),
            "they cannot be read either", 0);
}

static void fill_nothing(hs_probe *p, void *block) {}
static void release_counts(void *block) { free(*(hs_class_tally **)block); }

/* Those of a scan that met no damage, which each later one would have to meet and report itself. */
static hs_class_tally **kept_counts(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_class_tally *), fill_nothing, release_counts};
    return hs_cached(p, &CACHE);
}

static void add_counts(hs_probe *p, team *all, bool is_whole) {
    size_t count = hs_classes(p)->count;
    hs_class_tally *sums = all->classes[0], **kept = kept_counts(p);
    for (size_t n = 1; n < all->job.workers; n++)
        for (size_t i = 0; i < count; i++) {
            sums[i].instances += all->classes[n][i].instances;
            sums[i].bytes += all->classes[n][i].bytes;
            sums[i].slices |= all->classes[n][i].slices;
        }
    for (size_t i = 0; i < all->plan.heap->regions.count; i++)
        is_whole &= !all->damage[i];
    if (is_whole && kept && !*kept && (*kept = calloc(count + 1, sizeof *sums)))
        memcpy(*kept, sums, count * sizeof *sums);
}

static void scan_heap(hs_probe *p, team *all) {
    all->plan = hs_plan_scan(p);
    all->plan.copies = hs_pause_copies(p);
    all->damage = hs_alloc(p, all->plan.heap->regions.count + 1, sizeof(const hs_error *));
    uint64_t total = 0, before = 0;
    bool is_whole = true;
    HS_EACH (region, &all->plan.heap->regions) {
        total += is_wanted(all, region->start, region->top) ? region->top - region->start : 0;
        before = region->start < all->walk->part.start ? total : before;
        is_whole &= is_in_part(all->walk, region);
    }
    hs_class_tally **kept = kept_counts(p);
    bool counts = is_whole && kept && !*kept;
    for (size_t i = 0; i < all->job.workers; i++) {
        all->readers[i] = hs_reader_new(p);
        /* With room to spare, so that no two share a cache line. */
        all->classes[i] =
            counts ? hs_alloc(p, hs_classes(p)->count + 4, sizeof **all->classes) : NULL;
    }
    hs_job_task(&all->job, all->walk->task, total);
    all->job.done = before;
    if (hs_job_run(&all->job, all->job.workers, scan_regions, all))
        report_damage(p, all);
    if (counts && hs_ok(p))
        add_counts(p, all, !p->problems.count);
    for (size_t i = 0; i < all->job.workers; i++)
        hs_reader_free(&all->readers[i]);
}

static bool wants_granule(void *context, size_t worker, size_t granule) {
    const team *all = context;
    uint64_t start = all->reached->granules.items[granule];
    return is_wanted(all, start, start + HS_GRANULE);
}

static void visit_reached(void *context, hs_scanner *s, uint32_t number, const hs_object *object) {
    const team *all = context;
    if (!object->shape)
        return;
    all->walk->visit(all->walk->contexts[hs_worker_of(s)], s->reader, object);
    if (s->reader->error.status != HS_OK || (all->job.workers == 1 && !hs_ok(all->job.probe))) {
        hs_probe *p = hs_job_lock(s->scan->job);
        hs_reader_report(s->reader, p);
        hs_recover(p, "what the object at 0x%" PRIx64 " holds", object->address);
        hs_job_unlock(s->scan->job);
    }
}

static void visit_trace(team *all, const hs_heap_trace *trace) {
    HS_AUTO_SCAN hs_scan scan;
    hs_scan_begin(&scan, &all->job, all->reached = &trace->reached);
    hs_scan_marked(&scan, all->walk->task, (hs_marked_visitor){visit_reached, wants_granule, all});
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

const hs_heap_trace *hs_trace_for(hs_probe *p, const hs_walk *walk) {
    if (p->target->rebuilt && p->target->rebuilt->obstacle) {
        hs_fail(p, HS_UNREADABLE, "the heap cannot be walked in this truncated core");
        return NULL;
    }
    if (!hs_target_need(p->target, HS_WHOLE_HEAP, &p->error))
        return NULL;
    bool traced = walk->only_live || hs_current_collector(p)->must_trace;
    hs_report_gc_pause(p, traced);
    if (!traced)
        return NULL;
    return hs_trace_heap(p, walk->without_guesses ? HS_WITHOUT_GUESSES
                            : walk->only_live     ? HS_THROUGH_REFERENTS
                                                  : HS_FROM_WEAK_ROOTS);
}

static const hs_class_tally *known_counts(hs_probe *p, const hs_heap_trace *trace) {
    hs_class_tally **kept = kept_counts(p);
    return trace ? trace->classes : kept ? *kept : NULL;
}

static uint64_t slices_of_classes(hs_probe *p, const bool *wanted, const hs_class_tally *classes) {
    if (!wanted || !classes)
        return UINT64_MAX;
    uint64_t slices = 0;
    for (size_t i = 0, count = hs_classes(p)->count; i < count; i++)
        slices |= wanted[i] ? classes[i].slices : 0;
    return slices;
}

static const hs_class_tally *run_walk(hs_probe *p, const hs_walk *walk,
                                      const hs_heap_trace *trace) {
    team all = {.walk = walk,
                .slice_shift = hs_slice_shift(p),
                .wanted_slices = slices_of_classes(p, walk->wanted, known_counts(p, trace))};
    hs_job_begin(&all.job, p, walk->context_count);
    if (trace && hs_ok(p))
        visit_trace(&all, trace);
    else if (hs_ok(p))
        scan_heap(p, &all);
    return hs_ok(p) ? all.classes[0] : NULL;
}

void hs_walk_heap(hs_probe *p, const hs_walk *walk) { run_walk(p, walk, hs_trace_for(p, walk)); }

const hs_class_tally *hs_count_objects(hs_probe *p, bool only_live) {
    hs_walk walk = {"Counting objects", NULL, {0}, hs_walker_count(p), only_live};
    const hs_class_tally *known = known_counts(p, hs_trace_for(p, &walk));
    return known ? known : run_walk(p, &walk, NULL);
}
