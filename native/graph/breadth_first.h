/* A shortest path to every vertex at once. */
#pragma once

#include "graph/rows.h"
#include "layout/job.h"

/* An edge that paths may begin with. Those of one rank explain only what lower ranks do not. */
typedef struct {
    uint32_t source, target, rank;
} hs_seed;

typedef HS_VEC(hs_seed) hs_seeds;

/* The vertices in the order in which they were reached, each with the one that led to it. */
typedef struct {
    uint32_t count;
    uint32_t *vertices, *sources;
} hs_search_order;

/* The seeds come by rank. Only reads the rows, so another thread may too. */
void hs_search_breadth_first(hs_job *job, const hs_rows *rows, const hs_seeds *seeds,
                             hs_search_order *out);
/* For each of `count` vertices, the one before it on its path, with HS_ROW_WEAK if the path has a
 * weak edge anywhere. Uses up the order. The result is a large array. */
uint32_t *hs_previous_vertices(hs_job *job, uint32_t count, hs_search_order *order);
void hs_search_order_free(hs_search_order *order);
