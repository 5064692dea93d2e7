/* The heap is cut into 64 slices. A walk notes those that each class has objects in, so that later
 * searches can pass over the others. */
#pragma once

#include "gc/scan.h"

unsigned hs_slice_shift(hs_probe *p);

static inline uint64_t hs_slices_between(uint64_t start, uint64_t end, unsigned shift) {
    uint64_t slices = 0, step = UINT64_C(1) << shift;
    for (uint64_t at = start - start % step; at < end && ~slices; at += step)
        slices |= hs_slice_of(at, shift);
    return slices;
}
