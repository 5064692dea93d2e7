/* Numbers objects from 1 up, by address, with a ranked bitmap: a bit for each place where an object
 * may start, and for each word of bits the count of those before it. Only the granules that the
 * heap uses have bits, since ZGC's pages lie far apart. */
#pragma once

#include "gc/regions.h"
#include "layout/job.h"

enum { HS_GRANULE_SHIFT = 20, HS_GRANULE = 1 << HS_GRANULE_SHIFT };

/* What some part of a granule has. */
enum { HS_HAS_YOUNG = 1, HS_HAS_OLD = 2, HS_HAS_FORWARDED = 4 };

typedef struct {
    uint64_t start, span; /* from the first granule in use to the end of the last */
    uint32_t *indices;    /* for each granule of the span: its index plus 1, or 0 if it is unused */
    hs_words granules;    /* the address of each one in use */
    HS_VEC(uint8_t) contents; /* of each one in use */
    unsigned unit_shift;      /* of the objects' alignment */
    uint64_t words_per_granule, word_count;
    uint64_t *marks;
    uint32_t *ranks;
} hs_numbering;

/* The heap's granules, which are kept until the process runs again. The caller gives its copy
 * `marks`, and `ranks` if it needs numbers, of `word_count` elements. Empty after an error. */
hs_numbering hs_heap_granules(hs_probe *p);
/* The same with marks, all clear, which the caller frees as a large array. */
hs_numbering hs_blank_marks(hs_probe *p);
/* Fills the ranks in. Gives the number of marks. */
uint64_t hs_rank_marks(hs_numbering *numbering);

/* The index of the address's granule, or HS_UNKNOWN if it lies in none that is used. */
static inline uint64_t hs_granule_of(const hs_numbering *numbering, uint64_t address) {
    uint64_t offset = address - numbering->start;
    return offset < numbering->span ? (uint64_t)numbering->indices[offset >> HS_GRANULE_SHIFT] - 1
                                    : HS_UNKNOWN;
}

/* HS_UNKNOWN where no object can start. */
static inline uint64_t hs_bit_of(const hs_numbering *numbering, uint64_t address) {
    uint64_t granule = hs_granule_of(numbering, address);
    if (granule == HS_UNKNOWN || address & ((UINT64_C(1) << numbering->unit_shift) - 1))
        return HS_UNKNOWN;
    return (granule << HS_GRANULE_SHIFT | address % HS_GRANULE) >> numbering->unit_shift;
}

static inline bool hs_is_marked(const hs_numbering *numbering, uint64_t address) {
    uint64_t bit = hs_bit_of(numbering, address);
    return bit != HS_UNKNOWN && numbering->marks[bit / 64] >> bit % 64 & 1;
}

/* Lets several threads mark objects that come mostly in order. Zero is the state to start from. */
typedef struct {
    uint64_t start, size; /* of the addresses that `bits` stand for */
    uint64_t word, bits;
} hs_pending_marks;

static inline void hs_flush_marks(const hs_numbering *numbering, hs_pending_marks *pending) {
    if (pending->bits)
        __atomic_fetch_or(&numbering->marks[pending->word], pending->bits, __ATOMIC_RELAXED);
    pending->bits = 0;
}

/* The address is aligned. Its mark shows after hs_flush_marks, if it lies in a granule. */
static inline void hs_add_mark(const hs_numbering *numbering, hs_pending_marks *pending,
                               uint64_t address) {
    if (address - pending->start >= pending->size) {
        uint64_t bit = hs_bit_of(numbering, address), size = UINT64_C(64) << numbering->unit_shift;
        if (bit == HS_UNKNOWN)
            return;
        hs_flush_marks(numbering, pending);
        *pending = (hs_pending_marks){address & -size, size, bit / 64};
    }
    pending->bits |= UINT64_C(1) << ((address - pending->start) >> numbering->unit_shift);
}

static inline uint64_t hs_address_of_bit(const hs_numbering *numbering, uint64_t bit) {
    uint64_t offset = bit << numbering->unit_shift;
    return numbering->granules.items[offset >> HS_GRANULE_SHIFT] + offset % HS_GRANULE;
}

/* The builtin is a library call unless the compiler may assume the instruction. */
static inline uint32_t hs_count_bits(uint64_t bits) {
    bits -= bits >> 1 & UINT64_MAX / 3;
    bits = (bits & UINT64_MAX / 5) + (bits >> 2 & UINT64_MAX / 5);
    return (uint32_t)(((bits + (bits >> 4)) & UINT64_MAX / 17) * (UINT64_MAX / 255) >> 56);
}

/* 0 if it is not set. */
static inline uint32_t hs_number_of_bit(const hs_numbering *numbering, uint64_t bit) {
    uint64_t up_to = numbering->marks[bit / 64] << (63 - bit % 64);
    return up_to >> 63 ? numbering->ranks[bit / 64] + hs_count_bits(up_to) : 0;
}

/* 0 if the address is not marked. */
static inline uint32_t hs_number_of(const hs_numbering *numbering, uint64_t address) {
    uint64_t bit = hs_bit_of(numbering, address);
    return bit == HS_UNKNOWN ? 0 : hs_number_of_bit(numbering, bit);
}

/* `number` is that of a marked object. It takes a binary search. */
uint64_t hs_address_of_number(const hs_numbering *numbering, uint32_t number);
