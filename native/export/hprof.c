#include "export/hprof.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "export/contents.h"
#include "frames/chunks.h"
#include "frames/references.h"
#include "frames/trace.h"
#include "frames/walk.h"
#include "heap/instances.h"
#include "heap/roots.h"
#include "heap/walk.h"
#include "vm/class_state.h"
#include "vm/threads.h"

enum { UTF8 = 1, LOAD_CLASS = 2, FRAME = 4, TRACE = 5, DUMP_END = 0x2c, CLASS_DUMP = 0x20 };
enum { ROOT_JNI_GLOBAL = 1, ROOT_JNI_LOCAL = 2, ROOT_FRAME = 3, ROOT_CLASS = 5, ROOT_THREAD = 8 };
enum { ROOT_UNKNOWN = 0xff, CLASS_HEADER = 71, LONGEST_ROOT = 17, NO_FRAME = UINT32_MAX };

enum { DEEPEST_TRACE = HS_BLOCK_BYTES / HS_ID / 2 };

typedef struct {
    const char *text;
    uint64_t id;
} name;

typedef struct {
    hs_probe *probe;
    hs_sink sink;
    bool redact;
    hs_block head; /* the records before the heap */
    hs_names names;
    hs_dumped_class *classes;
    hs_dump_contents *contents;
    bool only_live;
    hs_map thread_serials, class_serials, frame_ids;
    hs_words trace_ids;
    hs_roots virtual_roots; /* each names its thread by the VirtualThread */
    hs_address_set in_virtual_frames;
    hs_segments segments[HS_MAX_WALKERS];
} writer;

static void close_writer(writer *w) {
    hs_block_close(&w->head);
    hs_names_free(&w->names);
    hs_address_set_free(&w->in_virtual_frames);
    hs_map_free(&w->thread_serials);
    hs_map_free(&w->class_serials);
    hs_map_free(&w->frame_ids);
    for (size_t i = 0; i < HS_MAX_WALKERS; i++) {
        hs_block_close(&w->segments[i].block);
        hs_barrier_close(&w->segments[i].barrier);
        hs_arena_free(&w->segments[i].arena);
    }
}

static hs_block *begin(writer *w, uint8_t tag, size_t length) {
    if (hs_block_room(&w->head) < HS_RECORD_HEADER + length)
        hs_block_flush(&w->head, &w->probe->error);
    hs_begin_record(&w->head, tag, length);
    return &w->head;
}

/* Writes the string when it is new, so ask before beginning a record. */
static uint64_t name_id(writer *w, const char *text) {
    name *known = hs_names_get(&w->names, text);
    if (known || !(known = hs_alloc(w->probe, 1, sizeof *known)))
        return known ? known->id : 0;
    *known = (name){text, w->names.by_hash.count + 1};
    hs_names_put(&w->names, known, &w->probe->error);
    size_t length = strnlen(text, UINT16_MAX);
    hs_block *block = begin(w, UTF8, HS_ID + length);
    hs_put(block, known->id, HS_ID);
    block->next = mempcpy(block->next, text, length);
    return known->id;
}

static const char RESOLVED[] = "<resolved_references>";

/* An instance's values come in the order of its class's fields, then those of each superclass. */
static void plan_fields(writer *w, uint64_t klass, hs_dumped_class *class) {
    hs_probe *p = w->probe;
    hs_field_list all = hs_instance_fields(p, klass);
    for (size_t i = all.count; i-- > 0;) {
        const hs_java_field *field = all.items[i];
        hs_dumped_field dumped = {field->offset, hs_hprof_size(field->signature[0]),
                                  hs_holds_reference(field)};
        if (field->is_injected)
            continue;
        if (field->offset < HS_WORD)
            hs_corrupt(p, klass, "its field %s lies in the object's header", field->name);
        /* A short text can be found again from its hash. */
        dumped.is_blanked =
            w->redact && hs_equal(class->name, "java/lang/String") && hs_equal(field->name, "hash");
        HS_PUSH(p, &class->fields, dumped);
        class->field_bytes += dumped.size;
        uint64_t stored = dumped.is_reference ? hs_model(p)->reference_size : dumped.size;
        uint64_t extent = hs_max(class->extent, dumped.offset + stored);
        class->extent = (uint32_t)hs_bounded(p, extent, HS_WINDOW_BYTES, "an instance's size");
    }
    hs_bounded(p, class->field_bytes, HS_BLOCK_BYTES / 2, "the size of an instance's fields");
    const hs_java_fields *declared = hs_declared_fields(p, klass);
    HS_EACH (field, declared)
        name_id(w, field->name);
}

