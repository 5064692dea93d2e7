/* Marks what is reachable, on all the job's workers. */
#pragma once

#include "heap/scanner.h"

/* Marks these objects and all that they lead to. For each granule, the edges of its newly marked
 * objects are added to `edge_counts`. `scanned` is a second bitmap like the marks, to be kept
 * from one call to the next. */
void hs_mark(hs_scan *scan, const hs_words *objects, uint64_t *scanned, uint64_t *edge_counts);
