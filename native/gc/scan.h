/* Reads a region's objects one after another.
 * Does what object_iterate (gc/shared/collectedHeap.hpp) does, but must itself pass over the
 * unused end of each ThreadLocalAllocBuffer (gc/shared/threadLocalAllocBuffer.hpp). */
#pragma once

#include "base/address_set.h"
#include "gc/regions.h"
#include "vm/shapes.h"

enum { HS_MAX_GC_WORKERS = 256 };

/* A thread's allocation buffer. Nothing between `top` and `end` is an object yet. */
typedef struct {
    uint64_t top, end, start;
    bool in_use; /* its thread was running, so the last object may lack its header */
} hs_tlab;

/* All that a scan needs from the layouts, so that any thread can run it. */
typedef struct {
    const hs_heap *heap;
    HS_VEC(hs_tlab) tlabs; /* by address */
    bool allocating;       /* a thread was running, and may have claimed memory outside them */
    struct {
        bool in_mark;
        unsigned free_shift, size_shift;
        uint64_t size_offset, link_offset, smallest;
    } free_chunk;

    /* In a pause that copies: a copy is given where its original is found, and not again. */
    const hs_address_set *copies;
    hs_address_set *new_copies; /* to find them in the first place */
} hs_scan_plan;

hs_scan_plan hs_plan_scan(hs_probe *p);

/* A collection that makes room for an object also claims that room, at the start of eden. The old
 * bytes stay there until the thread wakes, which a further safepoint can put off. It holds
 * Heap_lock meanwhile. True if that explains why no object could be read at the address. */
bool hs_awaits_object(hs_probe *p, const hs_scan_plan *plan, const hs_region *region,
                      uint64_t address);

/* The visitor ends the scan by setting the reader's error. */
typedef void (*hs_object_visitor)(void *context, hs_reader *reader, const hs_object *object);

typedef struct {
    uint64_t instances, bytes;
    uint64_t slices; /* see heap/slices.h */
} hs_class_tally;

static inline uint64_t hs_slice_of(uint64_t address, unsigned shift) {
    return UINT64_C(1) << (address >> shift) % 64;
}

typedef struct {
    hs_object_visitor visit; /* optional */
    void *context;
    /* Optional: told now and then how many more bytes are done. It too can end the scan. */
    void (*poll)(void *poll_context, hs_reader *reader, uint64_t bytes);
    void *poll_context;
    hs_class_tally *classes; /* optional: added to, by index in hs_classes */
    unsigned slice_shift;
} hs_scan_client;

/* Visits the objects of loaded classes. Damage loses the objects up to the next known boundary, and
 * the first such error is left in the reader. */
void hs_scan_region(const hs_scan_plan *plan, const hs_region *region, hs_reader *reader,
                    hs_scan_client client);
