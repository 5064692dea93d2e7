#include "vm/collections.h"

#include "base/text.h"
#include "vm/objects.h"

enum { MOST_ELEMENTS = 1 << 24, LONGEST_TEXT = 1 << 24, MOST_WRAPPERS = 8 };

hs_growable hs_growable_at(hs_probe *p, uint64_t address) {
    if (!address)
        return (hs_growable){0};
    return (hs_growable){hs_get(p, hs_at(address, "GrowableArrayBase"), "_len"),
                         hs_get(p, hs_at(address, "GrowableArray<int>"), "_data")};
}

bool hs_java_has(hs_probe *p, uint64_t object, const char *field) {
    return object && hs_find_field(p, hs_class_of(p, object), field);
}

const char *hs_java_text(hs_probe *p, uint64_t object, const char *field) {
    return hs_java_string(p, hs_java_get(p, object, field), LONGEST_TEXT);
}

uint64_t hs_java_root(hs_probe *p, const char *class_name, const char *field) {
    uint64_t klass = hs_find_class(p, class_name);
    return klass ? hs_java_static(p, klass, field) : 0;
}

static hs_words elements_of(hs_probe *p, uint64_t object, uint64_t most) {
    hs_words elements = {0};
    hs_array array = object ? hs_array_of(p, object) : (hs_array){0};
    uint64_t count = hs_bounded(p, hs_min(array.length, most), MOST_ELEMENTS, "an array's length");
    for (uint64_t i = 0; i < count && hs_ok(p); i++)
        HS_PUSH(p, &elements, hs_load_reference(p, array.data + i * array.element_size));
    return elements;
}

static hs_words linked_elements(hs_probe *p, uint64_t node) {
    hs_words elements = {0};
    HS_AUTO_MAP hs_map seen = {0};
    for (; hs_visit(p, &seen, node); node = hs_java_get(p, node, "next"))
        HS_PUSH(p, &elements, hs_java_get(p, node, "item"));
    return elements;
}

hs_words hs_java_list(hs_probe *p, uint64_t list) {
    for (int i = 0; i < MOST_WRAPPERS && hs_java_has(p, list, "list"); i++)
        list = hs_java_get(p, list, "list");
    if (hs_java_has(p, list, "elementData"))
        return elements_of(p, hs_java_get(p, list, "elementData"), hs_java_get(p, list, "size"));
    if (hs_java_has(p, list, "elements"))
        return elements_of(p, hs_java_get(p, list, "elements"), UINT64_MAX);
    if (hs_java_has(p, list, "a"))
        return elements_of(p, hs_java_get(p, list, "a"), UINT64_MAX);
    if (hs_java_has(p, list, "first"))
        return linked_elements(p, hs_java_get(p, list, "first"));
    /* The short lists have a field for each element. A bare Object stands for an absent one. */
    static const char *const FIELDS[] = {"element", "e0", "e1"};
    hs_words elements = {0};
    for (size_t i = 0; i < HS_COUNT(FIELDS); i++) {
        uint64_t element = hs_java_has(p, list, FIELDS[i]) ? hs_java_get(p, list, FIELDS[i]) : 0;
        if (element && hs_superclass(p, hs_class_of(p, element)))
            HS_PUSH(p, &elements, element);
    }
    const char *name = list ? hs_class_name(p, hs_class_of(p, list)) : NULL;
    if (name && !elements.count && !hs_ends_with(name, "$EmptyList"))
        hs_fail(p, HS_BAD_LAYOUT, "%s is no list that hsprobe can read", name);
    return elements;
}

static void add_table(hs_probe *p, hs_java_pairs *pairs, hs_map *seen, uint64_t table) {
    hs_words buckets = elements_of(p, table, UINT64_MAX);
    HS_EACH (bucket, &buckets) {
        uint64_t node = *bucket;
        if (hs_java_has(p, node, "first")) /* a ConcurrentHashMap's tree, which is a list too */
            node = hs_java_get(p, node, "first");
        for (; !hs_map_get(seen, node) && hs_visit(p, seen, node);
             node = hs_java_get(p, node, "next")) {
            hs_java_pair pair = {
                hs_java_get(p, node, "key"),
                hs_java_get(p, node, hs_java_has(p, node, "val") ? "val" : "value")};
            if (pair.key)
                HS_PUSH(p, pairs, pair);
        }
    }
}

hs_java_pairs hs_java_map(hs_probe *p, uint64_t map) {
    hs_java_pairs pairs = {0};
    HS_AUTO_MAP hs_map seen = {0};
    if (hs_java_has(p, map, "map")) /* Properties */
        map = hs_java_get(p, map, "map");
    if (map)
        add_table(p, &pairs, &seen, hs_java_get(p, map, "table"));
    if (hs_java_has(p, map, "nextTable")) /* in the middle of growing */
        add_table(p, &pairs, &seen, hs_java_get(p, map, "nextTable"));
    return pairs;
}
