/* The heap is cut into 64 slices. A histogram leaves the slices that each class has objects in, so
 * that later searches can pass over the others. */
#pragma once

#include "layout/probe.h"

typedef struct {
    uint64_t *by_class; /* NULL until then */
    unsigned shift;
} hs_slices;

/* Those of a scan of the regions. A trace has its own. */
hs_slices *hs_heap_slices(hs_probe *p);
unsigned hs_slice_shift(hs_probe *p);

static inline uint64_t hs_slice_of(uint64_t address, unsigned shift) {
    return UINT64_C(1) << (address >> shift) % 64;
}

static inline uint64_t hs_slices_between(uint64_t start, uint64_t end, unsigned shift) {
    uint64_t slices = 0, step = UINT64_C(1) << shift;
    for (uint64_t at = start - start % step; at < end && ~slices; at += step)
        slices |= hs_slice_of(at, shift);
    return slices;
}
