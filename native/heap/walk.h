/* Visits the objects of the Java heap, under any collector.
 * Does what object_iterate (gc/shared/collectedHeap.hpp) does. */
#pragma once

#include "gc/scan.h"
#include "layout/job.h"

typedef struct {
    const char *task; /* for the progress bar */
    hs_object_visitor visit;
    /* One for each thread that may run. With more than one, the visitor must not use the probe. */
    void *contexts[HS_MAX_WALKERS];
    size_t context_count;
    bool only_live;          /* reachable from the roots, through referents too */
    bool without_guesses;    /* if it traces: see HS_WITHOUT_GUESSES */
    uint64_t skipped_slices; /* a bit for each slice of the heap that need not be scanned */
} hs_walk;

/* The heap is cut into 64 slices. A histogram leaves the slices that each class has objects in, so
 * that later searches can pass over the others. */
typedef struct {
    uint64_t *by_class; /* NULL until then */
    unsigned shift;
} hs_slices;

hs_slices *hs_heap_slices(hs_probe *p);
static inline uint64_t hs_slice_of(uint64_t address, unsigned shift) {
    return UINT64_C(1) << (address >> shift) % 64;
}

/* Dead objects are visited too, unless the collector knows them to be dead or must be traced.
 * What cannot be read or trusted becomes the probe's problems. */
void hs_walk_heap(hs_probe *p, const hs_walk *walk);
/* Lists a problem if the VM was in a collection's pause. */
void hs_report_gc_pause(hs_probe *p, bool traced);
