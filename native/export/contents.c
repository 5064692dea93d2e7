#include "export/contents.h"

#include "base/limits.h"
#include "heap/walk.h"

/* Two parts, and the pages that are written meanwhile, have to stay in memory together. */
enum { PARTS_IN_BUDGET = 16 };

typedef struct {
    _Alignas(64) const hs_dumped_class *classes;
    uint64_t mirror_class_offset;
    hs_numbering ids;
    hs_pending_marks pending;
} lister;

static void note_object(void *context, hs_reader *reader, const hs_object *object) {
    lister *own = context;
    if (hs_has_object_record(own->classes, own->mirror_class_offset, reader, object))
        hs_add_mark(&own->ids, &own->pending, object->address);
}

/* Nothing refers to the mirror of an array class that has no instance, yet it lives as long as its
 * loader does. */
static bool is_alive(hs_probe *p, uint64_t klass, uint64_t mirror, const hs_heap_trace *trace) {
    if (hs_is_marked(&trace->reached, mirror))
        return true;
    uint64_t loader = hs_is_instance_class(p, klass) ? 0 : hs_class_loader(p, klass);
    return loader && hs_is_marked(&trace->reached, loader);
}

static void drop_dead_classes(hs_probe *p, hs_dumped_class *dumped, const hs_heap_trace *trace) {
    const hs_words *classes = hs_classes(p);
    HS_AUTO_MAP hs_map kept = {0};
    for (size_t i = 0; i < classes->count && hs_tick(p); i++) {
        uint64_t klass = classes->items[i];
        bool is_kept = trace->classes[i].instances || is_alive(p, klass, dumped[i].id, trace);
        for (; is_kept && klass && !hs_map_get(&kept, klass) && hs_ok(p);
             klass = hs_superclass(p, klass))
            hs_map_put(&kept, klass, dumped, &p->error);
        hs_recover(p, "some classes that have no instance");
    }
    for (size_t i = 0; i < classes->count; i++)
        if (!hs_map_get(&kept, classes->items[i]))
            dumped[i].id = 0;
}

static lister new_lister(hs_probe *p, const hs_dump_contents *contents) {
    return (lister){contents->classes,
                    (uint32_t)hs_static_value(p, "java_lang_Class::_klass_offset"),
                    contents->ids.defined};
}

static void list_objects(hs_probe *p, hs_dump_contents *contents, hs_walk walk) {
    lister listers[HS_MAX_WALKERS] = {0};
    walk.visit = note_object;
    walk.context_count = hs_walker_count(p);
    for (size_t i = 0; i < walk.context_count; i++) {
        listers[i] = new_lister(p, contents);
        walk.contexts[i] = &listers[i];
    }
    hs_walk_heap(p, &walk);
    for (size_t i = 0; i < walk.context_count; i++)
        hs_flush_marks(&contents->ids.defined, &listers[i].pending);
}

static void list_part(hs_probe *p, hs_dump_contents *contents, const char *task) {
    const hs_heap *heap = hs_read_heap(p);
    uint64_t start = contents->ids.listed_below, end = UINT64_MAX, bytes = 0;
    HS_EACH (region, &heap->regions) {
        if (bytes > contents->part_bytes && region->top > region->start) {
            end = region->start;
            break;
        }
        bytes += region->start >= start ? region->top - region->start : 0;
    }
    list_objects(p, contents, (hs_walk){task, .part = {start, end}});
    contents->ids.listed_below = end;
}

typedef struct {
    hs_probe *probe;
    hs_reader *reader;
    lister own;
} pruner;

/* The trace has reported those that are damaged. */
static bool unmark_without_record(void *context, uint64_t address) {
    const pruner *at = context;
    hs_object object;
    uint64_t bit = hs_bit_of(&at->own.ids, address);
    if (!hs_read_object(at->reader, address, &object) || !object.shape->loaded ||
        !hs_fits_in_region(hs_read_heap(at->probe), &object) ||
        !hs_has_object_record(at->own.classes, at->own.mirror_class_offset, at->reader, &object))
        at->own.ids.marks[bit / HS_WORD_BITS] &= ~(UINT64_C(1) << bit % HS_WORD_BITS);
    at->reader->error.status = HS_OK;
    return hs_tick(at->probe);
}

/* The marks are the list already, unless a damaged class takes its objects with it. */
static void list_traced(hs_probe *p, hs_dump_contents *contents, hs_walk walk,
                        const hs_heap_trace *trace) {
    const hs_numbering *defined = &contents->ids.defined;
    for (size_t i = 0, count = hs_classes(p)->count; i < count; i++)
        if (!contents->classes[i].id && trace->classes[i].instances) {
            list_objects(p, contents, walk);
            return;
        }
    memcpy(defined->marks, trace->reached.marks, defined->word_count * sizeof *defined->marks);
    HS_AUTO_READER hs_reader *reader = hs_reader_new(p);
    pruner each = {p, reader, new_lister(p, contents)};
    for (; trace && hs_ok(p); trace = trace->before)
        hs_address_set_each(&trace->unusual, unmark_without_record, &each, &p->error);
}

void hs_choose_contents(hs_probe *p, bool only_live, bool at_once, hs_dumped_class *classes,
                        hs_dump_contents *out) {
    hs_walk walk = {"Listing objects", .only_live = only_live};
    const hs_heap_trace *trace = hs_trace_for(p, &walk);
    uint64_t budget = hs_large_budget(&p->error);
    *out = (hs_dump_contents){classes, {hs_heap_granules(p)}, .part_bytes = UINT64_MAX};
    out->is_large = out->ids.defined.granules.count * HS_GRANULE > budget / 2;
    /* In a collection, a copy is listed where its original lies. */
    if (out->is_large && !at_once && !hs_is_collecting(p))
        out->part_bytes = budget / PARTS_IN_BUDGET;
    hs_numbering *defined = &out->ids.defined;
    if (!(defined->marks = hs_large_new(2 * defined->word_count, HS_WORD, budget, &p->error)))
        return;
    if (trace) {
        list_traced(p, out, walk, trace);
        drop_dead_classes(p, classes, trace);
        out->ids.listed_below = UINT64_MAX;
    } else {
        list_part(p, out, walk.task);
    }
    hs_pending_marks pending = {0};
    for (size_t i = 0, count = hs_classes(p)->count; i < count; i++)
        if (classes[i].id)
            hs_add_mark(defined, &pending, classes[i].id);
    hs_flush_marks(defined, &pending);
}

uint64_t hs_list_further(hs_probe *p, hs_dump_contents *contents) {
    uint64_t ready = contents->ids.listed_below;
    if (ready != UINT64_MAX)
        list_part(p, contents, NULL);
    return contents->ids.listed_below == UINT64_MAX ? UINT64_MAX : ready;
}

bool hs_was_trust_right(const hs_dump_contents *contents) {
    const hs_numbering *defined = &contents->ids.defined;
    uint64_t undefined = 0;
    for (uint64_t word = 0; word < defined->word_count; word++)
        undefined |= defined->marks[defined->word_count + word] & ~defined->marks[word];
    return !undefined;
}
