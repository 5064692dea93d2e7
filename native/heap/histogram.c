#include "heap/histogram.h"

#include <inttypes.h>

#include "base/limits.h"
#include "heap/slices.h"
#include "heap/walk.h"

typedef struct {
    unsigned slice_shift;
    hs_class_tally classes[];
} tally;

static void count(void *context, hs_reader *reader, const hs_object *object) {
    tally *own = context;
    own->classes[object->shape->index].instances++;
    own->classes[object->shape->index].bytes += object->size;
    own->classes[object->shape->index].slices |= hs_slice_of(object->address, own->slice_shift);
}

static const hs_class_tally *scan_classes(hs_probe *p, hs_walk *walk, size_t class_count) {
    hs_slices *slices = hs_heap_slices(p);
    for (size_t i = 0; i < walk->context_count && slices; i++) {
        tally *own = walk->contexts[i] =
            hs_alloc(p, class_count + 2, sizeof *own + sizeof *own->classes);
        if (own)
            own->slice_shift = slices->shift;
    }
    hs_walk_heap(p, walk);
    if (!slices || !hs_ok(p))
        return NULL;
    hs_class_tally *sums = ((tally *)walk->contexts[0])->classes;
    for (size_t n = 1; n < walk->context_count; n++)
        for (size_t i = 0; i < class_count; i++) {
            const hs_class_tally *more = &((const tally *)walk->contexts[n])->classes[i];
            sums[i] = (hs_class_tally){sums[i].instances + more->instances,
                                       sums[i].bytes + more->bytes, sums[i].slices | more->slices};
        }
    /* Not after damage, which each search must meet and report itself. */
    if (!p->problems.count && !slices->by_class &&
        (slices->by_class = calloc(class_count + 1, sizeof *slices->by_class)))
        for (size_t i = 0; i < class_count; i++)
            slices->by_class[i] = sums[i].slices;
    return sums;
}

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
    hs_walk walk = {"Counting objects", count, {0}, hs_walker_count(p), only_live};
    const hs_heap_trace *trace = hs_trace_for(p, &walk);
    const hs_class_tally *sums = trace ? trace->classes : scan_classes(p, &walk, classes->count);
    out->reachable_only = trace;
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
