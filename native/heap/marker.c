#include "heap/marker.h"

#include <inttypes.h>

#include "heap/slices.h"

enum {
    CACHE_LINE = 64,
    AHEAD = 16,             /* in the queue, whose objects are fetched that much earlier */
    WORTH_A_COPY = 64,      /* objects in a granule of a live process */
    FOLLOWING_BYTES = 1024, /* where a list that was allocated in order goes on */
};

typedef enum { NARROW, WIDE, COLOURED } slot_form;

/* A class whose references all lie in fields or elements, in one cache line. */
struct hs_marked_class {
    _Alignas(64) uint64_t bits; /* 0 in a free place */
    const uint32_t *offsets;
    uint32_t count, size, index;
    uint8_t kind, log_element_size;
    bool has_class_edge;
    hs_class_tally tally;
    hs_marked_class *earlier;
};

void hs_marker_begin(hs_marker *m, hs_marking_state *shared, size_t worker) {
    hs_job *job = shared->scan->job;
    m->shared = shared;
    m->scanner = &shared->scan->scanners[worker];
    m->numbering = *shared->scan->numbering;
    /* It stays at most half full. */
    m->class_shift = (unsigned)__builtin_clzll(hs_classes(job->probe)->count | 1) - 1;
    m->classes = hs_job_array(job, (UINT64_MAX >> m->class_shift) + 1, sizeof *m->classes);
    m->queue = hs_job_array(job, m->numbering.words_per_granule * HS_WORD_BITS + AHEAD + 1,
                            sizeof *m->queue);
}

static void add_tally(const hs_marker *m, uint32_t index, hs_class_tally more) {
    hs_class_tally *all = m->shared->findings.classes;
    if (!all)
        return;
    __atomic_fetch_add(&all[index].instances, more.instances, __ATOMIC_RELAXED);
    __atomic_fetch_add(&all[index].bytes, more.bytes, __ATOMIC_RELAXED);
    __atomic_fetch_or(&all[index].slices, more.slices, __ATOMIC_RELAXED);
}

static void hand_in_notes(hs_marker *m) {
    hs_probe *p = hs_job_lock(m->shared->scan->job);
    for (size_t i = 0; i < m->note_count; i++)
        hs_address_set_add(m->notes[i].set, m->notes[i].address, &p->error);
    hs_job_unlock(m->shared->scan->job);
    m->note_count = 0;
}

void hs_marker_end(hs_marker *m) {
    for (const hs_marked_class *class = m->last_class; class; class = class->earlier)
        add_tally(m, class->index, class->tally);
    hand_in_notes(m);
    hs_large_free(&m->classes);
    hs_large_free(&m->queue);
}

static void remember(hs_marker *m, hs_address_set *set, uint64_t address) {
    m->notes[m->note_count].set = set;
    m->notes[m->note_count].address = address;
    if (++m->note_count == HS_FAR_BATCH)
        hand_in_notes(m);
}

static void report_stray(const hs_marker *m, uint64_t source, uint64_t target) {
    hs_job *job = m->shared->scan->job;
    m->shared->scan->met_damage = true;
    hs_probe *p = hs_job_lock(job);
    if (source)
        hs_corrupt(p, source,
                   "the object at 0x%" PRIx64 " refers to 0x%" PRIx64 ", where no object can be",
                   source, target);
    else
        hs_corrupt(p, target, "a root refers to 0x%" PRIx64 ", where no object can be", target);
    hs_recover(p, "what a damaged reference held");
    hs_job_unlock(job);
}

static inline uint8_t contents_at(const hs_numbering *numbering, uint64_t bit) {
    return numbering->contents.items[bit << numbering->unit_shift >> HS_GRANULE_SHIFT];
}

/* The rare part of finding a target's bit. */
static uint64_t locate_with_care(hs_marker *m, uint64_t source, uint64_t target) {
    const hs_numbering *numbering = &m->numbering;
    if (m->scanner->barrier.kind == HS_FORWARDING_BARRIER)
        target = hs_follow_forwarding(&m->scanner->barrier, target);
    uint64_t bit = hs_bit_of(numbering, target), from = hs_granule_of(numbering, source);
    if (bit == HS_UNKNOWN)
        report_stray(m, source, target);
    else if (from != HS_UNKNOWN && numbering->contents.items[from] & HS_HAS_OLD &&
             contents_at(numbering, bit) & HS_HAS_YOUNG && m->shared->findings.holders_of_young)
        remember(m, m->shared->findings.holders_of_young, source);
    return bit;
}

