#include "export/contents.h"

#include "heap/walk.h"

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

void hs_choose_contents(hs_probe *p, bool only_live, hs_dumped_class *classes, hs_numbering *ids) {
    hs_walk walk = {"Listing objects", note_object, {0}, hs_walker_count(p), only_live};
    const hs_heap_trace *trace = hs_trace_for(p, &walk);
    *ids = hs_blank_marks(p);
    lister listers[HS_MAX_WALKERS];
    uint64_t mirror_class_offset = (uint32_t)hs_static_value(p, "java_lang_Class::_klass_offset");
    for (size_t i = 0; i < walk.context_count; i++) {
        listers[i] = (lister){classes, mirror_class_offset, *ids};
        walk.contexts[i] = &listers[i];
    }
    if (!hs_ok(p))
        return;
    hs_walk_heap(p, &walk);
    if (trace)
        drop_dead_classes(p, classes, trace);
    for (size_t i = 0, count = hs_classes(p)->count; i < count; i++)
        if (classes[i].id)
            hs_add_mark(ids, &listers->pending, classes[i].id);
    for (size_t i = 0; i < walk.context_count; i++)
        hs_flush_marks(ids, &listers[i].pending);
}
