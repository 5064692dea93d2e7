#include "graph/breadth_first.h"
#include "graph/dominators.h"
#include "units.h"

enum { MOST = 70, LONG = 400000 };

typedef struct {
    uint32_t source, edge;
} arc;

static hs_job *new_job(void) {
    static hs_job job;
    hs_job_begin(&job, fake_probe(0, NULL, 0), 1);
    job.budget = UINT64_MAX;
    return &job;
}

/* The arcs come by source. Some rows get a gap before them, and the first lies at `first`. */
static hs_rows rows_from(hs_job *job, uint64_t first, uint32_t count, const arc *arcs,
                         uint32_t length) {
    uint64_t size = first + 2 * (uint64_t)length, at = first;
    hs_rows rows = {count, size, hs_new_offsets(job, count, size),
                    hs_job_array(job, size, sizeof(uint32_t))};
    ck_assert(hs_ok(job->probe));
    for (uint32_t i = 0; i < length; i++) {
        uint32_t source = arcs[i].source;
        if (!hs_row_start(&rows, source))
            hs_set_offset(rows.starts, source, at += source % 3 == 0);
        bool is_last = i + 1 == length || arcs[i + 1].source != source;
        rows.edges[at++] = arcs[i].edge | (is_last ? HS_ROW_END : 0);
    }
    return rows;
}

/* A few rounds have rows that cross index 2^32, with memory that is never touched before them. */
static uint64_t first_row_of(uint64_t round) { return round % 100 == 99 ? UINT32_MAX - 20 : 1; }

static hs_dominator_tree tree_of(hs_job *job, hs_rows rows) {
    hs_spanning_tree spanning = {0};
    hs_dominator_tree tree = {0};
    hs_search_depth_first(job, &rows, &spanning);
    hs_drop_tree_edges(job, &rows, &spanning);
    hs_find_dominators(job, &rows, &spanning, &tree);
    ck_assert(hs_ok(job->probe));
    return tree;
}

static uint32_t dominator_of(const hs_dominator_tree *tree, uint32_t vertex) {
    return tree->vertices[tree->dominators[tree->nodes[vertex]]];
}

/* Sparse or dense, and with near targets for long chains and loops. Self edges and doubles too. */
static uint32_t random_arcs(uint64_t *seed, uint32_t count, arc *arcs) {
    uint32_t length = 0, most = 1 + next_random(seed) % 4, near = next_random(seed) % 4;
    for (uint32_t source = 0; source < count; source++)
        for (uint64_t left = next_random(seed) % (most + 1) + (!source || near == 3); left;
             left--) {
            uint64_t pick = next_random(seed);
            uint32_t target = pick % 4 < near ? (source + count + pick / 4 % 5 - 3) % (count - 1)
                                              : pick / 4 % (count - 1);
            arcs[length++] = (arc){source, (target + 1) | (pick % 7 ? 0 : HS_ROW_WEAK)};
        }
    return length;
}

/* UINT32_MAX where there is no path that avoids the vertex `without` and the edges with `flag`. */
static void measure(const arc *arcs, uint32_t length, uint32_t without, uint32_t flag,
                    uint32_t distances[MOST]) {
    memset(distances, 0xff, MOST * sizeof *distances);
    distances[0] = 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (const arc *each = arcs; each < arcs + length; each++) {
            uint32_t target = each->edge & HS_ROW_TARGET;
            if (target != without && !(each->edge & flag && each->source) &&
                distances[each->source] + UINT64_C(1) < distances[target]) {
                distances[target] = distances[each->source] + 1;
                changed = true;
            }
        }
    }
}

/* By the definition: d dominates v if v cannot be reached without d. */
START_TEST(random_graphs_equal_the_definition) {
    hs_job *job = new_job();
    uint64_t deep = 0;
    for (uint64_t round = 0, seed = 7; round < 1500; round++) {
        uint32_t count = 3 + next_random(&seed) % (MOST - 3), all[MOST], some[MOST];
        arc arcs[5 * MOST];
        uint32_t length = random_arcs(&seed, count, arcs);
        hs_dominator_tree tree =
            tree_of(job, rows_from(job, first_row_of(round), count, arcs, length));
        measure(arcs, length, 0, 0, all);
        uint32_t nearest[MOST] = {0}, wrong = 0;
        for (uint32_t d = 1; d < count; d++) {
            measure(arcs, length, d, 0, some);
            for (uint32_t v = 1, node = tree.nodes[d]; v < count; v++) {
                bool dominates = v == d || (all[v] != UINT32_MAX && some[v] == UINT32_MAX);
                wrong += dominates != (node <= tree.nodes[v] && tree.nodes[v] < tree.ends[node]);
                if (dominates && v != d && all[d] > all[nearest[v]])
                    nearest[v] = d;
            }
        }
        for (uint32_t v = 1; v < count; v++) {
            wrong += dominator_of(&tree, v) != nearest[v] || tree.vertices[tree.nodes[v]] != v;
            deep += nearest[nearest[v]] != 0;
        }
        ck_assert_msg(!wrong, "round %d", (int)round);
        hs_dominator_tree_free(&tree);
    }
    ck_assert_uint_gt(deep, 5000);
}
END_TEST

