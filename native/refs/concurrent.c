/* The reference processors of Shenandoah and ZGC.
 * Mirrors ShenandoahReferenceProcessor (gc/shenandoah/shenandoahReferenceProcessor.hpp) and
 * ZReferenceProcessor (gc/z/zReferenceProcessor.hpp). */
#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "gc/z.h"
#include "layout/fit.h"
#include "layout/fixed_offsets.h"
#include "refs/discovered.h"
#include "vm/flags.h"

enum { MAX_WORKERS = 4096, OWNER_BYTES = 4096, PROCESSOR_BYTES = 96 };

static const char SHENANDOAH[] = "ShenandoahReferenceProcessor",
                  WORKER[] = "ShenandoahRefProcThreadLocal";

static hs_processor begin(hs_probe *p, const char *name, uint64_t address, uint64_t workers) {
    workers = hs_bounded(p, workers, MAX_WORKERS, "the number of GC workers");
    uint64_t degree = hs_flag_value(p, "ConcGCThreads", 1);
    return (hs_processor){name, address, degree > 1, true, false, degree, workers};
}

static uint64_t most_workers(hs_probe *p) {
    return hs_max(hs_flag_value(p, "ConcGCThreads", 1), hs_flag_value(p, "ParallelGCThreads", 1));
}

static void read_mixed_list(hs_probe *p, hs_processor *processor, uint64_t worker, uint64_t slot) {
    hs_words references = hs_walk_references(p, hs_load_reference(p, slot), "discovered");
    bool whole = !hs_recover(p, "the rest of the discovered list at 0x%" PRIx64, slot);
    uint64_t counts[HS_REFERENCE_KINDS] = {0};
    HS_EACH (reference, &references)
        counts[hs_reference_kind_of(p, *reference)]++;
    processor->discovering |= references.count > 0;
    for (hs_reference_kind kind = HS_SOFT; kind < HS_REFERENCE_KINDS; kind++)
        HS_PUSH(p, &processor->lists,
                (hs_discovered_list){hs_reference_kind_name(kind), worker, slot, counts[kind],
                                     HS_UNKNOWN, whole});
}

static bool is_of_type(hs_probe *p, uint64_t address, const void *type) {
    return hs_u64(p, address) == hs_vtable(p, type);
}

static bool points_to_type(hs_probe *p, uint64_t address, const void *vtable) {
    return hs_u64(p, hs_u64(p, address)) == *(const uint64_t *)vtable;
}

static uint64_t held_by(hs_probe *p, uint64_t owner, uint64_t size, const char *type) {
    uint64_t vtable = hs_vtable(p, type);
    uint64_t offset = vtable ? hs_scan_words(p, owner, size, points_to_type, &vtable) : HS_UNKNOWN;
    return offset == HS_UNKNOWN ? 0 : hs_u64(p, owner + offset);
}

/* The heap has one, or each of its generations has. */
static void find_shenandoah(hs_probe *p, hs_discovered *out) {
    static const char *const OWNERS[][2] = {{"ShenandoahGlobalGeneration", "global"},
                                            {"ShenandoahYoungGeneration", "young"},
                                            {"ShenandoahOldGeneration", "old"}};
    hs_ref heap = hs_collected_heap(p, "ShenandoahHeap");
    uint64_t size = hs_sizeof(p, heap.type), own = held_by(p, heap.address, size, SHENANDOAH);
    if (own)
        HS_PUSH(p, &out->processors, begin(p, "marking", own, most_workers(p)));
    for (size_t i = 0; i < HS_COUNT(OWNERS) && !own; i++) {
        uint64_t generation = held_by(p, heap.address, size, OWNERS[i][0]);
        uint64_t address = generation ? held_by(p, generation, OWNER_BYTES, SHENANDOAH) : 0;
        if (address)
            HS_PUSH(p, &out->processors, begin(p, OWNERS[i][1], address, most_workers(p)));
    }
    if (!out->processors.count)
        hs_fail(p, HS_BAD_LAYOUT, "nothing in Shenandoah's heap points to a reference processor");
}

