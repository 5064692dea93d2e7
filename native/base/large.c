#include "base/large.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arena.h"
#include "base/room.h"
#include "base/sparse.h"

enum { SMALL = 1 << 16, MEGABYTE_SHIFT = 20, MOVED_AT_ONCE = 16 << 20 };
/* No more than Python takes. A small heap then needs no temporary file, whatever the shortage. */
enum { SMALLEST_BUDGET = 16 << 20 };

typedef struct {
    _Alignas(64) uint64_t bytes; /* with this header */
    enum { IN_MALLOC, IN_MEMORY, IN_FILE } place;
} header;

static atomic_uint_fast64_t bytes_in_memory, neighbour_growth;
static atomic_int neighbour_pid;

uint64_t hs_large_budget(hs_error *error) {
    const char *given = getenv("HSPROBE_MEMORY");
    if (given && *given) {
        if (given[strspn(given, "0123456789")])
            hs_error_set(error, HS_BAD_INPUT,
                         "HSPROBE_MEMORY must be a number of megabytes, such as 2048");
        return hs_min(strtoull(given, NULL, 10), UINT32_MAX) << MEGABYTE_SHIFT;
    }
    hs_neighbour neighbour = {neighbour_pid, neighbour_growth};
    return hs_max(bytes_in_memory + hs_room_beside("", neighbour) / 5 * 4, SMALLEST_BUDGET);
}

void hs_large_leave_room(int pid, uint64_t growth) {
    neighbour_pid = pid;
    neighbour_growth = growth;
}

static header *map_memory(uint64_t bytes, uint64_t budget) {
    void *mapped = bytes_in_memory + bytes > budget
                       ? MAP_FAILED
                       : mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    madvise(mapped, bytes, MADV_HUGEPAGE);
    bytes_in_memory += bytes;
    *(header *)mapped = (header){bytes, IN_MEMORY};
    return mapped;
}

/* Not /tmp, which is often memory itself. */
static const char *scratch_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static void lack_file(uint64_t bytes, int cause, hs_error *error) {
    hs_error_set(error, HS_BAD_INPUT,
                 "memory is short, and a temporary file of %" PRIu64 " MB cannot be used in %s: "
                 "%s. Set TMPDIR to a folder with room, or use a larger machine",
                 (bytes >> MEGABYTE_SHIFT) + 1, scratch_folder(), strerror(cause));
}

/* The blocks are claimed first: a full disk would otherwise show as SIGBUS. -1 on failure. */
static int make_file(uint64_t bytes, hs_error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/hsprobe-XXXXXX", scratch_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    int cause = fd < 0 || unlink(path) != 0 ? errno : posix_fallocate(fd, 0, (off_t)bytes);
    if (!cause)
        return fd;
    hs_close_at(&fd);
    lack_file(bytes, cause, error);
    return -1;
}

static header *map_file(uint64_t bytes, hs_error *error) {
    HS_AUTO_CLOSE int fd = make_file(bytes, error);
    if (fd < 0)
        return NULL;
    void *mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED) {
        lack_file(bytes, errno, error);
        return NULL;
    }
    *(header *)mapped = (header){bytes, IN_FILE};
    return mapped;
}

/* A piece at a time, so that it never takes its room twice. */
void hs_large_move_to_file(void *array, hs_error *error) {
    header *block = array && error->status == HS_OK ? (header *)array - 1 : NULL;
    HS_AUTO_CLOSE int fd = block && block->place == IN_MEMORY ? make_file(block->bytes, error) : -1;
    if (!block || fd < 0)
        return;
    uint64_t bytes = block->bytes;
    block->place = IN_FILE;
    bytes_in_memory -= bytes;
    for (uint64_t at = 0, size; at < bytes; at += size) {
        char *piece = (char *)block + at;
        size = hs_min(bytes - at, MOVED_AT_ONCE);
        if (!hs_write_at(fd, piece, size, at) ||
            mmap(piece, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, (off_t)at) ==
                MAP_FAILED) {
            lack_file(bytes, errno, error);
            return;
        }
    }
}

void *hs_large_new(uint64_t count, size_t size, uint64_t budget, hs_error *error) {
    uint64_t bytes = hs_align_up(count * size + sizeof(header), sizeof(header));
    header *block = NULL;
    if (error->status != HS_OK)
        return NULL;
    if (count <= (uint64_t)INT64_MAX / 2 / size) {
        if (bytes > SMALL)
            block = (block = map_memory(bytes, budget)) ? block : map_file(bytes, error);
        else if ((block = aligned_alloc(sizeof *block, bytes)))
            memset(block, 0, bytes);
    }
    return block || hs_error_no_memory(error) ? block + 1 : NULL;
}

void hs_large_shrink(void *array, uint64_t bytes) {
    header *block = (header *)array - 1;
    uint64_t kept = hs_align_up(bytes + sizeof *block, (uint64_t)sysconf(_SC_PAGESIZE));
    if (block->place == IN_MALLOC || kept >= block->bytes)
        return;
    munmap((char *)block + kept, block->bytes - kept);
    if (block->place == IN_MEMORY)
        bytes_in_memory -= block->bytes - kept;
    block->bytes = kept;
}

void hs_large_free(void *variable) {
    void **array = variable;
    if (!*array)
        return;
    header *block = (header *)*array - 1;
    *array = NULL;
    if (block->place == IN_MEMORY)
        bytes_in_memory -= block->bytes;
    if (block->place == IN_MALLOC)
        free(block);
    else
        munmap(block, block->bytes);
}
