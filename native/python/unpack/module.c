/* hsprobe._unpack. It is an extension of its own, since libarchive and what that needs would
 * lengthen every start. */
#include "python/binding.h"

#include "unpack/unpack.h"

static bool report(uint64_t done, uint64_t total) {
    HS_AUTO_PY PyObject *hooks =
        PyErr_CheckSignals() ? NULL : PyImport_ImportModule("hsprobe._hooks");
    HS_AUTO_PY PyObject *answer =
        hooks ? PyObject_CallMethod(hooks, "progress", "sKK", "Unpacking the core", done, total)
              : NULL;
    return answer != NULL;
}

/* Gives the error and the damage, each a message or None. */
static PyObject *unpack_core(PyObject *module, PyObject *arguments) {
    hs_unpacking job = {.progress = report};
    if (!PyArg_ParseTuple(arguments, "iiyy", &job.source, &job.sink, &job.name, &job.place))
        return NULL;
    hs_error error = {0};
    hs_unpack_core(&job, &error);
    return PyErr_Occurred() ? NULL
                            : Py_BuildValue("(yy)", error.status ? error.message : NULL,
                                            job.damage.status ? job.damage.message : NULL);
}

PyMODINIT_FUNC PyInit__unpack(void); // NOLINT(bugprone-reserved-identifier)

PyMODINIT_FUNC PyInit__unpack(void) { // NOLINT(bugprone-reserved-identifier)
    static PyMethodDef functions[] = {{"unpack_core", unpack_core, METH_VARARGS, NULL}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "hsprobe._unpack",
                                     .m_size = -1, .m_methods = functions};
    return PyModule_Create(&definition);
}
