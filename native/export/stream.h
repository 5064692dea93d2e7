/* Big-endian bytes on their way to one file, from several threads, gzipped if asked. */
#pragma once

#include <endian.h>
#include <pthread.h>
#include <string.h>

#include "base/error.h"

enum { HS_BLOCK_BYTES = 1 << 20 };

typedef struct {
    int fd;
    bool gzip;
    pthread_mutex_t lock;   /* recursive: hold it to keep several blocks together */
    uint64_t bytes;         /* before compression */
    uint64_t size, claimed; /* of the file */
    /* Where memory is short, reads would wait for the dirty pages that they have to push out. */
    bool writes_back;
} hs_sink;

/* One thread's own. */
typedef struct {
    hs_sink *sink;
    unsigned char *bytes, *next; /* room for HS_BLOCK_BYTES */
    unsigned char *spare;        /* for gzip's output, or else to take turns with `bytes` */
    size_t waiting;              /* bytes in it that are not written yet */
} hs_block;

/* Empties the file. */
hs_sink hs_sink_for(int fd, bool gzip, hs_error *error);
/* Gives back the room that was claimed and not used. */
void hs_sink_end(hs_sink *sink, hs_error *error);
bool hs_block_open(hs_block *block, hs_sink *sink, hs_error *error);
/* Writes what the block holds, as a gzip member of its own, and empties it. */
void hs_block_flush(hs_block *block, hs_error *error);
/* The same, but rather than wait for another thread, it may leave that to the next flush. */
void hs_block_hand_in(hs_block *block, hs_error *error);
void hs_block_close(hs_block *block);

static inline size_t hs_block_room(const hs_block *block) {
    return HS_BLOCK_BYTES - (size_t)(block->next - block->bytes);
}

/* The caller makes sure of the room. Each may write up to 8 bytes, for which the block has slack.
 */
static inline void hs_put(hs_block *block, uint64_t value, size_t size) {
    uint64_t swapped = htobe64(value << (64 - 8 * size));
    memcpy(block->next, &swapped, sizeof swapped);
    block->next += size;
}
