/* A shortest path to every vertex at once. */
#pragma once

#include "graph/rows.h"
#include "layout/job.h"

/* An edge that paths may begin with. Those of one rank explain only what lower ranks do not. */
typedef struct {
    uint32_t source, target, rank;
} hs_seed;

typedef HS_VEC(hs_seed) hs_seeds;

/* For each vertex, the one before it on its path, with HS_ROW_WEAK if the path has a weak edge
 * anywhere. The seeds come by rank. Only reads the rows, so another thread may too. The result is a
 * large array. */
uint32_t *hs_search_breadth_first(hs_job *job, const hs_rows *rows, const hs_seeds *seeds);
