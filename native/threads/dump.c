#include "threads/dump.h"

#include <inttypes.h>

#include "base/text.h"
#include "frames/cfi.h"
#include "frames/chunks.h"
#include "frames/fatal_signal.h"
#include "frames/walk.h"
#include "gc/regions.h"
#include "heap/instances.h"
#include "threads/groups.h"
#include "threads/lock_graph.h"
#include "vm/info.h"
#include "vm/releases.h"
#include "vm/threads.h"

enum { LONGEST_DESCRIPTION = 4096 };

static const char HEAP_SEARCH[] =
    "unmounted virtual threads, and synchronizers that nobody waits for";

typedef struct {
    hs_probe *p;
    hs_frames *cx;
    const hs_thread_classes *classes;
    hs_lock_reader *locks;
    hs_thread_dump *out;
    hs_stack stack;
    hs_map mounted; /* the objects of the virtual threads that were found on carriers */
    uint64_t crashed;
    bool lacks_code;
} dumper;

static hs_thread_report blank_thread(const dumper *d) {
    return (hs_thread_report){.id = HS_UNKNOWN,
                              .os_id = HS_UNKNOWN,
                              .priority = HS_UNKNOWN,
                              .carrier = HS_UNKNOWN,
                              .carrying = HS_UNKNOWN,
                              .frames = hs_java_trace(d->cx, NULL, 0)};
}

static void add_frames(dumper *d, size_t first, size_t count, hs_thread_report *thread) {
    const hs_frame *frames = count ? d->stack.frames.items + first : NULL;
    thread->frames = hs_java_trace(d->cx, frames, count);
    if (hs_recover(d->p, "the stack of the thread at 0x%" PRIx64,
                   thread->address ? thread->address : thread->object))
        thread->broken = "its methods cannot be read";
    else if (count)
        hs_note_locks(d->locks, frames, count, thread);
    hs_note_missing(d->p, thread, "locks");
}

static const char *os_activity(hs_probe *p, uint64_t thread, const char *otherwise) {
    static const char *const NAMES[] = {"allocated",
                                        "initialized",
                                        "runnable",
                                        "waiting for monitor entry",
                                        "waiting on condition",
                                        "in Object.wait()",
                                        "at breakpoint",
                                        "sleeping",
                                        "zombie"};
    hs_ref os_thread = hs_follow(p, hs_at(thread, "JavaThread"), "_osthread");
    if (!os_thread.address || !hs_exports(p, os_thread.type, "_state"))
        return otherwise;
    uint32_t state = hs_u32(p, hs_member(p, os_thread, "_state").address);
    return state < HS_COUNT(NAMES) ? NAMES[state] : otherwise;
}

/* NULL unless it is waiting, which it would do unmounted if it could. */
static const char *why_pinned(const dumper *d, size_t count, const hs_thread_report *thread) {
    bool holds_monitor = false, awaits_class = false;
    HS_EACH (note, &thread->locks) {
        holds_monitor |= note->use == HS_LOCKED;
        awaits_class |= note->use == HS_AWAITING_CLASS;
    }
    if (awaits_class)
        return "class initialization";
    if (!thread->detail)
        return NULL;
    for (size_t i = 0; i < count; i++)
        if (d->stack.frames.items[i].kind == HS_FRAME_ENTRY)
            return "native frame";
    /* Where monitors name their owner by id, they no longer pin. */
    bool monitors_pin = !hs_exports(d->p, "JavaThread", "_monitor_owner_id");
    return monitors_pin && (holds_monitor || !hs_equal(thread->detail, "parking")) ? "monitor"
                                                                                   : "other";
}

/* 0 if it carries none. */
static uint64_t mounted_on(const dumper *d, const hs_thread_report *carrier) {
    hs_probe *p = d->p;
    if (!d->classes->virtual_class)
        return 0;
    uint64_t object =
        hs_load_root(p, hs_member(p, hs_at(carrier->address, "JavaThread"), "_vthread"));
    return object && hs_class_of(p, object) == d->classes->virtual_class ? object : 0;
}

