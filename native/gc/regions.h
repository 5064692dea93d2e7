/* The Java heap's generations, regions or pages, in one form for all collectors.
 * It starts from CollectedHeap (gc/shared/collectedHeap.hpp). */
#pragma once

#include "layout/lookup.h"

typedef struct {
    uint64_t start, end;
    uint64_t top; /* objects start below it */
    uint64_t index, used;
    uint64_t live; /* by the collector's last marking, or HS_UNKNOWN */
    const char *type;
    const char *generation; /* "young", "old" or NULL */

    uint64_t limit;        /* objects end at or below it; past `end` for a humongous one */
    uint64_t marked_below; /* there, only marked objects can be read: others may have no class */
    bool has_free_chunks;
    bool is_evacuated; /* outside a pause too, its objects may be forwarded to copies */
} hs_region;

/* A bit for each unit of the heap, set where a live object starts. */
typedef struct {
    uint64_t covered, bits;
    unsigned log_unit;
} hs_mark_bitmap;

typedef struct {
    HS_VEC(hs_region) regions; /* by address */
    hs_mark_bitmap marks;
    uint64_t start, size; /* of the reservation */
    uint64_t collections;
    bool collecting; /* in a pause */
} hs_heap;

enum { HS_MAX_REGIONS = 1 << 24 };

/* Never NULL; empty after an error. */
const hs_heap *hs_read_heap(hs_probe *p);
const hs_region *hs_region_at(const hs_heap *heap, uint64_t address);
/* The CollectedHeap, as the given subclass. */
hs_ref hs_collected_heap(hs_probe *p, const char *type);
bool hs_is_collecting(hs_probe *p);

/* For collectors. Completes `used` and `limit`, and takes nonsense as a problem. */
void hs_add_region(hs_probe *p, hs_heap *heap, hs_region region);

/* Among the first `size` bytes of a structure, the offset of the first word that passes the test,
 * which is given the word's address; HS_UNKNOWN if none does. Damage met by a test is forgotten. */
uint64_t hs_scan_words(hs_probe *p, uint64_t start, uint64_t size,
                       bool (*test)(hs_probe *p, uint64_t address, const void *context),
                       const void *context);
