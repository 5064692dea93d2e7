#include "heap/histogram.h"

#include <inttypes.h>

#include "base/limits.h"
#include "gc/collector.h"
#include "heap/walk.h"

static const char *describe_module(hs_probe *p, uint64_t module) {
    const char *name = hs_java_string(p, hs_java_get(p, module, "name"), HS_LONGEST_JAVA_NAME);
    uint64_t descriptor = name ? hs_java_get(p, module, "descriptor") : 0;
    uint64_t version = descriptor ? hs_java_get(p, descriptor, "version") : 0;
    if (!version)
        return name;
    return hs_format(p, "%s@%s", name,
                     hs_java_string(p, hs_java_get(p, version, "version"), HS_LONGEST_JAVA_NAME));
}

static const char *module_of(hs_probe *p, uint64_t klass, hs_map *described) {
    uint64_t mirror = hs_mirror_of(p, klass);
    const hs_java_field *field = hs_find_field(p, hs_find_class(p, "java.lang.Class"), "module");
    uint64_t module = field && mirror ? hs_load_field(p, mirror, field) : 0;
    const char *text = module ? hs_map_get(described, module) : NULL;
    if (module && !text && (text = describe_module(p, module)) && hs_ok(p))
        hs_map_put(described, module, (void *)text, &p->error);
    return hs_recover(p, "the names of some modules") ? NULL : text;
}

static int largest_first(const void *left, const void *right) {
    const hs_class_count *a = left, *b = right;
    if (a->bytes != b->bytes)
        return hs_compare(b->bytes, a->bytes);
    int arrays_first = (b->name[0] == '[') - (a->name[0] == '[');
    return arrays_first ? arrays_first : strcmp(a->name, b->name);
}

void hs_complete_histogram(hs_probe *p, hs_histogram *histogram) {
    HS_AUTO_MAP hs_map modules = {0};
    HS_EACH (row, &histogram->classes) {
        row->name = hs_class_name(p, row->address);
        if (hs_recover(p, "the names of some classes"))
            row->name = hs_format(p, "<class at 0x%" PRIx64 ">", row->address);
        row->module = module_of(p, row->address, &modules);
        histogram->instances += row->instances;
        histogram->bytes += row->bytes;
    }
}

void hs_read_histogram(hs_probe *p, bool only_live, hs_histogram *out) {
    const hs_words *classes = hs_classes(p);
    const hs_class_tally *sums = hs_count_objects(p, only_live);
    out->reachable_only = only_live || hs_current_collector(p)->must_trace;
    for (size_t i = 0; sums && i < classes->count; i++)
        if (sums[i].instances)
            HS_PUSH(p, &out->classes,
                    (hs_class_count){.address = classes->items[i],
                                     .instances = sums[i].instances,
                                     .bytes = sums[i].bytes});
    hs_complete_histogram(p, out);
    if (hs_ok(p))
        HS_SORT(&out->classes, largest_first);
}
