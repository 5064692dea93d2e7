#include "heap/scanner.h"

#include <inttypes.h>

#include "base/text.h"

void hs_scan_begin(hs_scan *scan, hs_job *job, const hs_numbering *numbering) {
    hs_probe *p = job->probe;
    *scan = (hs_scan){job, numbering, .heap = hs_read_heap(p), .edges = hs_edge_reader_open(p)};
    scan->thread_class = hs_find_class(p, "java.lang.Thread");
    scan->loader_class = hs_find_class(p, "java.lang.ClassLoader");
    scan->oop_maps = hs_alloc(p, hs_classes(p)->count + 1, sizeof *scan->oop_maps);
    for (size_t i = 0; i < job->workers; i++)
        scan->scanners[i] = (hs_scanner){scan, hs_reader_new(p), hs_barrier_open(p)};
    hs_heap_bytes_open(job, numbering, &scan->bytes);
}

void hs_scan_end(hs_scan *scan) {
    for (size_t i = 0; i < HS_MAX_WALKERS; i++) {
        hs_reader_free(&scan->scanners[i].reader);
        hs_barrier_close(&scan->scanners[i].barrier);
        free(scan->scanners[i].granule);
    }
    hs_heap_bytes_close(&scan->bytes);
    hs_edge_reader_close(&scan->edges);
    hs_map_free(&scan->root_mirrors);
    hs_map_free(&scan->locals);
    hs_map_free(&scan->irregular);
}

static void place_field(const hs_scan *scan, const hs_java_field *field, hs_oop_map *map) {
    bool in_reference = scan->is_for_graph && field->holder == scan->edges.reference_class;
    if (in_reference && hs_equal(field->name, "next"))
        map->next = field->offset;
    if (in_reference && hs_equal(field->name, "referent"))
        map->referent = field->offset;
    else if (in_reference && hs_equal(field->name, "discovered"))
        map->discovered = field->offset;
    else
        map->offsets[map->count++] = field->offset;
}

static const hs_oop_map *make_oop_map(hs_probe *p, const hs_scan *scan, const hs_shape *shape) {
    const hs_field_list fields = hs_instance_fields(p, shape->klass);
    hs_oop_map *map = hs_alloc(p, 1, sizeof *map + fields.count * sizeof *map->offsets);
    if (!map)
        return NULL;
    uint64_t mirror = hs_mirror_of(p, shape->klass);
    map->mirror = mirror && !hs_map_get(&scan->root_mirrors, mirror) ? mirror : 0;
    map->is_thread = scan->is_for_graph && hs_is_subclass(p, shape->klass, scan->thread_class);
    map->is_irregular = shape->kind == HS_MIRROR || shape->kind == HS_STACK_CHUNK ||
                        hs_is_subclass(p, shape->klass, scan->loader_class);
    HS_EACH (field, &fields)
        if (hs_holds_reference(*field) && !map->is_irregular)
            place_field(scan, *field, map);
    map->has_more = map->referent || map->is_thread || map->is_irregular;
    return hs_ok(p) ? map : NULL;
}

const hs_oop_map *hs_scanner_learn(hs_scanner *s, const hs_shape *shape) {
    static const hs_oop_map NONE;
    hs_probe *p = hs_job_lock(s->scan->job);
    const hs_oop_map *map = s->scan->oop_maps[shape->index];
    if (!map) {
        map = make_oop_map(p, s->scan, shape);
        hs_recover(p, "what the objects of the class at 0x%" PRIx64 " hold", shape->klass);
        s->scan->oop_maps[shape->index] = map = map ? map : &NONE;
    }
    hs_job_unlock(s->scan->job);
    return map;
}

typedef struct {
    hs_probe *probe;
    hs_listed_edges *edges;
} lister;

static void list_edge(void *context, const hs_edge *edge) {
    const lister *to = context;
    if (edge->kind != HS_EDGE_CLASS)
        HS_PUSH(to->probe, to->edges, (hs_listed_edge){edge->target});
}

static const hs_listed_edges *list_irregular(hs_probe *p, hs_scan *scan, const hs_object *object) {
    hs_listed_edges *edges = hs_map_get(&scan->irregular, object->address);
    if (edges || !hs_ok(p) || !(edges = hs_alloc(p, 1, sizeof *edges)))
        return edges;
    hs_each_edge(&scan->edges, object, list_edge, &(lister){p, edges});
    hs_recover(p, "what the object at 0x%" PRIx64 " holds", object->address);
    hs_map_put(&scan->irregular, object->address, edges, &p->error);
    return edges;
}

/* A reference that is still active has `discovered` only as the collector's own link, which would
 * tie unrelated objects together. In the others it links the pending list. */
static hs_listed_edges list_weak(hs_scanner *s, uint64_t reference, const hs_oop_map *map) {
    uint64_t referent = hs_scanner_load_slot(s, reference + map->referent);
    bool is_active = referent && !hs_scanner_load_slot(s, reference + map->next);
    uint64_t discovered = is_active ? 0 : hs_scanner_load_slot(s, reference + map->discovered);
    hs_listed_edges edges = {s->of_reference};
    if (referent)
        edges.items[edges.count++] = (hs_listed_edge){referent, true};
    if (discovered)
        edges.items[edges.count++] = (hs_listed_edge){discovered, true};
    return edges;
}

