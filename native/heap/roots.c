#include "heap/roots.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "code/blocks.h"
#include "frames/references.h"
#include "frames/walk.h"
#include "gc/collector.h"
#include "heap/jni_handles.h"
#include "layout/fit.h"
#include "vm/objects.h"
#include "vm/threads.h"

enum { MAX_BLOCKS = 1 << 24 };

const char *hs_root_kind_name(hs_root_kind kind) {
    static const char *const NAMES[] = {[HS_ROOT_CLASS] = "class",
                                        [HS_ROOT_FRAME] = "frame",
                                        [HS_ROOT_JNI_LOCAL] = "JNI local",
                                        [HS_ROOT_THREAD] = "thread",
                                        [HS_ROOT_JNI_GLOBAL] = "JNI global",
                                        [HS_ROOT_VM] = "VM",
                                        [HS_ROOT_WEAK] = "weak",
                                        [HS_ROOT_CODE] = "compiled code"};
    return NAMES[kind];
}

const char *hs_root_detail(hs_probe *p, const hs_root *root) {
    if (!root->thread)
        return root->store;
    const char *name = hs_java_thread_name(p, root->thread);
    name = hs_format(p, "thread \"%s\"", name && !hs_forget(p) ? name : "?");
    return root->kind == HS_ROOT_FRAME
               ? hs_format(p, "%s, frame %u%s", name, root->depth,
                           root->is_guess ? ", perhaps in a stale slot" : "")
               : name;
}

static void add(hs_probe *p, hs_roots *roots, hs_root kind, uint64_t object) {
    kind.object = object;
    if (object)
        HS_PUSH(p, roots, kind);
}

bool hs_is_permanent_class(hs_probe *p, uint64_t klass) {
    uint64_t loader = hs_class_loader(p, klass);
    const char *name = loader ? hs_class_name(p, hs_class_of(p, loader)) : NULL;
    return !name || hs_starts_with(name, "jdk.internal.loader.ClassLoaders$") ||
           hs_starts_with(name, "sun.misc.Launcher$");
}

static void add_classes(hs_probe *p, hs_roots *roots) {
    const hs_words *classes = hs_classes(p);
    HS_EACH (klass, classes) {
        if (hs_tick(p) && hs_is_permanent_class(p, *klass))
            add(p, roots, (hs_root){.kind = HS_ROOT_CLASS}, hs_mirror_of(p, *klass));
        hs_recover(p, "the roots in the class at 0x%" PRIx64, *klass);
    }
}

/* A free slot holds null, or a link to the next one, which is not a heap address. */
static void add_handle_blocks(hs_probe *p, hs_roots *roots, hs_root kind, hs_ref block) {
    HS_AUTO_MAP hs_map seen = {0};
    uint64_t capacity = (uint64_t)hs_constant(p, "JNIHandleBlock::block_size_in_oops");
    for (; hs_visit(p, &seen, block.address); block = hs_follow(p, block, "_next")) {
        uint64_t count =
            hs_bounded(p, hs_get(p, block, "_top"), capacity, "a block's handle count");
        for (uint64_t i = 0, slots = hs_member(p, block, "_handles").address; i < count; i++) {
            uint64_t value = hs_u64(p, slots + i * HS_WORD);
            uint64_t object = value & 1 ? 0 : hs_resolve_in_frame(p, kind.thread, value);
            if (!hs_forget(p) && hs_region_at(hs_read_heap(p), object))
                add(p, roots, kind, object);
        }
        if (count < capacity)
            break;
    }
}

static void add_local_handles(hs_probe *p, hs_roots *roots, uint64_t thread, uint64_t first) {
    HS_AUTO_MAP hs_map seen = {0};
    for (; hs_visit(p, &seen, first); first = hs_outer_local_frame(p, first))
        add_handle_blocks(p, roots, (hs_root){.kind = HS_ROOT_JNI_LOCAL, .thread = thread},
                          hs_at(first, "JNIHandleBlock"));
}

typedef struct {
    hs_probe *probe;
    hs_roots *roots;
    uint64_t thread;
} frame_context;

static void add_held(void *context, hs_held_reference held) {
    const frame_context *in = context;
    const hs_region *region = hs_region_at(hs_read_heap(in->probe), held.object);
    if (!held.is_guess || (region && held.object < region->top))
        add(in->probe, in->roots,
            (hs_root){.kind = HS_ROOT_FRAME,
                      .thread = in->thread,
                      .depth = held.depth,
                      .is_guess = held.is_guess,
                      .is_constant = held.is_constant},
            held.object);
}

static void add_frames(hs_probe *p, hs_roots *roots) {
    hs_words threads = hs_java_threads(p);
    HS_AUTO_FRAMES hs_frames cx = hs_frames_begin(p);
    hs_stack stack = {0};
    HS_EACH (thread, &threads) {
        hs_walk_java_thread(&cx, *thread, &stack);
        hs_visit_stack_references(&cx, &stack, add_held, &(frame_context){p, roots, *thread});
        HS_EACH (frame, &stack.frames)
            if (frame->kind == HS_FRAME_ENTRY && frame->pc == cx.call_stub_return)
                add_local_handles(p, roots, *thread, hs_saved_handles(&cx, frame));
        hs_recover_part(p, "what only the frames of some threads hold");
    }
}

