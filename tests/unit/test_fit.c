#include "fake_vm.h"
#include "layout/fit.h"

enum { BASE = 0x10000, MAGIC = 77 };

static uint64_t memory[] = {0, 0, MAGIC, 0};
static int trials;

static hs_probe *begin(const char *vmstructs) {
    hs_probe *p = fake_probe(BASE, memory, sizeof memory);
    fake_vmstructs(p, vmstructs);
    trials = 0;
    return p;
}

static void supply(hs_probe *p, const char *origin, const char *layouts, bool exact) {
    hs_supply_profile(p, origin, hs_format(p, "hsprobe-layout 1\n%s\nend\n", layouts), exact);
}

static void supply_offset(hs_probe *p, const char *origin, int offset, bool exact) {
    supply(p, origin, hs_format(p, "type 32 A\nfield %d 8 _magic long", offset), exact);
}

/* It leaves a correction and a problem behind whenever it fails. */
static void fit_magic(hs_probe *p) {
    trials++;
    if (hs_get(p, hs_at(BASE, "A"), "_magic") == MAGIC)
        return;
    hs_add_problem(p, "something", "read through a wrong layout", 0);
    if (hs_ok(p))
        hs_derive_field(p, "A", "_stale", 0, 8, "long", "by a trial that failed");
    hs_misfit(p, "no magic at %d", (int)hs_offset(p, "A", "_magic"));
}

static void fit_anything(hs_probe *p) { trials++; }

static const hs_topic PICKY = {"the magic", fit_magic}, EASY = {"anything", fit_anything};

static uint64_t magic_offset(hs_probe *p, const hs_topic *topic) {
    HS_WITH_FIT(p, topic);
    ck_assert(!hs_has(p, "A", "_stale"));
    return hs_offset(p, "A", "_magic");
}

START_TEST(the_first_profile_to_pass_is_kept_and_the_others_leave_nothing) {
    hs_probe *p = begin("");
    supply_offset(p, "unreadable", 64, false);
    supply(p, "lacking", "type 32 A", false);
    supply_offset(p, "wrong", 8, false);
    supply_offset(p, "right", 16, false);
    hs_supply_profile_file(p, "never read", "/no/such/profile");
    ck_assert_uint_eq(magic_offset(p, &PICKY), 16);
    ck_assert_uint_eq(magic_offset(p, &PICKY), 16);
    ASSERT_WHOLE(p);
    ck_assert_int_eq(trials, 4);
    ck_assert(!hs_has(p, "A", "_magic"));
}
END_TEST

START_TEST(a_refusal_names_the_nearest_profile_and_spares_other_topics) {
    hs_probe *p = begin("");
    supply_offset(p, "nearest", 8, false);
    supply_offset(p, "farther", 24, false);
    magic_offset(p, &PICKY);
    ASSERT_ERROR(p, HS_BAD_LAYOUT, "of the magic fits this JVM (nearest: no magic at 8)");
    ck_assert(hs_recover_part(p, "the magic"));
    ck_assert_uint_eq(magic_offset(p, &EASY), 8);
    /* A debug file that turns up later is still used. */
    supply_offset(p, "found later", 16, false);
    ck_assert_uint_eq(magic_offset(p, &PICKY), 16);
}
END_TEST

START_TEST(the_targets_own_dwarf_is_not_tested) {
    hs_probe *p = begin("");
    supply_offset(p, "DWARF", 8, true);
    ck_assert_uint_eq(magic_offset(p, &PICKY), 8);
    ck_assert_int_eq(trials, 0);
}
END_TEST

static void fit_nothing_there(hs_probe *p) {
    trials++;
    hs_fail(p, HS_UNAVAILABLE, "it is switched off");
}

START_TEST(what_no_profile_can_mend_ends_the_search) {
    static const hs_topic OFF = {"something off", fit_nothing_there};
    hs_probe *p = begin("");
    magic_offset(p, &PICKY);
    ASSERT_ERROR(p, HS_NEEDS_LAYOUT, "no layout profile");
    p = begin("");
    supply_offset(p, "first", 16, false);
    supply_offset(p, "second", 16, false);
    magic_offset(p, &OFF);
    ASSERT_ERROR(p, HS_UNAVAILABLE, "switched off");
    ck_assert_int_eq(trials, 1);
    p = begin("");
    supply(p, "damaged", "type 32 A\nfield x", false);
    magic_offset(p, &PICKY);
    ASSERT_ERROR(p, HS_BAD_INPUT, "damaged, line 3");
}
END_TEST

START_TEST(topics_nest_and_each_sees_its_own_profile) {
    hs_probe *p = begin("");
    supply_offset(p, "first", 8, false);
    supply_offset(p, "second", 16, false);
    HS_WITH_FIT(p, &EASY);
    ck_assert_uint_eq(magic_offset(p, &PICKY), 16);
    ck_assert_uint_eq(hs_offset(p, "A", "_magic"), 8);
}
END_TEST

