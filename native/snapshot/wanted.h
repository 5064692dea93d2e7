/* Which pages of a live process a copy takes. */
#pragma once

#include "layout/probe.h"
#include "target/copy.h"

/* Those of the scope, and those that rehearsals read. They have no bytes yet. */
hs_copy_extents hs_list_extents(hs_probe *p, unsigned scope);

/* The heap less its used parts, and the count of collections. Empty where that is not certain. */
hs_copy_extents hs_list_free_heap(hs_probe *p, uint64_t *collections);

/* Choose the copy's `left_out`, in a rehearsal. A JVM can have far more in direct buffers or in a
 * library's own memory than in its heap. */
void hs_leave_out_foreign_memory(hs_probe *p);

/* HS_USED_HEAP if more than a few of the pages are in the heap, and HS_VM_DATA if any is not. */
unsigned hs_places_of(hs_probe *p, const hs_page_runs *runs);

/* What the heap may still take of the machine's memory. */
uint64_t hs_heap_growth(hs_probe *p);
/* Reading a hole in shared memory fills it. ZGC leaves none in its heap. */
uint64_t hs_shared_bytes_among(hs_probe *p, const hs_copy_extents *extents);