static hs_ref worker_of(hs_probe *p, const hs_processor *processor, uint64_t index) {
    return hs_element(
        p, hs_follow(p, hs_at(processor->address, SHENANDOAH), "_ref_proc_thread_locals"), index);
}

/* A worker's size follows the number of reference types, which VMStructs shows. */
static void fit_shenandoah(hs_probe *p) {
    hs_discovered found = {0};
    find_shenandoah(p, &found);
    uint64_t types = hs_field_of(p, WORKER, "_encountered_count").count;
    if (hs_has_constant(p, "REF_PHANTOM") && types != (uint64_t)hs_constant(p, "REF_PHANTOM") + 1)
        hs_misfit(p, "the number of reference types differs");
    HS_EACH (processor, &found.processors)
        for (uint64_t i = 0; i < processor->max_degree; i++) {
            hs_ref worker = worker_of(p, processor, i);
            for (uint64_t n = 0; n < types; n++)
                if (hs_value(p, hs_element(p, hs_member(p, worker, "_encountered_count"), n)) >
                    UINT32_MAX)
                    hs_misfit(p, "a worker's counts make no sense");
        }
}

void hs_read_shenandoah_processors(hs_probe *p, hs_discovered *out) {
    static const hs_topic TOPIC = {"Shenandoah's reference processors", fit_shenandoah};
    HS_WITH_FIT(p, &TOPIC);
    find_shenandoah(p, out);
    HS_EACH (processor, &out->processors)
        for (uint64_t i = 0; i < processor->max_degree && hs_ok(p) && !out->without_lists; i++)
            read_mixed_list(p, processor, i,
                            hs_member(p, worker_of(p, processor, i), "_discovered_list").address);
}

/* Three arrays of counts and then the list's head were placed side by side in worker 0's page. */
static bool starts_worker_values(hs_probe *p, uint64_t address, const void *context) {
    uint64_t first = hs_u64(p, address), step = hs_u64(p, address + HS_WORD) - first;
    return step >= HS_REFERENCE_KINDS * HS_WORD && step <= 2 * HS_REFERENCE_KINDS * HS_WORD &&
           hs_u64(p, address + HS_Z_COUNTERS_BEFORE_LIST * HS_WORD) ==
               first + HS_Z_COUNTERS_BEFORE_LIST * step;
}

void hs_read_z_processor(hs_probe *p, hs_discovered *out) {
    hs_ref heap = hs_z_heap(p);
    const char *type = hs_z_name(p, "ReferenceProcessor");
    uint64_t offset = hs_scan_words(p, heap.address, hs_sizeof(p, heap.type), is_of_type, type);
    uint64_t address = heap.address + offset;
    uint64_t values = offset == HS_UNKNOWN
                          ? offset
                          : hs_scan_words(p, address, PROCESSOR_BYTES, starts_worker_values, NULL);
    if (values == HS_UNKNOWN || !hs_vtable(p, type))
        hs_fail(p, HS_BAD_LAYOUT, "nothing in ZGC's heap looks like its reference processor");
    /* Where the number of workers can change, pauses use the concurrent ones too. */
    bool only_concurrent =
        hs_z_is_generational(p) || (hs_exports(p, heap.type, "_forwarding_table") &&
                                    hs_flag_value(p, "UseDynamicNumberOfGCThreads", true));
    hs_processor processor =
        begin(p, hs_z_is_generational(p) ? "old" : "marking", address,
              only_concurrent ? hs_flag_value(p, "ConcGCThreads", 1) : most_workers(p));
    uint64_t first = hs_u64(p, address + values + HS_Z_COUNTERS_BEFORE_LIST * HS_WORD);
    for (uint64_t i = 0; i < processor.max_degree && hs_ok(p) && !out->without_lists; i++)
        read_mixed_list(p, &processor, i, first + i * HS_Z_WORKER_STRIDE);
    HS_PUSH(p, &out->processors, processor);
}
