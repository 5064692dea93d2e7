/* One interface over the garbage collectors. */
#pragma once

#include "gc/regions.h"

typedef enum { HS_G1, HS_PARALLEL, HS_CMS, HS_SHENANDOAH, HS_ZGC, HS_EPSILON, HS_SERIAL } hs_gc;

typedef struct {
    const char *name; /* "G1", "Serial", … */
    const char *flag; /* that selects it */
    void (*read_regions)(hs_probe *p, hs_heap *heap);
    /* The read barrier. See hs_session. */
    uint64_t (*resolve_reference)(hs_probe *p, uint64_t reference, uint64_t thread);
    hs_gc id;
    /* Its regions hold gaps and stale copies, so objects are found from the roots, as the VM's own
     * tools find them. */
    bool must_trace;
} hs_collector;

/* Never NULL; after an error its name is "". */
const hs_collector *hs_current_collector(hs_probe *p);

/* Call once on a new session, before reading any Java object. */
void hs_install_read_barrier(hs_session *session);

void hs_g1_regions(hs_probe *p, hs_heap *heap);
void hs_parallel_regions(hs_probe *p, hs_heap *heap);
void hs_generation_regions(hs_probe *p, hs_heap *heap); /* Serial and CMS */
void hs_epsilon_regions(hs_probe *p, hs_heap *heap);
void hs_shenandoah_regions(hs_probe *p, hs_heap *heap);
void hs_z_regions(hs_probe *p, hs_heap *heap);

/* Of Serial or CMS. */
hs_ref hs_generation(hs_probe *p, bool old);

uint64_t hs_resolve_in_pause(hs_probe *p, uint64_t reference, uint64_t thread);
uint64_t hs_shenandoah_resolve(hs_probe *p, uint64_t reference, uint64_t thread);
uint64_t hs_z_resolve(hs_probe *p, uint64_t reference, uint64_t thread);
