#include "graph/graph.h"

#include <inttypes.h>

#include "base/limits.h"
#include "graph/breadth_first.h"
#include "graph/graph_roots.h"
#include "graph/store.h"
#include "heap/mark.h"
#include "heap/walk.h"

enum { CACHE_LINE = 64, BATCH = 128, BYTES_PER_OBJECT = 28 /* beside the edges, at the peak */ };

typedef struct {
    _Alignas(CACHE_LINE) const hs_numbering *numbering;
    uint32_t *edges;
    uint64_t next, end;
    /* The targets of the last few edges, whose ranks are on their way into the cache. */
    uint32_t waiting;
    uint64_t bits[BATCH];
} row_writer;

typedef struct {
    hs_scan scan;
    row_writer writers[HS_MAX_WALKERS];
    hs_job job;
    hs_graph *graph;
    hs_graph_roots roots;  /* without the constants that something else holds too */
    uint64_t *edge_counts; /* by granule; then, where each one's rows start */
    hs_rows rows;
    hs_seeds seeds;
    hs_spanning_tree spanning;
    hs_search_order order;
} builder;

static void end_builder(builder *b) {
    hs_scan_end(&b->scan);
    hs_large_free(&b->edge_counts);
    hs_rows_free(&b->rows);
    hs_spanning_tree_free(&b->spanning);
    hs_search_order_free(&b->order);
}

/* The VM drops compiled code rather than keep an object for it, so a constant takes nothing from
 * the object's other holders: it is a root only if there are none. */
static void mark_from_roots(builder *b, const hs_graph_roots *roots, bool from_code) {
    hs_probe *p = b->job.probe;
    hs_words objects = {0};
    HS_EACH (each, roots)
        if ((each->rank == HS_RANK_CODE) == from_code &&
            !(from_code && hs_is_marked(b->scan.numbering, each->root.object))) {
            HS_PUSH(p, &b->roots, *each);
            HS_PUSH(p, &objects, each->root.object);
        }
    if (hs_ok(p))
        hs_mark(&b->scan, &objects, (hs_mark_findings){b->edge_counts});
}

static void number_objects(builder *b) {
    hs_probe *p = b->job.probe;
    hs_numbering *numbering = &b->graph->numbering;
    numbering->marks = hs_job_array(&b->job, numbering->word_count, sizeof *numbering->marks);
    numbering->ranks = hs_job_array(&b->job, numbering->word_count, sizeof *numbering->ranks);
    b->edge_counts = hs_job_array(&b->job, numbering->granules.count + 1, sizeof *b->edge_counts);
    hs_job_task(&b->job, "1/5 Following references", numbering->granules.count * HS_GRANULE);
    mark_from_roots(b, hs_roots_of_graph(p), false);
    mark_from_roots(b, hs_roots_of_graph(p), true);
    mark_from_roots(b, hs_code_roots_of_graph(p), true);
    uint64_t count = hs_ok(p) ? hs_rank_marks(numbering) : 0;
    if (count >= HS_ROW_TARGET)
        hs_fail(p, HS_UNAVAILABLE,
                "the heap has %" PRIu64 " reachable objects, and retained sizes can be computed "
                "for %" PRIu32 ". `heap histo` has no such limit",
                count, HS_ROW_TARGET - 1);
    b->graph->count = (uint32_t)count + 1;
}

static void number_targets(row_writer *w) {
    for (uint32_t i = 0; i < w->waiting; i++)
        w->edges[w->next - w->waiting + i] |= hs_number_of_bit(w->numbering, w->bits[i]);
    w->waiting = 0;
}

/* The bound matters only if the memory has changed since it was marked. */
HS_ALWAYS_INLINE void write_edge(void *context, uint64_t target, bool is_weak) {
    row_writer *w = context;
    uint64_t bit = hs_bit_of(w->numbering, target);
    if (bit == HS_UNKNOWN || w->next == w->end)
        return;
    if (w->waiting == BATCH)
        number_targets(w);
    __builtin_prefetch(&w->numbering->marks[bit / 64]);
    __builtin_prefetch(&w->numbering->ranks[bit / 64]);
    w->bits[w->waiting++] = bit;
    w->edges[w->next++] = is_weak ? HS_ROW_WEAK : 0;
}

static inline void end_row(hs_rows *rows, uint32_t vertex, uint64_t start, uint64_t end) {
    if (start == end)
        return;
    hs_set_offset(rows->starts, vertex, start);
    rows->edges[end - 1] |= HS_ROW_END;
}

static bool begin_granule(void *context, size_t worker, size_t granule) {
    builder *b = context;
    number_targets(&b->writers[worker]);
    b->writers[worker] = (row_writer){b->scan.numbering, b->rows.edges, b->edge_counts[granule],
                                      b->edge_counts[granule + 1]};
    return true;
}

static void write_row(void *context, hs_scanner *s, uint32_t number, const hs_object *object) {
    builder *b = context;
    row_writer *w = &b->writers[hs_worker_of(s)];
    uint64_t start = w->next;
    if (object->shape)
        hs_scan_edges(s, object, write_edge, w);
    end_row(&b->rows, number, start, w->next);
}