static size_t class_record_size(hs_probe *p, uint64_t klass) {
    size_t size = CLASS_HEADER + (hs_declared_fields(p, klass)->count + 1) * (2 * HS_ID + 1);
    return hs_bounded(p, size, HS_BLOCK_BYTES / 2, "a class's record");
}

static void plan_classes(writer *w) {
    hs_probe *p = w->probe;
    const hs_words *classes = hs_classes(p);
    w->classes = hs_alloc(p, classes->count + 1, sizeof *w->classes);
    name_id(w, RESOLVED);
    for (size_t i = 0; i < classes->count && hs_tick(p); i++) {
        uint64_t klass = classes->items[i], mirror = hs_mirror_of(p, klass);
        w->classes[i].name = hs_symbol_text(p, hs_get(p, hs_at(klass, "Klass"), "_name"));
        w->classes[i].record_size = class_record_size(p, klass);
        plan_fields(w, klass, &w->classes[i]);
        if (!hs_recover(p, "the class at 0x%" PRIx64 " and its objects", klass))
            w->classes[i].id = mirror;
    }
}

static void announce_classes(writer *w) {
    hs_probe *p = w->probe;
    const hs_words *classes = hs_classes(p);
    for (size_t i = 0; i < classes->count && hs_tick(p); i++) {
        if (!w->classes[i].id)
            continue;
        hs_map_put(&w->class_serials, classes->items[i], (void *)(i + 1), &p->error);
        uint64_t id = name_id(w, w->classes[i].name);
        hs_block *block = begin(w, LOAD_CLASS, 2 * (4 + HS_ID));
        hs_put(block, i + 1, 4);
        hs_put(block, w->classes[i].id, HS_ID);
        hs_put(block, HS_NO_TRACE, 4);
        hs_put(block, id, HS_ID);
    }
}

static void write_trace(writer *w, uint64_t serial, uint64_t thread_serial, hs_words frames) {
    hs_block *block = begin(w, TRACE, 3 * 4 + frames.count * HS_ID);
    hs_put(block, serial, 4);
    hs_put(block, thread_serial, 4);
    hs_put(block, frames.count, 4);
    HS_EACH (id, &frames)
        hs_put(block, *id, HS_ID);
}

static uint64_t frame_id(writer *w, const hs_java_frame *frame) {
    enum { UNKNOWN_LINE = -1, NATIVE_METHOD = -3 };
    uint64_t id = (uintptr_t)hs_map_get(&w->frame_ids, (uintptr_t)frame);
    if (id)
        return id;
    id = w->frame_ids.count + 1;
    hs_map_put(&w->frame_ids, (uintptr_t)frame, (void *)id, &w->probe->error);
    const hs_method *method = frame->method;
    uint64_t ids[] = {id, name_id(w, method->name), name_id(w, method->signature),
                      name_id(w, method->source_file ? method->source_file : "Unknown Source")};
    hs_block *block = begin(w, FRAME, sizeof ids + 2 * 4);
    for (size_t i = 0; i < HS_COUNT(ids); i++)
        hs_put(block, ids[i], HS_ID);
    hs_put(block, (uintptr_t)hs_map_get(&w->class_serials, method->holder), 4);
    hs_put(block,
           (uint32_t)(method->is_native ? NATIVE_METHOD
                      : frame->line < 0 ? UNKNOWN_LINE
                                        : frame->line),
           4);
    return id;
}

/* `thread` is what its roots name it by. */
static void write_stack(writer *w, hs_frames *cx, uint64_t thread, const hs_stack *stack) {
    hs_probe *p = w->probe;
    const hs_trace *trace = hs_java_trace(cx, stack->frames.items, stack->frames.count);
    w->trace_ids.count = 0;
    HS_EACH (frame, &trace->frames)
        if (w->trace_ids.count < DEEPEST_TRACE &&
            hs_map_get(&w->class_serials, (*frame)->method->holder))
            HS_PUSH(p, &w->trace_ids, frame_id(w, *frame));
    hs_recover_part(p, "the stack traces of some threads");
    uint64_t serial = w->thread_serials.count + 1;
    hs_map_put(&w->thread_serials, thread, (void *)serial, &p->error);
    write_trace(w, HS_NO_TRACE + serial, serial, w->trace_ids);
}

