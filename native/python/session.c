/* hsprobe._core.Session, and running work on one. */
#include "python/binding.h"

#include "gc/collector.h"
#include "layout/session.h"
#include "target/core.h"
#include "target/process.h"
#include "target/remote.h"
#include "vm/cds.h"

typedef struct {
    PyObject ob_base;
    hs_session *session; /* NULL once closed */
    PyObject *read_remote;
    bool busy;
    unsigned long pausing_thread;
} session_object;

static PyObject *session_type;

static PyObject *refuse(const char *message) {
    hs_error error = {0};
    hs_error_set(&error, HS_BAD_INPUT, "%s", message);
    return hs_py_raise(&error);
}

/* A session has one user at a time, and ptrace ties a pause to the thread that began it. */
static session_object *usable(PyObject *object) {
    session_object *self = (session_object *)object;
    if ((PyObject *)Py_TYPE(object) != session_type)
        PyErr_SetString(PyExc_TypeError, "expected a Session");
    else if (!self->session)
        refuse("this JVM is closed, or has run on in the debugger. Open it again");
    else if (self->busy ||
             (self->session->target->pauses && self->pausing_thread != PyThread_get_thread_ident()))
        refuse("this JVM is in use by another thread. Open it once for each thread");
    else
        return self;
    return NULL;
}

/* The Python side keeps its state by session, so that no cycle runs through this object. */
static PyObject *call_hook(const char *name, PyObject *arguments) {
    HS_AUTO_PY PyObject *owned = arguments;
    HS_AUTO_PY PyObject *module = owned ? PyImport_ImportModule("hsprobe._hooks") : NULL;
    HS_AUTO_PY PyObject *hook = module ? PyObject_GetAttrString(module, name) : NULL;
    return hook ? PyObject_CallObject(hook, owned) : NULL;
}

/* Running Python code also lets the host deliver Ctrl-C, each in its own way. */
static bool watch(void *context, const char *task, uint64_t done, uint64_t total) {
    (void)context;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer = PyErr_Occurred() || PyErr_CheckSignals()
                           ? NULL
                           : call_hook("progress", Py_BuildValue("(zKK)", task, done, total));
    Py_XDECREF(answer);
    PyGILState_Release(state);
    return answer != NULL;
}

static PyObject *attempt(session_object *self, hs_py_work work, const void *request,
                         const hs_py_record *record, bool pause, hs_error *error) {
    hs_session *session = self ? self->session : NULL;
    HS_AUTO_PROBE hs_probe probe = hs_probe_begin(session);
    probe.watcher = watch;
    void *result = hs_alloc(&probe, 1, record ? record->size : 1);
    /* The debugger reads a remote target, in Python. */
    PyThreadState *thread = self && self->read_remote ? NULL : PyEval_SaveThread();
    bool paused = pause && result && hs_session_pause(session, &probe.error);
    if (hs_ok(&probe))
        work(&probe, request, result);
    /* The process runs on at once, but the result may point into the caches until converted. */
    bool stale = paused && hs_target_resume(session->target);
    if (thread)
        PyEval_RestoreThread(thread);
    *error = probe.error;
    PyObject *object = NULL;
    if (hs_ok(&probe) && !PyErr_Occurred())
        object = record ? hs_py_convert(&probe, record, result) : hs_py_text(NULL);
    if (stale)
        hs_drop_caches(session);
    return object;
}

static PyObject *run(PyObject *object, hs_py_work work, const void *request,
                     const hs_py_record *record, bool pause) {
    hs_error error;
    if (!object) {
        PyObject *result = attempt(NULL, work, request, record, false, &error);
        return result ? result : hs_py_raise(&error);
    }
    for (bool loaded = false;; loaded = true) {
        session_object *self = usable(object);
        if (!self)
            return NULL;
        self->busy = true;
        PyObject *result = attempt(self, work, request, record, pause, &error);
        self->busy = false;
        if (result || error.status != HS_NEEDS_LAYOUT || loaded)
            return result ? result : hs_py_raise(&error);
        HS_AUTO_PY PyObject *done = call_hook("load_layouts", Py_BuildValue("(O)", object));
        if (!done)
            return NULL;
    }
}

PyObject *hs_py_run(PyObject *session, hs_py_work work, const void *request,
                    const hs_py_record *record) {
    return run(session, work, request, record, true);
}

PyObject *hs_py_run_unpaused(PyObject *session, hs_py_work work, const void *request,
                             const hs_py_record *record) {
    return run(session, work, request, record, false);
}

