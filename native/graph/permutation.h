/* Reorders arrays of numbers on all cores, with their cache misses overlapping. */
#pragma once

#include "layout/job.h"

/* A new large array, with `values[i]` at `places[i]` for each i below `count`, or i itself if there
 * are no values. It has `size` elements, and no two places are equal. NULL on failure. */
uint32_t *hs_scatter(hs_job *job, uint64_t size, const uint32_t *places, const uint32_t *values,
                     uint64_t count);
/* Replaces each number with what the table has at that index. */
void hs_translate(hs_job *job, uint32_t *numbers, uint64_t count, const uint32_t *table);
