#include "base/address_set.h"
#include "base/arena.h"
#include "units.h"

enum { SLOTS = 4096 };

/* Addresses that straddle the set's pieces, against a plain array. */
START_TEST(address_set_equals_a_plain_array) {
    HS_AUTO_SET hs_address_set set = {0};
    bool present[SLOTS] = {0};
    hs_error error = {0};
    uint64_t seed = 1, step = (UINT64_C(1) << 15) + 8;
    for (int i = 0; i < SLOTS; i++) {
        uint64_t slot = next_random(&seed) % SLOTS;
        ck_assert(hs_address_set_add(&set, slot * step, &error) != present[slot]);
        present[slot] = true;
    }
    for (uint64_t slot = 0; slot < SLOTS; slot++) {
        ck_assert(hs_address_set_has(&set, slot * step) == present[slot]);
        ck_assert(!hs_address_set_has(&set, slot * step + 4));
        ck_assert(!hs_address_set_has(&set, slot * step + 8));
    }
}
END_TEST

enum { STEP = (1 << 15) + 8 };

static bool count_visit(void *visits, uint64_t address) {
    ck_assert_uint_eq(address % STEP, 0);
    ck_assert(!address || ((int *)visits)[(address / STEP - 1) / 3 * 3]);
    ((int *)visits)[address / STEP]++;
    return true;
}

START_TEST(a_set_visits_each_address_once_and_in_order) {
    HS_AUTO_SET hs_address_set set = {0};
    int visits[SLOTS] = {0};
    hs_error error = {0};
    for (uint64_t slot = 0; slot < SLOTS; slot++) {
        if (slot % 2 == 0 && slot < SLOTS / 2)
            hs_address_set_add(&set, slot * STEP, &error);
        if (slot % 3 == 0)
            hs_address_set_add(&set, slot * STEP, &error);
    }
    hs_address_set_each(&set, count_visit, visits, &error);
    for (int slot = 0; slot < SLOTS; slot++)
        ck_assert_int_eq(visits[slot], (slot % 2 == 0 && slot < SLOTS / 2) || slot % 3 == 0);
}
END_TEST

START_TEST(map_keeps_every_key_as_it_grows) {
    HS_AUTO_MAP hs_map map = {0};
    hs_error error = {0};
    for (uint64_t key = 1; key <= SLOTS; key++)
        ck_assert(hs_map_put(&map, key << 20, (void *)key, &error));
    for (uint64_t key = 1; key <= SLOTS; key++)
        ck_assert_ptr_eq(hs_map_get(&map, key << 20), (void *)key);
    ck_assert_ptr_null(hs_map_get(&map, 7));
}
END_TEST

START_TEST(floor_finds_the_last_at_or_below) {
    uint64_t items[] = {10, 20, 30};
    hs_words words = {items, HS_COUNT(items)};
    ck_assert_ptr_null(HS_FLOOR(&words, 9));
    ck_assert_uint_eq(*HS_FLOOR(&words, 20), 20);
    ck_assert_uint_eq(*HS_FLOOR(&words, 29), 20);
    ck_assert_uint_eq(*HS_FLOOR(&words, UINT64_MAX), 30);
}
END_TEST

SUITE(containers, a_set_visits_each_address_once_and_in_order, address_set_equals_a_plain_array,
      map_keeps_every_key_as_it_grows, floor_finds_the_last_at_or_below)