static void hop_to(hs_marker *m, uint64_t bit) {
    if (m->numbering.marks[bit / HS_WORD_BITS] >> bit % HS_WORD_BITS & 1)
        return;
    m->hops[m->hops_given++ % HS_MAX_HOPS] = bit;
    uint64_t address = hs_address_of_bit(&m->numbering, bit);
    const hs_window_copy *range =
        &m->shared->scan->bytes.ranges[bit << m->numbering.unit_shift >> HS_GRANULE_SHIFT];
    if (address - range->start < range->size)
        __builtin_prefetch(range->bytes + (address - range->start));
}

/* In three loops, so that the bitmap's cache misses overlap and few branches are guessed wrong. */
void hs_marker_flush(hs_marker *m) {
    const hs_numbering numbering = m->numbering;
    uint64_t *wanted = m->shared->wanted, bits[HS_FAR_BATCH];
    atomic_uchar *cards = m->shared->cards;
    uint8_t careful = HS_HAS_FORWARDED | (m->shared->findings.holders_of_young ? HS_HAS_YOUNG : 0);
    size_t count = 0, fresh = 0;
    for (size_t i = 0, far_count = m->far_count; i < far_count; i++) {
        uint64_t bit = hs_bit_of(&numbering, m->far[i].target);
        if ((bit == HS_UNKNOWN || contents_at(&numbering, bit) & careful) &&
            (bit = locate_with_care(m, m->far[i].source, m->far[i].target)) == HS_UNKNOWN)
            continue;
        if (m->is_alone && m->hops_given - m->hops_taken < HS_MAX_HOPS) {
            hop_to(m, bit);
            continue;
        }
        __builtin_prefetch(&wanted[bit / HS_WORD_BITS], 1);
        bits[count++] = bit;
    }
    m->far_count = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bit = bits[fresh] = bits[i];
        fresh +=
            ~__atomic_load_n(&wanted[bit / HS_WORD_BITS], __ATOMIC_RELAXED) >> bit % HS_WORD_BITS &
            1;
    }
    for (size_t i = 0; i < fresh; i++) {
        uint64_t word = bits[i] / HS_WORD_BITS;
        __atomic_fetch_or(&wanted[word], UINT64_C(1) << bits[i] % HS_WORD_BITS, __ATOMIC_SEQ_CST);
        if (!cards[word / HS_WORDS_PER_CARD])
            cards[word / HS_WORDS_PER_CARD] = true;
    }
    m->left += fresh;
}

HS_ALWAYS_INLINE void add_far(hs_marker *m, uint64_t source, uint64_t target) {
    m->far[m->far_count].target = target;
    m->far[m->far_count].source = source;
    if (__builtin_expect(++m->far_count == HS_FAR_BATCH, 0))
        hs_marker_flush(m);
}

void hs_marker_add_root(hs_marker *m, uint64_t object) { add_far(m, 0, object); }

/* The granule at hand, in variables that the compiler can keep in registers. */
typedef struct {
    uint64_t start, units, *marks;
    uint32_t *queue;
    unsigned unit_shift;
    size_t queued;
} near_part;

static inline near_part near_part_of(const hs_marker *m) {
    return (near_part){m->start, m->units, m->marks, m->queue, m->numbering.unit_shift, m->queued};
}

HS_ALWAYS_INLINE void follow(hs_marker *m, near_part *near, uint64_t source, uint64_t target) {
    /* Rotated, so that an address that is not aligned is far too. */
    uint64_t offset = target - near->start;
    uint64_t unit = offset >> near->unit_shift | offset << (-near->unit_shift & 63);
    if (unit >= near->units) {
        add_far(m, source, target);
        return;
    }
    uint64_t word = near->marks[unit / HS_WORD_BITS], mask = UINT64_C(1) << unit % HS_WORD_BITS;
    near->marks[unit / HS_WORD_BITS] = word | mask;
    near->queue[near->queued] = (uint32_t)unit;
    near->queued += !(word & mask);
}

static void follow_with_care(void *context, uint64_t target, bool is_weak) {
    hs_marker *m = context;
    near_part near = near_part_of(m);
    follow(m, &near, m->source, target);
    m->queued = near.queued;
    m->edges++;
}

static inline hs_marked_class *place_of(const hs_marker *m, uint64_t bits) {
    size_t at = bits * UINT64_C(0x9e3779b97f4a7c15) >> m->class_shift;
    while (__builtin_expect(m->classes[at].bits != bits, 0) && m->classes[at].bits)
        at = (at + 1) & UINT64_MAX >> m->class_shift;
    return &m->classes[at];
}

