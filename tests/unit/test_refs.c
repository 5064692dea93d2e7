#include "fake_vm.h"
#include "layout/fit.h"
#include "refs/discovered.h"

enum { REFERENT = 12, NEXT = 16, DISCOVERED = 20 };

static struct { uint64_t soft, weak, finalizer, phantom, shadowing; } classes;

static fake_vm begin(const char *layouts) {
    fake_vm vm = fake_vm_begin(layouts);
    uint64_t reference = fake_class("java/lang/ref/Reference", vm.object_class, 24,
                                    (const char *[]){"referent", "next", "discovered", NULL});
    classes.soft = fake_class("java/lang/ref/SoftReference", reference, 24, NULL);
    classes.weak = fake_class("java/lang/ref/WeakReference", reference, 24, NULL);
    classes.finalizer =
        fake_class("java/lang/ref/Finalizer",
                   fake_class("java/lang/ref/FinalReference", reference, 24, NULL), 24, NULL);
    classes.phantom = fake_class("java/lang/ref/PhantomReference", reference, 24, NULL);
    classes.shadowing =
        fake_class("Entry", classes.weak, 32, (const char *[]){"a", "b", "c", "next", NULL});
    return vm;
}

/* The last one points to `end`, or to itself if that is HS_UNKNOWN. Gives the head. */
static uint64_t chain(uint64_t klass, int count, uint64_t link, uint64_t end) {
    for (int i = 0; i < count; i++) {
        uint64_t reference = fake_object(OLD, klass);
        fake_store(reference + link, end == HS_UNKNOWN ? reference : end, 4);
        end = reference;
    }
    return end;
}

START_TEST(a_list_ends_at_null_or_at_a_link_to_itself) {
    fake_vm vm = begin("");
    uint64_t to_null = chain(classes.weak, 3, NEXT, 0);
    uint64_t to_itself = chain(classes.shadowing, 4, NEXT, HS_UNKNOWN);
    ck_assert_uint_eq(hs_walk_references(vm.p, 0, "next").count, 0);
    ck_assert_uint_eq(hs_walk_references(vm.p, to_null, "next").count, 3);
    ck_assert_uint_eq(hs_walk_references(vm.p, to_null, "discovered").count, 1);
    hs_words found = hs_walk_references(vm.p, to_itself, "next");
    ck_assert_uint_eq(found.count, 4);
    ck_assert_uint_eq(hs_reference_get(vm.p, to_itself, "next"), found.items[1]);
    ASSERT_WHOLE(vm.p);
}
END_TEST

START_TEST(damage_ends_a_list_with_the_part_before_it) {
    fake_vm vm = begin("");
    uint64_t stranger = fake_object(OLD, vm.object_class), tail = fake_object(OLD, classes.soft);
    uint64_t head = chain(classes.weak, 2, NEXT, tail);
    const struct {
        uint64_t link;
        hs_status status;
    } CASES[] = {{head, HS_CORRUPT},
                 {stranger, HS_CORRUPT},
                 {NOWHERE, HS_UNREADABLE},
                 {FAKE_HEAP + 0x800, HS_CORRUPT}};
    for (size_t i = 0; i < HS_COUNT(CASES); i++) {
        fake_store(tail + NEXT, CASES[i].link, 4);
        ck_assert_uint_eq(hs_walk_references(vm.p, head, "next").count, 3);
        ck_assert_int_eq(vm.p->error.status, CASES[i].status);
        hs_forget(vm.p);
    }
}
END_TEST

START_TEST(a_subclass_has_the_kind_of_its_base) {
    fake_vm vm = begin("");
    const uint64_t CLASSES[] = {classes.soft, classes.shadowing, classes.finalizer,
                                classes.phantom};
    const char *const KINDS[] = {"soft", "weak", "final", "phantom"};
    for (size_t i = 0; i < HS_COUNT(CLASSES); i++)
        ck_assert_str_eq(
            hs_reference_kind_name(hs_reference_kind_of(vm.p, fake_object(OLD, CLASSES[i]))),
            KINDS[i]);
}
END_TEST

