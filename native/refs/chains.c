#include "refs/chains.h"

#include <inttypes.h>
#include <string.h>

static const char REFERENCE[] = "java.lang.ref.Reference";

void hs_tally_add(hs_probe *p, hs_tally *tally, uint64_t key, const char *name, uint64_t count) {
    void **place = hs_ok(p) ? hs_map_place(&tally->by_key, key, &p->error) : NULL;
    if (place && !*place) {
        HS_PUSH(p, &tally->counts, (hs_name_count){name});
        *place = (void *)tally->counts.count;
    }
    if (place && hs_ok(p))
        tally->counts.items[(uintptr_t)*place - 1].count += count;
}

void hs_tally_class(hs_probe *p, hs_tally *tally, uint64_t object) {
    uint64_t klass = hs_class_of(p, object);
    if (klass)
        hs_tally_add(p, tally, klass,
                     hs_map_get(&tally->by_key, klass) ? NULL : hs_class_name(p, klass), 1);
}

static int most_first(const void *left, const void *right) {
    const hs_name_count *a = left, *b = right;
    return a->count != b->count ? hs_compare(b->count, a->count) : strcmp(a->name, b->name);
}

hs_name_counts hs_tally_finish(hs_tally *tally) {
    hs_name_counts counts = tally->counts;
    HS_SORT(&counts, most_first);
    hs_map_free(&tally->by_key);
    *tally = (hs_tally){0};
    return counts;
}

static const hs_java_field *field_of(hs_probe *p, const char *name) {
    const hs_java_field *field = hs_find_field(p, hs_find_class(p, REFERENCE), name);
    if (!field)
        hs_fail(p, HS_BAD_LAYOUT, "%s has no field %s", REFERENCE, name);
    return field;
}

uint64_t hs_reference_get(hs_probe *p, uint64_t reference, const char *field) {
    const hs_java_field *found = field_of(p, field);
    return found ? hs_load_field(p, reference, found) : 0;
}

const char *hs_reference_kind_name(hs_reference_kind kind) {
    static const char *const NAMES[] = {"soft", "weak", "final", "phantom"};
    return NAMES[kind];
}

hs_reference_kind hs_reference_kind_of(hs_probe *p, uint64_t reference) {
    static const char *const CLASSES[] = {"java.lang.ref.SoftReference",
                                          "java.lang.ref.WeakReference",
                                          "java.lang.ref.FinalReference"};
    uint64_t klass = hs_class_of(p, reference);
    hs_reference_kind kind = HS_SOFT;
    while (kind < HS_PHANTOM && !hs_is_subclass(p, klass, hs_find_class(p, CLASSES[kind])))
        kind++;
    return kind;
}

hs_words hs_walk_references(hs_probe *p, uint64_t head, const char *link) {
    HS_AUTO_MAP hs_map seen = {0};
    const hs_java_field *field = head ? field_of(p, link) : NULL;
    hs_words references = {0};
    uint64_t known_class = 0;
    for (uint64_t at = head, next; field && hs_visit(p, &seen, at); at = next == at ? 0 : next) {
        uint64_t klass = hs_class_of(p, at);
        if (klass != known_class && !hs_is_subclass(p, klass, field->holder))
            hs_corrupt(p, at, "the object at 0x%" PRIx64 " is not a reference", at);
        known_class = klass;
        HS_PUSH(p, &references, at);
        next = hs_load_field(p, at, field);
    }
    return references;
}

uint64_t hs_pending_head(hs_probe *p) {
    uint64_t reference = hs_find_class(p, REFERENCE);
    if (hs_find_field(p, reference, "pending"))
        return hs_java_static(p, reference, "pending");
    return hs_load_untyped_root(p, hs_static(p, "Universe::_reference_pending_list").address);
}

hs_name_counts hs_count_by_class(hs_probe *p, hs_words references) {
    hs_tally tally = {0};
    uint64_t finalizer = hs_find_class(p, "java.lang.ref.Finalizer");
    HS_EACH (reference, &references) {
        uint64_t referent = hs_class_of(p, *reference) == finalizer
                                ? hs_reference_get(p, *reference, "referent")
                                : 0;
        uint64_t klass = referent ? hs_class_of(p, referent) : 0;
        if (!klass)
            hs_tally_class(p, &tally, *reference);
        else
            hs_tally_add(
                p, &tally, klass + 1,
                hs_map_get(&tally.by_key, klass + 1)
                    ? NULL
                    : hs_format(p, "java.lang.ref.Finalizer of %s", hs_class_name(p, klass)),
                1);
        hs_recover(p, "the classes of some references");
    }
    return hs_tally_finish(&tally);
}
