#include "graph/referrers.h"

#include <inttypes.h>

#include "base/limits.h"
#include "graph/graph_roots.h"
#include "graph/retained.h"
#include "heap/scanner.h"

enum { SCANS_BEFORE_INDEX = 2 };

/* By vertex. The sources of v end at ends[v]. */
typedef struct {
    unsigned scans;
    hs_offsets ends;
    uint32_t *sources;
} reverse_rows;

static void fill_nothing(hs_probe *p, void *block) {}

static void release_rows(void *block) {
    reverse_rows *rows = block;
    hs_large_free(&rows->ends.items);
    hs_large_free(&rows->sources);
}

typedef struct {
    hs_job job;
    hs_scan scan;
    uint64_t target;
    uint64_t *found; /* a bit for each vertex */
    reverse_rows rows;
    uint64_t length; /* of the rows' sources */
} search;

static void end_search(search *s) {
    hs_scan_end(&s->scan);
    hs_large_free(&s->found);
    release_rows(&s->rows);
}

typedef struct {
    search *search;
    uint32_t source;
} edge_source;

HS_ALWAYS_INLINE void test_edge(void *context, uint64_t target, bool is_weak) {
    const edge_source *edge = context;
    if (target == edge->search->target)
        __atomic_fetch_or(&edge->search->found[edge->source / HS_WORD_BITS],
                          UINT64_C(1) << edge->source % HS_WORD_BITS, __ATOMIC_RELAXED);
}

static void test_object(void *context, hs_scanner *s, uint32_t number, const hs_object *object) {
    if (object->shape)
        hs_scan_edges(s, object, test_edge, &(edge_source){context, number});
}

/* The first pass counts, and the second places. */
HS_ALWAYS_INLINE void index_edge(void *context, uint64_t target, bool is_weak) {
    const edge_source *edge = context;
    search *s = edge->search;
    uint32_t vertex = hs_number_of(s->scan.numbering, target);
    uint64_t at = vertex ? hs_claim_offset(s->rows.ends, vertex) : 0;
    if (vertex && at < s->length)
        s->rows.sources[at] = edge->source;
}

static void index_object(void *context, hs_scanner *s, uint32_t number, const hs_object *object) {
    if (object->shape)
        hs_scan_edges(s, object, index_edge, &(edge_source){context, number});
}

static void build_index(search *s, uint32_t count, reverse_rows *out) {
    hs_marked_visitor visitor = {index_object, NULL, s};
    /* A reference takes four bytes at least. Each object's class and each root may add an edge. */
    uint64_t most = s->scan.numbering->granules.count * (HS_GRANULE / 2) + UINT32_MAX / 2;
    hs_offsets ends = s->rows.ends = hs_new_offsets(&s->job, count, most);
    if (!hs_scan_marked(&s->scan, "Counting referrers", visitor))
        return;
    s->length = hs_sum_offsets(ends, count);
    s->rows.sources = hs_job_array(&s->job, s->length, sizeof *s->rows.sources);
    if (!hs_scan_marked(&s->scan, "Indexing referrers", visitor))
        return;
    for (uint32_t vertex = 0; vertex < count; vertex++)
        hs_set_offset(ends, vertex, hs_min(hs_offset_at(ends, vertex), s->length));
    *out = s->rows;
    s->rows = (reverse_rows){0};
}

static void scan_for(search *s, uint32_t count, hs_nodes *vertices) {
    s->found = hs_job_array(&s->job, count / HS_WORD_BITS + 1, sizeof *s->found);
    if (!hs_scan_marked(&s->scan, "Finding referrers", (hs_marked_visitor){test_object, NULL, s}))
        return;
    for (uint32_t word = 0; word <= count / HS_WORD_BITS; word++)
        for (uint64_t bits = s->found[word]; bits; bits &= bits - 1)
            HS_PUSH(s->job.probe, vertices, word * HS_WORD_BITS + (uint32_t)__builtin_ctzll(bits));
}

static hs_nodes find_sources(hs_probe *p, const hs_graph *graph, hs_node node) {
    static const hs_cache CACHE = {sizeof(reverse_rows), fill_nothing, release_rows};
    reverse_rows *rows = hs_cached(p, &CACHE);
    hs_nodes vertices = {0};
    if (rows && !rows->sources) {
        HS_CLEANUP(end_search) search s = {.target = hs_node_address(graph, node)};
        hs_job_begin(&s.job, p, hs_walker_count(p));
        hs_scan_begin(&s.scan, &s.job, &graph->numbering);
        hs_scan_as_graph(&s.scan);
        if (rows->scans++ < SCANS_BEFORE_INDEX)
            scan_for(&s, graph->count, &vertices);
        else
            build_index(&s, graph->count, rows);
    }
    uint32_t vertex = graph->tree.vertices[node];
    if (rows && rows->sources)
        for (uint64_t at = hs_offset_at(rows->ends, vertex - 1);
             at < hs_offset_at(rows->ends, vertex); at++)
            HS_PUSH(p, &vertices, rows->sources[at]);
    return vertices;
}

