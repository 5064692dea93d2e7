#include "verify/heap.h"

#include <inttypes.h>

#include "barriers/missed.h"
#include "base/limits.h"
#include "base/text.h"
#include "gc/collector.h"
#include "heap/walk.h"

enum { MAX_ANOMALIES = 200 };

typedef struct {
    hs_probe *probe;
    hs_heap_audit *out;
    const hs_heap *heap;
    hs_edge_reader edges;
    bool scanned, allocating;
    hs_numbering starts;
    hs_words unfinished;       /* the starts of regions that could not be scanned to their end */
    hs_address_set no_objects; /* that something refers to */
    hs_address_set suspects;   /* the objects whose references are checked one by one */
    hs_cover *cover;
    const hs_object *holder;
    const hs_region *holder_region;
} verifier;

static void note(verifier *v, const char *rule, uint64_t address, const char *message,
                 const char *why_transient) {
    if (v->out->anomalies.count < MAX_ANOMALIES)
        HS_PUSH(v->probe, &v->out->anomalies,
                (hs_heap_anomaly){rule, message, address, why_transient});
    if (v->out->anomalies.count == MAX_ANOMALIES)
        hs_add_problem(v->probe, "further findings in the heap", "only the first are listed", 0);
}

typedef struct {
    _Alignas(64) verifier *verifier;
    hs_numbering starts;
    hs_pending_marks pending;
} start_lister;

static void add_start(void *context, hs_reader *reader, const hs_object *object) {
    start_lister *own = context;
    hs_add_mark(&own->starts, &own->pending, object->address);
}

static void note_damage(void *context, const hs_scan_plan *plan, const hs_region *region,
                        const hs_error *error) {
    verifier *v = ((start_lister *)context)->verifier;
    hs_probe *p = v->probe;
    HS_PUSH(p, &v->unfinished, region->start);
    if (error->status != HS_CORRUPT) {
        hs_add_problem(p, hs_format(p, "some objects of region %" PRIu64, region->index),
                       error->message, error->address);
        return;
    }
    bool fresh = !hs_equal(region->type, "survivor") && !hs_equal(region->type, "from");
    bool is_claimed =
        (plan->allocating && fresh) || hs_awaits_object(p, plan, region, error->address);
    v->allocating |= is_claimed;
    note(v, "heap.object-class", error->address, hs_format(p, "%s", error->message),
         is_claimed ? "a running thread may have just claimed that memory" : NULL);
}

static void scan_headers(verifier *v) {
    hs_probe *p = v->probe;
    v->starts = hs_blank_marks(p);
    start_lister listers[HS_MAX_WALKERS] = {0};
    hs_walk walk = {
        "Checking objects", add_start, {0}, hs_walker_count(p), .meet_damage = note_damage};
    for (size_t i = 0; i < walk.context_count; i++) {
        listers[i] = (start_lister){v, v->starts};
        walk.contexts[i] = &listers[i];
    }
    hs_walk_heap(p, &walk);
    for (size_t i = 0; i < walk.context_count; i++)
        hs_flush_marks(&v->starts, &listers[i].pending);
    v->scanned = true;
    v->allocating |= hs_plan_scan(p).allocating;
}

static bool has_header(verifier *v, uint64_t address, hs_object *object) {
    bool valid = hs_read_object(v->edges.reader, address, object);
    bool absent = v->edges.reader->error.status == HS_UNREADABLE;
    v->edges.reader->error.status = HS_OK;
    object->shape = valid ? object->shape : NULL;
    return valid || absent;
}

/* Without a scan of its region, a valid header has to do. */
static bool is_object(verifier *v, const hs_region *region, uint64_t address) {
    if (!region || address >= region->top || address % v->edges.reader->model.alignment)
        return false;
    if (v->scanned && hs_is_marked(&v->starts, address))
        return true;
    const uint64_t *unfinished = HS_FLOOR(&v->unfinished, region->start);
    /* A buffer that a thread is just taking holds former objects, which mislead the scan. */
    bool unsure = (unfinished && *unfinished == region->start) ||
                  (v->allocating && hs_equal(region->type, "eden"));
    hs_object object = {0};
    /* The scan passes over the archived objects of classes that are not loaded yet. */
    return has_header(v, address, &object) &&
           (!v->scanned || unsure || !object.shape || !object.shape->loaded);
}

static const char *slot_text(verifier *v, const hs_edge *edge) {
    hs_probe *p = v->probe;
    return hs_format(p, "%s of the %s at 0x%" PRIx64, hs_edge_text(p, edge),
                     hs_class_name(p, v->holder->shape->klass), v->holder->address);
}

static void check_edge(void *context, const hs_edge *edge) {
    verifier *v = context;
    hs_probe *p = v->probe;
    const hs_region *region = hs_region_at(v->heap, edge->target);
    if (v->out->anomalies.count >= MAX_ANOMALIES || edge->kind == HS_EDGE_DISCOVERED)
        return;
    if (!is_object(v, region, edge->target)) {
        /* An edge that led to such a holder is an error of its own. A root that did is not seen. */
        bool may_be_stale = v->allocating && !is_object(v, v->holder_region, v->holder->address);
        note(v, "heap.reference", edge->slot ? edge->slot : v->holder->address,
             hs_format(p, "%s refers to 0x%" PRIx64 ", where no object starts", slot_text(v, edge),
                       edge->target),
             may_be_stale ? "its holder is no object either, and a running thread's frame may "
                            "still have that old address"
                          : NULL);
        return;
    }
    if (!v->cover || !edge->slot || edge->kind == HS_EDGE_FRAME ||
        !hs_equal(region->generation, "young") || !v->holder_region ||
        !hs_equal(v->holder_region->generation, "old"))
        return;
    uint64_t card = hs_uncovered_card(p, v->cover, v->holder, edge->slot);
    if (card)
        note(v, "heap.missed-barrier", edge->slot,
             hs_format(p,
                       "%s is old and refers to the young object at 0x%" PRIx64
                       ", but its card at 0x%" PRIx64 " is clean and nothing remembers it",
                       slot_text(v, edge), edge->target, card),
             hs_cover_why_transient(v->cover));
}

