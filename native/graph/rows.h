/* A directed graph as compressed rows. Vertex 0 is the root, and an edge to it means nothing. */
#pragma once

#include "graph/offsets.h"

/* An edge is its target's number and these flags. */
#define HS_ROW_END (UINT32_C(1) << 30)  /* the last edge of its row */
#define HS_ROW_WEAK (UINT32_C(1) << 31) /* a path takes it only where there is no other */
#define HS_ROW_TARGET (HS_ROW_END - 1)

/* The rows lie in the order of their vertices, from index 1 on, and may have gaps between them. */
typedef struct {
    uint32_t count;    /* of vertices, with the root */
    uint64_t length;   /* of `edges` */
    hs_offsets starts; /* for each vertex, the index of its first edge; 0 if it has none */
    uint32_t *edges;
} hs_rows;

static inline uint64_t hs_row_start(const hs_rows *rows, uint32_t vertex) {
    return hs_offset_at(rows->starts, vertex);
}

/* The index of the row's next edge, or 0. */
static inline uint64_t hs_row_next(const hs_rows *rows, uint64_t at) {
    return rows->edges[at] & HS_ROW_END ? 0 : at + 1;
}

static inline void hs_rows_free(hs_rows *rows) {
    hs_large_free(&rows->starts.items);
    hs_large_free(&rows->edges);
}
