/* Finds the collector's own structures again. */
#include "base/text.h"
#include "gc/collector.h"
#include "gc/g1.h"
#include "salvage/parts.h"
#include "vm/threads.h"

enum { WORD = sizeof(uint64_t), SMALLEST_HEAP = 1 << 20 };

static const struct {
    const char *type, *flag;
} HEAPS[] = {{"G1CollectedHeap", "UseG1GC"},        {"ParallelScavengeHeap", "UseParallelGC"},
             {"CMSHeap", "UseConcMarkSweepGC"},     {"EpsilonHeap", "UseEpsilonGC"},
             {"SerialHeap", "UseSerialGC"},         {"GenCollectedHeap", "UseSerialGC"},
             {"ShenandoahHeap", "UseShenandoahGC"}, {"ZCollectedHeap", "UseZGC"}};

static bool is_heap(hs_probe *p, uint64_t address, uint64_t word, const void *context) {
    const uint64_t *vtables = context;
    bool known = false;
    for (size_t i = 0; i < HS_COUNT(HEAPS); i++)
        known |= word == vtables[i];
    if (!known)
        return false;
    hs_ref heap = hs_at(address, "CollectedHeap");
    uint64_t start = hs_get(p, heap, "_reserved._start");
    uint64_t size = hs_get(p, heap, "_reserved._word_size") * WORD;
    if (hs_equal(hs_dynamic_type(p, address), "ZCollectedHeap"))
        return true; /* which need not record a reservation */
    return start % HS_PAGE == 0 && size % HS_PAGE == 0 && size >= SMALLEST_HEAP &&
           hs_target_segment(p->target, start) && hs_target_segment(p->target, start + size - 1);
}

static bool is_space(hs_probe *p, uint64_t address) {
    const char *type = hs_dynamic_type(p, address);
    return hs_equal(type, "MutableSpace") || hs_equal(type, "MutableNUMASpace");
}

typedef struct {
    const char *type, *space, *other_space;
    hs_words spaces;
} generation;

/* It points to a space that lies in the memory that it has reserved. */
static bool is_generation(hs_probe *p, uint64_t address, uint64_t word, const void *context) {
    const generation *wanted = context;
    bool known = false;
    HS_EACH (space, &wanted->spaces)
        known |= word == *space;
    if (!known)
        return false;
    hs_ref found = hs_at(address - hs_offset(p, wanted->type, wanted->space), wanted->type);
    hs_ref memory = hs_follow(p, found, "_virtual_space");
    uint64_t bottom = hs_get(p, hs_at(word, "MutableSpace"), "_bottom");
    uint64_t end = hs_get(p, hs_at(word, "MutableSpace"), "_end");
    uint64_t low = hs_get(p, memory, "_committed_low_addr");
    uint64_t high = hs_get(p, memory, "_committed_high_addr");
    if (!wanted->other_space)
        return bottom == low && end == high && low < high;
    return low >= p->target->rebuilt->heap_start && low <= bottom && bottom < end && end <= high &&
           is_space(p, hs_get(p, found, wanted->other_space));
}

static void restore_generation(hs_probe *p, const char *name, generation wanted) {
    wanted.spaces = hs_search_vtable(p, "MutableSpace");
    hs_words found = hs_search_words(p, (hs_word_search){is_generation, &wanted, false});
    if (found.count != 1)
        hs_not_found(p, hs_format(p, "the one %s", wanted.type));
    else
        hs_restore(p, name, found.items[0] - hs_offset(p, wanted.type, wanted.space));
}

/* JDK 8 has one class of heap for Serial and CMS. */
static const char *flag_of(hs_probe *p, uint64_t heap) {
    const char *type = hs_dynamic_type(p, heap), *flag = "";
    for (size_t i = 0; i < HS_COUNT(HEAPS); i++)
        if (hs_equal(type, HEAPS[i].type))
            flag = HEAPS[i].flag;
    if (!hs_equal(type, "GenCollectedHeap") || !hs_exports(p, type, "_gens"))
        return flag;
    uint64_t old = hs_u64(p, hs_member(p, hs_at(heap, type), "_gens").address + WORD);
    return hs_equal(hs_dynamic_type(p, old), "TenuredGeneration") ? flag : "UseConcMarkSweepGC";
}

