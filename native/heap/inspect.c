#include "heap/inspect.h"

#include <inttypes.h>

#include "base/text.h"
#include "gc/collector.h"
#include "heap/walk.h"

enum { MAX_VIEWS = 1000000, MAX_DEPTH = 200 };

typedef struct {
    hs_probe *probe;
    hs_view_request request;
    hs_map expanded;
    uint64_t views;
} inspector;

static void describe(hs_probe *p, const hs_object *object, uint64_t characters, hs_view *view) {
    *view = (hs_view){.address = object->address,
                      .size = object->size,
                      .class_name = hs_class_name(p, object->shape->klass),
                      .length = hs_is_array(object->shape) ? object->length : HS_UNKNOWN};
    if (object->shape->kind == HS_MIRROR) {
        uint64_t klass = hs_class_of_mirror(p, object->address);
        view->text = klass ? hs_class_name(p, klass) : NULL;
    } else if (hs_equal(view->class_name, "java.lang.String") &&
               hs_java_get(p, object->address, "value")) {
        view->length = hs_java_string_length(p, object->address);
        view->text = characters ? hs_java_string(p, object->address, characters) : NULL;
    }
}

hs_view *hs_glance(hs_probe *p, uint64_t address, uint64_t characters) {
    hs_object object = hs_object_at(p, address);
    hs_view *view = hs_ok(p) ? hs_alloc(p, 1, sizeof *view) : NULL;
    if (view)
        describe(p, &object, characters, view);
    return hs_recover(p, "the object at 0x%" PRIx64, address) || !hs_ok(p) ? NULL : view;
}

static void expand(inspector *in, hs_view *view, uint64_t depth);

static void add_slot(inspector *in, hs_view *view, hs_view_slot slot, uint64_t address,
                     uint64_t depth) {
    hs_probe *p = in->probe;
    slot.bits = hs_load_value(p, address, slot.signature[0]);
    if (!hs_ok(p))
        return; /* or it would show as zero */
    if (++in->views > MAX_VIEWS)
        hs_fail(p, HS_BAD_INPUT, "that is over %d values. Ask for less depth", MAX_VIEWS);
    if (slot.bits && hs_tick(p) && strchr("L[", slot.signature[0]))
        slot.object = hs_glance(p, slot.bits, in->request.characters);
    if (slot.object && !slot.object->text)
        expand(in, slot.object, depth + 1);
    HS_PUSH(p, &view->slots, slot);
}

static void add_field(inspector *in, hs_view *view, const hs_java_field *field, uint64_t depth) {
    hs_probe *p = in->probe;
    hs_view_slot slot = {.name = hs_format(p, "%s", field->name),
                         .holder = hs_class_name(p, field->holder),
                         .signature = hs_format(p, "%s", field->signature),
                         .is_static = field->is_static};
    if (!field->is_injected)
        add_slot(in, view, slot, view->address + field->offset, depth);
}

static void add_elements(inspector *in, hs_view *view, const hs_object *array, uint64_t depth) {
    const char *signature = hs_format(in->probe, "%c", array->shape->element_type);
    for (uint64_t i = depth ? 0 : in->request.first;
         i < array->length && view->slots.count < in->request.limit && hs_ok(in->probe); i++)
        add_slot(in, view, (hs_view_slot){.signature = signature},
                 array->address + array->shape->size + (i << array->shape->log_element_size),
                 depth);
}

static void expand(inspector *in, hs_view *view, uint64_t depth) {
    hs_probe *p = in->probe;
    if (depth >= hs_min(in->request.depth, MAX_DEPTH) || hs_map_get(&in->expanded, view->address) ||
        !hs_map_put(&in->expanded, view->address, view, &p->error))
        return;
    view->expanded = true;
    hs_object object = hs_object_at(p, view->address);
    if (hs_is_array(object.shape))
        add_elements(in, view, &object, depth);
    hs_field_list fields = hs_instance_fields(p, object.shape->klass);
    HS_EACH (field, &fields)
        add_field(in, view, *field, depth);
    uint64_t klass = object.shape->kind == HS_MIRROR ? hs_class_of_mirror(p, view->address) : 0;
    if (klass) {
        const hs_java_fields *declared = hs_declared_fields(p, klass);
        HS_EACH (field, declared)
            if (field->is_static)
                add_field(in, view, field, depth);
    }
    hs_recover(p, "some values of the object at 0x%" PRIx64, view->address);
}

uint64_t hs_require_object(hs_probe *p, uint64_t address) {
    uint64_t present = hs_resolve_in_frame(p, 0, address);
    hs_forget(p);
    const hs_region *region = hs_region_at(hs_read_heap(p), present);
    if (!region || present >= region->top)
        return hs_fail(p, HS_BAD_INPUT,
                       "0x%" PRIx64 " is not in the used part of the Java heap. `whatis` tells "
                       "what it is",
                       address);
    hs_object object = hs_object_at(p, present);
    if (p->error.status == HS_CORRUPT ||
        (hs_ok(p) && (present % hs_model(p)->alignment || present + object.size > region->limit))) {
        hs_forget(p);
        hs_fail(p, HS_BAD_INPUT,
                "no object starts at 0x%" PRIx64 ". `whatis` finds the one that covers it",
                address);
    }
    return present;
}

hs_view *hs_inspect(hs_probe *p, hs_view_request request) {
    inspector in = {.probe = p, .request = request};
    hs_object object = hs_object_at(p, hs_require_object(p, request.address));
    hs_view *view = hs_ok(p) ? hs_alloc(p, 1, sizeof *view) : NULL;
    if (view) {
        describe(p, &object, request.characters, view);
        expand(&in, view, 0);
    }
    hs_map_free(&in.expanded);
    return view;
}

typedef struct {
    uint64_t address, found;
} search;

static void test_cover(void *context, hs_reader *reader, const hs_object *object) {
    search *s = context;
    if (s->address - object->address < object->size)
        s->found = object->address;
}

uint64_t hs_object_covering(hs_probe *p, uint64_t address) {
    search s = {address};
    const hs_heap *heap = hs_read_heap(p);
    const hs_region *region = hs_region_at(heap, address);
    if (!region)
        return 0;
    if (hs_current_collector(p)->must_trace || heap->collecting) {
        hs_walk_heap(p, &(hs_walk){"Searching the heap", test_cover, {&s}, 1});
        return s.found;
    }
    while (region > heap->regions.items && hs_equal(region->type, "humongous continued"))
        region--;
    hs_scan_plan plan = hs_plan_scan(p);
    HS_AUTO_READER hs_reader *reader = hs_reader_new(p);
    if (reader) {
        hs_scan_region(&plan, region, reader, (hs_scan_client){test_cover, &s});
        if (!s.found && !hs_reader_report(reader, p))
            hs_recover(p, "the object at that address");
    }
    return s.found;
}