static bool doubt(void *context, uint64_t address) {
    verifier *v = context;
    if (!is_object(v, hs_region_at(v->heap, address), address))
        hs_address_set_add(&v->no_objects, address, &v->probe->error);
    return hs_tick(v->probe);
}

static void doubt_marks(verifier *v, const hs_numbering *reached, uint64_t word, uint64_t bits) {
    for (; bits && hs_ok(v->probe); bits &= bits - 1)
        doubt(v, hs_address_of_bit(reached, word * HS_WORD_BITS + (uint64_t)__builtin_ctzll(bits)));
}

/* Each reference has left a mark, so a sound heap shows as such without a look at any of them. */
static void find_no_objects(verifier *v, const hs_heap_trace *trace) {
    const hs_numbering *reached = &trace->reached;
    const hs_region *region = NULL;
    hs_address_set_each(&trace->unusual, doubt, v, &v->probe->error);
    for (uint64_t word = 0; word < reached->word_count && hs_ok(v->probe); word++) {
        uint64_t bits = reached->marks[word] & ~(v->scanned ? v->starts.marks[word] : 0);
        if (!bits)
            continue;
        uint64_t first = hs_address_of_bit(reached, word * HS_WORD_BITS);
        if (!region || first >= region->end)
            region = hs_region_at(v->heap, first);
        if (v->scanned || !region || first + (HS_WORD_BITS << reached->unit_shift) > region->top)
            doubt_marks(v, reached, word, bits);
    }
}

typedef struct {
    const verifier *verifier;
    const hs_numbering *reached;
    bool is_suspect;
} edge_test;

HS_ALWAYS_INLINE void test_edge(void *context, uint64_t target, bool is_weak) {
    edge_test *test = context;
    test->is_suspect |= hs_bit_of(test->reached, target) == HS_UNKNOWN ||
                        hs_address_set_has(&test->verifier->no_objects, target);
}

static void test_holder(void *context, hs_scanner *s, uint32_t number, const hs_object *object) {
    verifier *v = context;
    edge_test test = {v, s->scan->numbering};
    if (object->shape)
        hs_scan_edges(s, object, test_edge, &test);
    if (!test.is_suspect)
        return;
    hs_address_set_add(&v->suspects, object->address, &hs_job_lock(s->scan->job)->error);
    hs_job_unlock(s->scan->job);
}

static void find_holders_of_damage(verifier *v, const hs_heap_trace *trace) {
    hs_job job;
    hs_job_begin(&job, v->probe, hs_walker_count(v->probe));
    HS_AUTO_SCAN hs_scan scan;
    hs_scan_begin(&scan, &job, &trace->reached);
    hs_scan_marked(&scan, "Finding bad references", (hs_marked_visitor){test_holder, NULL, v});
}

static bool add_suspect(void *context, uint64_t address) {
    verifier *v = context;
    hs_address_set_add(&v->suspects, address, &v->probe->error);
    return hs_tick(v->probe);
}

static bool check_object(void *context, uint64_t address) {
    verifier *v = context;
    hs_object object = hs_object_at(v->probe, address);
    v->holder = &object;
    v->holder_region = hs_region_at(v->heap, address);
    hs_each_edge(&v->edges, &object, check_edge, v);
    v->holder = NULL;
    hs_recover(v->probe, "what the object at 0x%" PRIx64 " holds", address);
    return hs_tick(v->probe) && v->out->anomalies.count < MAX_ANOMALIES;
}

static void check_references(verifier *v, const hs_heap_trace *trace) {
    find_no_objects(v, trace);
    if (trace->met_damage || v->no_objects.pieces.count)
        find_holders_of_damage(v, trace);
    if (v->cover)
        hs_address_set_each(&trace->holders_of_young, add_suspect, v, &v->probe->error);
    if (hs_ok(v->probe))
        hs_address_set_each(&v->suspects, check_object, v, &v->probe->error);
}

void hs_verify_heap(hs_probe *p, hs_heap_audit *out) {
    if (hs_is_collecting(p))
        hs_fail(p, HS_UNAVAILABLE,
                "the VM was in a collection, which leaves the heap in no fit state");
    verifier v = {p, out, hs_read_heap(p), hs_edge_reader_open(p)};
    v.cover = hs_cover_open(p, &out->barriers_skipped);
    /* Only reachable ones, since dead objects may refer to anything. */
    const hs_heap_trace *trace =
        hs_trace_for(p, &(hs_walk){.only_live = true, .without_guesses = true});
    if (trace && !hs_current_collector(p)->must_trace)
        scan_headers(&v);
    if (trace && hs_ok(p))
        check_references(&v, trace);
    hs_cover_close(v.cover);
    hs_large_free(&v.starts.marks);
    hs_address_set_free(&v.no_objects);
    hs_address_set_free(&v.suspects);
    hs_edge_reader_close(&v.edges);
}
