#include "heap/slices.h"

#include "gc/regions.h"

static void fill_slices(hs_probe *p, void *block) {
    const hs_heap *heap = hs_read_heap(p);
    uint64_t used = HS_READ_GRANULE;
    HS_EACH (region, &heap->regions)
        used += region->used;
    ((hs_slices *)block)->shift = (unsigned)(63 - __builtin_clzll(used / 32));
}

static void release_slices(void *block) { free(((hs_slices *)block)->by_class); }

hs_slices *hs_heap_slices(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_slices), fill_slices, release_slices};
    return hs_cached(p, &CACHE);
}

unsigned hs_slice_shift(hs_probe *p) {
    const hs_slices *slices = hs_heap_slices(p);
    return slices ? slices->shift : 0;
}
