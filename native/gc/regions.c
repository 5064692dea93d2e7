#include "gc/regions.h"

#include <inttypes.h>

#include "gc/collector.h"

enum { LARGEST_STRUCTURE = 1 << 20 };

hs_ref hs_collected_heap(hs_probe *p, const char *type) {
    uint64_t heap = hs_static_value(p, "Universe::_collectedHeap");
    if (!heap)
        hs_fail(p, HS_UNAVAILABLE, "the JVM has not made its heap yet. Let it run further");
    return hs_at(heap, type);
}

bool hs_is_collecting(hs_probe *p) {
    return hs_get(p, hs_collected_heap(p, "CollectedHeap"), "_is_stw_gc_active");
}

void hs_add_region(hs_probe *p, hs_heap *heap, hs_region region) {
    if (region.start > region.top || region.top > region.end)
        hs_corrupt(p, region.start,
                   "its start, top and end are out of order: 0x%" PRIx64 ", 0x%" PRIx64
                   ", 0x%" PRIx64,
                   region.start, region.top, region.end);
    region.used = hs_max(region.used, region.top - region.start);
    region.limit = hs_max(region.limit, region.top);
    HS_PUSH(p, &heap->regions, region);
    hs_recover(p, "heap region %" PRIu64, region.index);
}

static void fill_heap(hs_probe *p, void *block) {
    hs_heap *heap = block;
    hs_ref collected = hs_collected_heap(p, "CollectedHeap");
    heap->start = hs_get(p, collected, "_reserved._start");
    heap->size = hs_get(p, collected, "_reserved._word_size") * sizeof(uint64_t);
    heap->collections = hs_get(p, collected, "_total_collections");
    heap->collecting = hs_is_collecting(p);
    const hs_collector *collector = hs_current_collector(p);
    if (hs_ok(p))
        collector->read_regions(p, heap);
    HS_SORT(&heap->regions, hs_by_first_word);
    for (size_t i = 1; i < heap->regions.count; i++)
        if (heap->regions.items[i].start < heap->regions.items[i - 1].end)
            hs_corrupt(p, heap->regions.items[i].start, "the heap's regions overlap at 0x%" PRIx64,
                       heap->regions.items[i].start);
}

const hs_heap *hs_read_heap(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_heap), fill_heap, NULL};
    static const hs_heap NONE;
    const hs_heap *heap = hs_cached(p, &CACHE);
    return heap ? heap : &NONE;
}

const hs_region *hs_region_at(const hs_heap *heap, uint64_t address) {
    const hs_region *region = HS_FLOOR(&heap->regions, address);
    return region && address < region->end ? region : NULL;
}

uint64_t hs_scan_words(hs_probe *p, uint64_t start, uint64_t size,
                       bool (*test)(hs_probe *p, uint64_t address, const void *context),
                       const void *context) {
    size = hs_min(size, LARGEST_STRUCTURE);
    for (uint64_t offset = 0; offset < size && hs_ok(p); offset += sizeof(uint64_t)) {
        bool passed = test(p, start + offset, context);
        if (!hs_forget(p) && passed)
            return offset;
    }
    return HS_UNKNOWN;
}
