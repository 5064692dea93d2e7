/* What the binding's files share. Each topic's file describes its records and lists its functions
 * with HS_PY_FUNCTIONS. */
#pragma once

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x03090000
#include <Python.h>

#include "layout/probe.h"

static inline void hs_py_release(PyObject **object) { Py_XDECREF(*object); }
#define HS_AUTO_PY HS_CLEANUP(hs_py_release)

/* A record describes how a C struct becomes a Python object: its class is called with one keyword
 * argument for each member. */
typedef enum {
    HS_PY_BOOL,
    HS_PY_UNSIGNED, /* None for a 64-bit HS_UNKNOWN */
    HS_PY_BITS,     /* 64 bits, all of them meant */
    HS_PY_SIGNED,
    HS_PY_DOUBLE,
    HS_PY_TEXT, /* from the target, in (modified) UTF-8; None for NULL */
    HS_PY_PATH,
    HS_PY_ADDRESS,
    HS_PY_OPTIONAL_ADDRESS, /* None for 0 */
    HS_PY_STRUCT,
    HS_PY_POINTER,  /* to a struct; None for NULL. One struct becomes one object. */
    HS_PY_PROBLEMS, /* the probe's */
} hs_py_kind;

typedef enum { HS_PY_ONE, HS_PY_TUPLE, HS_PY_LAZY, HS_PY_PACKED } hs_py_container;

typedef struct hs_py_record hs_py_record;

typedef struct {
    const char *name;
    size_t offset, size; /* `size` is one element's in an HS_VEC */
    hs_py_kind kind;
    hs_py_container container;
    const hs_py_record *record;
} hs_py_member;

struct hs_py_record {
    const char *module, *name;
    size_t size;
    const hs_py_member *members;
    size_t member_count;
};

/* The linker gathers every record here, so that a test can hold each against its class. */
#define HS_PY_LISTED __attribute__((used, section("hs_records")))

// clang-format off
#define HS_PY_KIND_OF(value) _Generic((value),                                                     \
    bool: HS_PY_BOOL, double: HS_PY_DOUBLE, const char *: HS_PY_TEXT,                              \
    int8_t: HS_PY_SIGNED, int16_t: HS_PY_SIGNED, int32_t: HS_PY_SIGNED, int64_t: HS_PY_SIGNED,     \
    uint8_t: HS_PY_UNSIGNED, uint16_t: HS_PY_UNSIGNED, uint32_t: HS_PY_UNSIGNED,                   \
    uint64_t: HS_PY_UNSIGNED)
