/* Reads the events of one finished chunk as Python values. hsprobe/jfr/events.py is its user. */
#include "python/binding.h"

#include "base/text.h"
#include "jfr/chunk.h"

static const char CAPSULE[] = "hsprobe.jfr.chunk";
/* Of constants within constants, as in the chain from a leaked object to its root. */
enum { DEEPEST_VALUE = 200 };

/* How a field's number becomes nanoseconds. */
typedef struct {
    int64_t factor; /* 0 for a plain number */
    bool is_ticks, is_timestamp, is_unsigned;
} unit;

typedef struct {
    hs_probe probe;
    hs_jfr_chunk chunk;
    PyObject *bytes;
    PyObject *classes; /* by a type's index: the class of its values, or None */
    hs_map names;      /* by field */
    hs_map values;     /* by constant; None while it is being read */
    unit **units;      /* by type and field */
} reader;

static void release_all(hs_map *objects) {
    for (size_t i = 0; i < objects->capacity; i++)
        Py_XDECREF((PyObject *)objects->slots[i].value);
    hs_map_free(objects);
}

static void free_reader(PyObject *capsule) {
    reader *r = PyCapsule_GetPointer(capsule, CAPSULE);
    release_all(&r->names);
    release_all(&r->values);
    Py_XDECREF(r->classes);
    Py_DECREF(r->bytes);
    hs_jfr_close_chunk(&r->chunk);
    hs_probe_end(&r->probe);
    free(r);
}

static unit unit_of(const hs_jfr_metadata *metadata, const hs_jfr_field *field) {
    static const struct {
        const char *name;
        int64_t nanos;
    } UNITS[] = {{"TICKS", 1},
                 {"NANOSECONDS", 1},
                 {"MICROSECONDS", 1000},
                 {"MILLISECONDS", 1000000},
                 {"MILLISECONDS_SINCE_EPOCH", 1000000},
                 {"SECONDS", 1000000000}};
    const char *stamp = hs_jfr_annotation(metadata, field->element, "jdk.jfr.Timestamp");
    const char *name =
        stamp ? stamp : hs_jfr_annotation(metadata, field->element, "jdk.jfr.Timespan");
    unit found = {.is_ticks = hs_equal(name, "TICKS"),
                  .is_timestamp = stamp != NULL,
                  .is_unsigned = hs_jfr_annotation(metadata, field->element, "jdk.jfr.Unsigned")};
    for (size_t i = 0; i < HS_COUNT(UNITS); i++)
        if (hs_equal(UNITS[i].name, name))
            found.factor = UNITS[i].nanos;
    return found;
}

static PyObject *read_integer(const reader *r, hs_jfr_in *in, hs_jfr_kind kind, unit how) {
    uint64_t bits = kind == HS_JFR_BYTE ? hs_jfr_big_endian(in, 1) : hs_jfr_number(in);
    unsigned spare = kind == HS_JFR_BYTE    ? 56
                     : kind == HS_JFR_SHORT ? 48
                     : kind == HS_JFR_INT   ? 32
                                            : 0;
    int64_t value = (int64_t)(bits << spare) >> spare, nanos;
    const hs_jfr_clock *clock = &r->chunk.header.clock;
    /* The most negative value stands for none. */
    if (value == INT64_MIN || (kind == HS_JFR_INT && value == INT32_MIN && !how.is_unsigned))
        Py_RETURN_NONE;
    if (how.is_ticks)
        return PyLong_FromLongLong(
            (how.is_timestamp ? hs_jfr_time : hs_jfr_duration)(clock, value));
    if (how.factor)
        return PyLong_FromLongLong(!__builtin_mul_overflow(value, how.factor, &nanos) ? nanos
                                   : value < 0                                        ? INT64_MIN
                                                                                      : INT64_MAX);
    return how.is_unsigned ? PyLong_FromUnsignedLongLong(bits << spare >> spare)
                           : PyLong_FromLongLong(value);
}

static PyObject *read_real(hs_jfr_in *in, hs_jfr_kind kind) {
    union {
        uint64_t bits;
        float single;
        double real;
    } value = {hs_jfr_big_endian(in, kind == HS_JFR_FLOAT ? sizeof(float) : sizeof(double))};
    return PyFloat_FromDouble(kind == HS_JFR_FLOAT ? value.single : value.real);
}

