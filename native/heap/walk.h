/* Visits the objects of the Java heap, under any collector.
 * Does what object_iterate (gc/shared/collectedHeap.hpp) does. */
#pragma once

#include "gc/scan.h"
#include "heap/trace.h"

typedef struct {
    const char *task; /* for the progress bar, or NULL to leave that as it is */
    hs_object_visitor visit;
    /* One for each thread that may run. With more than one, the visitor must not use the probe. */
    void *contexts[HS_MAX_WALKERS];
    size_t context_count;
    bool only_live;       /* reachable from the roots, through referents too */
    bool without_guesses; /* if it traces: see HS_WITHOUT_GUESSES */
    const bool *wanted;   /* optional, by index in hs_classes: others need not be visited */
    /* Optional: takes the place of the problem for each region that could not be scanned whole. */
    void (*meet_damage)(void *context, const hs_scan_plan *plan, const hs_region *region,
                        const hs_error *error);
    hs_stretch part; /* optional, where it scans: only the regions that start in it */
} hs_walk;

/* Dead objects are visited too, unless the collector knows them to be dead or must be traced.
 * What cannot be read or trusted becomes the probe's problems. */
void hs_walk_heap(hs_probe *p, const hs_walk *walk);
/* What such a walk would visit, by index in hs_classes. NULL after an error. */
const hs_class_tally *hs_count_objects(hs_probe *p, bool only_live);
/* The trace that such a walk goes by. NULL if it scans the regions, and after an error. */
const hs_heap_trace *hs_trace_for(hs_probe *p, const hs_walk *walk);
/* Lists a problem if the VM was in a collection's pause. */
void hs_report_gc_pause(hs_probe *p, bool traced);