typedef struct {
    writer *writer;
    uint64_t thread;
} virtual_frames;

static void add_virtual_root(void *context, hs_held_reference held) {
    const virtual_frames *of = context;
    writer *w = of->writer;
    hs_address_set_add(&w->in_virtual_frames, held.object, &w->probe->error);
    if (!held.is_constant)
        HS_PUSH(w->probe, &w->virtual_roots,
                (hs_root){held.object, HS_ROOT_FRAME, of->thread, held.depth});
}

/* 0 if there never was a virtual thread. */
static uint64_t virtual_thread_class(hs_probe *p) {
    uint64_t klass = hs_find_class(p, "java.lang.VirtualThread");
    bool is_unused = !klass || hs_class_state_of(p, klass) < HS_CLASS_BEING_INITIALIZED;
    return hs_forget(p) || !is_unused ? klass : 0;
}

/* As in jcmd's dump, an unmounted virtual thread is a thread with roots like any other. */
static void write_virtual_stacks(writer *w, hs_frames *cx, hs_stack *stack) {
    hs_probe *p = w->probe;
    hs_words threads = hs_instances_of(p, virtual_thread_class(p));
    HS_EACH (thread, &threads) {
        stack->frames.count = 0;
        if (hs_tick(p) && hs_is_marked(&w->contents->ids.defined, *thread) &&
            !hs_java_get(p, *thread, "carrierThread") && hs_java_get(p, *thread, "cont"))
            hs_walk_continuation(cx, hs_java_get(p, *thread, "cont"), stack);
        hs_recover_part(p, "the stack traces of some virtual threads");
        if (!stack->frames.count)
            continue;
        write_stack(w, cx, *thread, stack);
        HS_PUSH(p, &w->virtual_roots, (hs_root){*thread, HS_ROOT_THREAD, *thread});
        hs_visit_continuation_references(cx, stack, add_virtual_root,
                                         &(virtual_frames){w, *thread});
    }
}

static void write_stacks(writer *w, hs_words threads) {
    hs_probe *p = w->probe;
    HS_AUTO_FRAMES hs_frames cx = hs_frames_begin(p);
    hs_stack stack = {0};
    write_trace(w, HS_NO_TRACE, 0, (hs_words){0});
    for (size_t i = 0; i < threads.count && hs_tick(p); i++) {
        hs_walk_java_thread(&cx, threads.items[i], &stack);
        write_stack(w, &cx, threads.items[i], &stack);
    }
    write_virtual_stacks(w, &cx, &stack);
}

static uint64_t mirror_field(hs_probe *p, uint64_t mirror, const char *present,
                             const char *former) {
    uint64_t klass = hs_class_of(p, mirror);
    const hs_java_field *field = hs_find_field(p, klass, present);
    field = field ? field : hs_find_field(p, klass, former);
    return field && hs_holds_reference(field) ? hs_load_field(p, mirror, field) : 0;
}

/* A class that has been announced must get its record, whatever part of it cannot be read. */
static uint64_t class_part(writer *w, uint64_t klass, uint64_t value, bool is_reference) {
    if (hs_recover(w->probe, "some values of the class at 0x%" PRIx64 ", which are dumped as 0",
                   klass))
        return 0;
    return is_reference ? hs_defined_id(&w->segments[0], value) : value;
}

static void put_field(writer *w, hs_block *block, const char *text, char type) {
    const name *known = hs_names_get(&w->names, text);
    hs_put(block, known ? known->id : 0, HS_ID);
    hs_put(block, hs_hprof_type(type), 1);
}

static void put_declared(writer *w, hs_block *block, uint64_t klass, uint64_t mirror) {
    hs_probe *p = w->probe;
    const hs_java_fields *fields = hs_declared_fields(p, klass);
    uint64_t resolved = class_part(w, klass, hs_resolved_constants(p, klass), true);
    uint64_t counts[2] = {0, resolved != 0};
    HS_EACH (field, fields)
        counts[field->is_static] += !field->is_injected;
    hs_put(block, counts[true], 2);
    HS_EACH (field, fields)
        if (field->is_static && !field->is_injected) {
            char type = field->signature[0];
            put_field(w, block, field->name, type);
            uint64_t value = hs_load_value(p, mirror + field->offset, type);
            hs_put(block, class_part(w, klass, value, hs_holds_reference(field)),
                   hs_hprof_size(type));
        }
    if (resolved) {
        put_field(w, block, RESOLVED, 'L');
        hs_put(block, resolved, HS_ID);
    }
    hs_put(block, counts[false], 2);
    for (size_t i = fields->count; i-- > 0;)
        if (!fields->items[i].is_static && !fields->items[i].is_injected)
            put_field(w, block, fields->items[i].name, fields->items[i].signature[0]);
}

