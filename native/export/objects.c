/* The dump's hot path: one sub-record for each object. */
#include <inttypes.h>

#include "export/records.h"

enum { SEGMENT = 0x1c, INSTANCE = 0x21, OBJECT_ARRAY = 0x22, PRIMITIVE_ARRAY = 0x23 };
enum { INSTANCE_HEADER = 25, OBJECT_ARRAY_HEADER = 25, PRIMITIVE_ARRAY_HEADER = 18 };
enum { ELEMENTS_PER_READ = HS_WINDOW_BYTES / HS_ID };

uint8_t hs_hprof_type(char letter) {
    static const uint8_t TYPES[256] = {
        ['Z'] = 4, ['C'] = 5, ['F'] = 6, ['D'] = 7, ['B'] = 8, ['S'] = 9, ['I'] = 10, ['J'] = 11};
    return TYPES[(uint8_t)letter] ? TYPES[(uint8_t)letter] : 2;
}

uint8_t hs_hprof_size(char letter) {
    uint8_t type = hs_hprof_type(letter);
    return type == 2 ? HS_ID : (uint8_t)(1 << type % 4);
}

void hs_begin_record(hs_block *block, uint8_t tag, uint64_t length) {
    hs_put(block, tag, 1);
    hs_put(block, 0, 4); /* microseconds since the header's time */
    hs_put(block, length, 4);
}

/* Among the marks, or the ones that follow them. HS_UNKNOWN where no object can start. */
static inline uint64_t bit_of_id(const hs_dump_ids *ids, uint64_t id) {
    uint64_t bit = hs_bit_of(&ids->defined, id);
    return bit == HS_UNKNOWN || id < ids->listed_below ? bit : bit + ids->defined.word_count * 64;
}

static inline bool may_be_written(const hs_dump_ids *ids, uint64_t bit) {
    uint64_t *word = &ids->defined.marks[bit / 64], mask = UINT64_C(1) << bit % 64;
    if (__builtin_expect((__atomic_load_n(word, __ATOMIC_RELAXED) & mask) != 0, 1))
        return true;
    if (bit / 64 < ids->defined.word_count)
        return false;
    __atomic_fetch_or(word, mask, __ATOMIC_RELAXED);
    return true;
}

uint64_t hs_defined_id(hs_segments *out, uint64_t address) {
    uint64_t bit = bit_of_id(&out->ids, address);
    if (!address || (bit != HS_UNKNOWN && may_be_written(&out->ids, bit)))
        return address;
    out->cleared_references++;
    return 0;
}

static void check_ids(hs_segments *out) {
    for (size_t i = 0, count = out->unchecked_count; i < count; i++)
        if (!may_be_written(&out->ids, out->unchecked[i].bit)) {
            memset(out->unchecked[i].id, 0, HS_ID);
            out->cleared_references++;
        }
    out->unchecked_count = 0;
}

static void flush(hs_segments *out, hs_error *error) {
    check_ids(out);
    hs_block_flush(&out->block, error);
}

static void close_segment(hs_segments *out) {
    hs_block *block = &out->block;
    if (block->next == block->bytes)
        return;
    uint32_t length = htobe32((uint32_t)(block->next - block->bytes - HS_RECORD_HEADER));
    memcpy(block->bytes + HS_RECORD_HEADER - sizeof length, &length, sizeof length);
    check_ids(out);
}

void hs_segment_end(hs_segments *out, hs_error *error) {
    close_segment(out);
    hs_block_flush(&out->block, error);
}

void hs_segment_reserve(hs_segments *out, size_t size, hs_error *error) {
    if (hs_block_room(&out->block) < size) {
        close_segment(out);
        hs_block_hand_in(&out->block, error);
    }
    if (out->block.next == out->block.bytes)
        hs_begin_record(&out->block, SEGMENT, 0);
}

static inline void reserve(hs_segments *out, size_t size, hs_error *error) {
    if (__builtin_expect(hs_block_room(&out->block) < size || out->block.next == out->block.bytes,
                         0))
        hs_segment_reserve(out, size, error);
}

static __attribute__((noinline)) void note_unresolved(hs_segments *out, hs_error *error) {
    if (out->unresolved.status == HS_OK)
        out->unresolved = *error;
    error->status = HS_OK;
}

HS_ALWAYS_INLINE void put_reference(hs_segments *out, hs_block *block, const hs_object_model *model,
                                    const unsigned char *slot) {
    uint64_t target = hs_decode_slot(&out->barrier, model, slot, &out->failure);
    uint64_t bit = target ? bit_of_id(&out->ids, target) : HS_UNKNOWN;
    if (bit == HS_UNKNOWN) {
        out->cleared_references += target != 0;
        if (__builtin_expect(out->failure.status != HS_OK, 0))
            note_unresolved(out, &out->failure);
        hs_put(block, 0, HS_ID);
        return;
    }
    __builtin_prefetch(&out->ids.defined.marks[bit / 64]);
    size_t count = out->unchecked_count++;
    out->unchecked[count].bit = bit;
    out->unchecked[count].id = block->next;
    hs_put(block, target, HS_ID);
    if (__builtin_expect(count + 1 == HS_UNCHECKED_IDS, 0))
        check_ids(out);
}