void hs_salvage_heap(hs_probe *p) {
    uint64_t vtables[HS_COUNT(HEAPS)];
    for (size_t i = 0; i < HS_COUNT(HEAPS); i++)
        vtables[i] = hs_vtable(p, HEAPS[i].type);
    hs_words found = hs_search_words(p, (hs_word_search){is_heap, vtables, true});
    if (!found.count) {
        hs_not_found(p, "the collector's heap object, which lies in the C heap,");
        return;
    }
    hs_ref heap = hs_at(found.items[0], "CollectedHeap");
    p->target->rebuilt->heap_start = hs_get(p, heap, "_reserved._start");
    p->target->rebuilt->heap_size = hs_get(p, heap, "_reserved._word_size") * WORD;
    hs_restore(p, "Universe::_collectedHeap", heap.address);
    const char *flag = flag_of(p, heap.address);
    for (size_t i = 0; i < HS_COUNT(HEAPS); i++)
        hs_restore_flag(p, HEAPS[i].flag, hs_equal(flag, HEAPS[i].flag));

    const hs_collector collector = *hs_current_collector(p);
    if (collector.must_trace)
        hs_fail(p, HS_UNREADABLE, "%s's objects are found from roots that were among them",
                collector.name);
    if (collector.id == HS_G1) {
        uint64_t shift =
            hs_get(p, hs_at(heap.address, "G1CollectedHeap"), "_hrm._regions._shift_by");
        hs_restore(p, "G1HeapRegion::GrainBytes", UINT64_C(1) << (shift & 63));
    }
    if (collector.id == HS_PARALLEL) {
        restore_generation(p, "ParallelScavengeHeap::_young_gen",
                           (generation){"PSYoungGen", "_eden_space", "_to_space"});
        restore_generation(p, "ParallelScavengeHeap::_old_gen",
                           (generation){"PSOldGen", "_object_space", NULL});
    }
}

/* G1's full account of its regions needs layouts, which are not loaded yet. */
static void add_tops(hs_probe *p, hs_words *tops) {
    hs_heap heap = {0};
    hs_words g1_regions = {0};
    if (hs_current_collector(p)->id == HS_G1)
        g1_regions = hs_g1_region_objects(p);
    else if (hs_ok(p))
        hs_current_collector(p)->read_regions(p, &heap);
    HS_EACH (region, &g1_regions)
        HS_PUSH(p, tops, hs_get(p, hs_at(*region, "G1HeapRegion"), "_top"));
    HS_EACH (region, &heap.regions)
        HS_PUSH(p, tops, region->top);
}

/* A buffer's reserve ends where the next buffer, or its region's unused part, begins. */
void hs_salvage_tlab_reserve(hs_probe *p) {
    enum { USUAL_RESERVE = 72 * WORD, LARGEST_RESERVE = HS_PAGE };
    static const char NAME[] = "ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch";
    hs_words threads = hs_java_threads(p), ends = {0}, boundaries = {0};
    HS_EACH (thread, &threads) {
        hs_ref buffer = hs_member(p, hs_at(*thread, "JavaThread"), "_tlab");
        HS_PUSH(p, &boundaries, hs_get(p, buffer, "_start"));
        HS_PUSH(p, &ends, hs_get(p, buffer, "_end"));
    }
    add_tops(p, &boundaries);
    HS_SORT(&ends, hs_by_first_word);
    uint64_t reserve = LARGEST_RESERVE;
    HS_EACH (boundary, &boundaries) {
        const uint64_t *end = HS_FLOOR(&ends, *boundary);
        if (end && *end)
            reserve = hs_min(reserve, *boundary - *end);
    }
    hs_restore(p, NAME, (reserve < LARGEST_RESERVE ? reserve : USUAL_RESERVE) / WORD);
    hs_restore(p, "CollectedHeap::_lab_alignment_reserve", 0); /* the other one covers it */
}