static PyObject *read_value(reader *r, hs_jfr_in *in, const hs_jfr_type *type, unit how, int depth);

static PyObject *read_constant(reader *r, const hs_jfr_type *type, uint64_t id, int depth) {
    const hs_jfr_constant *constant = hs_jfr_constant_of(&r->chunk.pools, type, id);
    if (!constant || depth > DEEPEST_VALUE)
        Py_RETURN_NONE;
    PyObject *value = hs_map_get(&r->values, (uintptr_t)constant);
    if (!value) {
        if (!hs_map_put(&r->values, (uintptr_t)constant, Py_None, &(hs_error){0}))
            return PyErr_NoMemory();
        Py_INCREF(Py_None);
        hs_jfr_in in = hs_jfr_reading(constant->value);
        value = read_value(r, &in, type, (unit){0}, depth + 1);
        void **place = value ? hs_map_place(&r->values, (uintptr_t)constant, &(hs_error){0}) : NULL;
        if (!place)
            return value;
        Py_DECREF(Py_None);
        *place = value;
        /* Only a class loader is shown with its id. */
        HS_AUTO_PY PyObject *number =
            hs_equal(type->name, "jdk.types.ClassLoader") && PyDict_Check(value)
                ? PyLong_FromUnsignedLongLong(id)
                : NULL;
        if (number && PyDict_SetItemString(value, "id", number) < 0)
            return NULL;
    }
    Py_INCREF(value);
    return value;
}

static PyObject *read_text(reader *r, hs_jfr_in *in, const hs_jfr_type *type, int depth) {
    hs_jfr_string string = hs_jfr_read_string(in);
    if (string.form == HS_JFR_POOLED)
        return read_constant(r, type, string.id, depth);
    HS_AUTO_PROBE hs_probe scratch = hs_probe_begin(NULL);
    const char *text = hs_jfr_text(&scratch, string);
    return hs_ok(&scratch) ? hs_py_text(text) : PyErr_NoMemory();
}

static PyObject *read_one(reader *r, hs_jfr_in *in, const hs_jfr_field *field, unit how,
                          int depth) {
    return field->is_pooled ? read_constant(r, field->type, hs_jfr_number(in), depth)
                            : read_value(r, in, field->type, how, depth + 1);
}

static PyObject *read_field(reader *r, hs_jfr_in *in, const hs_jfr_type *type, size_t index,
                            int depth) {
    const hs_jfr_field *field = &type->fields.items[index];
    unit how = r->units[type->index][index];
    if (!field->is_array)
        return read_one(r, in, field, how, depth);
    Py_ssize_t count = (Py_ssize_t)hs_jfr_count(in);
    PyObject *items = PyTuple_New(count);
    for (Py_ssize_t i = 0; items && i < count; i++) {
        PyObject *item = read_one(r, in, field, how, depth);
        if (!item || PyTuple_SetItem(items, i, item) < 0)
            Py_CLEAR(items);
    }
    return items;
}

static PyObject *read_struct(reader *r, hs_jfr_in *in, const hs_jfr_type *type, int depth) {
    PyObject *class = PyList_GetItem(r->classes, (Py_ssize_t)type->index);
    PyObject *record = class ? PyObject_CallObject(class, NULL) : NULL;
    for (size_t i = 0; record && i < type->fields.count; i++) {
        HS_AUTO_PY PyObject *value = read_field(r, in, type, i, depth);
        PyObject *name = hs_map_get(&r->names, (uintptr_t)&type->fields.items[i]);
        if (!value || PyDict_SetItem(record, name, value) < 0)
            Py_CLEAR(record);
    }
    return record;
}

/* The scan has shown that the bytes hold a value of the type. */
static PyObject *read_value(reader *r, hs_jfr_in *in, const hs_jfr_type *type, unit how,
                            int depth) {
    switch (type->kind) {
    case HS_JFR_STRUCT:
        return type->is_simple ? read_field(r, in, type, 0, depth)
                               : read_struct(r, in, type, depth);
    case HS_JFR_STRING:
        return read_text(r, in, type, depth);
    case HS_JFR_BOOLEAN:
        return PyBool_FromLong(hs_jfr_big_endian(in, 1) != 0);
    case HS_JFR_CHAR:
        return PyUnicode_FromOrdinal((uint16_t)hs_jfr_number(in));
    case HS_JFR_FLOAT:
    case HS_JFR_DOUBLE:
        return read_real(in, type->kind);
    default:
        return read_integer(r, in, type->kind, how);
    }
}

