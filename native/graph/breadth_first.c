#include "graph/breadth_first.h"

#include "base/limits.h"
#include "graph/permutation.h"

enum { AHEAD = 16 };

typedef struct {
    hs_job *job;
    hs_rows rows;
    hs_search_order order; /* which is the queue too */
    uint32_t expanded;
    uint64_t *seen, *has_weak_edge;
    uint32_t weak; /* HS_ROW_WEAK once weak edges are followed */
} search;

static inline void reach(search *s, uint32_t source, uint32_t target) {
    uint64_t *word = &s->seen[target / HS_WORD_BITS], mask = UINT64_C(1) << target % HS_WORD_BITS;
    if (*word & mask)
        return;
    *word |= mask;
    s->order.vertices[s->order.count] = target;
    s->order.sources[s->order.count++] = source | s->weak;
}

static inline void expand(search *s, uint32_t vertex) {
    for (uint64_t at = hs_row_start(&s->rows, vertex); at; at = hs_row_next(&s->rows, at))
        if ((s->rows.edges[at] & HS_ROW_WEAK) <= s->weak)
            reach(s, vertex, s->rows.edges[at] & HS_ROW_TARGET);
        else
            s->has_weak_edge[vertex / HS_WORD_BITS] |= UINT64_C(1) << vertex % HS_WORD_BITS;
}

static inline void fetch_targets(const search *s, uint32_t vertex) {
    uint64_t at = hs_row_start(&s->rows, vertex);
    for (uint32_t left = AHEAD; at && left; at = hs_row_next(&s->rows, at), left--)
        __builtin_prefetch(&s->seen[(s->rows.edges[at] & HS_ROW_TARGET) / HS_WORD_BITS]);
}

static void spread(search *s) {
    const uint32_t *queue = s->order.vertices;
    for (uint32_t i = s->expanded; i < s->order.count && hs_job_goes_on(s->job, i); i++) {
        if (i + 2 * AHEAD < s->order.count) {
            __builtin_prefetch(hs_offset_place(s->rows.starts, queue[i + 2 * AHEAD]));
            __builtin_prefetch(&s->rows.edges[hs_row_start(&s->rows, queue[i + AHEAD])]);
            fetch_targets(s, queue[i + AHEAD / 2]);
        }
        expand(s, queue[i]);
    }
    s->expanded = s->order.count;
}

static void spread_weakly(search *s) {
    s->weak = HS_ROW_WEAK;
    for (uint32_t word = 0; word <= s->rows.count / HS_WORD_BITS; word++)
        for (uint64_t bits = s->has_weak_edge[word]; bits; bits &= bits - 1)
            expand(s, word * HS_WORD_BITS + (uint32_t)__builtin_ctzll(bits));
    spread(s);
}

void hs_search_breadth_first(hs_job *job, const hs_rows *rows, const hs_seeds *seeds,
                             hs_search_order *out) {
    uint64_t words = rows->count / HS_WORD_BITS + 1;
    HS_AUTO_LARGE uint64_t *seen = hs_job_array(job, words, sizeof *seen);
    HS_AUTO_LARGE uint64_t *has_weak_edge = hs_job_array(job, words, sizeof *has_weak_edge);
    out->vertices = hs_job_array_in_order(job, rows->count, sizeof *out->vertices);
    out->sources = hs_job_array_in_order(job, rows->count, sizeof *out->sources);
    if (!seen || !has_weak_edge || !out->vertices || !out->sources)
        return;
    search s = {job, *rows, *out, 0, seen, has_weak_edge};
    seen[0] = 1;
    for (size_t i = 0; i < seeds->count && !job->stopped; i++) {
        reach(&s, seeds->items[i].source, seeds->items[i].target);
        if (i + 1 == seeds->count || seeds->items[i + 1].rank != seeds->items[i].rank)
            spread(&s);
    }
    if (!job->stopped)
        spread_weakly(&s);
    out->count = s.order.count;
}

uint32_t *hs_previous_vertices(hs_job *job, uint32_t count, hs_search_order *order) {
    uint32_t *previous = hs_scatter(job, count, order->vertices, order->sources, order->count);
    hs_search_order_free(order);
    hs_job_set_aside(job, previous);
    return previous;
}

void hs_search_order_free(hs_search_order *order) {
    hs_large_free(&order->vertices);
    hs_large_free(&order->sources);
}