#define HS_PY_ONE_(T, m, kind, record)                                                             \
    {#m, offsetof(T, m), sizeof(__typeof__(((T *)0)->m)), kind, HS_PY_ONE, record}
#define HS_PY_VEC_(T, m, kind, container, record)                                                  \
    {#m, offsetof(T, m), sizeof(__typeof__(*((T *)0)->m.items)), kind, container, record}

/* Members. HS_VALUE takes a bool, an integer, a double or a string. */
#define HS_VALUE(T, m) HS_PY_ONE_(T, m, HS_PY_KIND_OF(((T *)0)->m), NULL)
/* The same, where Python knows the member by another name. */
#define HS_VALUE_AS(T, m, name)                                                                    \
    {name, offsetof(T, m), sizeof(__typeof__(((T *)0)->m)), HS_PY_KIND_OF(((T *)0)->m), HS_PY_ONE}
#define HS_BITS(T, m) HS_PY_ONE_(T, m, HS_PY_BITS, NULL)
#define HS_PATH(T, m) HS_PY_ONE_(T, m, HS_PY_PATH, NULL)
#define HS_ADDRESS(T, m) HS_PY_ONE_(T, m, HS_PY_ADDRESS, NULL)
#define HS_OPTIONAL_ADDRESS(T, m) HS_PY_ONE_(T, m, HS_PY_OPTIONAL_ADDRESS, NULL)
#define HS_STRUCT(T, m, record) HS_PY_ONE_(T, m, HS_PY_STRUCT, &(record))
#define HS_POINTER(T, m, record) HS_PY_ONE_(T, m, HS_PY_POINTER, &(record))
/* An HS_VEC becomes a tuple. A lazy one becomes a sequence that converts each row when it is asked
 * for and keeps the probe's arena alive; its rows must not point into the session's caches. */
#define HS_VALUES(T, m) HS_PY_VEC_(T, m, HS_PY_KIND_OF(*((T *)0)->m.items), HS_PY_TUPLE, NULL)
#define HS_ADDRESSES(T, m) HS_PY_VEC_(T, m, HS_PY_ADDRESS, HS_PY_TUPLE, NULL)
#define HS_STRUCTS(T, m, record) HS_PY_VEC_(T, m, HS_PY_STRUCT, HS_PY_TUPLE, &(record))
#define HS_POINTERS(T, m, record) HS_PY_VEC_(T, m, HS_PY_POINTER, HS_PY_TUPLE, &(record))
#define HS_LAZY_STRUCTS(T, m, record) HS_PY_VEC_(T, m, HS_PY_STRUCT, HS_PY_LAZY, &(record))
/* An HS_VEC of 64-bit words as a memoryview of signed ones, which makes no object for each. */
#define HS_WORDS(T, m) HS_PY_VEC_(T, m, HS_PY_SIGNED, HS_PY_PACKED, NULL)
/* Every result has this one. */
#define HS_PROBLEMS {"problems", 0, 0, HS_PY_PROBLEMS, HS_PY_ONE, NULL}

#define HS_RECORD(variable, T, module, name, ...)                                                  \
    static const hs_py_member variable##_members[] = {__VA_ARGS__};                                \
    static const hs_py_record variable =                                                           \
        {module, name, sizeof(T), variable##_members, HS_COUNT(variable##_members)};               \
    HS_PY_LISTED static const hs_py_record *variable##_entry = &variable
// clang-format on

/* hsprobe.records.Location, for an hs_location. */
extern const hs_py_record hs_py_location;

/* Takes the probe's arena over. */
PyObject *hs_py_convert(hs_probe *p, const hs_py_record *record, const void *result);
PyObject *hs_py_text(const char *text);
/* Raise the exception for the error, unless Python has one pending. Always NULL. */
PyObject *hs_py_raise(const hs_error *error);

typedef void (*hs_py_work)(hs_probe *p, const void *request, void *result);

/* Run `work` on a zeroed result and convert that; None without a record. Meanwhile a live process
 * is paused, or a copy stands in for it, and the GIL is released. The work may run more than once:
 * in a rehearsal (see target/copy.h), and after the layouts that it needs have been loaded. */
PyObject *hs_py_run(PyObject *session, hs_py_work work, const void *request,
                    const hs_py_record *record);
/* The same without the pause, for work that reads nothing that changes. `session` is NULL for work
 * that has no target. */
PyObject *hs_py_run_unpaused(PyObject *session, hs_py_work work, const void *request,
                             const hs_py_record *record);

/* Defines `function(session)`, for METH_O, from `void walker(hs_probe *, T *)`. */
#define HS_PY_QUERY(function, walker, record)                                                      \
    static void function##_work(hs_probe *p, const void *request, void *result) {                  \
        (void)request;                                                                             \
        walker(p, result);                                                                         \
    }                                                                                              \
    static PyObject *function(PyObject *module, PyObject *session) {                               \
        (void)module;                                                                              \
        return hs_py_run(session, function##_work, NULL, &(record));                               \
    }

/* The same for `function(session, address)`, METH_VARARGS, from `walker(p, address, T *)`. */
#define HS_PY_ADDRESS_QUERY(function, walker, record)                                              \
    static void function##_work(hs_probe *p, const void *request, void *result) {                  \
        walker(p, *(const uint64_t *)request, result);                                             \
    }                                                                                              \
    static PyObject *function(PyObject *module, PyObject *arguments) {                             \
        PyObject *session;                                                                         \
        uint64_t address;                                                                          \
        if (!PyArg_ParseTuple(arguments, "Ok", &session, &address))                                \
            return NULL;                                                                           \
        return hs_py_run(session, function##_work, &address, &(record));                           \
    }

/* Adds PyMethodDef entries to the module. Once in a file. */
#define HS_PY_FUNCTIONS(...)                                                                       \
    __attribute__((constructor)) static void register_functions(void) {                            \
        static PyMethodDef functions[] = {__VA_ARGS__, {0}};                                       \
        hs_py_register(functions);                                                                 \
    }
void hs_py_register(PyMethodDef *functions);

/* For module.c. */
bool hs_py_add_session_type(PyObject *module);
bool hs_py_add_rows_type(PyObject *module);
