#include "base/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

/* Blocks double up to the larger size, as many arenas hold next to nothing. */
enum { FIRST_BLOCK_BYTES = 2 * 1024, BLOCK_BYTES = 64 * 1024 };

struct hs_arena_block {
    hs_arena_block *next;
    size_t used, size;
    alignas(max_align_t) unsigned char bytes[];
};

void *hs_arena_alloc(hs_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        return NULL;
    bytes = hs_align_up(bytes, alignof(max_align_t));
    hs_arena_block *block = arena->blocks;
    if (!block || block->size - block->used < bytes) {
        bool alone = bytes > BLOCK_BYTES / 4;
        size_t usual = block ? hs_min(2 * block->size, BLOCK_BYTES) : FIRST_BLOCK_BYTES;
        size_t capacity = alone ? bytes : hs_max(bytes, usual);
        block = calloc(1, sizeof *block + capacity);
        if (!block)
            return NULL;
        block->size = capacity;
        /* A large allocation goes behind the current block, which keeps its free space. */
        hs_arena_block **link = alone && arena->blocks ? &arena->blocks->next : &arena->blocks;
        block->next = *link;
        *link = block;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

char *hs_arena_text(hs_arena *arena, const char *text, size_t length) {
    char *copy = hs_arena_alloc(arena, length + 1, 1);
    if (copy && length)
        memcpy(copy, text, length);
    return copy;
}

char *hs_arena_vformat(hs_arena *arena, const char *format, va_list arguments) {
    HS_AUTO_FREE char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    if (length < 0) {
        text = NULL;
        return NULL;
    }
    return hs_arena_text(arena, text, (size_t)length);
}

char *hs_arena_format(hs_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = hs_arena_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

void hs_arena_adopt(hs_arena *to, hs_arena *from) {
    hs_arena_block **link = &from->blocks;
    while (*link)
        link = &(*link)->next;
    *link = to->blocks;
    to->blocks = from->blocks;
    from->blocks = NULL;
}

void hs_arena_free(hs_arena *arena) {
    while (arena->blocks) {
        hs_arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}

void *hs_arena_grow(hs_arena *arena, void *items, size_t count, size_t *capacity, size_t size,
                    hs_error *error) {
    if (error->status != HS_OK)
        return NULL;
    if (count < *capacity)
        return items;
    size_t larger = count ? count * 2 : 2;
    void *grown = hs_arena_alloc(arena, larger, size);
    if (!grown) {
        hs_error_no_memory(error);
        return NULL;
    }
    if (count)
        memcpy(grown, items, count * size);
    *capacity = larger;
    return grown;
}

const void *hs_floor(const void *items, size_t count, size_t size, uint64_t key) {
    const char *bytes = items;
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)(bytes + middle * size) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? bytes + (low - 1) * size : NULL;
}

int hs_by_first_word(const void *a, const void *b) {
    return hs_compare(*(const uint64_t *)a, *(const uint64_t *)b);
}