static void add_threads(hs_probe *p, hs_roots *roots) {
    hs_words threads = hs_java_threads(p);
    HS_EACH (address, &threads) {
        hs_ref thread = hs_at(*address, "JavaThread");
        hs_root kind = {.kind = HS_ROOT_THREAD, .thread = *address};
        add(p, roots, kind, hs_thread_object(p, *address));
        if (hs_exports(p, thread.type, "_vthread"))
            add(p, roots, (hs_root){.kind = HS_ROOT_VM, .store = "a carrier's current thread"},
                hs_load_root(p, hs_member(p, thread, "_vthread")));
        add_local_handles(p, roots, *address, hs_get(p, thread, "_active_handles"));
        hs_recover(p, "the roots of the thread at 0x%" PRIx64, *address);
    }
}

static hs_ref block_of(hs_probe *p, hs_ref blocks, uint64_t index) {
    uint64_t first = blocks.address + hs_sizeof(p, blocks.type);
    return hs_at(hs_u64(p, first + index * HS_WORD), "OopStorage::Block");
}

static void fit_storage(hs_probe *p) {
    hs_ref storage = hs_deref(p, hs_static(p, "JNIHandles::_global_handles"));
    hs_ref blocks = hs_follow(p, storage, "_active_array");
    if (hs_get(p, blocks, "_block_count") > hs_get(p, blocks, "_size") ||
        hs_get(p, block_of(p, blocks, 0), "_owner_address") != storage.address)
        hs_misfit(p, "the first block of JNI's global handles does not name its owner");
}

static const hs_topic STORAGES = {"the VM's tables of roots", fit_storage};

static void add_storage(hs_probe *p, hs_roots *roots, uint64_t address, bool with_weak) {
    HS_WITH_FIT(p, &STORAGES);
    hs_ref storage = hs_at(address, "OopStorage");
    const char *name = hs_c_string(p, hs_get(p, storage, "_name"), HS_LONGEST_VM_NAME);
    hs_root kind = {.kind = strcasestr(name, "weak") ? HS_ROOT_WEAK
                            : strstr(name, "JNI")    ? HS_ROOT_JNI_GLOBAL
                                                     : HS_ROOT_VM,
                    .store = name};
    if (kind.kind == HS_ROOT_WEAK && !with_weak)
        return;
    hs_ref blocks = hs_follow(p, storage, "_active_array");
    uint64_t count = hs_bounded(p, hs_get(p, blocks, "_block_count"), MAX_BLOCKS, "a block count");
    for (uint64_t i = 0; i < count && hs_tick(p); i++) {
        hs_ref slots = hs_member(p, block_of(p, blocks, i), "_data");
        for (uint32_t n = 0; n < slots.count && hs_ok(p); n++)
            add(p, roots, kind, hs_resolve_in_frame(p, 0, hs_u64(p, slots.address + n * HS_WORD)));
    }
}

/* Before JDK 14 or so the VM kept its own objects in statics. */
static void add_statics(hs_probe *p, hs_roots *roots) {
    static const char *const NAMES[] = {"Universe::_main_thread_group",
                                        "Universe::_system_thread_group",
                                        "Universe::_the_empty_class_klass_array",
                                        "Universe::_null_ptr_exception_instance",
                                        "Universe::_arithmetic_exception_instance",
                                        "Universe::_vm_exception",
                                        "Universe::_reference_pending_list",
                                        "SystemDictionary::_java_system_loader"};
    for (size_t i = 0; i < HS_COUNT(NAMES); i++)
        if (hs_has_static(p, NAMES[i]))
            add(p, roots, (hs_root){.kind = HS_ROOT_VM, .store = NAMES[i]},
                hs_load_root(p, hs_static(p, NAMES[i])));
}

static void add_globals(hs_probe *p, hs_roots *roots, bool with_weak) {
    hs_ref handles = hs_deref(p, hs_static(p, "JNIHandles::_global_handles"));
    bool in_statics = hs_has_static(p, "Universe::_mirrors[0]");
    if (in_statics)
        add_statics(p, roots);
    if (hs_equal(handles.type, "JNIHandleBlock")) {
        add_handle_blocks(p, roots, (hs_root){.kind = HS_ROOT_JNI_GLOBAL}, handles);
        return;
    }
    add_storage(p, roots, handles.address, with_weak);
    if (in_statics)
        return;
    hs_ref all = hs_static(p, "OopStorageSet::_storages");
    for (uint64_t at = 0; at < all.size && hs_ok(p); at += HS_WORD) {
        uint64_t storage = hs_u64(p, all.address + at);
        if (storage && storage != handles.address)
            add_storage(p, roots, storage, with_weak);
    }
}

hs_roots hs_read_roots(hs_probe *p, bool with_weak) {
    hs_roots roots = {0};
    add_classes(p, &roots);
    if (hs_ok(p))
        add_frames(p, &roots);
    add_threads(p, &roots);
    if (hs_ok(p)) {
        add_globals(p, &roots, with_weak);
        hs_recover_part(p, "what only the VM's global roots hold");
    }
    return roots;
}