/* (name, type name, {annotation: value}) */
static PyObject *describe_field(reader *r, const hs_jfr_field *field) {
    static const char *const ANNOTATIONS[] = {"jdk.jfr.Timestamp",  "jdk.jfr.Timespan",
                                              "jdk.jfr.Percentage", "jdk.jfr.DataAmount",
                                              "jdk.jfr.Frequency",  "jdk.jfr.MemoryAddress"};
    PyObject *name = hs_py_text(field->name);
    if (name && !hs_map_put(&r->names, (uintptr_t)field, name, &(hs_error){0}))
        Py_CLEAR(name);
    HS_AUTO_PY PyObject *annotations = name ? PyDict_New() : NULL;
    for (size_t i = 0; annotations && i < HS_COUNT(ANNOTATIONS); i++) {
        const char *text = hs_jfr_annotation(&r->chunk.metadata, field->element, ANNOTATIONS[i]);
        HS_AUTO_PY PyObject *value = text ? hs_py_text(text) : NULL;
        if (text && (!value || PyDict_SetItemString(annotations, ANNOTATIONS[i], value) < 0))
            return NULL;
    }
    return annotations ? Py_BuildValue("(ONO)", name, hs_py_text(field->type->name), annotations)
                       : PyErr_NoMemory();
}

static PyObject *class_for(reader *r, const hs_jfr_type *type, PyObject *make_class) {
    unit *units = r->units[type->index] =
        hs_alloc(&r->probe, type->fields.count + 1, sizeof *units);
    HS_AUTO_PY PyObject *fields = units ? PyList_New(0) : PyErr_NoMemory();
    for (size_t i = 0; units && fields && i < type->fields.count; i++) {
        units[i] = unit_of(&r->chunk.metadata, &type->fields.items[i]);
        HS_AUTO_PY PyObject *field = describe_field(r, &type->fields.items[i]);
        if (!field || PyList_Append(fields, field) < 0)
            return NULL;
    }
    return fields
               ? PyObject_CallFunction(make_class, "KNO", type->id, hs_py_text(type->name), fields)
               : NULL;
}

/* (bytes, make_class), where make_class(id, name, fields) gives a subclass of dict. */
static PyObject *jfr_open_chunk(PyObject *module, PyObject *arguments) {
    PyObject *bytes, *make_class;
    if (!PyArg_ParseTuple(arguments, "SO", &bytes, &make_class))
        return NULL;
    reader *r = calloc(1, sizeof *r);
    PyObject *capsule = r ? PyCapsule_New(r, CAPSULE, free_reader) : PyErr_NoMemory();
    if (!r || !capsule) {
        free(r);
        return NULL;
    }
    Py_INCREF(bytes);
    *r = (reader){.probe = hs_probe_begin(NULL), .bytes = bytes};
    hs_jfr_open_chunk(
        &r->probe,
        (hs_jfr_span){(const uint8_t *)PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes)},
        &r->chunk);
    r->units = hs_alloc(&r->probe, r->chunk.metadata.types.count + 1, sizeof(unit *));
    r->classes = hs_ok(&r->probe) ? PyList_New(0) : hs_py_raise(&r->probe.error);
    for (size_t i = 0; r->classes && i < r->chunk.metadata.types.count; i++) {
        HS_AUTO_PY PyObject *class = class_for(r, r->chunk.metadata.types.items[i], make_class);
        if (!class || PyList_Append(r->classes, class) < 0)
            Py_CLEAR(r->classes);
    }
    HS_AUTO_PY PyObject *owned = capsule;
    return r->classes ? Py_BuildValue("(OO)", owned, r->chunk.is_sound ? Py_True : Py_False) : NULL;
}

