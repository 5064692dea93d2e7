#include "export/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <zlib.h>

enum {
    SLACK = 8,
    CLAIMED_AT_ONCE = 32 << 20,
    PACKED_BYTES = 2 * HS_BLOCK_BYTES,
    GZIP_WINDOW = 16 + MAX_WBITS,
    MEMORY_LEVEL = 8
};

static void cannot_write(hs_error *error) {
    hs_error_set(error, HS_BAD_INPUT, "cannot write the dump: %s", strerror(errno));
}

hs_sink hs_sink_for(int fd, bool gzip, hs_error *error) {
    /* Only if need be, since ext4 flushes a file that was cut to nothing when it is closed. */
    if (lseek(fd, 0, SEEK_CUR) > 0 && (ftruncate(fd, 0) != 0 || lseek(fd, 0, SEEK_SET) != 0))
        cannot_write(error);
    return (hs_sink){fd, gzip, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
}

bool hs_block_open(hs_block *block, hs_sink *sink, hs_error *error) {
    unsigned char *bytes = malloc(HS_BLOCK_BYTES + SLACK);
    *block = (hs_block){sink, bytes, bytes, malloc(PACKED_BYTES)};
    return (bytes && block->spare) || hs_error_no_memory(error);
}

static size_t pack(hs_block *block, size_t size, hs_error *error) {
    z_stream stream = {.next_in = block->bytes,
                       .avail_in = (uInt)size,
                       .next_out = block->spare,
                       .avail_out = PACKED_BYTES};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return hs_error_no_memory(error);
    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    return stream.total_out;
}

/* ext4 writes faster into blocks that it has found already, and need not flush such a file when it
 * takes the place of another. A failure shows in the write, if it matters. */
static void claim_room(hs_sink *sink, size_t size) {
    for (; sink->claimed < sink->size + size; sink->claimed += CLAIMED_AT_ONCE) {
        fallocate(sink->fd, FALLOC_FL_KEEP_SIZE, (off_t)sink->claimed, CLAIMED_AT_ONCE);
        if (sink->writes_back)
            sync_file_range(sink->fd, 0, (off_t)sink->size, SYNC_FILE_RANGE_WRITE);
    }
    sink->size += size;
}

void hs_sink_end(hs_sink *sink, hs_error *error) {
    if (ftruncate(sink->fd, (off_t)sink->size) != 0)
        cannot_write(error);
}

static void write_out(hs_sink *sink, const unsigned char *bytes, size_t size, hs_error *error) {
    claim_room(sink, size);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(sink->fd, bytes + done, size - done);
        if (written < 0 && errno != EINTR) {
            error->status = HS_OK; /* this outranks damage, which would be passed over */
            cannot_write(error);
            break;
        }
        done += written > 0 ? (size_t)written : 0;
    }
}

void hs_block_flush(hs_block *block, hs_error *error) {
    hs_sink *sink = block->sink;
    size_t plain = (size_t)(block->next - block->bytes);
    size_t size = sink->gzip && plain ? pack(block, plain, error) : plain;
    pthread_mutex_lock(&sink->lock);
    sink->bytes += block->waiting + plain;
    write_out(sink, block->spare, block->waiting, error);
    write_out(sink, sink->gzip ? block->spare : block->bytes, size, error);
    pthread_mutex_unlock(&sink->lock);
    block->next = block->bytes;
    block->waiting = 0;
}

void hs_block_hand_in(hs_block *block, hs_error *error) {
    hs_sink *sink = block->sink;
    if (sink->gzip || block->waiting) {
        hs_block_flush(block, error);
    } else if (pthread_mutex_trylock(&sink->lock) == 0) {
        hs_block_flush(block, error);
        pthread_mutex_unlock(&sink->lock);
    } else {
        unsigned char *full = block->bytes;
        block->waiting = (size_t)(block->next - full);
        block->bytes = block->next = block->spare;
        block->spare = full;
    }
}

void hs_block_close(hs_block *block) {
    free(block->bytes);
    free(block->spare);
    *block = (hs_block){0};
}