/* Gives the number of frames that are the virtual thread's. */
static size_t read_mounted(dumper *d, hs_thread_report *carrier, hs_thread_report *thread) {
    size_t count = 0, all = d->stack.frames.count;
    while (count < all && d->stack.frames.items[count].is_virtual)
        count++;
    /* A walk that broke before the carrier's frames has only the virtual thread's. */
    if (!count && d->stack.broken) {
        count = all;
        thread->broken = d->stack.broken;
    }
    hs_read_virtual_thread(d->classes, carrier, thread);
    hs_map_put(&d->mounted, thread->object, d, &d->p->error);
    thread->carrier = carrier->id;
    carrier->carrying = thread->id;
    if (count) {
        thread->host = carrier->host;
        thread->is_crashed = carrier->is_crashed;
        carrier->host = 0;
        /* The frame that entered the continuation is shown with neither. */
        add_frames(d, 0, count - !thread->broken, thread);
        thread->pinned = why_pinned(d, count, thread);
    } else { /* it is being mounted or unmounted, and its frames are in the heap */
        hs_stack *stack = hs_scratch_stack(d->cx);
        if (stack) {
            hs_walk_continuation(
                d->cx, hs_load_field(d->p, thread->object, d->classes->continuation), stack);
            thread->frames = hs_java_trace(d->cx, stack->frames.items, stack->frames.count);
        }
    }
    return count;
}

static void add_platform_thread(dumper *d, uint64_t address) {
    hs_probe *p = d->p;
    hs_thread_report thread = blank_thread(d), mounted = blank_thread(d);
    thread.address = thread.host = address;
    thread.is_crashed = address == d->crashed;
    thread.object = hs_thread_object(p, address);
    hs_read_platform_thread(d->classes, &thread);
    thread.os_id = (uint64_t)hs_thread_tid(p, address);
    thread.last_sp = hs_get(p, hs_at(address, "JavaThread"), "_anchor._last_Java_sp");
    thread.activity = os_activity(p, address, thread.activity);
    thread.is_compiler = hs_is_compiler_thread(p, address);
    if (!hs_ok(p))
        return;
    if (d->lacks_code) {
        thread.broken = thread.last_sp ? "the code cache cannot be read" : NULL;
        HS_PUSH(p, &d->out->threads, thread);
        return;
    }
    thread.compiling = thread.is_compiler ? hs_current_task(d->cx, address) : NULL;
    hs_recover_part(p, "the tasks of some compiler threads");
    hs_walk_java_thread(d->cx, address, &d->stack);
    thread.broken = d->stack.broken;
    mounted.object = mounted_on(d, &thread);
    size_t first = mounted.object ? read_mounted(d, &thread, &mounted) : 0;
    if (hs_note_missing(p, &thread, "virtual thread"))
        mounted.object = 0;
    add_frames(d, first, d->stack.frames.count - first, &thread);
    HS_PUSH(p, &d->out->threads, thread);
    if (mounted.object)
        HS_PUSH(p, &d->out->threads, mounted);
}

/* A thread that only the kernel's notes tell of. It is Java's if it has Java frames. */
static void add_unlisted_thread(dumper *d, const hs_os_thread *os_thread) {
    hs_probe *p = d->p;
    hs_cpu cpu = hs_cpu_of_thread(p, os_thread);
    hs_walk_from(d->cx, 0, &cpu, true, &d->stack);
    if (!hs_has_java_frames(&d->stack))
        return;
    hs_thread_report thread = blank_thread(d);
    thread.os_id = (uint64_t)os_thread->tid;
    thread.is_crashed = os_thread == hs_crashed_os_thread(p) && !hs_was_killed(p);
    thread.activity = "state unknown";
    thread.frames = hs_java_trace(d->cx, d->stack.frames.items, d->stack.frames.count);
    thread.broken = d->stack.broken;
    HS_PUSH(p, &thread.missing, "name");
    HS_PUSH(p, &thread.missing, "state");
    HS_PUSH(p, &thread.missing, "locks");
    HS_PUSH(p, &d->out->threads, thread);
}

