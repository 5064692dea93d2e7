#include "vm/shapes.h"

#include <inttypes.h>

#include "base/limits.h"

enum { LARGEST_INSTANCE = 1 << 24, MAX_UNLOADED = 1 << 20 };

/* The parts of Klass::_layout_helper, which the class file format's type codes complete. */
typedef struct {
    unsigned header_shift, type_shift, log_size_shift;
} helper_format;

struct hs_shapes {
    hs_target *target;
    pthread_mutex_t lock;
    hs_map indices; /* of the loaded classes, plus one */
    hs_map by_class;
    hs_arena arena;
    helper_format format;
    uint64_t helper_offset, root_offset;
    uint64_t object_class, mirror_class, chunk_class;
    uint32_t mirror_size_offset, chunk_size_offset;
};

static void fill_shapes(hs_probe *p, void *block) {
    hs_shapes *shapes = block;
    shapes->target = p->target;
    shapes->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    const hs_words *classes = hs_classes(p);
    for (size_t i = 0; i < classes->count && hs_ok(p); i++)
        hs_map_put(&shapes->indices, classes->items[i], (void *)(i + 1), &p->error);
    shapes->format = (helper_format){hs_constant(p, "Klass::_lh_header_size_shift") & 31,
                                     hs_constant(p, "Klass::_lh_element_type_shift") & 31,
                                     hs_constant(p, "Klass::_lh_log2_element_size_shift") & 31};
    shapes->helper_offset = hs_offset(p, "Klass", "_layout_helper");
    shapes->root_offset = hs_offset(p, "Klass", "_primary_supers[0]");
    shapes->object_class = hs_find_class(p, "java.lang.Object");
    shapes->mirror_class = hs_find_class(p, "java.lang.Class");
    shapes->chunk_class = hs_find_class(p, "jdk.internal.vm.StackChunk");
    shapes->mirror_size_offset = (uint32_t)hs_static_value(p, "java_lang_Class::_oop_size_offset");
    const hs_java_field *size = hs_find_field(p, shapes->chunk_class, "size");
    shapes->chunk_size_offset = size ? size->offset : 0;
    if (!shapes->object_class || !shapes->mirror_class)
        hs_corrupt(p, 0, "java.lang.Object and java.lang.Class are not among the loaded classes");
}

static void release_shapes(void *block) {
    hs_shapes *shapes = block;
    hs_map_free(&shapes->indices);
    hs_map_free(&shapes->by_class);
    hs_arena_free(&shapes->arena);
}

hs_reader *hs_reader_new(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_shapes), fill_shapes, release_shapes};
    const hs_object_model *model = hs_model(p);
    hs_shapes *shapes = hs_cached(p, &CACHE);
    hs_reader *reader = shapes ? calloc(1, sizeof *reader) : NULL;
    if (!reader) {
        hs_error_no_memory(&p->error);
        return NULL;
    }
    reader->model = *model;
    reader->shapes = shapes;
    reader->window.target = p->target;
    reader->mirror_size_offset = shapes->mirror_size_offset;
    reader->chunk_size_offset = shapes->chunk_size_offset;
    return reader;
}

void hs_reader_free(hs_reader **reader) {
    if (*reader)
        hs_window_free(&(*reader)->window);
    free(*reader);
    *reader = NULL;
}

static bool decode_helper(const hs_shapes *shapes, int32_t helper, hs_shape *shape) {
    static const char TYPES[] = "    ZCFDBSIJ"; /* by newarray's codes */
    if (helper > 0) {
        shape->size = (uint32_t)helper & ~(uint32_t)(HS_WORD - 1);
        shape->kind = shape->klass == shapes->mirror_class  ? HS_MIRROR
                      : shape->klass == shapes->chunk_class ? HS_STACK_CHUNK
                                                            : HS_INSTANCE;
        return shape->size >= HS_WORD && shape->size <= LARGEST_INSTANCE;
    }
    uint8_t type = (uint8_t)((uint32_t)helper >> shapes->format.type_shift);
    shape->size = (uint8_t)((uint32_t)helper >> shapes->format.header_shift);
    shape->log_element_size = (uint8_t)((uint32_t)helper >> shapes->format.log_size_shift);
    shape->kind = type < strlen(TYPES) ? HS_PRIMITIVE_ARRAY : HS_OBJECT_ARRAY;
    shape->element_type = (char)(type < strlen(TYPES) ? TYPES[type] : 'L');
    return shape->size > HS_WORD && shape->log_element_size <= 3 && shape->element_type != ' ';
}

