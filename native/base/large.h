/* Arrays with an element for each object or reference. They are zeroed, and lie in a temporary file
 * once they would take more than their share of the memory that is free. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* The bytes that such arrays may have in memory, all together: $HSPROBE_MEMORY megabytes, or most
 * of what the machine and our cgroup have left. */
uint64_t hs_large_budget(hs_error *error);
/* From now on the budget leaves this much to a process that runs beside us. Zeros end that. */
void hs_large_leave_room(int pid, uint64_t growth);

/* NULL, with `error` set, on failure. */
void *hs_large_new(uint64_t count, size_t size, uint64_t budget, hs_error *error);
/* Moves it to a temporary file, at the same address. No other thread may write to it meanwhile. */
void hs_large_move_to_file(void *array, hs_error *error);
/* Gives back all but the first `bytes`. */
void hs_large_shrink(void *array, uint64_t bytes);
/* Takes the address of the pointer, which may be NULL, and clears it. */
void hs_large_free(void *variable);
#define HS_AUTO_LARGE HS_CLEANUP(hs_large_free)
