#include "refs/discovered.h"

#include <inttypes.h>

#include "gc/collector.h"
#include "layout/fit.h"
#include "vm/flags.h"

enum { WORD = sizeof(uint64_t), PROCESSOR_BYTES = 96, MAX_QUEUES = 4096, HEAP_BYTES = 4096 };

static const char TYPE[] = "ReferenceProcessor";

/* The lists of all kinds are one array. A processor holds its two queue counts, a pointer to that
 * array, and then one to each kind's part. */
static bool starts_lists(hs_probe *p, uint64_t address, const void *context) {
    uint64_t lists = hs_u64(p, address), queues = hs_u32(p, address - sizeof(uint32_t));
    bool fits = lists && queues && queues <= MAX_QUEUES;
    for (uint64_t kind = 0; fits && kind < HS_REFERENCE_KINDS; kind++)
        fits = hs_u64(p, address + (kind + 1) * WORD) ==
               lists + kind * queues * hs_sizeof(p, "DiscoveredList");
    return fits;
}

static uint64_t lists_offset(hs_probe *p, uint64_t processor) {
    return hs_scan_words(p, processor, PROCESSOR_BYTES, starts_lists, NULL);
}

static bool points_to_processor(hs_probe *p, uint64_t address, const void *context) {
    uint64_t target = hs_u64(p, address);
    return target && lists_offset(p, target) != HS_UNKNOWN &&
           (!hs_vtable(p, TYPE) || hs_u64(p, target) == hs_vtable(p, TYPE));
}

static void add(hs_probe *p, hs_discovered *out, const char *name, uint64_t address,
                bool concurrent) {
    if (address)
        HS_PUSH(p, &out->processors, (hs_processor){name, address, .concurrent = concurrent});
}

/* The pointer moves within its owner from update to update. Gives the place after it. */
static uint64_t add_next(hs_probe *p, hs_discovered *out, const char *name, hs_ref owner,
                         uint64_t from, bool concurrent) {
    uint64_t size = hs_has_type(p, owner.type) ? hs_sizeof(p, owner.type) : HEAP_BYTES;
    uint64_t offset =
        hs_scan_words(p, owner.address + from, size - from, points_to_processor, NULL);
    if (offset == HS_UNKNOWN)
        return hs_fail(p, HS_BAD_LAYOUT, "nothing in %s points to a reference processor",
                       owner.type);
    add(p, out, name, hs_u64(p, owner.address + from + offset), concurrent);
    return from + offset + WORD;
}

static void find_in_generations(hs_probe *p, hs_discovered *out) {
    add_next(p, out, "young", hs_generation(p, false), 0, false);
    hs_ref old = hs_generation(p, true);
    if (hs_current_collector(p)->id == HS_CMS)
        add_next(p, out, "old", hs_follow(p, hs_follow(p, old, "_cmsSpace"), "_collector"), 0,
                 true);
    else if (hs_exports(p, "CardGeneration", "_rs"))
        add_next(p, out, "full", old, 0, false);
    else
        add(p, out, "full", hs_static_value(p, "SerialFullGC::_ref_processor"), false);
}

static void find_processors(hs_probe *p, hs_discovered *out) {
    hs_gc collector = hs_current_collector(p)->id;
    if (collector == HS_G1) {
        hs_ref heap = hs_collected_heap(p, "G1CollectedHeap");
        add_next(p, out, "concurrent mark", heap, add_next(p, out, "pause", heap, 0, false), true);
    } else if (collector == HS_PARALLEL) {
        add(p, out, "young", hs_static_value(p, "PSScavenge::_ref_processor"), false);
        add(p, out, "full", hs_static_value(p, "PSParallelCompact::_ref_processor"), false);
    } else if (collector == HS_SHENANDOAH) {
        add_next(p, out, "marking", hs_collected_heap(p, "ShenandoahHeap"), 0, true);
    } else {
        find_in_generations(p, out);
    }
}

static void fit_processors(hs_probe *p) {
    static const char HOW[] = "by the pointers to its lists";
    hs_discovered found = {0};
    find_processors(p, &found);
    uint64_t offset =
        found.processors.count ? lists_offset(p, found.processors.items[0].address) : HS_UNKNOWN;
    if (offset == HS_UNKNOWN)
        hs_misfit(p, "a reference processor does not lead to its lists");
    hs_derive_field(p, TYPE, "_discovered_refs", offset, WORD, "DiscoveredList*", HOW);
    hs_derive_field(p, TYPE, "_max_num_queues", offset - 4, 4, "uint", HOW);
    hs_derive_field(p, TYPE, "_num_queues", offset - 8, 4, "uint", HOW);
}

static void read_list(hs_probe *p, hs_processor *processor, hs_ref list, hs_reference_kind kind,
                      uint64_t worker) {
    bool narrow = hs_model(p)->compressed_oops;
    uint64_t head =
        hs_decode_reference(p, hs_get(p, list, narrow ? "_compressed_head" : "_oop_head"));
    hs_discovered_list found = {hs_reference_kind_name(kind), worker, list.address, 0,
                                hs_get(p, list, "_len")};
    found.length = hs_walk_references(p, head, "discovered").count;
    found.whole = !hs_recover(p, "the rest of the discovered list at 0x%" PRIx64, list.address);
    HS_PUSH(p, &processor->lists, found);
}

static void read_processor(hs_probe *p, hs_processor *processor) {
    hs_ref at = hs_at(processor->address, TYPE);
    processor->max_degree =
        hs_bounded(p, hs_get(p, at, "_max_num_queues"), MAX_QUEUES, "the number of queues");
    uint64_t queues = hs_get(p, at, "_num_queues");
    processor->multi_threaded = hs_flag_value(p, "ParallelRefProcEnabled", true) && queues > 1;
    processor->degree = processor->multi_threaded ? queues : 1;
    processor->discovering = hs_get(p, at, "_discovering_refs");
    hs_ref lists = hs_follow(p, at, "_discovered_refs");
    for (uint64_t i = 0; i < HS_REFERENCE_KINDS * processor->max_degree && hs_ok(p); i++)
        read_list(p, processor, hs_element(p, lists, i),
                  (hs_reference_kind)(i / processor->max_degree), i % processor->max_degree);
}

static void read_shared_processors(hs_probe *p, hs_discovered *out) {
    static const hs_topic TOPIC = {"reference processors", fit_processors};
    HS_WITH_FIT(p, &TOPIC);
    find_processors(p, out);
    HS_EACH (processor, &out->processors) {
        read_processor(p, processor);
        hs_recover(p, "the lists of the %s reference processor", processor->name);
    }
}

void hs_read_discovered(hs_probe *p, hs_discovered *out) {
    hs_gc collector = hs_current_collector(p)->id;
    if (collector == HS_EPSILON)
        hs_fail(p, HS_UNAVAILABLE, "Epsilon never processes references");
    if (!hs_ok(p) || !hs_require_symbols(p))
        return;
    if (collector == HS_ZGC)
        hs_read_z_processor(p, out);
    else if (collector == HS_SHENANDOAH && hs_vtable(p, "ShenandoahReferenceProcessor"))
        hs_read_shenandoah_processors(p, out);
    else
        read_shared_processors(p, out);
}
