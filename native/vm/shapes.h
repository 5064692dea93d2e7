/* What a walk needs to know of each class, and reading an object's header with it.
 * Mirrors layout_helper (oops/klass.hpp) and OopMapBlock (oops/instanceKlass.hpp). */
#pragma once

#include "vm/objects.h"
#include "vm/window.h"

typedef enum {
    HS_INSTANCE,
    HS_MIRROR, /* a java.lang.Class, followed by its class's static fields */
    HS_STACK_CHUNK,
    HS_OBJECT_ARRAY,
    HS_PRIMITIVE_ARRAY,
} hs_shape_kind;

typedef struct {
    uint64_t klass;
    uint64_t bits;  /* as a header has it */
    uint32_t index; /* in hs_classes */
    uint32_t size;  /* of an instance, or of an array's header */
    uint8_t kind, log_element_size;
    char element_type; /* of a primitive array, as in a signature */
    /* False for a class that was unloaded, or is archived and unused. Java cannot see its objects.
     */
    bool loaded;
} hs_shape;

typedef struct {
    uint64_t address, size, length;
    const hs_shape *shape;
} hs_object;

typedef struct hs_shapes hs_shapes;

enum {
    HS_RECENT_SHAPE_BITS = 11,
    HS_LONGEST_HEADER = 24, /* of an array */
};

/* With what a walk needs first, so that it waits for one load less. */
typedef struct {
    uint64_t bits;
    const hs_shape *shape;
    uint32_t size;
    uint8_t kind, log_element_size;
} hs_recent_shape;

/* One thread's own. It makes no layout lookups, so any thread can use one. */
typedef struct {
    hs_object_model model;
    hs_shapes *shapes;
    hs_window window;
    uint32_t mirror_size_offset, chunk_size_offset;
    hs_error error;
    hs_recent_shape recent[1 << HS_RECENT_SHAPE_BITS];
} hs_reader;

/* NULL after an error. */
hs_reader *hs_reader_new(hs_probe *p);
void hs_reader_free(hs_reader **reader);
#define HS_AUTO_READER HS_CLEANUP(hs_reader_free)
/* The session's own, for a read or two. Leave no error in it. */
hs_reader *hs_shared_reader(hs_probe *p);

/* For the inline functions. Each sets the reader's error on failure. */
const hs_shape *hs_reader_learn(hs_reader *reader, uint64_t address, uint64_t class_bits);
uint64_t hs_reader_varying_size(hs_reader *reader, uint64_t address, const hs_shape *shape);

static inline bool hs_is_array(const hs_shape *shape) { return shape->kind >= HS_OBJECT_ARRAY; }

static inline uint64_t hs_array_size(const hs_reader *reader, const hs_shape *shape,
                                     uint64_t length) {
    return hs_align_up(shape->size + (length << shape->log_element_size), reader->model.alignment);
}

static inline uint64_t hs_class_bits(const hs_object_model *model, const unsigned char *header) {
    return model->compact_headers      ? hs_load64(header) >> model->mark_class_shift
           : model->compressed_classes ? hs_load32(header + model->class_offset)
                                       : hs_load64(header + model->class_offset);
}

/* It is that class's only if its `bits` are equal, and its `shape` is set. */
static inline hs_recent_shape *hs_recent_place(hs_reader *reader, uint64_t bits) {
    return &reader->recent[bits * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HS_RECENT_SHAPE_BITS)];
}

/* False, with the reader's error set, if no object starts there. */
HS_ALWAYS_INLINE bool hs_read_object(hs_reader *reader, uint64_t address, hs_object *out) {
    const hs_object_model *model = &reader->model;
    const unsigned char *header =
        hs_window_at(&reader->window, address, model->array_length_offset, &reader->error);
    if (!header)
        return false;
    uint64_t bits = hs_class_bits(model, header);
    const hs_recent_shape *recent = hs_recent_place(reader, bits);
    const hs_shape *shape = recent->shape;
    if (__builtin_expect(recent->bits != bits || !shape, 0) &&
        !(shape = hs_reader_learn(reader, address, bits)))
        return false;
    *out = (hs_object){.address = address, .size = shape->size, .shape = shape};
    if (shape->kind == HS_INSTANCE)
        return true;
    if (!hs_is_array(shape))
        return (out->size = hs_reader_varying_size(reader, address, shape)) != 0;
    out->length = hs_window_uint(&reader->window, address + model->array_length_offset,
                                 sizeof(uint32_t), &reader->error);
    out->size = hs_array_size(reader, shape, out->length);
    return reader->error.status == HS_OK;
}

bool hs_is_loaded(const hs_reader *reader, uint64_t klass);
/* Move the reader's error, if any, to the probe. False if there was one. */
bool hs_reader_report(hs_reader *reader, hs_probe *p);
/* For code that is not hot. Fails with HS_CORRUPT if no object starts there. */
hs_object hs_object_at(hs_probe *p, uint64_t address);
/* The class that a java.lang.Class stands for; 0 for a primitive type's. */
uint64_t hs_class_of_mirror(hs_probe *p, uint64_t mirror);