/* The scan leaves out the edges to a class that is a root. */
static void add_instances(hs_probe *p, const hs_graph *graph, hs_node node, hs_nodes *vertices) {
    const hs_words *classes = hs_classes(p);
    uint32_t own = hs_node_class(graph, node);
    if (own >= classes->count || classes->items[own] != hs_find_class(p, "java.lang.Class"))
        return;
    uint64_t klass = hs_class_of_mirror(p, hs_node_address(graph, node));
    size_t index = 0;
    while (index < classes->count && classes->items[index] != klass)
        index++;
    for (hs_node each = 1; index < classes->count && each < graph->count; each++)
        if (hs_node_class(graph, each) == index)
            HS_PUSH(p, vertices, graph->tree.vertices[each]);
}

static int by_number(const void *a, const void *b) {
    return hs_compare(*(const uint32_t *)a, *(const uint32_t *)b);
}

hs_nodes hs_referrer_nodes(hs_probe *p, const hs_graph *graph, hs_node node) {
    if (!node)
        return (hs_nodes){0};
    hs_nodes found = find_sources(p, graph, node);
    add_instances(p, graph, node, &found);
    HS_SORT(&found, by_number);
    size_t count = 0;
    for (size_t i = 0, before = 0; i < found.count; i++)
        if (found.items[i] != before) {
            before = found.items[i];
            found.items[count++] = graph->tree.nodes[before];
        }
    found.count = count;
    return found;
}

typedef struct {
    hs_probe *probe;
    uint64_t target;
    size_t limit;
    hs_edges found;
} filter;

static void keep_edge(void *context, const hs_edge *edge) {
    filter *f = context;
    if (edge->target == f->target && edge->kind != HS_EDGE_CLASS && f->found.count < f->limit)
        HS_PUSH(f->probe, &f->found, *edge);
}

hs_edges hs_edges_between(hs_edge_reader *reader, uint64_t from, uint64_t to, size_t limit) {
    hs_probe *p = reader->probe;
    filter f = {p, to, limit};
    hs_object object = hs_object_at(p, from);
    if (hs_ok(p))
        hs_each_edge(reader, &object, keep_edge, &f);
    if (f.found.count < limit && hs_ok(p) && hs_mirror_of(p, object.shape->klass) == to)
        HS_PUSH(p, &f.found, (hs_edge){HS_EDGE_CLASS, to});
    if (f.found.count < limit && hs_ok(p) &&
        hs_is_subclass(p, object.shape->klass, hs_find_class(p, "java.lang.Thread")) &&
        hs_root_holding(p, from, to))
        HS_PUSH(p, &f.found, (hs_edge){HS_EDGE_FRAME, to});
    hs_recover(p, "what the object at 0x%" PRIx64 " holds", from);
    return f.found;
}

static void list_roots(hs_probe *p, const hs_graph_roots *roots, uint64_t limit,
                       hs_referrers *out) {
    const hs_root *last = NULL;
    HS_EACH (each, roots) {
        const hs_root *root = &each->root;
        if (root->object != out->address ||
            (last && last->kind == root->kind && last->thread == root->thread &&
             last->depth == root->depth && last->store == root->store))
            continue;
        last = root;
        if (out->roots.count == limit)
            out->more = true;
        else
            HS_PUSH(
                p, &out->roots,
                (hs_referring_root){hs_root_kind_name(root->kind), hs_root_detail(p, root), *root});
    }
}

void hs_list_referrers(hs_probe *p, uint64_t address, uint64_t limit, hs_referrers *out) {
    out->address = hs_require_object(p, address);
    const hs_graph *graph = hs_reference_graph(p);
    hs_node node = graph ? hs_node_at(graph, out->address) : 0;
    if (!node)
        return;
    hs_nodes all = hs_referrer_nodes(p, graph, node);
    hs_largest largest = {graph, limit};
    HS_EACH (each, &all)
        hs_offer_node(p, &largest, *each);
    hs_nodes listed = hs_sort_largest(&largest);
    out->reachable = true;
    out->count = all.count;
    out->more = all.count > limit;
    HS_AUTO_EDGE_READER hs_edge_reader reader = hs_edge_reader_open(p);
    for (size_t i = 0; i < listed.count && hs_tick(p); i++) {
        hs_retainer from = hs_describe_node(p, graph, listed.items[i]);
        /* Each of the later objects keeps room for one of its references. */
        uint64_t room = limit - out->referrers.count - (listed.count - i - 1);
        hs_edges edges = hs_edges_between(&reader, from.address, out->address, room + 1);
        out->more |= edges.count > room;
        for (const hs_edge *edge = edges.items;
             edges.count && edge < edges.items + hs_min(edges.count, room); edge++)
            HS_PUSH(p, &out->referrers,
                    (hs_referrer){from.address, from.class_name, from.text, from.length,
                                  hs_edge_text(p, edge), hs_edge_kind_name(edge->kind),
                                  from.retained});
    }
    list_roots(p, hs_roots_of_graph(p), limit, out);
    if (!hs_path_previous(graph, node) && !out->roots.count)
        list_roots(p, hs_code_roots_of_graph(p), limit, out);
}