static void write_roots(builder *b) {
    const hs_numbering *numbering = b->scan.numbering;
    row_writer w = {numbering, b->rows.edges, 1, b->edge_counts[0]};
    HS_EACH (each, &b->roots) {
        hs_seed seed = {hs_number_of(numbering, each->holder),
                        hs_number_of(numbering, each->root.object), each->rank};
        /* A damaged Thread has no row to hold its locals. */
        seed.source = hs_row_start(&b->rows, seed.source) ? seed.source : 0;
        if (seed.target)
            HS_PUSH(b->job.probe, &b->seeds, seed);
        if (!seed.source)
            write_edge(&w, each->root.object, false);
    }
    number_targets(&w);
    end_row(&b->rows, 0, 1, w.next);
}

static void write_rows(builder *b) {
    uint64_t length = 1 + b->roots.count;
    for (size_t i = 0; i <= b->scan.numbering->granules.count; i++) {
        length += b->edge_counts[i];
        b->edge_counts[i] = length - b->edge_counts[i];
    }
    uint64_t count = b->graph->count;
    b->job.is_short = count * BYTES_PER_OBJECT + length * sizeof(uint32_t) > b->job.budget;
    b->rows = (hs_rows){b->graph->count, length, hs_new_offsets(&b->job, count, length),
                        hs_job_array(&b->job, length, sizeof(uint32_t))};
    if (!hs_scan_marked(&b->scan, "2/5 Numbering references",
                        (hs_marked_visitor){write_row, begin_granule, b}))
        return;
    for (size_t i = 0; i < b->job.workers; i++)
        number_targets(&b->writers[i]);
    write_roots(b);
    hs_job_set_aside(&b->job, b->graph->numbering.marks);
    hs_job_set_aside(&b->job, b->graph->numbering.ranks);
}

static void search(void *context, size_t number) {
    builder *b = context;
    if (number)
        hs_search_breadth_first(&b->job, &b->rows, &b->seeds, &b->order);
    else
        hs_search_depth_first(&b->job, &b->rows, &b->spanning);
}

static void note_size(void *context, hs_scanner *s, uint32_t number, const hs_object *object) {
    hs_graph *graph = context;
    __builtin_prefetch(
        &graph->sums[graph->tree.nodes[hs_min(number + BATCH / 4, graph->count - 1)]], 1);
    graph->sums[graph->tree.nodes[number]] =
        object->shape ? object->size / HS_WORD << HS_CLASS_BITS | object->shape->index
                      : HS_NO_CLASS;
}

static void add_sizes(builder *b) {
    hs_graph *graph = b->graph;
    uint64_t *sums = graph->sums = hs_job_array(&b->job, graph->count + 1, sizeof *sums);
    if (!hs_scan_marked(&b->scan, "5/5 Adding sizes", (hs_marked_visitor){note_size, NULL, graph}))
        return;
    sums[0] = sums[graph->count] = HS_NO_CLASS;
    for (uint64_t node = 0, before = 0; node <= graph->count; node++) {
        uint64_t own = sums[node];
        sums[node] = before | (own & HS_NO_CLASS);
        before += own & ~(uint64_t)HS_NO_CLASS;
    }
}

static void build(builder *b) {
    hs_probe *p = b->job.probe;
    hs_graph *graph = b->graph;
    hs_scan_begin(&b->scan, &b->job, &graph->numbering);
    hs_scan_as_graph(&b->scan);
    if (hs_ok(p))
        number_objects(b);
    if (hs_ok(p))
        write_rows(b);
    hs_job_task(&b->job, "3/5 Finding paths", 2 * (uint64_t)graph->count);
    if (!hs_job_run(&b->job, 2, search, b))
        return;
    hs_drop_tree_edges(&b->job, &b->rows, &b->spanning);
    graph->previous = hs_previous_vertices(&b->job, graph->count, &b->order);
    hs_find_dominators(&b->job, &b->rows, &b->spanning, &graph->tree);
    add_sizes(b);
}

static void fill_graph(hs_probe *p, void *block) {
    HS_CLEANUP(end_builder) builder b = {.graph = block};
    hs_job_begin(&b.job, p, hs_walker_count(p));
    hs_bounded(p, hs_classes(p)->count, HS_NO_CLASS - 1, "the number of classes");
    b.graph->numbering = hs_heap_granules(p);
    if (!b.graph->numbering.granules.count)
        hs_corrupt(p, hs_read_heap(p)->start, "none of the heap's regions is in use");
    hs_report_gc_pause(p, true);
    bool is_loaded = hs_ok(p) && hs_load_graph(&b.job, b.graph);
    if (!is_loaded && hs_ok(p))
        build(&b);
    b.graph->is_partial = p->problems.count > 0;
    if (!is_loaded)
        hs_note_new_graph(p, b.graph);
}

static void release_graph(void *block) {
    hs_graph *graph = block;
    hs_large_free(&graph->numbering.ranks);
    if (graph->stored) {
        hs_image_close(graph->stored);
        return;
    }
    hs_large_free(&graph->numbering.marks);
    hs_dominator_tree_free(&graph->tree);
    hs_large_free(&graph->previous);
    hs_large_free(&graph->sums);
}

const hs_graph *hs_reference_graph(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_graph), fill_graph, release_graph};
    const hs_graph *graph = hs_cached(p, &CACHE);
    return graph && hs_image_is_intact(graph->stored, &p->error) ? graph : NULL;
}
