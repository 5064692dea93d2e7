/* Every buffer with its owner and what it holds, and the recordings. Needs no metadata.
 * Reads each JfrBuffer (jfr/recorder/storage/jfrBuffer.hpp) that jfr/storage.h finds. */
#pragma once

#include "jfr/recordings.h"

typedef struct {
    uint64_t address;
    const char *kind;
    uint64_t owner;         /* a live Thread, or 0 */
    const char *owner_name; /* or NULL */
    uint64_t start, top, pos, size;
    uint64_t used_bytes, unflushed_bytes; /* HS_UNKNOWN if its marks do not tell */
    uint64_t events;                      /* or entries; unflushed; may be HS_UNKNOWN */
    uint64_t first, last;                 /* their times, or HS_UNKNOWN */
    hs_strings flags;
} hs_jfr_buffer_use;

typedef struct {
    HS_VEC(hs_jfr_buffer_use) buffers;
    hs_jfr_recordings recordings;
    const char *repository;
} hs_jfr_usage;

void hs_jfr_read_usage(hs_probe *p, hs_jfr_usage *out);
/* Has the same topics choose their profiles, and reads no event. */
void hs_jfr_fit_buffers(hs_probe *p);
