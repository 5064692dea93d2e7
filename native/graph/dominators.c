#include "graph/dominators.h"

#include "base/limits.h"
#include "graph/permutation.h"

/* For the progress bar, in passes over the vertices. One of them takes several times as long. */
enum { PASSES = 17, SEMIDOMINATOR_PASSES = 7 };
enum { AHEAD = 16, HOPS_AHEAD = 5, HOP_DISTANCE = 6 };

void hs_spanning_tree_free(hs_spanning_tree *tree) {
    hs_large_free(&tree->vertices);
    hs_large_free(&tree->parents);
    hs_large_free(&tree->others);
}

void hs_dominator_tree_free(hs_dominator_tree *tree) {
    hs_large_free(&tree->nodes);
    hs_large_free(&tree->vertices);
    hs_large_free(&tree->dominators);
    hs_large_free(&tree->ends);
}

static uint32_t *new_numbers(hs_job *job, uint64_t count) {
    return hs_job_array(job, count, sizeof(uint32_t));
}

static uint32_t *new_numbers_in_order(hs_job *job, uint64_t count) {
    return hs_job_array_in_order(job, count, sizeof(uint32_t));
}

/* So that the cache misses of a row's first targets overlap. */
static inline void fetch_targets(const hs_rows *rows, const uint64_t *seen, uint64_t at) {
    for (uint32_t left = AHEAD; at && left; at = hs_row_next(rows, at), left--) {
        uint32_t target = rows->edges[at] & HS_ROW_TARGET;
        __builtin_prefetch(&seen[target / HS_WORD_BITS]);
        __builtin_prefetch(hs_offset_place(rows->starts, target));
    }
}

void hs_search_depth_first(hs_job *job, const hs_rows *shared, hs_spanning_tree *out) {
    const hs_rows rows = *shared;
    uint32_t *vertices = out->vertices = new_numbers_in_order(job, rows.count);
    uint32_t *parents = out->parents = new_numbers_in_order(job, rows.count);
    uint64_t *others = out->others =
        hs_job_array(job, rows.length / HS_WORD_BITS + 1, sizeof *others);
    HS_AUTO_LARGE uint64_t *seen = hs_job_array(job, rows.count / HS_WORD_BITS + 1, sizeof *seen);
    HS_AUTO_LARGE void *stack = hs_job_array_in_order(job, rows.count, hs_offset_size(rows.length));
    if (!stack)
        return;
    hs_offsets resume = {stack, rows.length > UINT32_MAX};
    seen[0] = 1;
    const uint32_t *edges = rows.edges;
    uint32_t current = 0, last = 0, depth = 0;
    for (uint64_t at = hs_row_start(&rows, 0); at || depth;) {
        if (!at) {
            current = parents[current];
            at = hs_offset_at(resume, --depth);
            if (depth >= AHEAD) {
                uint64_t soon = hs_offset_at(resume, depth - AHEAD / 2);
                __builtin_prefetch(&edges[hs_offset_at(resume, depth - AHEAD)]);
                __builtin_prefetch(&seen[(edges[soon] & HS_ROW_TARGET) / HS_WORD_BITS]);
                __builtin_prefetch(&others[soon / HS_WORD_BITS], 1);
            }
            continue;
        }
        uint32_t target = edges[at] & HS_ROW_TARGET;
        uint64_t next = hs_row_next(&rows, at);
        if (next && at % AHEAD == 0) /* for a long array */
            fetch_targets(&rows, seen, next);
        if (seen[target / HS_WORD_BITS] >> target % HS_WORD_BITS & 1) {
            others[at / HS_WORD_BITS] |= UINT64_C(1) << at % HS_WORD_BITS;
            at = next;
            continue;
        }
        if (!hs_job_goes_on(job, last))
            return;
        seen[target / HS_WORD_BITS] |= UINT64_C(1) << target % HS_WORD_BITS;
        vertices[++last] = target;
        parents[last] = current;
        uint64_t row = hs_row_start(&rows, target);
        if (row) {
            hs_set_offset(resume, depth++, next);
            current = last;
            fetch_targets(&rows, seen, row);
        }
        at = row ? row : next;
    }
    for (uint32_t vertex = 1; last + 1 < rows.count; vertex++)
        if (!(seen[vertex / HS_WORD_BITS] >> vertex % HS_WORD_BITS & 1))
            vertices[++last] = vertex;
}