START_TEST(finalizers_count_by_their_referent_and_a_damaged_one_is_named) {
    fake_vm vm = begin("");
    uint64_t head = chain(classes.finalizer, 4, NEXT, chain(classes.weak, 2, NEXT, 0));
    hs_words all = hs_walk_references(vm.p, head, "next");
    fake_store(all.items[0] + REFERENT, NOWHERE, 4);
    fake_store(all.items[1] + REFERENT, all.items[5], 4);
    fake_store(all.items[2] + REFERENT, all.items[4], 4);
    hs_name_counts counts = hs_count_by_class(vm.p, all);
    ASSERT_PROBLEM(vm.p, 0, "the classes of some references", "outside");
    const hs_name_count EXPECTED[] = {{"java.lang.ref.Finalizer of java.lang.ref.WeakReference", 2},
                                      {"java.lang.ref.WeakReference", 2},
                                      {"java.lang.ref.Finalizer", 1}};
    ck_assert_uint_eq(counts.count, HS_COUNT(EXPECTED));
    for (size_t i = 0; i < counts.count; i++) {
        ck_assert_str_eq(counts.items[i].name, EXPECTED[i].name);
        ck_assert_uint_eq(counts.items[i].count, EXPECTED[i].count);
    }
}
END_TEST

enum { QUEUES = 2, LIST_BYTES = 24 };

/* Its counts and pointers lie 8 bytes further than the profile has them. Gives the lists. */
static uint64_t add_processor(const char *name, uint64_t queues) {
    uint64_t processor = fake_alloc(96), lists = fake_alloc(4 * QUEUES * LIST_BYTES);
    fake_store(processor + 24, 1, 4);
    fake_store(processor + 28, queues, 4);
    fake_store(processor + 32, lists, 8);
    for (uint64_t kind = 0; kind < 4; kind++)
        fake_store(processor + 40 + kind * 8, lists + kind * QUEUES * LIST_BYTES, 8);
    fake_static(name, "ReferenceProcessor*", processor);
    return lists;
}

START_TEST(a_damaged_list_or_processor_spares_the_others) {
    fake_vm vm = begin("");
    hs_supply_profile(vm.p, "another build",
                      "hsprobe-layout 1\ntype 24 DiscoveredList\nfield 8 4 _compressed_head uint\n"
                      "field 16 8 _len size_t\ntype 80 ReferenceProcessor\n"
                      "field 8 1 _discovering_refs bool\nfield 16 4 _num_queues uint\n"
                      "field 20 4 _max_num_queues uint\n"
                      "field 24 8 _discovered_refs DiscoveredList*\nend",
                      false);
    uint64_t lists = add_processor("PSScavenge::_ref_processor", QUEUES);
    add_processor("PSParallelCompact::_ref_processor", UINT32_MAX);
    uint64_t weak = lists + 3 * LIST_BYTES, phantom = lists + 6 * LIST_BYTES;
    fake_store(weak + 8, chain(classes.weak, 2, DISCOVERED, NOWHERE), 4);
    fake_store(weak + 16, 5, 8);
    fake_store(phantom + 8, chain(classes.phantom, 3, DISCOVERED, HS_UNKNOWN), 4);
    hs_discovered found = {0};
    hs_read_discovered(vm.p, &found);
    ASSERT_PROBLEM(vm.p, 0, "the rest of the discovered list", "outside");
    ASSERT_PROBLEM(vm.p, 1, "the full reference processor", "the number of queues");
    const hs_processor *young = found.processors.items;
    ck_assert(young->lists.count == 8 && young->max_degree == QUEUES && !young->multi_threaded);
    const hs_discovered_list *cut = &young->lists.items[3], *whole = &young->lists.items[6];
    ck_assert(!strcmp(cut->kind, "weak") && cut->worker == 1 && cut->address == weak);
    ck_assert(cut->length == 2 && cut->recorded_length == 5 && !cut->whole);
    ck_assert(!strcmp(whole->kind, "phantom") && whole->length == 3 && whole->whole);
}
END_TEST

SUITE(refs, a_list_ends_at_null_or_at_a_link_to_itself, damage_ends_a_list_with_the_part_before_it,
      a_subclass_has_the_kind_of_its_base,
      finalizers_count_by_their_referent_and_a_damaged_one_is_named,
      a_damaged_list_or_processor_spares_the_others)