/* A class that no loader lists must at least descend from Object. */
static const hs_shape *make_shape(hs_shapes *shapes, uint64_t klass, uint64_t bits,
                                  hs_error *error) {
    uintptr_t index = (uintptr_t)hs_map_get(&shapes->indices, klass);
    hs_shape shape = {
        .klass = klass, .bits = bits, .index = (uint32_t)index - 1, .loaded = index != 0};
    hs_error unlisted = {0};
    int32_t helper;
    uint64_t root;
    if (!index &&
        (shapes->by_class.count > shapes->indices.count + MAX_UNLOADED ||
         !hs_target_read(shapes->target, klass + shapes->root_offset, &root, HS_WORD, &unlisted) ||
         root != shapes->object_class))
        return NULL;
    if (!hs_target_read(shapes->target, klass + shapes->helper_offset, &helper, sizeof helper,
                        error) ||
        !decode_helper(shapes, helper, &shape))
        return NULL;
    hs_shape *kept = hs_arena_alloc(&shapes->arena, 1, sizeof shape);
    if (!kept || !hs_map_put(&shapes->by_class, klass, kept, error)) {
        hs_error_no_memory(error);
        return NULL;
    }
    *kept = shape;
    return kept;
}

static const hs_shape *find_shape(hs_reader *reader, uint64_t address, uint64_t class_bits) {
    const hs_object_model *model = &reader->model;
    uint64_t klass = model->compressed_classes && class_bits
                         ? model->class_base + (class_bits << model->class_shift)
                         : class_bits;
    const hs_shape *shape = NULL;
    pthread_mutex_lock(&reader->shapes->lock);
    if (klass && !(shape = hs_map_get(&reader->shapes->by_class, klass)))
        shape = make_shape(reader->shapes, klass, class_bits, &reader->error);
    pthread_mutex_unlock(&reader->shapes->lock);
    if (!shape)
        hs_error_at(&reader->error, HS_CORRUPT, address,
                    "the object at 0x%" PRIx64 " has no valid class: its header names 0x%" PRIx64,
                    address, klass);
    return shape;
}

/* The class that loses its place moves next door, or two common ones could take turns at the lock.
 */
const hs_shape *hs_reader_learn(hs_reader *reader, uint64_t address, uint64_t class_bits) {
    hs_recent_shape *place = hs_recent_place(reader, class_bits);
    hs_recent_shape *next_door = &reader->recent[(place - reader->recent) ^ 1];
    const hs_shape *shape = next_door->shape && next_door->bits == class_bits
                                ? next_door->shape
                                : find_shape(reader, address, class_bits);
    if (!shape)
        return NULL;
    if (place->shape)
        *next_door = *place;
    *place =
        (hs_recent_shape){class_bits, shape, shape->size, shape->kind, shape->log_element_size};
    return shape;
}

uint64_t hs_reader_varying_size(hs_reader *reader, uint64_t address, const hs_shape *shape) {
    bool is_mirror = shape->kind == HS_MIRROR;
    uint64_t words = hs_window_uint(
        &reader->window,
        address + (is_mirror ? reader->mirror_size_offset : reader->chunk_size_offset),
        sizeof(uint32_t), &reader->error);
    uint64_t size = words * HS_WORD;
    /* A chunk's stack is followed by a bit for each place in it that could hold a reference. */
    if (!is_mirror)
        size += shape->size + hs_align_up(size / reader->model.reference_size, 64) / 8;
    if (size < shape->size)
        hs_error_at(&reader->error, HS_CORRUPT, address,
                    "the class object at 0x%" PRIx64 " is smaller than its own fields", address);
    return reader->error.status == HS_OK ? hs_align_up(size, reader->model.alignment) : 0;
}

bool hs_is_loaded(const hs_reader *reader, uint64_t klass) {
    return klass && hs_map_get(&reader->shapes->indices, klass);
}

bool hs_reader_report(hs_reader *reader, hs_probe *p) {
    if (reader->error.status == HS_OK)
        return true;
    if (hs_ok(p))
        p->error = reader->error;
    reader->error.status = HS_OK;
    return false;
}

static void fill_spare(hs_probe *p, void *block) { *(hs_reader **)block = hs_reader_new(p); }
static void release_spare(void *block) { hs_reader_free(block); }

hs_reader *hs_shared_reader(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_reader *), fill_spare, release_spare};
    hs_reader **reader = hs_cached(p, &CACHE);
    return reader ? *reader : NULL;
}

hs_object hs_object_at(hs_probe *p, uint64_t address) {
    static const hs_shape NONE;
    hs_reader *reader = hs_shared_reader(p);
    hs_object object = {0};
    if (reader && !hs_read_object(reader, address, &object))
        hs_reader_report(reader, p);
    return hs_ok(p) ? object : (hs_object){.shape = &NONE};
}

uint64_t hs_class_of_mirror(hs_probe *p, uint64_t mirror) {
    return hs_u64(p, mirror + (uint32_t)hs_static_value(p, "java_lang_Class::_klass_offset"));
}
