/* What the VM is: info and flags. */
#include "python/binding.h"

#include "cpu/architecture.h"
#include "gc/collector.h"
#include "vm/activity.h"
#include "vm/collections.h"
#include "vm/flags.h"
#include "vm/info.h"
#include "vm/objects.h"

static const char MODULE[] = "hsprobe.runtime";

typedef struct {
    const char *kind, *libjvm, *build_id, *version, *architecture;
    int32_t pid, signal;
    uint32_t release;
    uint64_t missing_bytes;
} identity;

HS_RECORD(IDENTITY, identity, MODULE, "Identity", HS_VALUE(identity, kind), HS_VALUE(identity, pid),
          HS_VALUE(identity, signal), HS_BITS(identity, missing_bytes), HS_PATH(identity, libjvm),
          HS_VALUE(identity, build_id), HS_VALUE(identity, version), HS_VALUE(identity, release),
          HS_VALUE(identity, architecture));

static void read_identity(hs_probe *p, const void *request, void *result) {
    static const char *const KINDS[] = {
        [HS_CORE] = "core", [HS_PROCESS] = "process", [HS_REMOTE] = "remote"};
    const hs_module *libjvm = p->session->libjvm;
    *(identity *)result = (identity){.kind = KINDS[p->target->kind],
                                     .pid = p->target->pid,
                                     .signal = p->target->signal,
                                     .missing_bytes = p->target->missing_bytes,
                                     .libjvm = libjvm->path,
                                     .build_id = libjvm->build_id[0] ? libjvm->build_id : NULL,
                                     .version = hs_vm_version(p),
                                     .release = hs_java_release(p),
                                     .architecture = p->target->architecture->name};
}

static PyObject *vm_identity(PyObject *module, PyObject *session) {
    return hs_py_run_unpaused(session, read_identity, NULL, &IDENTITY);
}

typedef struct {
    hs_vm_info vm; /* first, so that its members keep their offsets */
    const char *collector;
} state;

HS_RECORD(STATE, state, MODULE, "State", HS_VALUE(hs_vm_info, description),
          HS_VALUE(hs_vm_info, command), HS_VALUES(hs_vm_info, arguments),
          HS_BITS(hs_vm_info, java_threads), HS_VALUE(hs_vm_info, compressed_oops),
          HS_VALUE(hs_vm_info, compressed_class_pointers), HS_VALUE(hs_vm_info, compact_headers),
          HS_VALUE(hs_vm_info, crash), HS_VALUE(hs_vm_info, crash_kind),
          HS_VALUE(hs_vm_info, out_of_memory_errors), HS_VALUE(state, collector), HS_PROBLEMS);

static void read_state(hs_probe *p, state *out) {
    hs_read_vm_info(p, &out->vm);
    out->collector = hs_current_collector(p)->name;
}

HS_PY_QUERY(vm_state, read_state, STATE)

HS_RECORD(FLAG, hs_flag, MODULE, "flag_from_text", HS_VALUE(hs_flag, name), HS_VALUE(hs_flag, type),
          HS_VALUE(hs_flag, origin), HS_VALUE(hs_flag, text));
HS_RECORD(FLAGS, hs_flags, MODULE, "Flags", HS_STRUCTS(hs_flags, flags, FLAG), HS_PROBLEMS);
HS_PY_QUERY(vm_flags, hs_read_flags, FLAGS)

static void read_named_flags(hs_probe *p, const void *names, void *result) {
    hs_read_named_flags(p, names, result);
}

static PyObject *vm_named_flags(PyObject *module, PyObject *arguments) {
    PyObject *session;
    const char *names;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "Os#", &session, &names, &size))
        return NULL;
    return hs_py_run(session, read_named_flags, names, &FLAGS);
}

typedef struct {
    const char *name, *value;
} property;

typedef struct {
    HS_VEC(property) pairs;
} properties;

HS_RECORD(PROPERTY, property, MODULE, "Property", HS_VALUE(property, name),
          HS_VALUE(property, value));
HS_RECORD(PROPERTIES, properties, MODULE, "properties_from_pairs",
          HS_STRUCTS(properties, pairs, PROPERTY), HS_PROBLEMS);

/* As for Java's own listing, a property is a string with a string for its value. */
static const char *whole_string(hs_probe *p, uint64_t string) {
    enum { LONGEST = 4 << 20 };
    uint64_t length = hs_array_of(p, hs_java_get(p, string, "value")).length;
    return hs_java_string(p, string, hs_bounded(p, length, LONGEST, "the length of a property"));
}

static void read_properties(hs_probe *p, properties *out) {
    uint64_t string = hs_find_class(p, "java.lang.String");
    uint64_t map = hs_java_root(p, "java.lang.System", "props");
    if (!map && !p->problems.count)
        hs_add_problem(p, "the properties", "System.props is null. The VM was still starting", 0);
    hs_java_pairs pairs = hs_java_map(p, map);
    HS_EACH (pair, &pairs) {
        if (hs_class_of(p, pair->key) == string && hs_class_of(p, pair->value) == string)
            HS_PUSH(p, &out->pairs,
                    (property){whole_string(p, pair->key), whole_string(p, pair->value)});
        hs_recover(p, "some properties");
    }
}
HS_PY_QUERY(vm_properties, read_properties, PROPERTIES)

typedef struct {
    hs_activity vm; /* first, so that its members keep their offsets */
    bool collecting;
} activity;

HS_RECORD(LOCK, hs_held_lock, MODULE, "HeldLock", HS_VALUE(hs_held_lock, name),
          HS_VALUE(hs_held_lock, owner), HS_ADDRESS(hs_held_lock, address));
HS_RECORD(ACTIVITY, activity, MODULE, "Activity", HS_VALUE(hs_activity, safepoint),
          HS_VALUE(activity, collecting), HS_BITS(hs_activity, running_java_threads),
          HS_VALUE(hs_activity, executing_threads), HS_STRUCTS(hs_activity, locks, LOCK),
          HS_PROBLEMS);

static void read_activity(hs_probe *p, activity *out) {
    out->collecting = hs_is_collecting(p);
    hs_read_activity(p, &out->vm);
}
HS_PY_QUERY(vm_activity, read_activity, ACTIVITY)

HS_PY_FUNCTIONS({"vm_properties", vm_properties, METH_O, NULL},
                {"vm_activity", vm_activity, METH_O, NULL},
                {"vm_identity", vm_identity, METH_O, NULL}, {"vm_state", vm_state, METH_O, NULL},
                {"vm_flags", vm_flags, METH_O, NULL},
                {"vm_named_flags", vm_named_flags, METH_VARARGS, NULL})