/* Those of the kernel's threads that the dump would otherwise show no frame of, though they may
 * have been running Java code. */
static void add_native_stacks(hs_probe *p, hs_thread_dump *out) {
    HS_AUTO_MAP hs_map by_os_id = {0};
    bool is_needed = hs_lacks_thread_list(p);
    HS_EACH (thread, &out->threads) {
        is_needed |= thread->broken && !thread->frames->frames.count;
        if (thread->os_id && !thread->is_virtual)
            hs_map_put(&by_os_id, thread->os_id, thread, &p->error);
    }
    hs_backtraces traces = {0};
    if (is_needed)
        hs_read_backtraces(p, &(hs_backtrace_options){.all = true}, &traces);
    HS_EACH (trace, &traces.threads) {
        const hs_thread_report *listed = trace->os_id ? hs_map_get(&by_os_id, trace->os_id) : NULL;
        if (listed ? listed->broken && !listed->frames->frames.count : hs_lacks_thread_list(p))
            HS_PUSH(p, &out->native_stacks, *trace);
    }
    hs_recover_part(p, "the native stacks");
}

static void add_unmounted_thread(dumper *d, uint64_t object) {
    hs_probe *p = d->p;
    hs_thread_report thread = blank_thread(d);
    thread.object = object;
    if (hs_map_get(&d->mounted, object) || !hs_read_virtual_thread(d->classes, NULL, &thread) ||
        !hs_ok(p))
        return;
    d->stack = (hs_stack){.frames = {d->stack.frames.items, 0, d->stack.frames.capacity}};
    hs_walk_continuation(d->cx, hs_load_field(p, object, d->classes->continuation), &d->stack);
    hs_end_stack(p, &d->stack, "virtual thread", object);
    thread.broken = d->stack.broken;
    add_frames(d, 0, d->stack.frames.count, &thread);
    HS_PUSH(p, &d->out->threads, thread);
}

static int by_id(const void *a, const void *b) {
    return hs_compare(((const hs_thread_report *)a)->id, ((const hs_thread_report *)b)->id);
}

/* One walk finds both. Gives the synchronizers. */
static hs_words search_heap(dumper *d) {
    hs_probe *p = d->p;
    hs_instance_query query = {.with_subclasses = true};
    hs_words synchronizers = {0};
    if (d->classes->virtual_class)
        HS_PUSH(p, &query.classes, d->classes->virtual_class);
    if (d->classes->synchronizer_class)
        HS_PUSH(p, &query.classes, d->classes->synchronizer_class);
    hs_words found = hs_find_instances(p, query);
    hs_recover_part(p, "%s", HEAP_SEARCH);
    size_t first = d->out->threads.count;
    for (size_t i = 0; i < found.count && hs_ok(p); i++) {
        if (hs_class_of(p, found.items[i]) == d->classes->virtual_class)
            add_unmounted_thread(d, found.items[i]);
        else
            HS_PUSH(p, &synchronizers, found.items[i]);
        hs_recover(p, "the object at 0x%" PRIx64, found.items[i]);
        hs_progress(p, "Reading virtual threads", i, found.count);
    }
    if (d->out->threads.count > first)
        qsort(d->out->threads.items + first, d->out->threads.count - first,
              sizeof(hs_thread_report), by_id);
    return synchronizers;
}