/* `ids` is a list, or None for all. */
static bool fill_set(PyObject *ids, hs_map *set, const hs_map **filter) {
    *filter = ids == Py_None ? NULL : set;
    for (Py_ssize_t i = 0; *filter && i < PyList_Size(ids) && !PyErr_Occurred(); i++) {
        uint64_t id = PyLong_AsUnsignedLongLong(PyList_GetItem(ids, i));
        if (id && !hs_map_put(set, id, set, &(hs_error){0}))
            PyErr_NoMemory();
    }
    return !PyErr_Occurred();
}

/* Gives the matches as bytes. */
static PyObject *jfr_select(PyObject *module, PyObject *arguments) {
    PyObject *capsule, *types, *threads;
    hs_jfr_filter filter;
    if (!PyArg_ParseTuple(arguments, "OOOllk", &capsule, &types, &threads, &filter.since,
                          &filter.until, &filter.count))
        return NULL;
    const reader *r = PyCapsule_GetPointer(capsule, CAPSULE);
    HS_AUTO_MAP hs_map type_ids = {0};
    HS_AUTO_MAP hs_map thread_ids = {0};
    if (!r || !fill_set(types, &type_ids, &filter.type_ids) ||
        !fill_set(threads, &thread_ids, &filter.thread_ids))
        return NULL;
    HS_AUTO_PROBE hs_probe probe = hs_probe_begin(NULL);
    hs_jfr_matches matches = hs_jfr_select(&probe, &r->chunk, &filter);
    uint64_t *offsets = hs_alloc(&probe, matches.count + 1, sizeof *offsets);
    if (!offsets || !hs_ok(&probe))
        return hs_py_raise(&probe.error);
    for (size_t i = 0; i < matches.count; i++)
        offsets[i] = matches.items[i].offset;
    return PyBytes_FromStringAndSize((char *)offsets,
                                     (Py_ssize_t)(matches.count * sizeof *offsets));
}

static PyObject *jfr_read_event(PyObject *module, PyObject *arguments) {
    PyObject *capsule;
    uint64_t offset;
    reader *r = PyArg_ParseTuple(arguments, "Ok", &capsule, &offset)
                    ? PyCapsule_GetPointer(capsule, CAPSULE)
                    : NULL;
    if (!r)
        return NULL;
    hs_jfr_scan scan = hs_jfr_scan_chunk(&r->chunk);
    scan.rest = hs_jfr_frame_at(hs_jfr_from(r->chunk.bytes, offset)).whole;
    hs_jfr_record event = hs_jfr_next(&scan);
    if (event.kind != HS_JFR_EVENT)
        return PyErr_Format(PyExc_ValueError, "no event begins at offset %lu", offset);
    hs_jfr_in in = hs_jfr_reading(event.frame.body);
    return read_struct(r, &in, event.type, 0);
}

/* {id: value} of every constant of the named type. */
static PyObject *jfr_read_constants(PyObject *module, PyObject *arguments) {
    PyObject *capsule;
    const char *name;
    reader *r = PyArg_ParseTuple(arguments, "Os", &capsule, &name)
                    ? PyCapsule_GetPointer(capsule, CAPSULE)
                    : NULL;
    const hs_jfr_type *type = r ? hs_jfr_type_named(&r->chunk.metadata, name) : NULL;
    PyObject *all = r ? PyDict_New() : NULL;
    const hs_map *pool = type ? &r->chunk.pools.by_type[type->index] : NULL;
    for (size_t i = 0; all && pool && i < pool->capacity; i++) {
        const hs_jfr_constant *constant = pool->slots[i].value;
        HS_AUTO_PY PyObject *id = constant ? PyLong_FromUnsignedLongLong(constant->id) : NULL;
        HS_AUTO_PY PyObject *value = id ? read_constant(r, type, constant->id, 0) : NULL;
        if (constant && (!value || PyDict_SetItem(all, id, value) < 0))
            Py_CLEAR(all);
    }
    return all;
}

HS_PY_FUNCTIONS({"jfr_open_chunk", jfr_open_chunk, METH_VARARGS, NULL},
                {"jfr_select", jfr_select, METH_VARARGS, NULL},
                {"jfr_read_event", jfr_read_event, METH_VARARGS, NULL},
                {"jfr_read_constants", jfr_read_constants, METH_VARARGS, NULL})
