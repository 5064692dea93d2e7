#include "heap/numbering.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "vm/objects.h"

/* ZGC's reservation, the largest, is 16 TB at most. */
static const uint64_t LARGEST_SPAN = UINT64_C(1) << 45;

static uint8_t contents_of(const hs_heap *heap, const hs_region *region) {
    return (hs_equal(region->generation, "young") ? HS_HAS_YOUNG : 0) |
           (hs_equal(region->generation, "old") ? HS_HAS_OLD : 0) |
           (region->is_evacuated || heap->collecting ? HS_HAS_FORWARDED : 0);
}

static void list_granules(hs_probe *p, const hs_heap *heap, hs_numbering *out) {
    uint64_t next = 0;
    HS_EACH (region, &heap->regions) {
        uint64_t used =
            hs_min(hs_max(region->used, region->top - region->start), region->end - region->start);
        uint64_t offset = region->start - heap->start;
        if (!used || !hs_ok(p))
            continue;
        if (offset >= heap->size || used > heap->size - offset) {
            hs_add_problem(p, hs_format(p, "the references into region %" PRIu64, region->index),
                           "it lies outside the heap's reservation", region->start);
            continue;
        }
        uint8_t contents = contents_of(heap, region);
        if (region->start < next)
            out->contents.items[out->contents.count - 1] |= contents;
        for (uint64_t at = hs_max(next, region->start / HS_GRANULE * HS_GRANULE);
             at < region->start + used && hs_tick(p); next = at += HS_GRANULE) {
            HS_PUSH(p, &out->granules, at);
            HS_PUSH(p, &out->contents, contents);
        }
    }
}

static void fill_granules(hs_probe *p, void *block) {
    hs_numbering *out = block;
    const hs_heap *heap = hs_read_heap(p);
    uint64_t alignment =
        hs_bounded(p, hs_model(p)->alignment, HS_LARGEST_ALIGNMENT, "the objects' alignment");
    hs_bounded(p, heap->size, hs_min(LARGEST_SPAN, ~heap->start / 2), "the heap's size");
    if (!hs_ok(p))
        return;
    out->unit_shift = (unsigned)__builtin_ctzll(alignment);
    out->words_per_granule = (HS_GRANULE >> out->unit_shift) / HS_WORD_BITS;
    list_granules(p, heap, out);
    if (!out->granules.count || !hs_ok(p))
        return;
    out->start = out->granules.items[0];
    out->span = out->granules.items[out->granules.count - 1] + HS_GRANULE - out->start;
    out->word_count = out->granules.count * out->words_per_granule;
    out->indices = hs_alloc(p, out->span / HS_GRANULE, sizeof *out->indices);
    for (size_t i = 0; i < out->granules.count && out->indices; i++)
        out->indices[(out->granules.items[i] - out->start) / HS_GRANULE] = (uint32_t)i + 1;
}

hs_numbering hs_heap_granules(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_numbering), fill_granules, NULL};
    const hs_numbering *granules = hs_cached(p, &CACHE);
    return granules ? *granules : (hs_numbering){0};
}

hs_numbering hs_blank_marks(hs_probe *p) {
    hs_numbering blank = hs_heap_granules(p);
    blank.marks =
        hs_large_new(blank.word_count, sizeof *blank.marks, hs_large_budget(&p->error), &p->error);
    return blank.marks ? blank : (hs_numbering){0};
}

uint64_t hs_rank_marks(hs_numbering *numbering) {
    uint64_t count = 0;
    for (uint64_t word = 0; word < numbering->word_count; word++) {
        numbering->ranks[word] = (uint32_t)count;
        count += hs_count_bits(numbering->marks[word]);
    }
    return count;
}

uint64_t hs_address_of_number(const hs_numbering *numbering, uint32_t number) {
    uint64_t word = 0;
    for (uint64_t left = numbering->word_count; left > 1; left -= left / 2)
        word += numbering->ranks[word + left / 2] < number ? left / 2 : 0;
    uint64_t bits = numbering->marks[word];
    for (uint32_t before = numbering->ranks[word] + 1; before < number; before++)
        bits &= bits - 1;
    return hs_address_of_bit(numbering, word * HS_WORD_BITS + (uint64_t)__builtin_ctzll(bits));
}