static PyObject *wrap(hs_target *target, PyObject *read_remote, hs_error *error) {
    hs_session *session = target ? hs_session_open(target, error) : NULL;
    if (!session)
        return hs_py_raise(error);
    session_object *self = (session_object *)PyType_GenericAlloc((PyTypeObject *)session_type, 0);
    if (!self) {
        hs_session_close(session);
        return NULL;
    }
    hs_install_read_barrier(session);
    HS_AUTO_PROBE hs_probe probe = hs_probe_begin(session);
    hs_vouch_for_cds(&probe);
    Py_XINCREF(read_remote);
    self->session = session;
    self->read_remote = read_remote;
    return (PyObject *)self;
}

static PyObject *open_core(PyObject *module, PyObject *arguments) {
    HS_AUTO_PY PyObject *path = NULL;
    if (!PyArg_ParseTuple(arguments, "O&", PyUnicode_FSConverter, &path))
        return NULL;
    hs_error error = {0};
    return wrap(hs_open_core(PyBytes_AsString(path), &error), NULL, &error);
}

static PyObject *open_process(PyObject *module, PyObject *arguments) {
    int pid, held;
    if (!PyArg_ParseTuple(arguments, "ip", &pid, &held))
        return NULL;
    hs_error error = {0};
    return wrap(hs_open_process(pid, held, &error), NULL, &error);
}

static hs_status read_through_python(void *read, uint64_t address, void *buffer, size_t size) {
    HS_AUTO_PY PyObject *bytes =
        PyErr_Occurred() ? NULL : PyObject_CallFunction(read, "Kn", address, (Py_ssize_t)size);
    if (!bytes)
        return HS_INTERRUPTED; /* the exception stays pending */
    if (!PyBytes_Check(bytes) || (size_t)PyBytes_Size(bytes) != size)
        return HS_UNREADABLE;
    memcpy(buffer, PyBytes_AsString(bytes), size);
    return HS_OK;
}

static bool add_remote_files(hs_target *target, PyObject *files, hs_error *error) {
    for (Py_ssize_t i = 0; i < PyList_Size(files); i++) {
        unsigned long long start, end, offset;
        HS_AUTO_PY PyObject *path = NULL;
        if (!PyArg_ParseTuple(PyList_GetItem(files, i), "KKKO&", &start, &end, &offset,
                              PyUnicode_FSConverter, &path))
            return false;
        hs_target_add_file(
            target, (hs_file_mapping){start, end, offset, PyBytes_AsString(path), NULL}, error);
    }
    hs_target_sort_lists(target);
    return error->status == HS_OK;
}

static PyObject *open_remote(PyObject *module, PyObject *arguments) {
    int pid;
    PyObject *read, *files;
    if (!PyArg_ParseTuple(arguments, "iOO!", &pid, &read, &PyList_Type, &files))
        return NULL;
    hs_error error = {0};
    hs_target *target = hs_open_remote(pid, read_through_python, read, &error);
    if (target && !add_remote_files(target, files, &error)) {
        hs_target_close(target);
        target = NULL;
    }
    return wrap(target, read, &error);
}

static PyObject *session_pause(PyObject *object, PyObject *unused) {
    session_object *self = usable(object);
    hs_error error = {0};
    if (!self || !hs_session_pause(self->session, &error))
        return hs_py_raise(&error);
    self->pausing_thread = PyThread_get_thread_ident();
    Py_RETURN_NONE;
}

static PyObject *session_resume(PyObject *object, PyObject *unused) {
    session_object *self = (session_object *)object;
    if (self->session && !usable(object))
        return NULL;
    if (self->session)
        hs_session_resume(self->session);
    Py_RETURN_NONE;
}

static PyObject *session_close(PyObject *object, PyObject *unused) {
    session_object *self = (session_object *)object;
    if (self->session && !usable(object))
        return NULL;
    hs_session_close(self->session);
    self->session = NULL;
    Py_CLEAR(self->read_remote);
    Py_RETURN_NONE;
}

static void session_free(PyObject *object) {
    session_object *self = (session_object *)object;
    hs_session_close(self->session);
    Py_XDECREF(self->read_remote);
    PyTypeObject *type = Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

bool hs_py_add_session_type(PyObject *module) {
    static PyMethodDef methods[] = {{"pause", session_pause, METH_NOARGS, NULL},
                                    {"resume", session_resume, METH_NOARGS, NULL},
                                    {"close", session_close, METH_NOARGS, NULL},
                                    {0}};
    static PyMethodDef openers[] = {{"open_core", open_core, METH_VARARGS, NULL},
                                    {"open_process", open_process, METH_VARARGS, NULL},
                                    {"open_remote", open_remote, METH_VARARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_dealloc, session_free}, {0}};
    static PyType_Spec spec = {"hsprobe._core.Session", sizeof(session_object), 0,
                               Py_TPFLAGS_DEFAULT, slots};
    session_type = PyType_FromSpec(&spec);
    return session_type && PyObject_SetAttrString(module, "Session", session_type) == 0 &&
           PyModule_AddFunctions(module, openers) == 0;
}