/* A value of any size without a branch: a header precedes it, so the word that it ends is there. */
static inline void put_field(hs_block *block, const unsigned char *bytes, size_t size) {
    uint64_t swapped = __builtin_bswap64(hs_load64(bytes + size - HS_ID));
    memcpy(block->next, &swapped, sizeof swapped);
    block->next += size;
}

static inline uint64_t load_element(const unsigned char *bytes, size_t size) {
    return size == 2   ? (uint64_t)bytes[1] << 8 | bytes[0]
           : size == 4 ? hs_load32(bytes)
                       : hs_load64(bytes);
}

static void dump_instance(hs_segments *out, hs_reader *reader, const hs_object *object) {
    const hs_dumped_class *class = &out->classes[object->shape->index];
    const unsigned char *bytes =
        hs_window_at(&reader->window, object->address, class->extent, &reader->error);
    if (!bytes)
        return;
    reserve(out, INSTANCE_HEADER + class->field_bytes, &reader->error);
    hs_block block = out->block; /* a copy, which the compiler can keep in registers */
    hs_put(&block, INSTANCE, 1);
    hs_put(&block, object->address, HS_ID);
    hs_put(&block, HS_NO_TRACE, 4);
    hs_put(&block, class->id, HS_ID);
    hs_put(&block, class->field_bytes, 4);
    HS_EACH (field, &class->fields) {
        const unsigned char *at = bytes + field->offset;
        if (field->is_reference)
            put_reference(out, &block, &reader->model, at);
        else if (field->is_blanked)
            hs_put(&block, 0, field->size);
        else
            put_field(&block, at, field->size);
    }
    out->block.next = block.next;
    out->objects++;
}

/* The length is already written, so elements that cannot be read must still be filled in. The
 * walk must go on too, as it did when the contents were chosen. */
static void put_elements(hs_segments *out, hs_reader *reader, const hs_object *array,
                         uint64_t length, size_t size) {
    const hs_shape *shape = array->shape;
    for (uint64_t first = 0; first < length; first += ELEMENTS_PER_READ) {
        size_t count = hs_min(length - first, ELEMENTS_PER_READ),
               stride = 1U << shape->log_element_size;
        const unsigned char *bytes = NULL;
        if (!out->redact || shape->kind == HS_OBJECT_ARRAY)
            bytes = hs_window_at(&reader->window, array->address + shape->size + first * stride,
                                 count * stride, &out->unread);
        if (hs_block_room(&out->block) < count * size)
            flush(out, &reader->error);
        if (reader->error.status == HS_BAD_INPUT)
            return;
        hs_block block = out->block;
        if (!bytes)
            memset(block.next, 0, count * size);
        else if (size == 1)
            memcpy(block.next, bytes, count);
        else if (shape->kind == HS_OBJECT_ARRAY)
            for (size_t i = 0; i < count; i++)
                put_reference(out, &block, &reader->model, bytes + i * stride);
        else
            for (size_t i = 0; i < count; i++)
                hs_put(&block, load_element(bytes + i * stride, size), size);
        out->block.next += count * size;
    }
}

static void dump_array(hs_segments *out, hs_reader *reader, const hs_object *array) {
    bool of_objects = array->shape->kind == HS_OBJECT_ARRAY;
    size_t size = of_objects ? HS_ID : 1U << array->shape->log_element_size;
    uint64_t header = of_objects ? OBJECT_ARRAY_HEADER : PRIMITIVE_ARRAY_HEADER;
    uint64_t length = hs_min(array->length, (UINT32_MAX - header) >> __builtin_ctzll(size));
    uint64_t total = header + length * size;
    hs_block *block = &out->block;
    bool alone = total > HS_BLOCK_BYTES - HS_RECORD_HEADER;
    if (alone) {
        hs_segment_end(out, &reader->error);
        pthread_mutex_lock(&block->sink->lock);
        hs_begin_record(block, SEGMENT, total);
    } else {
        reserve(out, total, &reader->error);
    }
    hs_put(block, of_objects ? OBJECT_ARRAY : PRIMITIVE_ARRAY, 1);
    hs_put(block, array->address, HS_ID);
    hs_put(block, HS_NO_TRACE, 4);
    hs_put(block, length, 4);
    if (of_objects)
        hs_put(block, out->classes[array->shape->index].id, HS_ID);
    else
        hs_put(block, hs_hprof_type(array->shape->element_type), 1);
    put_elements(out, reader, array, length, size);
    if (alone) {
        flush(out, &reader->error);
        pthread_mutex_unlock(&block->sink->lock);
    }
    out->objects++;
    if (length < array->length)
        HS_VEC_PUSH(&out->arena, &reader->error, &out->cut_arrays, array->address);
}

void hs_dump_object(void *segments, hs_reader *reader, const hs_object *object) {
    hs_segments *out = segments;
    const hs_shape *shape = object->shape;
    if (!hs_has_object_record(out->classes, out->mirror_class_offset, reader, object))
        return;
    if (hs_is_array(shape)) {
        dump_array(out, reader, object);
        return;
    }
    if (shape->kind == HS_STACK_CHUNK)
        HS_VEC_PUSH(&out->arena, &reader->error, &out->chunks, object->address);
    dump_instance(out, reader, object);
}
