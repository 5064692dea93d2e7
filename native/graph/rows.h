/* A directed graph as compressed rows. Vertex 0 is the root, and an edge to it means nothing. */
#pragma once

#include "base/large.h"

/* An edge is its target's number and these flags. */
#define HS_ROW_END (UINT32_C(1) << 30)  /* the last edge of its row */
#define HS_ROW_WEAK (UINT32_C(1) << 31) /* a path takes it only where there is no other */
#define HS_ROW_TARGET (HS_ROW_END - 1)

/* The rows lie in the order of their vertices, from index 1 on, and may have gaps between them. */
typedef struct {
    uint32_t count;   /* of vertices, with the root */
    uint32_t length;  /* of `edges` */
    uint32_t *starts; /* for each vertex, the index of its first edge; 0 if it has none */
    uint32_t *edges;
} hs_rows;

/* The index of the row's next edge, or 0. */
static inline uint32_t hs_row_next(const hs_rows *rows, uint32_t at) {
    return rows->edges[at] & HS_ROW_END ? 0 : at + 1;
}

static inline void hs_rows_free(hs_rows *rows) {
    hs_large_free(&rows->starts);
    hs_large_free(&rows->edges);
}