START_TEST(paths_are_shortest_and_strong_where_they_can_be) {
    hs_job *job = new_job();
    for (uint64_t round = 0, seed = 11; round < 500; round++) {
        uint32_t count = 3 + next_random(&seed) % (MOST - 3), all[MOST], strong[MOST], wrong = 0;
        arc arcs[5 * MOST];
        uint32_t length = random_arcs(&seed, count, arcs);
        hs_seeds seeds = {0};
        for (uint32_t i = 0; i < length && !arcs[i].source; i++)
            HS_PUSH(job->probe, &seeds, (hs_seed){0, arcs[i].edge & HS_ROW_TARGET});
        HS_CLEANUP(hs_rows_free)
        hs_rows rows = rows_from(job, first_row_of(round), count, arcs, length);
        hs_search_order order = {0};
        hs_search_breadth_first(job, &rows, &seeds, &order);
        HS_AUTO_LARGE uint32_t *previous = hs_previous_vertices(job, count, &order);
        measure(arcs, length, 0, 0, all);
        measure(arcs, length, 0, HS_ROW_WEAK, strong);
        for (uint32_t v = 1; v < count; v++) {
            bool is_edge = false;
            for (const arc *each = arcs; each < arcs + length; each++)
                is_edge |= each->source == (previous[v] & HS_ROW_TARGET) &&
                           (each->edge & HS_ROW_TARGET) == v;
            if (strong[v] != UINT32_MAX)
                wrong += !is_edge || previous[v] >= count || strong[previous[v]] + 1 != strong[v];
            else if (all[v] != UINT32_MAX)
                wrong += !is_edge || !(previous[v] & HS_ROW_WEAK);
        }
        ck_assert_msg(!wrong, "round %d", (int)round);
    }
}
END_TEST

/* A queue whose elements an array holds too: deep for recursion, and quadratic for a plain climb.
 */
static void check_long_queue(uint64_t budget, bool is_short) {
    enum { ARRAY = 2 * LONG + 1 };
    hs_job *job = new_job();
    job->budget = budget;
    job->is_short = is_short;
    job->workers = 3;
    HS_AUTO_FREE arc *arcs = calloc(3 * LONG + 2, sizeof *arcs);
    uint32_t length = 0, wrong = 0;
    arcs[length++] = (arc){0, 1};
    arcs[length++] = (arc){0, ARRAY};
    for (uint32_t link = 1; link <= LONG; link++) {
        arcs[length++] = (arc){link, LONG + link};
        arcs[length++] = (arc){link, link % LONG + 1};
    }
    for (uint32_t link = 1; link <= LONG; link++)
        arcs[length++] = (arc){ARRAY, LONG + link};
    hs_dominator_tree tree = tree_of(job, rows_from(job, 1, ARRAY + 1, arcs, length));
    for (uint32_t link = 1; link <= LONG; link++)
        wrong += dominator_of(&tree, link) != link - 1 || dominator_of(&tree, LONG + link) != 0;
    ck_assert_uint_eq(wrong, 0);
    hs_dominator_tree_free(&tree);
}

START_TEST(a_long_queue_in_memory) { check_long_queue(UINT64_MAX, false); }
END_TEST

START_TEST(a_long_queue_that_moves_to_files) { check_long_queue(UINT64_MAX, true); }
END_TEST

START_TEST(a_long_queue_in_temporary_files) { check_long_queue(0, true); }
END_TEST

SUITE(dominators, random_graphs_equal_the_definition,
      paths_are_shortest_and_strong_where_they_can_be, a_long_queue_in_memory,
      a_long_queue_that_moves_to_files, a_long_queue_in_temporary_files)