static void put_class_reference(writer *w, hs_block *block, uint64_t klass, uint64_t object) {
    hs_put(block, class_part(w, klass, object, true), HS_ID);
}

static void dump_class(writer *w, uint64_t klass, hs_dumped_class *class) {
    hs_probe *p = w->probe;
    hs_segments *out = &w->segments[0];
    hs_segment_reserve(out, class->record_size, &p->error);
    if (!hs_ok(p))
        return;
    uint64_t super = hs_is_instance_class(p, klass) ? hs_superclass(p, klass)
                                                    : hs_find_class(p, "java.lang.Object");
    hs_block block = out->block;
    hs_put(&block, CLASS_DUMP, 1);
    hs_put(&block, class->id, HS_ID);
    hs_put(&block, HS_NO_TRACE, 4);
    put_class_reference(w, &block, klass, super ? hs_mirror_of(p, super) : 0);
    put_class_reference(w, &block, klass, hs_class_loader(p, klass));
    put_class_reference(w, &block, klass, mirror_field(p, class->id, "signers", "signers_name"));
    put_class_reference(w, &block, klass,
                        mirror_field(p, class->id, "protectionDomain", "protection_domain"));
    hs_put(&block, 0, HS_ID); /* two reserved ids */
    hs_put(&block, 0, HS_ID);
    hs_put(&block, class->field_bytes, 4);
    hs_put(&block, 0, 2); /* no constant pool */
    put_declared(w, &block, klass, class->id);
    if (hs_ok(p))
        out->block = block;
}

static void dump_root(writer *w, const hs_root *root) {
    static const uint8_t TAGS[] = {
        [HS_ROOT_CLASS] = ROOT_CLASS,           [HS_ROOT_FRAME] = ROOT_FRAME,
        [HS_ROOT_JNI_LOCAL] = ROOT_JNI_LOCAL,   [HS_ROOT_THREAD] = ROOT_THREAD,
        [HS_ROOT_JNI_GLOBAL] = ROOT_JNI_GLOBAL, [HS_ROOT_VM] = ROOT_UNKNOWN};
    if (!hs_is_marked(&w->contents->ids.defined, root->object))
        return;
    hs_block *block = &w->segments[0].block;
    uint64_t serial = root->thread ? (uintptr_t)hs_map_get(&w->thread_serials, root->thread) : 0;
    hs_segment_reserve(&w->segments[0], LONGEST_ROOT, &w->probe->error);
    hs_put(block, TAGS[root->kind], 1);
    hs_put(block, root->object, HS_ID);
    if (root->kind == HS_ROOT_JNI_GLOBAL)
        hs_put(block, 0, HS_ID);
    if (!root->thread)
        return;
    hs_put(block, serial, 4);
    hs_put(block,
           root->kind == HS_ROOT_THREAD  ? HS_NO_TRACE + serial
           : root->kind == HS_ROOT_FRAME ? root->depth
                                         : NO_FRAME,
           4);
}

/* The rest of what stack chunks hold, as for a mounted thread's older frames, has no place in the
 * format except as roots of unknown kind. */
static void dump_chunk_edge(void *context, const hs_edge *edge) {
    writer *w = context;
    if (edge->kind == HS_EDGE_FRAME && !hs_address_set_has(&w->in_virtual_frames, edge->target))
        dump_root(w, &(hs_root){.object = edge->target, .kind = HS_ROOT_VM});
}

static void end_segments(hs_probe *p, hs_segments *segments, hs_dump_totals *totals) {
    HS_EACH (array, &segments->cut_arrays)
        hs_add_problem(p, hs_format(p, "the end of the array at 0x%" PRIx64, *array),
                       "HPROF holds 4 GB of an array at most", *array);
    if (segments->unread.status != HS_OK && hs_ok(p)) {
        p->error = segments->unread;
        hs_recover(p, "some elements of arrays, which are dumped as 0");
    }
    if (segments->unresolved.status != HS_OK && hs_ok(p)) {
        p->error = segments->unresolved;
        hs_recover(p, "some references, which are dumped as null");
    }
    hs_segment_end(segments, &p->error);
    totals->objects += segments->objects;
    totals->cleared_references += segments->cleared_references;
}

