/* hsprobe._core.Session, and running work on one. */
#include "python/session.h"

#include "base/text.h"
#include "layout/session.h"
#include "target/copy.h"
#include "target/process.h"
#include "target/registers.h"
#include "vm/phase.h"

typedef struct {
    PyObject ob_base;
    hs_session *session; /* NULL once closed */
    PyObject *read_remote;
    PyObject *layouts;   /* its `load` is called when a walker first needs more than VMStructs */
    PyObject *pauser;    /* of a running process: a weak reference to its Pauser */
    hs_problems caveats; /* hold for every answer; in the target's arena */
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

/* Whatever the work made of a file that shrank beneath it, that is the cause to give. */
static void add_caveats(hs_probe *p, const session_object *self, bool is_answer) {
    hs_error cause = p->error, shrinkage = {0};
    if (cause.status == HS_CORRUPT && p->target->missing_file) {
        p->error.status = HS_OK;
        hs_error_at(&p->error, HS_UNREADABLE, cause.address, "%s, perhaps because %s",
                    cause.message, p->target->missing_file->refusal);
    }
    if (!hs_target_is_intact(p->target, &shrinkage))
        p->error = shrinkage;
    HS_EACH (module, &p->target->modules)
        if (is_answer && (*module)->ran_short)
            hs_add_problem(p, hs_format(p, "the symbols of %s", hs_base_name((*module)->path)),
                           (*module)->refusal, 0);
    for (size_t i = 0; is_answer && i < self->caveats.count; i++)
        HS_PUSH(p, &p->problems, self->caveats.items[i]);
}

static PyObject *attempt(session_object *self, hs_py_work work, const void *request,
                         const hs_py_record *record, bool pause, hs_error *error) {
    HS_GUARD_IMAGES;
    hs_session *session = self ? self->session : NULL;
    HS_AUTO_PROBE hs_probe probe = hs_probe_begin(session);
    probe.watcher = watch;
    void *result = hs_alloc(&probe, 1, record ? record->size : 1);
    /* The debugger reads a remote target, in Python. */
    PyThreadState *thread = self && self->read_remote ? NULL : PyEval_SaveThread();
    bool paused = pause && result && hs_session_pause(session, &probe.error);
    if (hs_ok(&probe))
        work(&probe, request, result);
    if (paused)
        hs_explain_by_phase(&probe);
    /* The process runs on at once, but the result may point into the caches until converted. */
    bool stale = paused && hs_target_resume(session->target);
    if (thread)
        PyEval_RestoreThread(thread);
    if (self)
        add_caveats(&probe, self, pause);
    *error = probe.error;
    PyObject *object = NULL;
    if (session && session->target->copy && session->target->copy->has_missed &&
        (pause || !hs_ok(&probe)) && !PyErr_Occurred())
        Py_XDECREF(call_hook("start_over", PyTuple_New(0)));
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
        if (result || error.status != HS_NEEDS_LAYOUT || loaded || !self->layouts)
            return result ? result : hs_py_raise(&error);
        HS_AUTO_PY PyObject *done = PyObject_CallMethod(self->layouts, "load", NULL);
        if (!done)
            return NULL;
    }
}

typedef struct {
    PyObject *session;
    hs_py_work work;
    const void *request;
    const hs_py_record *record;
} pending_call;

static PyObject *run_pending(PyObject *capsule, PyObject *unused) {
    const pending_call *call = PyCapsule_GetContext(capsule);
    return call ? run(call->session, call->work, call->request, call->record, true)
                : refuse("that call has ended");
}

PyObject *hs_py_run(PyObject *session, hs_py_work work, const void *request,
                    const hs_py_record *record) {
    const session_object *self = usable(session);
    if (!self)
        return NULL;
    const hs_target *target = self->session->target;
    bool has_moment = !self->pauser || target->pauses || hs_copy_stands_in(target);
    HS_AUTO_PY PyObject *pauser = has_moment ? NULL : PyObject_CallObject(self->pauser, NULL);
    if (!pauser || pauser == Py_None)
        return run(session, work, request, record, true);
    static PyMethodDef method = {"call", run_pending, METH_NOARGS, NULL};
    pending_call call = {session, work, request, record};
    HS_AUTO_PY PyObject *capsule = PyCapsule_New(&method, NULL, NULL);
    HS_AUTO_PY PyObject *function = capsule ? PyCFunction_New(&method, capsule) : NULL;
    if (!function)
        return NULL;
    PyCapsule_SetContext(capsule, &call);
    PyObject *result = PyObject_CallMethod(pauser, "briefly", "O", function);
    PyCapsule_SetContext(capsule, NULL); /* a traceback may keep the function */
    return result;
}

