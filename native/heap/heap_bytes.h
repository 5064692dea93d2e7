/* The heap's used granules, for reading in any order: in place in a core or in the copy of a
 * process, and copied once from a remote target. A process for whose copy there was no room is read
 * as the need arises. */
#pragma once

#include "heap/numbering.h"
#include "vm/window.h"

typedef struct {
    hs_window_copy *ranges; /* for each granule, the longest that holds it; may be empty */
    unsigned char *copy;
} hs_heap_bytes;

void hs_heap_bytes_open(hs_job *job, const hs_numbering *numbering, hs_heap_bytes *out);
void hs_heap_bytes_close(hs_heap_bytes *bytes);

/* Moves the window onto the address. Where that cannot be done, it reads the target as usual. */
static inline void hs_heap_bytes_show(const hs_heap_bytes *bytes, const hs_numbering *numbering,
                                      uint64_t address, hs_window *window) {
    if (__builtin_expect(address - window->start < window->size, 1))
        return;
    uint64_t granule = hs_granule_of(numbering, address);
    if (granule == HS_UNKNOWN)
        return;
    window->start = bytes->ranges[granule].start;
    window->size = bytes->ranges[granule].size;
    window->bytes = bytes->ranges[granule].bytes;
}
