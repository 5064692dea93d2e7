#include "heap/barrier.h"

#include "gc/collector.h"

hs_barrier hs_barrier_open(hs_probe *p) {
    const hs_collector *collector = hs_current_collector(p);
    if (collector->resolve_reference == hs_z_resolve) {
        const hs_z_barrier *z = hs_index_z_barrier(p);
        return z ? (hs_barrier){HS_Z_BARRIER, *z} : (hs_barrier){0};
    }
    if (!collector->must_trace && !hs_pause_copies(p))
        return (hs_barrier){HS_NO_BARRIER};
    return (hs_barrier){HS_FORWARDING_BARRIER, .granules = hs_heap_granules(p),
                        .reader = hs_reader_new(p)};
}

void hs_barrier_close(hs_barrier *barrier) { hs_reader_free(&barrier->reader); }
