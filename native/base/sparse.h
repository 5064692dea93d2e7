/* Writes a file without spending disk on its zeros. */
#pragma once

#include <errno.h>
#include <string.h>

#include "base/arena.h"

enum { HS_SPARSE_BLOCK = 4096 };

static inline bool hs_all_zero(const unsigned char *bytes, size_t size) {
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* False, with errno set, on failure. */
static inline bool hs_write_at(int fd, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return false;
        done += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

/* For a part of the file that is still a hole. The caller sets the file's length in the end. */
static inline bool hs_write_sparse(int fd, const unsigned char *bytes, size_t size,
                                   uint64_t offset) {
    size_t run = 0; /* where the data that is not yet written begins */
    for (size_t at = 0, block; at < size; at += block) {
        block = hs_min(size - at, HS_SPARSE_BLOCK - (offset + at) % HS_SPARSE_BLOCK);
        if (!hs_all_zero(bytes + at, block))
            continue;
        if (!hs_write_at(fd, bytes + run, at - run, offset + run))
            return false;
        run = at + block;
    }
    return hs_write_at(fd, bytes + run, size - run, offset + run);
}