/* Its later objects need not lead to its mirror again. */
static void learn_class(hs_marker *m, const hs_shape *shape, const hs_oop_map *map) {
    hs_marked_class *class = place_of(m, shape->bits);
    if (class->bits || (map && map->has_more))
        return;
    for (uint32_t i = 0; map && i < map->count; i++)
        if (map->offsets[i] + (uint64_t)m->scanner->reader->model.reference_size > shape->size)
            return;
    *class = (hs_marked_class){shape->bits,
                               map ? map->offsets : NULL,
                               map ? map->count : 0,
                               shape->size,
                               shape->index,
                               shape->kind,
                               shape->log_element_size,
                               map && map->mirror,
                               .earlier = m->last_class};
    m->last_class = class;
}

static void defer_elements(hs_marker *m, hs_object *array) {
    hs_probe *p = hs_job_lock(m->shared->scan->job);
    for (uint64_t i = 0; i < array->length; i += HS_CHUNK_ELEMENTS)
        HS_PUSH(p, &m->shared->chunks,
                (hs_array_chunk){array->address,
                                 array->address + array->shape->size +
                                     (i << array->shape->log_element_size),
                                 hs_min(array->length - i, HS_CHUNK_ELEMENTS)});
    hs_job_unlock(m->shared->scan->job);
    m->left += array->length;
    array->length = 0;
}

/* For the first object of a class, and any that is unusual, very long, damaged or not in place. */
static void scan_with_care(hs_marker *m, uint64_t address) {
    if (m->shared->findings.unusual)
        remember(m, m->shared->findings.unusual, address);
    hs_object object;
    if (!hs_scanner_read(m->scanner, address, &object))
        return;
    add_tally(m, object.shape->index,
              (hs_class_tally){1, object.size, hs_slice_of(address, m->shared->slice_shift)});
    m->bytes += object.size;
    m->source = address;
    if (object.shape->kind == HS_OBJECT_ARRAY && object.length > HS_CHUNK_ELEMENTS)
        defer_elements(m, &object);
    hs_scan_edges(m->scanner, &object, follow_with_care, m);
    learn_class(m, object.shape, m->shared->scan->oop_maps[object.shape->index]);
}

/* 0 for null. A forwarded target is left to hs_marker_flush. */
HS_ALWAYS_INLINE uint64_t load_target(hs_scanner *s, const hs_object_model *model, slot_form form,
                                      const unsigned char *slot) {
    uint64_t bits = form == NARROW ? hs_load32(slot) : hs_load64(slot);
    if (!bits || form == WIDE)
        return bits;
    if (form == NARROW)
        return model->oop_base + (bits << model->oop_shift);
    uint64_t target = hs_z_load(&s->barrier.z, bits, &s->reader->error);
    if (!target && s->reader->error.status != HS_OK)
        hs_scanner_report(s, "what a damaged reference held");
    return target;
}

static inline size_t size_of(slot_form form) { return form == NARROW ? 4 : HS_WORD; }

static bool is_plain_large(const hs_marker *m, const hs_marked_class *class, uint64_t address,
                           uint64_t size, uint64_t length) {
    return hs_fits_in_region(m->shared->scan->heap, &(hs_object){address, size}) &&
           (class->kind != HS_OBJECT_ARRAY || length <= HS_CHUNK_ELEMENTS);
}

/* Breadth first, which meets objects of one class in runs, and lets them be fetched ahead. Gives
 * the place in the queue of the first object that needs care, or its end. */
