/* References, read from the heap by several threads at once. It is heap/edges.h without the
 * names and without the probe, which only a new class, a mirror or a stack chunk needs. */
#pragma once

#include "heap/barrier.h"
#include "heap/edges.h"
#include "heap/heap_bytes.h"
#include "heap/roots.h"

/* An object of up to this many bytes is not held against the end of its region. */
enum { HS_TOO_SMALL_TO_CHECK = 512 };

static inline bool hs_fits_in_region(const hs_heap *heap, const hs_object *object) {
    const hs_region *region =
        object->size > HS_TOO_SMALL_TO_CHECK ? hs_region_at(heap, object->address) : NULL;
    return object->size <= HS_TOO_SMALL_TO_CHECK ||
           (region && object->address + object->size <= region->limit);
}

/* Where a class's instances hold references. */
typedef struct {
    uint64_t mirror; /* 0 if it is a root: an edge to a root changes no dominator */
    uint32_t referent, discovered, next; /* for the graph: the offsets in a Reference, or 0 */
    bool is_thread;
    bool is_irregular; /* its edges are not all in fields */
    bool has_more;     /* edges than `offsets` and `mirror` give, for one of those reasons */
    uint32_t count, offsets[];
} hs_oop_map;

typedef struct {
    uint64_t target;
    bool is_weak;
} hs_listed_edge;

typedef HS_VEC(hs_listed_edge) hs_listed_edges;

typedef struct hs_scan hs_scan;

/* One worker's own. */
typedef struct {
    _Alignas(64) hs_scan *scan; /* a cache line to each */
    hs_reader *reader;
    hs_barrier barrier;
    unsigned char *granule; /* for a target that cannot be read in place */
    hs_listed_edge of_reference[2];
} hs_scanner;

struct hs_scan {
    hs_job *job;
    const hs_numbering *numbering;
    hs_heap_bytes bytes;
    const hs_heap *heap;
    hs_edge_reader edges;
    bool is_for_graph; /* referents and threads' locals are weak edges */
    atomic_bool met_damage;
    uint64_t thread_class, loader_class;
    _Atomic(const hs_oop_map *) *oop_maps; /* by class */
    hs_map root_mirrors;
    hs_map locals;    /* a Thread's address to the hs_listed_edges of its frames and handles */
    hs_map irregular; /* an object's address to its hs_listed_edges */
    hs_scanner scanners[HS_MAX_WALKERS];
};

/* Check the probe's error before use. */
void hs_scan_begin(hs_scan *scan, hs_job *job, const hs_numbering *numbering);
void hs_scan_end(hs_scan *scan);
#define HS_AUTO_SCAN HS_CLEANUP(hs_scan_end)

/* Calls `visit` for each marked object on all the job's workers, with its number if there are
 * ranks. Each takes a granule at a time, and calls `wants_granule` first if there is one. A damaged
 * object, or one of a class that is not loaded, has no shape. */
typedef struct {
    void (*visit)(void *context, hs_scanner *scanner, uint32_t number, const hs_object *object);
    bool (*wants_granule)(void *context, size_t worker, size_t granule);
    void *context;
} hs_marked_visitor;

bool hs_scan_marked(hs_scan *scan, const char *task, hs_marked_visitor visitor);

static inline size_t hs_worker_of(const hs_scanner *s) { return (size_t)(s - s->scan->scanners); }

/* The bytes from the granule's start on, as far as they can be had in one piece. They may be a
 * copy, which lasts until the next call. */
hs_window_copy hs_scanner_granule(hs_scanner *s, size_t granule);

/* For the inline functions. */
const hs_oop_map *hs_scanner_learn(hs_scanner *s, const hs_shape *shape);
hs_listed_edges hs_scanner_list(hs_scanner *s, const hs_object *object, const hs_oop_map *map);
uint64_t hs_scanner_load_slot(hs_scanner *s, uint64_t slot);
bool hs_scanner_fits(hs_scanner *s, const hs_object *object);
/* Lists the reader's error as a problem. */
void hs_scanner_report(hs_scanner *s, const char *what);

/* False if the object is damaged, which is then a problem, or if its class is not loaded. */
HS_ALWAYS_INLINE bool hs_scanner_read(hs_scanner *s, uint64_t address, hs_object *out) {
    hs_heap_bytes_show(&s->scan->bytes, s->scan->numbering, address, &s->reader->window);
    if (hs_read_object(s->reader, address, out) &&
        (out->size <= HS_TOO_SMALL_TO_CHECK || hs_scanner_fits(s, out)))
        return out->shape->loaded;
    hs_scanner_report(s, "an object and what it holds");
    return false;
}

/* The processor does not fetch ahead across the end of a page. */
static inline void hs_scanner_read_ahead(const hs_scanner *s, uint64_t address) {
    enum { DISTANCE = 2048 };
    const hs_window *window = &s->reader->window;
    if (address + DISTANCE - window->start < window->size)
        __builtin_prefetch(window->bytes + (address + DISTANCE - window->start));
}

/* An object's bytes, if they are in one piece. Otherwise NULL. */
HS_ALWAYS_INLINE const unsigned char *hs_scanner_bytes(const hs_scanner *s,
                                                       const hs_object *object) {
    const hs_window *window = &s->reader->window;
    uint64_t offset = object->address - window->start;
    return offset < window->size && object->size <= window->size - offset ? window->bytes + offset
                                                                          : NULL;
}

/* The reference at that offset in an object. `bytes` is from hs_scanner_bytes. */
HS_ALWAYS_INLINE uint64_t hs_scanner_load(hs_scanner *s, const hs_object *object,
                                          const unsigned char *bytes, uint64_t offset) {
    const hs_object_model *model = &s->reader->model;
    if (!bytes || offset + model->reference_size > object->size)
        return hs_scanner_load_slot(s, object->address + offset);
    hs_error *error = &s->reader->error;
    uint64_t target = hs_decode_slot(&s->barrier, model, bytes + offset, error);
    if (__builtin_expect(error->status != HS_OK, 0))
        hs_scanner_report(s, "what a damaged reference held");
    return target;
}

/* `target` is never 0. A weak edge is a referent, or leads from a thread to one of its locals. */
typedef void (*hs_target_visitor)(void *context, uint64_t target, bool is_weak);

HS_ALWAYS_INLINE void hs_scan_edges(hs_scanner *s, const hs_object *object, hs_target_visitor visit,
                                    void *context) {
    const hs_shape *shape = object->shape;
    if (shape->kind == HS_PRIMITIVE_ARRAY)
        return;
    const hs_oop_map *map =
        atomic_load_explicit(&s->scan->oop_maps[shape->index], memory_order_acquire);
    if (__builtin_expect(!map, 0))
        map = hs_scanner_learn(s, shape);
    const unsigned char *bytes = hs_scanner_bytes(s, object);
    uint64_t target;
    for (uint32_t i = 0, count = map->count; i < count; i++)
        if ((target = hs_scanner_load(s, object, bytes, map->offsets[i])))
            visit(context, target, false);
    for (uint64_t i = 0; i < object->length && s->reader->error.status == HS_OK; i++)
        if ((target =
                 hs_scanner_load(s, object, bytes, shape->size + (i << shape->log_element_size))))
            visit(context, target, false);
    if (map->mirror)
        visit(context, map->mirror, false);
    if (__builtin_expect(map->has_more, 0)) {
        hs_listed_edges listed = hs_scanner_list(s, object, map);
        HS_EACH (edge, &listed)
            visit(context, edge->target, edge->is_weak);
    }
    if (s->reader->error.status != HS_OK)
        hs_scanner_report(s, "some of what an object holds");
}