PyObject *hs_py_run_unpaused(PyObject *session, hs_py_work work, const void *request,
                             const hs_py_record *record) {
    return run(session, work, request, record, false);
}

PyObject *hs_py_session(hs_session *session, hs_problems caveats, PyObject *read_remote) {
    session_object *self = (session_object *)PyType_GenericAlloc((PyTypeObject *)session_type, 0);
    if (!self) {
        hs_session_close(session);
        return NULL;
    }
    Py_XINCREF(read_remote);
    self->session = session;
    self->caveats = caveats;
    self->read_remote = read_remote;
    return (PyObject *)self;
}

static PyObject *session_caveats(PyObject *object, PyObject *unused) {
    const session_object *self = usable(object);
    PyObject *list = self ? PyList_New(0) : NULL;
    for (size_t i = 0; list && i < self->caveats.count; i++) {
        const hs_problem *caveat = &self->caveats.items[i];
        HS_AUTO_PY PyObject *pair = Py_BuildValue("(sN)", caveat->what, hs_py_text(caveat->cause));
        if (!pair || PyList_Append(list, pair) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *session_set_threads(PyObject *object, PyObject *threads) {
    const session_object *self = usable(object);
    if (!self)
        return NULL;
    hs_error error = {0};
    hs_target *target = self->session->target;
    target->threads.count = 0;
    for (Py_ssize_t i = 0; i < PyList_Size(threads); i++) {
        int tid;
        hs_gregset gregset = {0};
        const char *registers;
        Py_ssize_t size;
        if (!PyArg_ParseTuple(PyList_GetItem(threads, i), "iy#", &tid, &registers, &size))
            return NULL;
        memcpy(&gregset, registers, hs_min((size_t)size, sizeof gregset));
        hs_add_live_thread(target, tid, &gregset, &error);
    }
    hs_complete_registers(target);
    hs_drop_caches(self->session);
    return error.status || PyErr_Occurred() ? hs_py_raise(&error) : hs_py_text(NULL);
}

static PyObject *session_set_layouts(PyObject *object, PyObject *layouts) {
    session_object *self = (session_object *)object;
    Py_INCREF(layouts);
    Py_XDECREF(self->layouts);
    self->layouts = layouts;
    Py_RETURN_NONE;
}

static PyObject *session_set_pauser(PyObject *object, PyObject *pauser) {
    session_object *self = (session_object *)object;
    Py_INCREF(pauser);
    Py_XDECREF(self->pauser);
    self->pauser = pauser;
    Py_RETURN_NONE;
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
    Py_XDECREF(self->layouts);
    Py_XDECREF(self->pauser);
    PyTypeObject *type = Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

bool hs_py_add_session_type(PyObject *module) {
    static PyMethodDef methods[] = {{"pause", session_pause, METH_NOARGS, NULL},
                                    {"resume", session_resume, METH_NOARGS, NULL},
                                    {"close", session_close, METH_NOARGS, NULL},
                                    {"caveats", session_caveats, METH_NOARGS, NULL},
                                    {"set_layouts", session_set_layouts, METH_O, NULL},
                                    {"set_pauser", session_set_pauser, METH_O, NULL},
                                    {"set_threads", session_set_threads, METH_O, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_dealloc, session_free}, {0}};
    static PyType_Spec spec = {"hsprobe._core.Session", sizeof(session_object), 0,
                               Py_TPFLAGS_DEFAULT, slots};
    session_type = PyType_FromSpec(&spec);
    return session_type && PyObject_SetAttrString(module, "Session", session_type) == 0;
}