hs_roots hs_read_weak_roots(hs_probe *p) {
    hs_roots all = {0}, weak = {0};
    if (!hs_ok(p))
        return weak;
    add_globals(p, &all, true);
    hs_recover_part(p, "what only the VM's global roots hold");
    HS_EACH (root, &all)
        if (root->kind == HS_ROOT_WEAK)
            HS_PUSH(p, &weak, *root);
    return weak;
}

/* A handle that was deleted holds one object of the VM's own, until its slot is used again. */
static uint64_t count_in_blocks(hs_probe *p, hs_ref first) {
    uint64_t deleted = hs_static_value(p, "JNIHandles::_deleted_handle"), count = 0;
    hs_roots roots = {0};
    add_handle_blocks(p, &roots, (hs_root){0}, first);
    HS_EACH (root, &roots)
        count += root->object != deleted;
    return count;
}

static uint64_t count_handles(hs_probe *p, const char *name) {
    hs_ref handles = hs_deref(p, hs_static(p, name));
    if (hs_equal(handles.type, "JNIHandleBlock"))
        return count_in_blocks(p, handles);
    HS_WITH_FIT(p, &STORAGES);
    hs_ref storage = hs_at(handles.address, "OopStorage");
    uint64_t blocks = hs_get(p, hs_follow(p, storage, "_active_array"), "_block_count");
    uint64_t slots = hs_field_of(p, "OopStorage::Block", "_data").count;
    return hs_bounded(p, hs_get(p, storage, "_allocation_count"), blocks * slots,
                      "the number of JNI handles");
}

void hs_count_jni_handles(hs_probe *p, hs_jni_handles *out) {
    out->global_refs = count_handles(p, "JNIHandles::_global_handles");
    out->weak_refs = count_handles(p, "JNIHandles::_weak_global_handles");
}

hs_slot_state hs_global_slot_state(hs_probe *p, bool weak, uint64_t slot) {
    hs_ref handles = hs_deref(
        p, hs_static(p, weak ? "JNIHandles::_weak_global_handles" : "JNIHandles::_global_handles"));
    if (hs_equal(handles.type, "JNIHandleBlock"))
        return HS_SLOT_ELSEWHERE;
    HS_WITH_FIT(p, &STORAGES);
    hs_ref blocks = hs_follow(p, hs_at(handles.address, "OopStorage"), "_active_array");
    uint64_t count = hs_bounded(p, hs_get(p, blocks, "_block_count"), MAX_BLOCKS, "a block count");
    hs_field data = hs_field_of(p, "OopStorage::Block", "_data");
    for (uint64_t i = 0; i < count && hs_tick(p); i++) {
        hs_ref block = block_of(p, blocks, i);
        uint64_t index = (slot - block.address - data.offset) / HS_WORD;
        if (index < hs_min(data.count, 64))
            return hs_get(p, block, "_allocated_bitmask") >> index & 1 ? HS_SLOT_TAKEN
                                                                       : HS_SLOT_FREE;
    }
    return HS_SLOT_ELSEWHERE;
}

typedef struct {
    hs_probe *probe;
    hs_roots *roots;
    const hs_blob *blob;
    bool may_be_stale;
    const char *method;
} code_context;

static void add_constant(void *context, hs_held_reference held) {
    code_context *in = context;
    hs_probe *p = in->probe;
    const hs_region *region = hs_region_at(hs_read_heap(p), held.object);
    if (!region || held.object >= region->top)
        return;
    const hs_method *method = in->blob->method;
    if (!in->method)
        in->method = hs_format(p, "%s.%s", method->class_name, method->name);
    add(p, in->roots,
        (hs_root){.kind = HS_ROOT_CODE,
                  .is_guess = in->may_be_stale,
                  .store = in->method,
                  .is_constant = true},
        held.object);
}

hs_roots hs_read_code_roots(hs_probe *p) {
    enum { IN_USE = 0 };
    hs_roots roots = {0};
    if (!hs_ok(p))
        return roots;
    /* A concurrent collector brings code up to date, or drops it, some time after the objects. */
    bool may_be_stale = hs_current_collector(p)->must_trace || hs_is_collecting(p);
    HS_AUTO_FRAMES hs_frames cx = hs_frames_begin(p);
    HS_EACH (heap, &cx.heaps)
        for (hs_code_block block = {heap->start}; hs_next_code_block(p, heap, &block);) {
            const hs_blob *blob = block.blob ? hs_blob_at(&cx, block.blob) : NULL;
            if (blob && blob->method &&
                hs_u8(p, hs_member(p, hs_at(block.blob, "nmethod"), "_state").address) == IN_USE)
                hs_visit_code_constants(&cx, blob, add_constant,
                                        &(code_context){p, &roots, blob, may_be_stale});
            /* A running compiler thread may be filling one in, and a dead one's method is gone. */
            hs_forget(p);
        }
    hs_recover_part(p, "what only compiled code holds");
    return roots;
}