static void fit_by_deriving(hs_probe *p) {
    hs_derive_offset(p, "A", "_exported", 40, "a guess");
    hs_derive_offset(p, "A", "_moved", 48, "a pointer");
    hs_derive_absent(p, "A", "_gone", "its size");
    hs_derive_size(p, "A", 56);
    hs_derive_size(p, "B", 24);
    hs_derive_constant(p, "limit", -2);
}

START_TEST(vmstructs_outranks_what_is_derived_and_that_outranks_the_profile) {
    static const hs_topic DERIVING = {"deriving", fit_by_deriving};
    hs_probe *p = begin("type 64 A\nfield 0 8 _exported long");
    supply(p, "profile",
           "const 9 limit\ntype 32 A\nfield 8 8 _exported long\nfield 16 8 _moved B*\n"
           "field 24 8 _gone long\nfield 32 32 _array B[2]\ntype 16 B",
           false);
    HS_WITH_FIT(p, &DERIVING);
    ck_assert_uint_eq(hs_offset(p, "A", "_exported"), 0);
    hs_field moved = hs_field_of(p, "A", "_moved");
    ck_assert(moved.offset == 48 && moved.pointers == 1 && !strcmp(moved.type, "B"));
    ck_assert_str_eq(moved.source, "derived: a pointer");
    ck_assert(!hs_has(p, "A", "_gone") && !hs_exports(p, "A", "_moved"));
    ck_assert_uint_eq(hs_sizeof(p, "A"), 64);
    ck_assert(!hs_profile_size_agrees(p, "A"));
    ck_assert_uint_eq(hs_element(p, hs_member(p, hs_at(0, "A"), "_array"), 1).address, 32 + 24);
    ck_assert_int_eq(hs_constant(p, "limit"), -2);
    ASSERT_WHOLE(p);
}
END_TEST

static void fit_by_neighbours(hs_probe *p) {
    if (!hs_derive_from_neighbours(p, "A", "_magic"))
        hs_misfit(p, "the neighbours disagree");
}

START_TEST(a_field_moves_only_as_far_as_both_neighbours_did) {
    static const hs_topic NEIGHBOURS = {"neighbours", fit_by_neighbours};
    static const struct {
        const char *vmstructs;
        uint64_t offset;
    } CASES[] = {
        {"type 40 A\nfield 8 8 _before long\nfield 24 8 _after long", 16},
        {"type 96 A\nfield 0 8 _first long\nfield 24 8 _before long\nfield 40 8 _after long\n"
         "field 88 8 _last long",
         32},
        {"type 32 A\nfield 0 8 _before long\nfield 16 8 _after long", 8},
        {"type 48 A\nfield 16 8 _before long", 24},
        {"type 40 A", 16},
        {"type 48 A\nfield 8 8 _before long\nfield 32 8 _after long", HS_UNKNOWN},
        {"type 48 A\nfield 32 8 _after long", HS_UNKNOWN},
        {"type 48 A", HS_UNKNOWN},
        {"", HS_UNKNOWN},
    };
    for (size_t i = 0; i < HS_COUNT(CASES); i++) {
        hs_probe *p = begin(CASES[i].vmstructs);
        supply(p, "profile",
               "type 40 A\nfield 32 8 _last long\nfield 8 8 _before long\nfield 16 8 _magic long\n"
               "field 24 8 _after long\nfield 0 8 _first long",
               false);
        uint64_t offset = magic_offset(p, &NEIGHBOURS);
        ck_assert_uint_eq(hs_ok(p) ? offset : HS_UNKNOWN, CASES[i].offset);
    }
}
END_TEST

START_TEST(a_path_goes_through_bases_and_values_but_no_pointer_or_loop) {
    hs_probe *p = begin("type 8 Inner\nfield 4 1 _x char\n"
                        "type 32 Base\nfield 8 8 _value Inner\nfield 16 8 _pointer Inner*\n"
                        "type 64 Derived\nbase 0 Loop\ntype 64 Plain\nbase 16 Base\n"
                        "type 8 Loop\nbase 0 Derived");
    ck_assert_uint_eq(hs_offset(p, "Plain", "_value._x"), 16 + 8 + 4);
    ck_assert(!hs_has(p, "Plain", "_pointer._x") && !hs_has(p, "Derived", "_value"));
    ck_assert(hs_derives_from(p, "Plain", "Base") && !hs_derives_from(p, "Derived", "Base"));
    hs_offset(p, "Loop", "_x");
    ASSERT_ERROR(p, HS_BAD_LAYOUT, "VMStructs has no Loop::_x");
}
END_TEST

SUITE(fit, the_first_profile_to_pass_is_kept_and_the_others_leave_nothing,
      a_refusal_names_the_nearest_profile_and_spares_other_topics,
      the_targets_own_dwarf_is_not_tested, what_no_profile_can_mend_ends_the_search,
      topics_nest_and_each_sees_its_own_profile,
      vmstructs_outranks_what_is_derived_and_that_outranks_the_profile,
      a_field_moves_only_as_far_as_both_neighbours_did,
      a_path_goes_through_bases_and_values_but_no_pointer_or_loop)
