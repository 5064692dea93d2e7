#include "gc/collector.h"

#include "vm/flags.h"

static uint64_t refuse_reference(hs_probe *p, uint64_t reference) {
    (void)reference;
    return hs_fail(p, HS_UNAVAILABLE, "hsprobe does not read Java objects under %s",
                   hs_current_collector(p)->name);
}

static const hs_collector COLLECTORS[] = {
    {"G1", "UseG1GC", NULL},
    {"Parallel", "UseParallelGC", NULL},
    {"CMS", "UseConcMarkSweepGC", NULL},
    {"Shenandoah", "UseShenandoahGC", refuse_reference},
    {"ZGC", "UseZGC", refuse_reference},
    {"Epsilon", "UseEpsilonGC", NULL},
    {"Serial", NULL, NULL}, /* JDK 8 sets no flag when it falls back on this one */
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

static uint64_t resolve_reference(hs_probe *p, uint64_t reference) {
    const hs_collector *collector = hs_current_collector(p);
    return collector->resolve_reference ? collector->resolve_reference(p, reference) : reference;
}

void hs_install_read_barrier(hs_session *session) {
    session->resolve_reference = resolve_reference;
}
