#include "gc/collector.h"

#include "vm/flags.h"

static const hs_collector COLLECTORS[] = {
    {"G1", "UseG1GC", hs_g1_regions, hs_resolve_in_pause, HS_G1},
    {"Parallel", "UseParallelGC", hs_parallel_regions, hs_resolve_in_pause, HS_PARALLEL},
    {"CMS", "UseConcMarkSweepGC", hs_generation_regions, hs_resolve_in_pause, HS_CMS},
    {"Shenandoah", "UseShenandoahGC", hs_shenandoah_regions, hs_shenandoah_resolve, HS_SHENANDOAH,
     true},
    {"ZGC", "UseZGC", hs_z_regions, hs_z_resolve, HS_ZGC, true},
    {"Epsilon", "UseEpsilonGC", hs_epsilon_regions, hs_resolve_in_pause, HS_EPSILON},
    /* JDK 8 sets no flag when it falls back on this one. */
    {"Serial", NULL, hs_generation_regions, hs_resolve_in_pause, HS_SERIAL},
};

static void fill_collector(hs_probe *p, void *block) {
    const hs_collector *collector = COLLECTORS;
    while (collector->flag && !hs_flag_value(p, collector->flag, false))
        collector++;
    *(hs_collector *)block = *collector;
}

const hs_collector *hs_current_collector(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_collector), fill_collector, NULL};
    static const hs_collector NONE = {.name = ""};
    const hs_collector *collector = hs_cached(p, &CACHE);
    return collector ? collector : &NONE;
}

static uint64_t resolve_reference(hs_probe *p, uint64_t reference, uint64_t thread) {
    const hs_collector *collector = hs_current_collector(p);
    return hs_ok(p) && collector->resolve_reference
               ? collector->resolve_reference(p, reference, thread)
               : 0;
}

void hs_install_read_barrier(hs_session *session) {
    session->resolve_reference = resolve_reference;
}