bool hs_is_heap_search_worthwhile(hs_probe *p) {
    enum { QUICKLY_SEARCHED = 64 << 20 }; /* in less time than the rest of the command takes */
    size_t known_problems = p->problems.count;
    const hs_garbage_collection *collection = hs_current_collection(p);
    /* Where no search is possible, trying gives the reason. */
    bool is_possible = !(collection && collection->is_moving) && !hs_lacks_thread_list(p) &&
                       !(p->target->rebuilt && p->target->rebuilt->obstacle);
    uint64_t used = 0;
    if (is_possible && !hs_find_thread_classes(p).virtual_class) {
        const hs_heap *heap = hs_read_heap(p);
        HS_EACH (region, &heap->regions)
            used += region->used;
    }
    hs_recover_part(p, "%s", HEAP_SEARCH);
    bool is_in_doubt = p->problems.count > known_problems;
    p->problems.count = known_problems;
    return is_in_doubt || used <= QUICKLY_SEARCHED;
}

/* "OpenJDK 64-Bit Server VM (21.0.2+13)" */
static const char *vm_title(hs_probe *p) {
    const char *text =
        hs_c_string(p, hs_static_value(p, "Abstract_VM_Version::_s_internal_vm_info_string"),
                    LONGEST_DESCRIPTION);
    const char *end = strstr(text, " for ");
    return hs_format(p, "%.*s", (int)(end ? (size_t)(end - text) : strlen(text)), text);
}

static const hs_garbage_collection *kept_collection(hs_probe *p) {
    const hs_garbage_collection *collection = hs_current_collection(p);
    hs_recover_part(p, "whether the VM was in a collection");
    hs_garbage_collection *kept = collection ? hs_alloc(p, 1, sizeof *kept) : NULL;
    if (kept)
        *kept = *collection;
    return kept;
}

void hs_dump_threads(hs_probe *p, hs_dump_options options, hs_thread_dump *out) {
    /* First, as the whole work starts over if this needs layouts. */
    out->vm_threads = hs_read_vm_threads(p);
    HS_AUTO_FRAMES hs_frames frames = hs_frames_begin(p);
    bool lacks_code = hs_recover(p, "the code cache, and so every Java frame");
    bool lacks_list = hs_lacks_thread_list(p);
    hs_thread_classes classes = lacks_list ? (hs_thread_classes){p} : hs_find_thread_classes(p);
    HS_CLEANUP(hs_lock_reader_end) hs_lock_reader locks = {&frames, &classes};
    dumper d = {p,
                &frames,
                &classes,
                &locks,
                out,
                .crashed = hs_was_killed(p) ? 0 : hs_crashed_thread(p),
                .lacks_code = lacks_code};
    hs_words threads = hs_listed_java_threads(p), synchronizers = {0};
    if (!hs_ok(p))
        return;
    out->vm = vm_title(p);
    hs_recover(p, "the VM's name");
    /* A few releases print the oldest first, and export only a list that has it last. */
    bool backwards = hs_java_release(p) >= HS_SINCE_OLDEST_THREAD_FIRST &&
                     !hs_exports(p, "ThreadsList", "_threads");
    for (size_t i = 0; i < threads.count; i++) {
        uint64_t thread = threads.items[backwards ? threads.count - 1 - i : i];
        add_platform_thread(&d, thread);
        hs_recover(p, "the thread at 0x%" PRIx64, thread);
    }
    for (size_t i = 0; lacks_list && i < p->target->threads.count; i++) {
        add_unlisted_thread(&d, &p->target->threads.items[i]);
        hs_recover(p, "the stacks of some threads");
    }
    if (p->target->rebuilt && hs_ok(p))
        add_native_stacks(p, out);
    out->collection = kept_collection(p);
    bool is_moving = out->collection && out->collection->is_moving;
    out->searched_heap = options.search_heap && !is_moving && !lacks_code &&
                         !(p->target->rebuilt && p->target->rebuilt->obstacle);
    if (options.search_heap && is_moving)
        hs_add_problem(p, HEAP_SEARCH, out->collection->effect, 0);
    if (out->searched_heap && hs_ok(p))
        synchronizers = search_heap(&d);
    hs_map_free(&d.mounted);
    if (hs_ok(p))
        hs_relate_locks(&locks, &synchronizers, out);
    if (options.group)
        hs_group_threads(p, out);
}
