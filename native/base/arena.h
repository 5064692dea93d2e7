/* Memory that is freed all at once, and growable arrays inside it. */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef struct hs_arena_block hs_arena_block;

/* Zero is an empty arena. */
typedef struct {
    hs_arena_block *blocks;
} hs_arena;

/* Each gives NULL when memory runs out. Allocations are zeroed and aligned for any type. */
void *hs_arena_alloc(hs_arena *arena, size_t count, size_t size);
char *hs_arena_text(hs_arena *arena, const char *text, size_t length);
HS_PRINTF(2, 3) char *hs_arena_format(hs_arena *arena, const char *format, ...);
HS_PRINTF(2, 0) char *hs_arena_vformat(hs_arena *arena, const char *format, va_list arguments);

/* Move everything in `from` to `to`. Pointers stay valid. */
void hs_arena_adopt(hs_arena *to, hs_arena *from);
void hs_arena_free(hs_arena *arena);
#define HS_AUTO_ARENA HS_CLEANUP(hs_arena_free)

#define HS_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef HS_VEC(uint64_t) hs_words;
typedef HS_VEC(const char *) hs_strings;

/* The items, with room for one more. NULL, with `error` set, when memory runs out. */
void *hs_arena_grow(hs_arena *arena, void *items, size_t count, size_t *capacity, size_t size,
                    hs_error *error);

/* Append a value. It is dropped if `error` is set by then, as it may rest on a failed read. */
#define HS_VEC_PUSH(arena, error, vec, ...)                                                        \
    do {                                                                                           \
        __typeof__(*(vec)->items) value_ = (__VA_ARGS__);                                          \
        void *items_ = hs_arena_grow((arena), (vec)->items, (vec)->count, &(vec)->capacity,        \
                                     sizeof(__typeof__(value_)), (error));                         \
        if (items_) {                                                                              \
            (vec)->items = items_;                                                                 \
            (vec)->items[(vec)->count++] = value_;                                                 \
        }                                                                                          \
    } while (0)

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name that the loop declares
#define HS_EACH(item, vec)                                                                         \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         item && item < (vec)->items + (vec)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

#define HS_SORT(vec, compare)                                                                      \
    do {                                                                                           \
        if ((vec)->count > 1)                                                                      \
            qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), (compare));       \
    } while (0)

static inline int hs_compare(uint64_t a, uint64_t b) { return (a > b) - (a < b); }
static inline uint64_t hs_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t hs_max(uint64_t a, uint64_t b) { return a > b ? a : b; }

/* `alignment` is a power of two. */
static inline uint64_t hs_align_up(uint64_t value, uint64_t alignment) {
    return (value + alignment - 1) & ~(alignment - 1);
}

/* For items that begin with a uint64_t and are sorted by it: the last one at or below `key`. */
const void *hs_floor(const void *items, size_t count, size_t size, uint64_t key);
#define HS_FLOOR(vec, key)                                                                         \
    ((__typeof__(*(vec)->items) *)hs_floor((vec)->items, (vec)->count, sizeof *(vec)->items, (key)))

/* The qsort order that hs_floor needs. */
int hs_by_first_word(const void *a, const void *b);
