#include "heap/slices.h"

unsigned hs_slice_shift(hs_probe *p) {
    const hs_heap *heap = hs_read_heap(p);
    uint64_t used = HS_READ_GRANULE;
    HS_EACH (region, &heap->regions)
        used += hs_min(region->used, UINT64_MAX - used);
    return (unsigned)(63 - __builtin_clzll(used / 32));
}
