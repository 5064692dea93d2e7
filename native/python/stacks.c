/* Thread dumps and backtraces. */
#include "python/stacks.h"

#include "cpu/architecture.h"
#include "frames/describe.h"
#include "threads/backtrace.h"
#include "threads/dump.h"

static const char RECORDS[] = "hsprobe.stacks.records", GROUPS[] = "hsprobe.stacks.groups",
                  TRACES[] = "hsprobe.stacks.backtraces";

#define SHARED_RECORD(variable, T, module, name, ...)                                              \
    static const hs_py_member variable##_members[] = {__VA_ARGS__};                                \
    const hs_py_record variable = {module, name, sizeof(T), variable##_members,                    \
                                   HS_COUNT(variable##_members)}

SHARED_RECORD(hs_py_method, hs_method, RECORDS, "Method", HS_ADDRESS(hs_method, address),
              HS_VALUE(hs_method, class_name), HS_VALUE(hs_method, name),
              HS_VALUE(hs_method, signature), HS_VALUE(hs_method, source_file),
              HS_VALUE(hs_method, module), HS_VALUE(hs_method, is_native),
              HS_VALUE(hs_method, is_retired), HS_VALUE(hs_method, code_size));
HS_RECORD(FRAME, hs_java_frame, RECORDS, "java_frame",
          HS_POINTER(hs_java_frame, method, hs_py_method), HS_VALUE(hs_java_frame, bci),
          HS_VALUE(hs_java_frame, line), HS_VALUE(hs_java_frame, kind),
          HS_VALUE(hs_java_frame, tier), HS_VALUE(hs_java_frame, is_approximate),
          HS_VALUE(hs_java_frame, is_deoptimized));
SHARED_RECORD(hs_py_trace, hs_trace, RECORDS, "trace", HS_POINTERS(hs_trace, frames, FRAME));
SHARED_RECORD(hs_py_compile_task, hs_compile_task, RECORDS, "compile_task",
              HS_VALUE(hs_compile_task, id), HS_VALUE(hs_compile_task, tier),
              HS_VALUE(hs_compile_task, osr_bci),
              HS_POINTER(hs_compile_task, method, hs_py_method));
SHARED_RECORD(hs_py_code_description, hs_code_description, TRACES, "Code",
              HS_ADDRESS(hs_code_description, address), HS_VALUE(hs_code_description, kind),
              HS_VALUE(hs_code_description, name), HS_OPTIONAL_ADDRESS(hs_code_description, start),
              HS_BITS(hs_code_description, size),
              HS_POINTER(hs_code_description, method, hs_py_method),
              HS_VALUE(hs_code_description, compile_id), HS_VALUE(hs_code_description, tier),
              HS_POINTER(hs_code_description, inlining, hs_py_trace), HS_PROBLEMS);

static void describe_code(hs_probe *p, uint64_t address, hs_code_description *out) {
    HS_AUTO_FRAMES hs_frames frames = hs_frames_begin(p);
    *out = hs_describe_code(&frames, address);
}
HS_PY_ADDRESS_QUERY(stacks_describe, describe_code, hs_py_code_description)

HS_RECORD(NOTE, hs_lock_note, RECORDS, "LockNote", HS_VALUE(hs_lock_note, action),
          HS_VALUE(hs_lock_note, depth), HS_OPTIONAL_ADDRESS(hs_lock_note, object),
          HS_VALUE(hs_lock_note, class_name));
HS_RECORD(THREAD, hs_thread_report, RECORDS, "Thread", HS_VALUE(hs_thread_report, name),
          HS_VALUE(hs_thread_report, id), HS_OPTIONAL_ADDRESS(hs_thread_report, address),
          HS_OPTIONAL_ADDRESS(hs_thread_report, object), HS_VALUE(hs_thread_report, os_id),
          HS_VALUE(hs_thread_report, priority), HS_OPTIONAL_ADDRESS(hs_thread_report, last_sp),
          HS_VALUE(hs_thread_report, is_virtual), HS_VALUE(hs_thread_report, is_daemon),
          HS_VALUE(hs_thread_report, is_crashed), HS_VALUE(hs_thread_report, is_compiler),
          HS_VALUE(hs_thread_report, state), HS_VALUE(hs_thread_report, detail),
          HS_VALUE(hs_thread_report, activity), HS_VALUE(hs_thread_report, carrier),
          HS_VALUE(hs_thread_report, carrying), HS_VALUE(hs_thread_report, pinned),
          HS_POINTER(hs_thread_report, frames, hs_py_trace), HS_VALUE(hs_thread_report, broken),
          HS_STRUCTS(hs_thread_report, locks, NOTE),
          HS_STRUCTS(hs_thread_report, synchronizers, NOTE),
          HS_POINTER(hs_thread_report, compiling, hs_py_compile_task),
          HS_VALUES(hs_thread_report, missing));
HS_RECORD(NAME, hs_thread_name, RECORDS, "ThreadName", HS_BITS(hs_thread_name, index),
          HS_VALUE(hs_thread_name, id), HS_VALUE(hs_thread_name, name),
          HS_VALUE(hs_thread_name, os_id));
HS_RECORD(ABSENT, hs_absent_thread, RECORDS, "AbsentThread", HS_VALUE(hs_absent_thread, name),
          HS_VALUE(hs_absent_thread, id), HS_VALUE(hs_absent_thread, has_ended));
HS_RECORD(PLACE, hs_wait_place, RECORDS, "WaitPlace", HS_POINTER(hs_wait_place, frame, FRAME),
          HS_VALUE(hs_wait_place, threads));
HS_RECORD(LOCK, hs_lock, RECORDS, "Lock", HS_VALUE(hs_lock, kind), HS_ADDRESS(hs_lock, object),
          HS_OPTIONAL_ADDRESS(hs_lock, monitor), HS_VALUE(hs_lock, class_name),
          HS_POINTER(hs_lock, owner, NAME),
          HS_PY_VEC_(hs_lock, blocked, HS_PY_POINTER, HS_PY_LAZY, &NAME),
          HS_PY_VEC_(hs_lock, waiting, HS_PY_POINTER, HS_PY_LAZY, &NAME), HS_VALUE(hs_lock, role),
          HS_VALUE(hs_lock, state), HS_POINTERS(hs_lock, readers, NAME),
          HS_POINTER(hs_lock, absent_owner, ABSENT), HS_VALUE(hs_lock, is_owner_unknown),
          HS_POINTER(hs_lock, joined, NAME), HS_POINTER(hs_lock, owner_place, FRAME),
          HS_STRUCTS(hs_lock, places, PLACE));
HS_RECORD(STEP, hs_deadlock_step, RECORDS, "DeadlockStep",
          HS_POINTER(hs_deadlock_step, thread, NAME), HS_POINTER(hs_deadlock_step, wants, LOCK),
          HS_POINTER(hs_deadlock_step, holder, NAME), HS_VALUE(hs_deadlock_step, relation));
HS_RECORD(DEADLOCK, hs_deadlock, RECORDS, "Deadlock", HS_STRUCTS(hs_deadlock, steps, STEP));
HS_RECORD(COLLECTION, hs_garbage_collection, RECORDS, "Collection",
          HS_VALUE(hs_garbage_collection, collector), HS_VALUE(hs_garbage_collection, kind),
          HS_VALUE(hs_garbage_collection, phase), HS_VALUE(hs_garbage_collection, is_moving));
HS_RECORD(GROUP_NOTE, hs_group_note, GROUPS, "GroupNote", HS_VALUE(hs_group_note, action),
          HS_VALUE(hs_group_note, depth), HS_OPTIONAL_ADDRESS(hs_group_note, object),
          HS_VALUE(hs_group_note, class_name), HS_VALUE(hs_group_note, threads),
          HS_VALUE(hs_group_note, objects));
HS_RECORD(GROUP, hs_thread_group, GROUPS, "RawGroup", HS_VALUES(hs_thread_group, indices),
          HS_VALUES(hs_thread_group, ids), HS_POINTERS(hs_thread_group, locks, GROUP_NOTE),
          HS_VALUE(hs_thread_group, incomplete));
HS_RECORD(VM_THREAD, hs_vm_thread, RECORDS, "VmThread", HS_VALUE(hs_vm_thread, name),
          HS_ADDRESS(hs_vm_thread, address), HS_BITS(hs_vm_thread, os_id),
          HS_VALUE(hs_vm_thread, is_crashed));
HS_RECORD(DUMP, hs_thread_dump, RECORDS, "Threads", HS_VALUE(hs_thread_dump, vm),
          HS_LAZY_STRUCTS(hs_thread_dump, threads, THREAD),
          HS_STRUCTS(hs_thread_dump, vm_threads, VM_THREAD),
          HS_POINTERS(hs_thread_dump, locks, LOCK), HS_STRUCTS(hs_thread_dump, deadlocks, DEADLOCK),
          HS_VALUE(hs_thread_dump, searched_heap),
          HS_POINTER(hs_thread_dump, collection, COLLECTION),
          HS_STRUCTS(hs_thread_dump, native_stacks, hs_py_backtrace), HS_PROBLEMS);

HS_RECORD(FOLDED, hs_thread_dump, GROUPS, "folded", HS_VALUE(hs_thread_dump, vm),
          HS_LAZY_STRUCTS(hs_thread_dump, threads, THREAD),
          HS_POINTERS(hs_thread_dump, locks, LOCK), HS_STRUCTS(hs_thread_dump, deadlocks, DEADLOCK),
          HS_POINTERS(hs_thread_dump, groups, GROUP),
          HS_POINTER(hs_thread_dump, collection, COLLECTION),
          HS_STRUCTS(hs_thread_dump, native_stacks, hs_py_backtrace), HS_PROBLEMS);

static void dump_threads(hs_probe *p, const void *request, void *result) {
    hs_dump_threads(p, *(const hs_dump_options *)request, result);
}

static PyObject *run_dump(PyObject *arguments, bool group) {
    PyObject *session;
    int search_heap;
    if (!PyArg_ParseTuple(arguments, "Op", &session, &search_heap))
        return NULL;
    return hs_py_run(session, dump_threads, &(hs_dump_options){search_heap, group},
                     group ? &FOLDED : &DUMP);
}

static PyObject *stacks_threads(PyObject *module, PyObject *arguments) {
    return run_dump(arguments, false);
}

static PyObject *stacks_groups(PyObject *module, PyObject *arguments) {
    return run_dump(arguments, true);
}

typedef struct {
    bool is_worthwhile;
} heap_search;

HS_RECORD(HEAP_SEARCH, heap_search, RECORDS, "is_worthwhile", HS_VALUE(heap_search, is_worthwhile));

static void weigh_search(hs_probe *p, heap_search *out) {
    out->is_worthwhile = hs_is_heap_search_worthwhile(p);
}
HS_PY_QUERY(stacks_is_search_worthwhile, weigh_search, HEAP_SEARCH)

HS_RECORD(LOCAL, hs_local, TRACES, "Local", HS_VALUE(hs_local, name), HS_VALUE(hs_local, type),
          HS_VALUE(hs_local, value), HS_OPTIONAL_ADDRESS(hs_local, object),
          HS_VALUE(hs_local, is_argument));
HS_RECORD(MIXED, hs_mixed_frame, TRACES, "MixedFrame", HS_VALUE(hs_mixed_frame, kind),
          HS_ADDRESS(hs_mixed_frame, pc), HS_ADDRESS(hs_mixed_frame, sp),
          HS_ADDRESS(hs_mixed_frame, fp), HS_VALUE(hs_mixed_frame, is_in_heap),
          HS_POINTER(hs_mixed_frame, java, FRAME),
          HS_POINTER(hs_mixed_frame, native, hs_py_location), HS_VALUE(hs_mixed_frame, stub),
          HS_STRUCTS(hs_mixed_frame, locals, LOCAL), HS_VALUE(hs_mixed_frame, lacks_locals));
SHARED_RECORD(hs_py_backtrace, hs_backtrace, TRACES, "Backtrace", HS_VALUE(hs_backtrace, name),
              HS_VALUE(hs_backtrace, os_id), HS_OPTIONAL_ADDRESS(hs_backtrace, address),
              HS_VALUE(hs_backtrace, is_crashed), HS_STRUCTS(hs_backtrace, frames, MIXED),
              HS_VALUE(hs_backtrace, broken), HS_VALUE(hs_backtrace, is_java_thread));
HS_RECORD(BACKTRACES, hs_backtraces, TRACES, "Backtraces",
          HS_STRUCTS(hs_backtraces, threads, hs_py_backtrace), HS_PROBLEMS);

static void read_backtraces(hs_probe *p, const void *request, void *result) {
    hs_read_backtraces(p, request, result);
}

static PyObject *stacks_backtraces(PyObject *module, PyObject *arguments) {
    PyObject *session;
    hs_backtrace_options options = {0};
    int all, with_locals, without_symbols;
    if (!PyArg_ParseTuple(arguments, "Opppiz", &session, &all, &with_locals, &without_symbols,
                          &options.os_id, &options.name))
        return NULL;
    options.all = all;
    options.with_locals = with_locals;
    options.without_symbols = without_symbols;
    return hs_py_run(session, read_backtraces, &options, &BACKTRACES);
}

typedef struct {
    hs_cpu cpu;
    size_t size; /* of the part that was given */
    int interrupted, with_locals;
} starting_point;

static void read_backtrace_from(hs_probe *p, const void *request, void *result) {
    const starting_point *start = request;
    size_t count = 1 + p->target->architecture->registers.count;
    if (start->size == count * sizeof(uint64_t))
        hs_read_backtrace_from(p, &start->cpu, start->interrupted, start->with_locals, result);
    else
        hs_fail(p, HS_BAD_INPUT, "unwinding takes %zu registers", count);
}

static PyObject *stacks_unwind(PyObject *module, PyObject *arguments) {
    PyObject *session;
    const char *registers;
    Py_ssize_t size;
    starting_point start = {0};
    if (!PyArg_ParseTuple(arguments, "Oy#pp", &session, &registers, &size, &start.interrupted,
                          &start.with_locals))
        return NULL;
    start.size = (size_t)size;
    memcpy(&start.cpu, registers, hs_min(start.size, sizeof start.cpu));
    return hs_py_run(session, read_backtrace_from, &start, &BACKTRACES);
}

typedef struct {
    HS_VEC(hs_code_heap) heaps;
} code_heaps;

HS_RECORD(RANGE, hs_code_heap, TRACES, "address_range", HS_BITS(hs_code_heap, start),
          HS_BITS(hs_code_heap, reserved));
HS_RECORD(RANGES, code_heaps, TRACES, "address_ranges", HS_STRUCTS(code_heaps, heaps, RANGE));

static void read_code_ranges(hs_probe *p, code_heaps *out) {
    HS_AUTO_FRAMES hs_frames frames = hs_frames_begin(p);
    HS_EACH (heap, &frames.heaps)
        HS_PUSH(p, &out->heaps, *heap);
}
HS_PY_QUERY(stacks_code_ranges, read_code_ranges, RANGES)

HS_PY_FUNCTIONS({"stacks_is_search_worthwhile", stacks_is_search_worthwhile, METH_O, NULL},
                {"stacks_threads", stacks_threads, METH_VARARGS, NULL},
                {"stacks_groups", stacks_groups, METH_VARARGS, NULL},
                {"stacks_backtraces", stacks_backtraces, METH_VARARGS, NULL},
                {"stacks_unwind", stacks_unwind, METH_VARARGS, NULL},
                {"stacks_describe", stacks_describe, METH_VARARGS, NULL},
                {"stacks_code_ranges", stacks_code_ranges, METH_O, NULL})