static void dump_heap(writer *w, hs_dump_totals *totals) {
    hs_probe *p = w->probe;
    HS_AUTO_EDGE_READER hs_edge_reader edges = hs_edge_reader_open(p);
    hs_walk walk = {"Dumping the heap", hs_dump_object, {0}, hs_walker_count(p), w->only_live};
    for (size_t i = 0; i < walk.context_count; i++) {
        w->segments[i] = (hs_segments){
            .barrier = hs_barrier_open(p),
            .classes = w->classes,
            .redact = w->redact,
            .ids = w->contents->ids,
            .mirror_class_offset = (uint32_t)hs_static_value(p, "java_lang_Class::_klass_offset")};
        hs_block_open(&w->segments[i].block, &w->sink, &p->error);
        walk.contexts[i] = &w->segments[i];
    }
    const hs_words *classes = hs_classes(p);
    for (size_t i = 0; i < classes->count && hs_tick(p); i++)
        if (w->classes[i].id)
            dump_class(w, classes->items[i], &w->classes[i]);
    if (!hs_ok(p))
        return;
    hs_segment_end(&w->segments[0], &p->error); /* readers want the classes first */
    for (; walk.part.end != UINT64_MAX && hs_ok(p); walk.part.start = walk.part.end) {
        walk.part.end = hs_list_further(p, w->contents);
        for (size_t i = 0; i < walk.context_count; i++)
            w->segments[i].ids = w->contents->ids;
        hs_walk_heap(p, &walk);
    }
    hs_roots roots = hs_read_roots(p, false);
    HS_EACH (root, &roots)
        if (hs_ok(p) && !root->is_constant) /* it would seem to be a local */
            dump_root(w, root);
    HS_EACH (root, &w->virtual_roots)
        if (hs_ok(p))
            dump_root(w, root);
    for (size_t i = 0; i < walk.context_count; i++)
        HS_EACH (address, &w->segments[i].chunks) {
            hs_object chunk = hs_object_at(p, *address);
            if (hs_tick(p))
                hs_each_edge(&edges, &chunk, dump_chunk_edge, w);
            hs_recover(p, "what the frames of some virtual threads hold");
        }
    for (size_t i = 0; i < walk.context_count && hs_ok(p); i++)
        end_segments(p, &w->segments[i], totals);
}

static void write_file(hs_probe *p, hs_dump_request request, hs_dump_contents *contents,
                       hs_dump_totals *out) {
    static const char MAGIC[] = "JAVA PROFILE 1.0.2";
    HS_CLEANUP(close_writer)
    writer w = {.probe = p,
                .sink = hs_sink_for(request.fd, request.gzip, &p->error),
                .redact = request.redact,
                .contents = contents,
                .only_live = request.only_live};
    if (!hs_block_open(&w.head, &w.sink, &p->error))
        return;
    w.head.next = mempcpy(w.head.next, MAGIC, sizeof MAGIC);
    hs_put(&w.head, HS_ID, 4);
    hs_put(&w.head, request.milliseconds, 8);
    plan_classes(&w);
    /* Virtual threads come before the heap in the file, and finding them takes a whole walk. */
    if (!contents->classes)
        hs_choose_contents(p, request.only_live, virtual_thread_class(p), w.classes, contents);
    w.sink.writes_back = contents->is_large;
    announce_classes(&w);
    write_stacks(&w, hs_java_threads(p));
    if (!hs_ok(p))
        return;
    hs_block_flush(&w.head, &p->error);
    *out = (hs_dump_totals){0};
    dump_heap(&w, out);
    hs_block_flush(begin(&w, DUMP_END, 0), &p->error);
    hs_sink_end(&w.sink, &p->error);
    out->bytes = w.sink.bytes;
}

void hs_write_hprof(hs_probe *p, hs_dump_request request, hs_dump_totals *out) {
    hs_dump_contents contents = {0};
    write_file(p, request, &contents, out);
    if (hs_ok(p) && !hs_was_trust_right(&contents))
        write_file(p, request, &contents, out);
    hs_large_free(&contents.ids.defined.marks);
}
