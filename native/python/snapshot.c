#include "python/binding.h"

#include "snapshot/snapshot.h"

typedef struct {
    int fd;
    const char *name;
} destination;

static void write_to(hs_probe *p, const void *request, void *result) {
    const destination *file = request;
    hs_write_snapshot(p, file->fd, file->name);
}

static PyObject *write_snapshot(PyObject *module, PyObject *arguments) {
    PyObject *session;
    destination file;
    if (!PyArg_ParseTuple(arguments, "Oiy", &session, &file.fd, &file.name))
        return NULL;
    return hs_py_run(session, write_to, &file, NULL);
}

HS_PY_FUNCTIONS({"write_snapshot", write_snapshot, METH_VARARGS, NULL})