hs_listed_edges hs_scanner_list(hs_scanner *s, const hs_object *object, const hs_oop_map *map) {
    hs_scan *scan = s->scan;
    const hs_listed_edges *edges;
    if (map->referent)
        return list_weak(s, object->address, map);
    if (map->is_thread) {
        edges = hs_map_get(&scan->locals, object->address);
    } else {
        edges = list_irregular(hs_job_lock(scan->job), scan, object);
        hs_job_unlock(scan->job);
    }
    return edges ? *edges : (hs_listed_edges){0};
}

uint64_t hs_scanner_load_slot(hs_scanner *s, uint64_t slot) {
    hs_reader *reader = s->reader;
    hs_heap_bytes_show(&s->scan->bytes, s->scan->numbering, slot, &reader->window);
    const unsigned char *bytes =
        hs_window_at(&reader->window, slot, reader->model.reference_size, &reader->error);
    if (!bytes || reader->error.status != HS_OK)
        return 0;
    uint64_t target = hs_decode_slot(&s->barrier, &reader->model, bytes, &reader->error);
    if (reader->error.status != HS_OK)
        hs_scanner_report(s, "what a damaged reference held");
    return target;
}

hs_window_copy hs_scanner_granule(hs_scanner *s, size_t granule) {
    uint64_t start = s->scan->numbering->granules.items[granule], size = HS_GRANULE;
    hs_window_copy range = s->scan->bytes.ranges[granule];
    hs_target *target = s->reader->window.target;
    if (start - range.start < range.size)
        return (hs_window_copy){start, range.size - (start - range.start),
                                range.bytes + (start - range.start)};
    if (target->kind != HS_PROCESS || (!s->granule && !(s->granule = malloc(HS_GRANULE))))
        return (hs_window_copy){start};
    hs_error absent = {0}; /* whoever reads an object there is told */
    if (!hs_target_read(target, start, s->granule, size, &absent))
        size = absent.status == HS_UNREADABLE && absent.address - start < size
                   ? absent.address - start
                   : 0;
    s->reader->window.size = 0; /* it may show the last copy */
    return (hs_window_copy){start, size, s->granule};
}

bool hs_scanner_fits(hs_scanner *s, const hs_object *object) {
    return hs_fits_in_region(s->scan->heap, object) ||
           hs_error_at(&s->reader->error, HS_CORRUPT, object->address,
                       "the object at 0x%" PRIx64 " does not fit in its region", object->address);
}

void hs_scanner_report(hs_scanner *s, const char *what) {
    s->scan->met_damage = true;
    hs_probe *p = hs_job_lock(s->scan->job);
    hs_reader_report(s->reader, p);
    hs_recover(p, "%s", what);
    hs_job_unlock(s->scan->job);
}

typedef struct {
    hs_scan *scan;
    hs_marked_visitor visitor;
    atomic_size_t next;
} sweep;

static void sweep_granule(const sweep *all, hs_scanner *s, size_t granule) {
    const hs_numbering *numbering = all->scan->numbering;
    uint64_t first = granule * numbering->words_per_granule;
    uint64_t start = numbering->granules.items[granule];
    uint32_t number = numbering->ranks ? numbering->ranks[first] : 0;
    s->reader->window.ahead = (hs_stretch){start, start + HS_GRANULE};
    for (uint64_t word = 0; word < numbering->words_per_granule; word++)
        for (uint64_t bits = numbering->marks[first + word]; bits; bits &= bits - 1) {
            uint64_t unit = word * 64 + (uint64_t)__builtin_ctzll(bits);
            hs_object object;
            hs_scanner_read_ahead(s, start + (unit << numbering->unit_shift));
            if (!hs_scanner_read(s, start + (unit << numbering->unit_shift), &object))
                object = (hs_object){0};
            all->visitor.visit(all->visitor.context, s, ++number, &object);
        }
    s->reader->window.ahead = (hs_stretch){0};
}

static void sweep_granules(void *context, size_t worker) {
    sweep *all = context;
    hs_scan *scan = all->scan;
    for (size_t i;
         (i = all->next++) < scan->numbering->granules.count && hs_job_poll(scan->job, 1);) {
        if (!all->visitor.wants_granule ||
            all->visitor.wants_granule(all->visitor.context, worker, i))
            sweep_granule(all, &scan->scanners[worker], i);
    }
}

bool hs_scan_marked(hs_scan *scan, const char *task, hs_marked_visitor visitor) {
    HS_RACING_PROBLEMS(scan->job->probe);
    hs_job_task(scan->job, task, scan->numbering->granules.count);
    return hs_job_run(scan->job, scan->job->workers, sweep_granules, &(sweep){scan, visitor});
}
