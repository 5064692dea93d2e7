#include "base/address_set.h"

#include <string.h>

#include "base/arena.h"

enum { PIECE_SHIFT = 21, BITS_PER_PIECE = (1 << PIECE_SHIFT) / 8 };
enum { WORDS_PER_PIECE = BITS_PER_PIECE / 64 };

static uint64_t key_of(uint64_t address) { return (address >> PIECE_SHIFT) + 1; }
static size_t bit_of(uint64_t address) { return address / 8 % BITS_PER_PIECE; }

bool hs_address_set_add(hs_address_set *set, uint64_t address, hs_error *error) {
    if (key_of(address) != set->last_key) {
        void **place = hs_map_place(&set->pieces, key_of(address), error);
        if (!place || (!*place && !(*place = calloc(BITS_PER_PIECE / 8, 1))))
            return hs_error_no_memory(error);
        set->last_key = key_of(address);
        set->last_bits = *place;
    }
    uint64_t *word = &set->last_bits[bit_of(address) / 64];
    uint64_t mask = UINT64_C(1) << bit_of(address) % 64;
    bool fresh = !(*word & mask);
    *word |= mask;
    return fresh;
}

bool hs_address_set_has(const hs_address_set *set, uint64_t address) {
    const uint64_t *bits = hs_map_get(&set->pieces, key_of(address));
    return bits && address % 8 == 0 && bits[bit_of(address) / 64] >> bit_of(address) % 64 & 1;
}

void hs_address_set_free(hs_address_set *set) {
    for (size_t i = 0; i < set->pieces.capacity; i++)
        free(set->pieces.slots[i].value);
    hs_map_free(&set->pieces);
    *set = (hs_address_set){0};
}

static bool each_in_piece(const hs_map_slot *piece, bool (*visit)(void *context, uint64_t address),
                          void *context) {
    const uint64_t *bits = piece->value;
    uint64_t start = (piece->key - 1) << PIECE_SHIFT;
    for (size_t n = 0; bits && n < WORDS_PER_PIECE; n++)
        for (uint64_t word = bits[n]; word; word &= word - 1)
            if (!visit(context, start + (n * 64 + (unsigned)__builtin_ctzll(word)) * 8))
                return false;
    return true;
}

void hs_address_set_each(const hs_address_set *set, bool (*visit)(void *context, uint64_t address),
                         void *context, hs_error *error) {
    size_t count = set->pieces.capacity;
    HS_AUTO_FREE hs_map_slot *pieces = count ? malloc(count * sizeof *pieces) : NULL;
    if (!pieces) {
        if (count)
            hs_error_no_memory(error);
        return;
    }
    qsort(memcpy(pieces, set->pieces.slots, count * sizeof *pieces), count, sizeof *pieces,
          hs_by_first_word);
    for (size_t i = 0; i < count && each_in_piece(&pieces[i], visit, context);)
        i++;
}