HS_ALWAYS_INLINE size_t scan_in_place(hs_marker *m, size_t next, hs_window_copy in,
                                      slot_form form) {
    const hs_object_model model = m->scanner->reader->model;
    const uint64_t slices =
        hs_slices_between(in.start, in.start + HS_GRANULE, m->shared->slice_shift);
    near_part near = near_part_of(m);
    uint64_t edges = 0, bytes = 0, target;
    for (; next < near.queued; next++) {
        uint64_t offset = (uint64_t)near.queue[next] << near.unit_shift, source = in.start + offset;
        if (offset + HS_LONGEST_HEADER > in.size)
            break;
        const unsigned char *object = in.bytes + offset;
        const unsigned char *soon =
            next + AHEAD < near.queued
                ? in.bytes + ((uint64_t)near.queue[next + AHEAD] << near.unit_shift)
                : object + FOLLOWING_BYTES;
        __builtin_prefetch(soon);
        __builtin_prefetch(soon + CACHE_LINE);
        hs_marked_class *class = place_of(m, hs_class_bits(&model, object));
        if (!class->bits)
            break;
        uint64_t size = class->size, length = 0;
        if (class->kind != HS_INSTANCE) {
            length = hs_load32(object + model.array_length_offset);
            size = hs_align_up(size + (length << class->log_element_size), model.alignment);
        }
        if (size > in.size - offset ||
            (size > HS_TOO_SMALL_TO_CHECK && !is_plain_large(m, class, source, size, length)))
            break;
        class->tally.instances++;
        class->tally.bytes += size;
        class->tally.slices |= slices;
        bytes += size;
        edges += class->has_class_edge;
        for (const uint32_t *field = class->offsets, *end = field + class->count; field < end;
             field++)
            if ((target = load_target(m->scanner, &model, form, object + *field))) {
                edges++;
                follow(m, &near, source, target);
            }
        if (class->kind != HS_OBJECT_ARRAY)
            continue;
        for (uint64_t at = class->size; length-- && at + size_of(form) <= size; at += size_of(form))
            if ((target = load_target(m->scanner, &model, form, object + at))) {
                edges++;
                follow(m, &near, source, target);
            }
    }
    m->queued = near.queued;
    m->edges += edges;
    m->bytes += bytes;
    return next;
}

static slot_form form_of(const hs_scanner *s) {
    return s->reader->model.compressed_oops  ? NARROW
           : s->barrier.kind == HS_Z_BARRIER ? COLOURED
                                             : WIDE;
}

static void count_edges(hs_marker *m, size_t granule) {
    if (m->shared->findings.edge_counts)
        __atomic_fetch_add(&m->shared->findings.edge_counts[granule], m->edges, __ATOMIC_RELAXED);
    m->edges = 0;
}

/* Where a reference within the granule may need what hs_marker_flush does, none is near. */
static bool has_plain_references(const hs_marker *m, size_t granule) {
    uint8_t contents = m->numbering.contents.items[granule];
    return !(contents & HS_HAS_FORWARDED && m->scanner->barrier.kind == HS_FORWARDING_BARRIER) &&
           !(contents & HS_HAS_YOUNG && contents & HS_HAS_OLD);
}

void hs_marker_scan_granule(hs_marker *m, size_t granule) {
    const hs_numbering *numbering = &m->numbering;
    m->start = numbering->granules.items[granule];
    m->marks = numbering->marks + granule * numbering->words_per_granule;
    m->units = has_plain_references(m, granule) ? numbering->words_per_granule * HS_WORD_BITS : 0;
    slot_form form = form_of(m->scanner);
    hs_window_copy in = {m->start};
    bool is_shown = false;
    for (size_t next = 0; next < m->queued; next++) {
        if (!is_shown &&
            (m->shared->scan->bytes.ranges[granule].size || m->queued >= WORTH_A_COPY)) {
            in = hs_scanner_granule(m->scanner, granule);
            is_shown = true;
        }
        if (in.bytes)
            next = form == NARROW ? scan_in_place(m, next, in, NARROW)
                   : form == WIDE ? scan_in_place(m, next, in, WIDE)
                                  : scan_in_place(m, next, in, COLOURED);
        if (next < m->queued)
            scan_with_care(m, m->start + ((uint64_t)m->queue[next] << numbering->unit_shift));
    }
    m->objects += m->queued;
    m->queued = 0;
    count_edges(m, granule);
}

void hs_marker_scan_chunk(hs_marker *m, const hs_array_chunk *chunk) {
    hs_scanner *s = m->scanner;
    const hs_object_model model = s->reader->model;
    slot_form form = form_of(s);
    hs_error absent = {0};
    hs_heap_bytes_show(&s->scan->bytes, &m->numbering, chunk->first_slot, &s->reader->window);
    const unsigned char *slots =
        hs_window_at(&s->reader->window, chunk->first_slot, chunk->count * size_of(form), &absent);
    for (uint64_t at = 0; at < chunk->count * size_of(form); at += size_of(form)) {
        uint64_t target = slots ? load_target(s, &model, form, slots + at)
                                : hs_scanner_load_slot(s, chunk->first_slot + at);
        if (target) {
            m->edges++;
            add_far(m, chunk->array, target);
        } else if (!slots && s->reader->error.status != HS_OK) {
            hs_scanner_report(s, "some of what an object holds");
            break;
        }
    }
    m->objects += chunk->count;
    count_edges(m, hs_granule_of(&m->numbering, chunk->array));
}
