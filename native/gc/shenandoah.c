/* Shenandoah's regions and its load reference barrier. Mirrors ShenandoahHeap
 * (gc/shenandoah/shenandoahHeap.hpp) and ShenandoahHeapRegion
 * (gc/shenandoah/shenandoahHeapRegion.hpp). */
#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "gc/collector.h"
#include "gc/forwarding.h"
#include "layout/fit.h"

enum { HEAP_BYTES = 4096 };

static const char REGION[] = "ShenandoahHeapRegion";

static bool is_region_table(hs_probe *p, uint64_t address, const void *context) {
    return hs_get(p, hs_at(hs_u64(p, hs_u64(p, address)), REGION), "_bottom") ==
           hs_get(p, hs_collected_heap(p, "CollectedHeap"), "_reserved._start");
}

/* JDK 11 exports nothing of this collector. */
static void fit_regions(hs_probe *p) {
    hs_ref heap = hs_collected_heap(p, "ShenandoahHeap");
    if (!hs_exports(p, heap.type, "_regions")) {
        static const char HOW[] = "at the table that leads to the heap's first region";
        uint64_t offset = hs_scan_words(p, heap.address, HEAP_BYTES, is_region_table, NULL);
        hs_derive_offset(p, heap.type, "_regions", offset, HOW);
        hs_derive_offset(p, heap.type, "_num_regions", offset - HS_WORD, HOW);
    }
    uint64_t last = hs_get(p, heap, "_num_regions") - 1;
    hs_ref region = hs_at(hs_u64(p, hs_get(p, heap, "_regions") + last * HS_WORD), REGION);
    if (hs_get(p, region, "_index") != last ||
        hs_get(p, region, "_top") < hs_get(p, region, "_bottom"))
        hs_misfit(p, "the table does not lead to regions");
    if (!hs_profile_size_agrees(p, REGION))
        hs_derive_absent(p, REGION, "_live_data", "a region has another size");
}

static const char *type_of(hs_probe *p, hs_ref region) {
    static const char *const TYPES[][2] = {
        {"ShenandoahHeapRegion::_empty_uncommitted", "free"},
        {"ShenandoahHeapRegion::_empty_committed", "free"},
        {"ShenandoahHeapRegion::_regular", "regular"},
        {"ShenandoahHeapRegion::_pinned", "pinned"},
        {"ShenandoahHeapRegion::_cset", "collection set"},
        {"ShenandoahHeapRegion::_pinned_cset", "collection set"},
        {"ShenandoahHeapRegion::_humongous_start", "humongous"},
        {"ShenandoahHeapRegion::_pinned_humongous_start", "humongous"},
        {"ShenandoahHeapRegion::_humongous_cont", "humongous continued"},
        {"ShenandoahHeapRegion::_trash", "trash"}};
    int64_t state = hs_u32(p, hs_member(p, region, "_state").address);
    for (size_t i = 0; i < HS_COUNT(TYPES); i++)
        if (hs_constant(p, TYPES[i][0]) == state)
            return TYPES[i][1];
    hs_corrupt(p, region.address, "its state is %" PRId64, state);
    return "";
}

void hs_shenandoah_regions(hs_probe *p, hs_heap *heap) {
    static const hs_topic TOPIC = {"Shenandoah's regions", fit_regions};
    HS_WITH_FIT(p, &TOPIC);
    hs_ref collected = hs_collected_heap(p, "ShenandoahHeap");
    uint64_t count =
        hs_bounded(p, hs_get(p, collected, "_num_regions"), HS_MAX_REGIONS, "the region count");
    uint64_t table = hs_get(p, collected, "_regions");
    for (uint64_t i = 0; i < count && hs_tick(p); i++) {
        hs_ref object = hs_at(hs_u64(p, table + i * HS_WORD), REGION);
        hs_region region = {.start = hs_get(p, object, "_bottom"),
                            .top = hs_get(p, object, "_top"),
                            .end = hs_get(p, object, "_end"),
                            .index = i,
                            .live = HS_UNKNOWN,
                            .type = type_of(p, object)};
        if (hs_has(p, REGION, "_live_data") && region.top > region.start)
            region.live = hs_get(p, object, "_live_data") * HS_WORD;
        if (hs_equal(region.type, "humongous"))
            region.limit = heap->start + heap->size;
        region.is_evacuated =
            hs_equal(region.type, "collection set") || hs_equal(region.type, "trash");
        hs_add_region(p, heap, region);
    }
}

uint64_t hs_shenandoah_resolve(hs_probe *p, uint64_t reference, uint64_t thread) {
    uint64_t copy = hs_copy_of(p, reference);
    return copy ? copy : reference;
}