void hs_drop_tree_edges(hs_job *job, hs_rows *shared, hs_spanning_tree *spanning) {
    const hs_rows rows = *shared;
    uint64_t kept = 0;
    hs_job_task(job, "4/5 Finding dominators", (uint64_t)PASSES * rows.count);
    if (!hs_ok(job->probe))
        return;
    for (uint32_t vertex = 0; vertex < rows.count && hs_job_goes_on(job, vertex); vertex++) {
        for (uint64_t at = hs_row_start(&rows, vertex), next; at; at = next) {
            next = hs_row_next(&rows, at);
            rows.edges[kept] = rows.edges[at] & HS_ROW_TARGET;
            kept += spanning->others[at / HS_WORD_BITS] >> at % HS_WORD_BITS & 1;
        }
        hs_set_offset(rows.starts, vertex, kept);
    }
    shared->length = kept;
    hs_large_shrink(rows.edges, kept * sizeof *rows.edges);
    hs_large_free(&spanning->others);
    hs_job_set_aside(job, rows.starts.items);
    hs_job_set_aside(job, rows.edges);
}

/* By preorder, and without the tree's own edges. Those of w end at ends[w]. */
typedef struct {
    hs_offsets ends;
    uint32_t *sources;
} predecessors;

static void free_predecessors(predecessors *of) {
    hs_large_free(&of->ends.items);
    hs_large_free(&of->sources);
}

static void list_predecessors(hs_job *job, const hs_rows *rows, const uint32_t *preorder,
                              predecessors *out) {
    const uint64_t kept = rows->length;
    const uint32_t *targets = rows->edges;
    hs_offsets ends = out->ends = hs_new_offsets(job, rows->count, kept);
    uint32_t *sources = out->sources = new_numbers(job, kept);
    if (!sources)
        return;
    for (uint64_t at = 0; at < kept && hs_job_goes_on(job, at); at++) {
        __builtin_prefetch(hs_offset_place(ends, targets[hs_min(at + 2 * AHEAD, kept - 1)]), 1);
        hs_advance_offset(ends, targets[at]);
    }
    hs_sum_offsets(ends, rows->count);
    uint64_t at = 0;
    for (uint32_t vertex = 0; vertex < rows->count && !job->stopped && hs_job_goes_on(job, vertex);
         vertex++)
        for (uint64_t end = hs_offset_at(rows->starts, vertex); at < end; at++) {
            __builtin_prefetch(hs_offset_place(ends, targets[hs_min(at + 2 * AHEAD, kept - 1)]), 1);
            __builtin_prefetch(&sources[hs_offset_at(ends, targets[hs_min(at + AHEAD, kept - 1)])],
                               1);
            sources[hs_advance_offset(ends, targets[at])] = preorder[vertex];
        }
    hs_job_set_aside(job, ends.items);
    hs_job_set_aside(job, sources);
}

typedef struct {
    uint32_t ancestor;
    uint32_t least; /* semidominator from here up to the ancestor, without that */
} forest_link;

/* The least semidominator among v and its ancestors that come after w. It compresses the path,
 * which it reverses on the way up so as to need no stack. */
static uint32_t evaluate(forest_link *forest, uint32_t v, uint32_t w) {
    uint32_t below = 0;
    for (uint32_t above; (above = forest[v].ancestor) > w; v = above) {
        forest[v].ancestor = below;
        below = v;
    }
    forest_link top = forest[v];
    for (uint32_t next; below; below = next) {
        next = forest[below].ancestor;
        top.least = (uint32_t)hs_min(top.least, forest[below].least);
        forest[below] = top;
    }
    return top.least;
}

/* The paths of the next predecessors come into the cache a hop at a time. A link that is not yet in
 * the forest leads to the root's, which leads to itself. */
static inline void fetch_paths(const forest_link *forest, const uint32_t *source) {
    for (ptrdiff_t hops = 0; hops < HOPS_AHEAD; hops++) {
        uint32_t v = source[(hops - HOPS_AHEAD) * HOP_DISTANCE];
        for (ptrdiff_t i = 0; i < hops; i++)
            v = forest[v].ancestor;
        __builtin_prefetch(&forest[v]);
    }
}

