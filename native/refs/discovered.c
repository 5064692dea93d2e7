#include "refs/discovered.h"

#include <inttypes.h>

#include "base/limits.h"
#include "gc/collector.h"
#include "layout/fit.h"
#include "layout/fixed_offsets.h"
#include "refs/processors.h"
#include "vm/flags.h"

static const char TYPE[] = "ReferenceProcessor";

typedef struct {
    /* Reads a processor of the collector's own kind, if the VM has `own_type` or that is NULL. */
    void (*read_own)(hs_probe *p, hs_discovered *out);
    const char *own_type;
    void (*find_shared)(hs_probe *p, hs_discovered *out);
} reader;

static const reader READERS[] = {
#define HS_COLLECTOR(id, gc, barriers, refs, salvage) {HS_MEMBERS refs},
#include "gc/collectors.def"
};

static void find_processors(hs_probe *p, hs_discovered *out) {
    READERS[hs_current_collector(p)->id].find_shared(p, out);
}

static void fit_processors(hs_probe *p) {
    static const char HOW[] = "by the pointers to its lists";
    hs_discovered found = {0};
    find_processors(p, &found);
    uint64_t offset = found.processors.count
                          ? hs_discovered_refs_offset(p, found.processors.items[0].address)
                          : HS_UNKNOWN;
    if (offset == HS_UNKNOWN)
        hs_misfit(p, "a reference processor does not lead to its lists");
    hs_derive_field(p, TYPE, "_discovered_refs", offset, HS_WORD, "DiscoveredList*", HOW);
    hs_derive_field(p, TYPE, "_max_num_queues", offset - HS_MAX_NUM_QUEUES_BEFORE_LISTS, 4, "uint",
                    HOW);
    hs_derive_field(p, TYPE, "_num_queues", offset - HS_NUM_QUEUES_BEFORE_LISTS, 4, "uint", HOW);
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
    processor->max_degree = hs_bounded(p, hs_get(p, at, "_max_num_queues"), HS_MAX_REFERENCE_QUEUES,
                                       "the number of queues");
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
        if (!out->without_lists)
            read_processor(p, processor);
        hs_recover(p, "the lists of the %s reference processor", processor->name);
    }
}

void hs_read_discovered(hs_probe *p, hs_discovered *out) {
    const hs_collector *collector = hs_current_collector(p);
    const reader *way = &READERS[collector->id];
    if (!way->read_own && !way->find_shared)
        hs_fail(p, HS_UNAVAILABLE, "%s never processes references", collector->name);
    if (!hs_ok(p) || !hs_require_symbols(p))
        return;
    if (way->read_own && (!way->own_type || hs_vtable(p, way->own_type)))
        way->read_own(p, out);
    else
        read_shared_processors(p, out);
}
