/* What the parts of the HPROF writer share. */
#pragma once

#include "export/stream.h"
#include "heap/barrier.h"

enum { HS_ID = 8, HS_RECORD_HEADER = 9, HS_NO_TRACE = 1, HS_UNCHECKED_IDS = 256 };

typedef struct {
    uint32_t offset;
    uint8_t size; /* in the dump */
    bool is_reference, is_blanked;
} hs_dumped_field;

/* By index in hs_classes. */
typedef struct {
    uint64_t id; /* 0 if the class is left out */
    const char *name;
    size_t record_size; /* at most */
    uint32_t field_bytes;
    uint32_t extent; /* the bytes of an instance that hold its fields */
    HS_VEC(hs_dumped_field) fields;
} hs_dumped_class;

typedef struct {
    /* Marked for each object and class. As many words again follow, for the ids taken on trust. */
    hs_numbering defined;
    uint64_t listed_below; /* only there are the marks final */
} hs_dump_ids;

/* Sub-records of the heap, which go in segments of one block each. */
typedef struct {
    _Alignas(64) hs_block block;
    hs_barrier barrier;
    const hs_dumped_class *classes;
    uint64_t mirror_class_offset;
    bool redact;
    hs_dump_ids ids;
    uint64_t objects, cleared_references;
    hs_error unread;     /* the first array elements that could not be read */
    hs_error failure;    /* of the barrier, for a moment */
    hs_error unresolved; /* the first reference that the barrier failed on */
    hs_words chunks;     /* of stacks, whose frames are read afterwards */
    hs_words cut_arrays; /* too long for one record */
    hs_arena arena;
    /* Ids in the block that may have to become null. Their marks are on their way into the cache.
     */
    size_t unchecked_count;
    struct {
        uint64_t bit;
        unsigned char *id;
    } unchecked[HS_UNCHECKED_IDS];
} hs_segments;

/* HPROF's code and size for the first letter of a signature. */
uint8_t hs_hprof_type(char letter);
uint8_t hs_hprof_size(char letter);

void hs_begin_record(hs_block *block, uint8_t tag, uint64_t length);
/* Make room for a sub-record that is smaller than a block. */
void hs_segment_reserve(hs_segments *out, size_t size, hs_error *error);
void hs_segment_end(hs_segments *out, hs_error *error);

/* The id to write for a reference: null if the dump does not define it. */
uint64_t hs_defined_id(hs_segments *out, uint64_t address);

/* False for a class's mirror, which has a class record instead, and for an object that cannot be
 * written. May set the reader's error. */
static inline bool hs_has_object_record(const hs_dumped_class *classes,
                                        uint64_t mirror_class_offset, hs_reader *reader,
                                        const hs_object *object) {
    const hs_dumped_class *class = &classes[object->shape->index];
    if (!class->id || hs_is_array(object->shape))
        return class->id;
    /* A primitive type's mirror is a plain instance. */
    if (object->shape->kind == HS_MIRROR &&
        hs_window_uint(&reader->window, object->address + mirror_class_offset, HS_ID,
                       &reader->error))
        return false;
    return hs_window_at(&reader->window, object->address, class->extent, &reader->error);
}

/* An hs_object_visitor, for an hs_segments. */
void hs_dump_object(void *segments, hs_reader *reader, const hs_object *object);