/* Each replaces the end of its vertex's predecessors. */
static void find_semidominators(hs_job *job, uint32_t count, const uint32_t *parents,
                                const predecessors *of) {
    HS_AUTO_LARGE forest_link *forest = hs_job_array(job, count, sizeof *forest);
    for (uint32_t w = count - 1; forest && w; w--) {
        if (w % HS_STEPS_PER_POLL == 0 &&
            !hs_job_poll(job, SEMIDOMINATOR_PASSES * HS_STEPS_PER_POLL))
            return;
        uint32_t least = parents[w];
        for (uint64_t at = hs_offset_at(of->ends, w), first = hs_offset_at(of->ends, w - 1);
             at-- > first;) {
            if (at >= HOPS_AHEAD * HOP_DISTANCE)
                fetch_paths(forest, &of->sources[at]);
            uint32_t v = of->sources[at];
            least = (uint32_t)hs_min(least, v <= w ? v : evaluate(forest, v, w));
        }
        hs_set_offset(of->ends, w, least);
        forest[w] = (forest_link){parents[w], least};
    }
}

typedef struct {
    uint32_t to, length;
} jump;

/* Each parent becomes the dominator: its nearest dominator that is not after the semidominator.
 * Climbing one at a time is quadratic on a long queue whose elements are also in a map, so each
 * vertex has a skew-binary jump as well (Myers, "An applicative random-access stack"). */
static void climb_to_dominators(hs_job *job, uint32_t count, uint32_t *parents,
                                hs_offsets semidominators) {
    HS_AUTO_LARGE jump *jumps = hs_job_array(job, count, sizeof *jumps);
    for (uint32_t w = 1; jumps && w < count && hs_job_goes_on(job, w); w++) {
        uint32_t up = parents[w], limit = (uint32_t)hs_offset_at(semidominators, w);
        while (up > limit)
            up = jumps[up].to >= limit ? jumps[up].to : parents[up];
        parents[w] = up;
        uint32_t far = jumps[up].to;
        bool joins = up && jumps[up].length == jumps[far].length;
        jumps[w].to = joins ? jumps[far].to : up;
        jumps[w].length = joins ? 2 * jumps[up].length + 1 : 1;
    }
}

/* Gives each vertex's node, by depth-first preorder. A dominator comes earlier in that order, so
 * one pass back sizes the subtrees and one pass forward places them. */
static uint32_t *place_subtrees(hs_job *job, uint32_t count, const uint32_t *dominators,
                                hs_dominator_tree *out) {
    HS_AUTO_LARGE uint32_t *room = new_numbers(job, count);
    out->dominators = new_numbers_in_order(job, count);
    out->ends = new_numbers_in_order(job, count);
    uint32_t *nodes = new_numbers(job, count);
    if (!nodes)
        return NULL;
    for (uint32_t w = count - 1; w && hs_job_goes_on(job, w); w--)
        room[dominators[w]] += room[w] + 1;
    /* Once a vertex is placed, its room is the node for its next child. */
    room[0] = 1;
    out->ends[0] = count;
    for (uint32_t w = 1; w < count && !job->stopped && hs_job_goes_on(job, w); w++) {
        uint32_t node = nodes[w] = room[dominators[w]];
        out->ends[node] = room[dominators[w]] = node + room[w] + 1;
        out->dominators[node] = nodes[dominators[w]];
        room[w] = node + 1;
    }
    return nodes;
}

void hs_find_dominators(hs_job *job, hs_rows *rows, hs_spanning_tree *spanning,
                        hs_dominator_tree *out) {
    uint32_t count = rows->count;
    uint32_t *preorder = out->nodes = hs_scatter(job, count, spanning->vertices, NULL, count);
    hs_large_free(&spanning->vertices);
    hs_translate(job, rows->edges, rows->length, preorder);
    hs_job_set_aside(job, preorder);
    HS_CLEANUP(free_predecessors) predecessors of = {0};
    list_predecessors(job, rows, preorder, &of);
    hs_rows_free(rows);
    find_semidominators(job, count, spanning->parents, &of);
    hs_large_free(&of.sources);
    climb_to_dominators(job, count, spanning->parents, of.ends);
    free_predecessors(&of);
    uint32_t *nodes = place_subtrees(job, count, spanning->parents, out);
    hs_spanning_tree_free(spanning);
    hs_translate(job, out->nodes, count, nodes);
    hs_large_free(&nodes);
    out->vertices = hs_scatter(job, count, out->nodes, NULL, count);
    hs_job_set_aside(job, out->vertices);
}
