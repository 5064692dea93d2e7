/* What can be told of JFR's records without their metadata. Nothing here reads a target. */
#pragma once

#include "jfr/encoding.h"

enum { HS_JFR_METADATA_ID, HS_JFR_CHECKPOINT_ID };

/* An event, a checkpoint or the metadata. */
typedef struct {
    hs_jfr_span whole; /* empty if no record fits there */
    hs_jfr_span body;  /* what follows the size and the type */
    uint64_t type_id;
    int64_t ticks;
} hs_jfr_frame;

static inline hs_jfr_frame hs_jfr_frame_at(hs_jfr_span bytes) {
    hs_jfr_in in = hs_jfr_reading(bytes);
    uint64_t size = hs_jfr_number(&in);
    if (size > bytes.size || size <= bytes.size - hs_jfr_left(&in))
        return (hs_jfr_frame){0};
    in.end = bytes.bytes + size;
    hs_jfr_frame frame = {.whole = {bytes.bytes, size}, .type_id = hs_jfr_number(&in)};
    frame.body = (hs_jfr_span){in.next, hs_jfr_left(&in)};
    frame.ticks = (int64_t)hs_jfr_number(&in);
    return in.bad ? (hs_jfr_frame){0} : frame;
}

/* A checkpoint as it waits in a buffer, where its head has fixed widths. */
typedef struct {
    size_t size; /* 0 if none fits there */
    int64_t ticks;
    uint64_t pool_count;
    hs_jfr_span pools;
} hs_jfr_entry;

static inline hs_jfr_entry hs_jfr_entry_at(hs_jfr_span bytes) {
    hs_jfr_in in = hs_jfr_reading(bytes);
    hs_jfr_entry entry = {.size = hs_jfr_big_endian(&in, sizeof(uint64_t))};
    entry.ticks = (int64_t)hs_jfr_big_endian(&in, sizeof(uint64_t));
    hs_jfr_big_endian(&in, sizeof(uint64_t)); /* duration */
    hs_jfr_big_endian(&in, sizeof(uint32_t)); /* kind */
    entry.pool_count = hs_jfr_big_endian(&in, sizeof(uint32_t));
    size_t head = bytes.size - hs_jfr_left(&in);
    if (in.bad || entry.size < head || entry.size > bytes.size)
        return (hs_jfr_entry){0};
    entry.pools = (hs_jfr_span){in.next, entry.size - head};
    return entry;
}
