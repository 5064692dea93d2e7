#include "heap/numbering.h"

#include <inttypes.h>

#include "base/limits.h"
#include "vm/objects.h"

/* ZGC's reservation, the largest, is 16 TB at most. */
static const uint64_t LARGEST_SPAN = UINT64_C(1) << 45;

static void list_granules(hs_probe *p, const hs_heap *heap, hs_words *granules) {
    uint64_t next = 0;
    HS_EACH (region, &heap->regions) {
        uint64_t used = hs_min(region->used, region->end - region->start);
        uint64_t offset = region->start - heap->start;
        if (!used || offset >= heap->size || used > heap->size - offset)
            continue;
        for (uint64_t at = hs_max(next, region->start / HS_GRANULE * HS_GRANULE);
             at < region->start + used && hs_tick(p); next = at += HS_GRANULE)
            HS_PUSH(p, granules, at);
    }
}

void hs_numbering_begin(hs_job *job, hs_numbering *out) {
    hs_probe *p = job->probe;
    const hs_heap *heap = hs_read_heap(p);
    uint64_t alignment =
        hs_bounded(p, hs_model(p)->alignment, HS_LARGEST_ALIGNMENT, "the objects' alignment");
    hs_bounded(p, heap->size, hs_min(LARGEST_SPAN, ~heap->start / 2), "the heap's size");
    if (!hs_ok(p))
        return;
    list_granules(p, heap, &out->granules);
    if (!out->granules.count) {
        hs_corrupt(p, heap->start, "none of the heap's regions is in use");
        return;
    }
    out->start = out->granules.items[0];
    out->span = out->granules.items[out->granules.count - 1] + HS_GRANULE - out->start;
    out->unit_shift = (unsigned)__builtin_ctzll(alignment);
    out->words_per_granule = HS_GRANULE / alignment / HS_WORD_BITS;
    out->word_count = out->granules.count * out->words_per_granule;
    out->indices = hs_job_array(job, out->span / HS_GRANULE, sizeof *out->indices);
    for (size_t i = 0; i < out->granules.count && out->indices; i++)
        out->indices[(out->granules.items[i] - out->start) / HS_GRANULE] = (uint32_t)i + 1;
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
