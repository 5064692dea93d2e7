/* Follows references from the roots. */
#pragma once

#include "gc/scan.h"
#include "heap/mark.h"

typedef enum {
    HS_STRONGLY,
    HS_THROUGH_REFERENTS,
    HS_FROM_WEAK_ROOTS, /* and through referents */
    HS_WITHOUT_GUESSES, /* through referents, but not from roots that may be stale */
} hs_reach;

static inline bool hs_follows(hs_reach reach, const hs_edge *edge) {
    return reach != HS_STRONGLY ||
           (edge->kind != HS_EDGE_REFERENT && edge->kind != HS_EDGE_DISCOVERED);
}

typedef struct hs_heap_trace {
    hs_numbering reached;    /* without ranks. Damaged objects are marked too */
    hs_class_tally *classes; /* by index in hs_classes */
    bool owns_marks;
    /* The narrower trace that it starts from, or NULL. The rest tells only of what it adds. */
    const struct hs_heap_trace *before;
    bool met_damage;
    hs_address_set unusual, holders_of_young; /* see hs_mark_findings */
} hs_heap_trace;

/* All that is reachable, for any reach but HS_STRONGLY. It is found on all cores when it is first
 * asked for, and kept until the process runs again. A damaged object is a problem, and loses what
 * only it holds. NULL after an error. */
const hs_heap_trace *hs_trace_heap(hs_probe *p, hs_reach reach);

/* Reads the header of an object that something refers to. False, after listing the problem, if
 * there is none. */
bool hs_read_target(hs_edge_reader *edges, const hs_heap *heap, uint64_t address, hs_object *out);
