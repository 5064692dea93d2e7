/* Debug files and profiles. hsprobe/layout.py decides which to use. */
#include "python/binding.h"

#include "base/text.h"
#include "layout/debug_file.h"
#include "layout/describe.h"
#include "layout/fit.h"
#include "layout/profile.h"

static const char MODULE[] = "hsprobe.layout", DESCRIPTIONS[] = "hsprobe.layout_report";

/* Borrows from a list of bytes objects that only the caller holds. */
static bool borrow_strings(PyObject *list, hs_arena *arena, hs_strings *strings) {
    hs_error error = {0};
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        const char *text = PyBytes_AsString(PyList_GetItem(list, i));
        if (!text)
            return false;
        HS_VEC_PUSH(arena, &error, strings, text);
    }
    return error.status == HS_OK || hs_py_raise(&error);
}

typedef struct {
    const char *library; /* NULL for the session's libjvm */
    hs_strings directories;
    int fetch;
} search;

typedef struct {
    const char *key, *path;
} debug_info;

HS_RECORD(DEBUG_INFO, debug_info, MODULE, "DebugInfo", HS_VALUE(debug_info, key),
          HS_PATH(debug_info, path));

static void search_debug_info(hs_probe *p, const void *request, void *result) {
    const search *where = request;
    debug_info *out = result;
    char build_id[HS_BUILD_ID_TEXT];
    HS_AUTO_IMAGE hs_image *image =
        where->library ? hs_image_open(where->library, &p->error) : NULL;
    hs_module *libjvm = where->library ? NULL : p->session->libjvm;
    if (!libjvm && !image)
        return;
    if (image)
        hs_image_build_id(image, build_id);
    hs_library library =
        libjvm ? (hs_library){libjvm->path, libjvm->build_id, hs_module_image(p->target, libjvm)}
               : (hs_library){image->path, build_id, image};
    out->key = hs_format(p, "%s", hs_build_key(p, library));
    out->path = hs_find_debug_file(p, library, where->directories);
    if (!out->path && where->fetch)
        out->path = hs_fetch_debug_file(p, library);
    if (out->path && libjvm)
        hs_module_use_debug_symbols(p->target, libjvm, out->path);
}

static PyObject *find_debug_info(PyObject *module, PyObject *arguments) {
    PyObject *subject, *directories;
    search where = {0};
    HS_AUTO_ARENA hs_arena arena = {0};
    if (!PyArg_ParseTuple(arguments, "OO!p", &subject, &PyList_Type, &directories, &where.fetch) ||
        !borrow_strings(directories, &arena, &where.directories))
        return NULL;
    if (PyBytes_Check(subject))
        where.library = PyBytes_AsString(subject);
    return hs_py_run_unpaused(where.library ? NULL : subject, search_debug_info, &where,
                              &DEBUG_INFO);
}

static void search_supplement(hs_probe *p, const void *request, void *result) {
    const search *where = request;
    *(debug_info *)result =
        (debug_info){.key = "", .path = hs_find_supplement(p, where->library, where->directories)};
}

static PyObject *find_supplement(PyObject *module, PyObject *arguments) {
    PyObject *directories;
    search where = {0};
    HS_AUTO_ARENA hs_arena arena = {0};
    if (!PyArg_ParseTuple(arguments, "yO!", &where.library, &PyList_Type, &directories) ||
        !borrow_strings(directories, &arena, &where.directories))
        return NULL;
    return hs_py_run_unpaused(NULL, search_supplement, &where, &DEBUG_INFO);
}

typedef struct {
    const char *origin, *text, *path;
    int exact;
} candidate;

static void supply(hs_probe *p, const void *request, void *result) {
    const candidate *profile = request;
    if (profile->path)
        hs_supply_profile_file(p, profile->origin, profile->path);
    else
        hs_supply_profile(p, profile->origin, profile->text, profile->exact);
}

static PyObject *supply_profile(PyObject *module, PyObject *arguments) {
    PyObject *session;
    candidate profile = {0};
    if (!PyArg_ParseTuple(arguments, "Oyyp", &session, &profile.origin, &profile.text,
                          &profile.exact))
        return NULL;
    return hs_py_run_unpaused(session, supply, &profile, NULL);
}

static PyObject *supply_profile_file(PyObject *module, PyObject *arguments) {
    PyObject *session;
    candidate profile = {0};
    if (!PyArg_ParseTuple(arguments, "Osy", &session, &profile.origin, &profile.path))
        return NULL;
    return hs_py_run_unpaused(session, supply, &profile, NULL);
}

HS_RECORD(FIELD, hs_described_field, DESCRIPTIONS, "Field", HS_VALUE(hs_described_field, name),
          HS_BITS(hs_described_field, offset), HS_VALUE(hs_described_field, size),
          HS_VALUE(hs_described_field, type), HS_VALUE(hs_described_field, source));
HS_RECORD(TYPE, hs_described_type, DESCRIPTIONS, "TypeLayout", HS_VALUE(hs_described_type, name),
          HS_VALUE(hs_described_type, size), HS_VALUES(hs_described_type, bases),
          HS_STRUCTS(hs_described_type, fields, FIELD), HS_PROBLEMS);

typedef struct {
    const char *name, *more;
} description;

static void describe(hs_probe *p, const void *request, void *result) {
    const description *wanted = request;
    hs_describe_type(p, wanted->name, wanted->more, result);
}

static PyObject *describe_type(PyObject *module, PyObject *arguments) {
    PyObject *session;
    description wanted;
    if (!PyArg_ParseTuple(arguments, "Oyz", &session, &wanted.name, &wanted.more))
        return NULL;
    return hs_py_run_unpaused(session, describe, &wanted, &TYPE);
}

HS_PY_FUNCTIONS({"describe_type", describe_type, METH_VARARGS, NULL},
                {"find_debug_info", find_debug_info, METH_VARARGS, NULL},
                {"find_supplement", find_supplement, METH_VARARGS, NULL},
                {"supply_profile", supply_profile, METH_VARARGS, NULL},
                {"supply_profile_file", supply_profile_file, METH_VARARGS, NULL})
