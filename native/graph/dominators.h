/* Dominators by Semi-NCA (Georgiadis, Tarjan and Werneck, "Finding dominators in practice"), with
 * no recursion. Each step frees what the later ones do not need, which sets the peak of memory. */
#pragma once

#include "graph/rows.h"
#include "layout/job.h"

typedef struct {
    uint32_t *vertices, *parents; /* by preorder */
    uint64_t *others;             /* a bit for each edge that is not in the tree */
} hs_spanning_tree;

/* A node is a vertex's place in the dominator tree's preorder, so node n dominates the nodes from n
 * up to ends[n]. The root is node 0. */
typedef struct {
    uint32_t *nodes;    /* of each vertex */
    uint32_t *vertices; /* of each node */
    uint32_t *dominators, *ends;
} hs_dominator_tree;

/* Only reads the rows, so another thread may too. */
void hs_search_depth_first(hs_job *job, const hs_rows *rows, hs_spanning_tree *out);
/* Packs the edges that are not in the tree at the front of the rows, and frees the others. Each
 * start becomes its row's end. */
void hs_drop_tree_edges(hs_job *job, hs_rows *rows, hs_spanning_tree *spanning);
/* After that. Uses up the rows and the spanning tree. A vertex that nothing leads to is given to
 * the root. */
void hs_find_dominators(hs_job *job, hs_rows *rows, hs_spanning_tree *spanning,
                        hs_dominator_tree *out);

void hs_spanning_tree_free(hs_spanning_tree *tree);
void hs_dominator_tree_free(hs_dominator_tree *tree);
