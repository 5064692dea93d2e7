/* Each reach includes the last, and so starts from its marks. */
#include "heap/trace.h"

#include <inttypes.h>

#include "gc/collector.h"
#include "heap/roots.h"

bool hs_read_target(hs_edge_reader *edges, const hs_heap *heap, uint64_t address, hs_object *out) {
    hs_probe *p = edges->probe;
    if (!hs_read_object(edges->reader, address, out)) {
        hs_reader_report(edges->reader, p);
    } else if (out->shape->kind != HS_INSTANCE) {
        const hs_region *region = hs_region_at(heap, address);
        if (!region || address + out->size > region->limit)
            hs_corrupt(p, address, "the object at 0x%" PRIx64 " does not fit in its region",
                       address);
    }
    if (hs_ok(p))
        return true;
    hs_recover(p, "an object and what it holds");
    return false;
}

static void fill_roots(hs_probe *p, void *block) {
    hs_roots *all = block, roots = hs_read_roots(p, false), constants = hs_read_code_roots(p);
    *all = roots;
    HS_EACH (root, &constants)
        HS_PUSH(p, all, *root);
}

/* Those that this reach adds, and that are not marked. */
static hs_words further_roots(hs_probe *p, hs_reach reach, const hs_heap_trace *before) {
    static const hs_cache CACHE = {sizeof(hs_roots), fill_roots, NULL};
    const hs_roots *strong = hs_cached(p, &CACHE);
    hs_roots roots = reach == HS_FROM_WEAK_ROOTS ? hs_read_weak_roots(p)
                     : strong                    ? *strong
                                                 : (hs_roots){0};
    hs_words objects = {0};
    HS_EACH (root, &roots)
        if (before ? !hs_is_marked(&before->reached, root->object) : !root->is_guess)
            HS_PUSH(p, &objects, root->object);
    return objects;
}

static void extend(hs_probe *p, hs_reach reach, const hs_heap_trace *before, hs_heap_trace *out) {
    hs_words roots = further_roots(p, reach, before);
    if (before && !roots.count) {
        *out = (hs_heap_trace){before->reached, before->classes, .before = before};
        return;
    }
    hs_job job;
    hs_job_begin(&job, p, hs_walker_count(p));
    size_t class_count = hs_classes(p)->count;
    *out = (hs_heap_trace){hs_blank_marks(p), hs_alloc(p, class_count + 1, sizeof *out->classes),
                           .owns_marks = true, .before = before};
    hs_numbering *reached = &out->reached;
    HS_AUTO_SCAN hs_scan scan;
    hs_scan_begin(&scan, &job, reached);
    if (!hs_ok(p) || !reached->marks || !out->classes)
        return;
    hs_mark_findings findings = {.classes = out->classes, .unusual = &out->unusual};
    if (hs_current_collector(p)->has_cards)
        findings.holders_of_young = &out->holders_of_young;
    if (before) {
        memcpy(reached->marks, before->reached.marks, reached->word_count * sizeof *reached->marks);
        memcpy(out->classes, before->classes, class_count * sizeof *out->classes);
    }
    hs_job_task(&job, "Following references", reached->granules.count * HS_GRANULE);
    hs_mark(&scan, &roots, findings);
    out->met_damage = scan.met_damage;
}

static void fill_certain(hs_probe *p, void *block) { extend(p, HS_WITHOUT_GUESSES, NULL, block); }

static void fill_guessed(hs_probe *p, void *block) {
    const hs_heap_trace *before = hs_trace_heap(p, HS_WITHOUT_GUESSES);
    if (before)
        extend(p, HS_THROUGH_REFERENTS, before, block);
}

static void fill_weak(hs_probe *p, void *block) {
    const hs_heap_trace *before = hs_trace_heap(p, HS_THROUGH_REFERENTS);
    if (before)
        extend(p, HS_FROM_WEAK_ROOTS, before, block);
}

static void release_trace(void *block) {
    hs_heap_trace *trace = block;
    if (trace->owns_marks)
        hs_large_free(&trace->reached.marks);
    hs_address_set_free(&trace->unusual);
    hs_address_set_free(&trace->holders_of_young);
}

const hs_heap_trace *hs_trace_heap(hs_probe *p, hs_reach reach) {
    static const hs_cache CERTAIN = {sizeof(hs_heap_trace), fill_certain, release_trace},
                          GUESSED = {sizeof(hs_heap_trace), fill_guessed, release_trace},
                          WEAK = {sizeof(hs_heap_trace), fill_weak, release_trace};
    return hs_cached(p, reach == HS_WITHOUT_GUESSES   ? &CERTAIN
                        : reach == HS_FROM_WEAK_ROOTS ? &WEAK
                                                      : &GUESSED);
}
