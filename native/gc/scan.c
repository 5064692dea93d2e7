#include "gc/scan.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "gc/collector.h"
#include "gc/forwarding.h"
#include "layout/fixed_offsets.h"
#include "vm/activity.h"
#include "vm/threads.h"

enum { POLL_BYTES = 4 << 20, FETCHED_AHEAD = 2048 };

/* A buffer has room past its end for a filler object, or for what prefetching touches. */
static uint64_t tlab_reserve(hs_probe *p) {
    const hs_object_model *model = hs_model(p);
    uint64_t filler = model->alignment > HS_WORD ? 0 : 2 * HS_WORD;
    if (hs_exports(p, "ThreadLocalAllocBuffer", "_fast_refill_waste"))
        filler = hs_align_up(model->array_length_offset + sizeof(uint32_t), HS_WORD);
    else if (model->compact_headers)
        filler = hs_static_value(p, "CollectedHeap::_lab_alignment_reserve") * HS_WORD;
    static const char PREFETCH[] = "ThreadLocalAllocBuffer::_reserve_for_allocation_prefetch";
    uint64_t prefetch = hs_has_static(p, PREFETCH) ? hs_static_value(p, PREFETCH) * HS_WORD : 0;
    return hs_align_up(hs_max(filler, prefetch), hs_max(model->alignment, 1));
}

/* Heap sampling lowers `_end`. The true end is the one word that VMStructs leaves out after it. */
static uint64_t allocation_end(hs_probe *p, hs_ref tlab) {
    return hs_u64(p, hs_member(p, tlab, "_desired_size").address - HS_TLAB_END_BEFORE_DESIRED_SIZE);
}

static void read_tlabs(hs_probe *p, hs_scan_plan *plan) {
    hs_words threads = hs_java_threads(p);
    uint64_t reserve = tlab_reserve(p);
    HS_EACH (thread, &threads) {
        hs_ref buffer = hs_member(p, hs_at(*thread, "JavaThread"), "_tlab");
        hs_tlab tlab = {.start = hs_get(p, buffer, "_start"),
                        .top = hs_get(p, buffer, "_top"),
                        .end = allocation_end(p, buffer) + reserve,
                        .in_use = hs_thread_is_running(p, *thread)};
        plan->allocating |= tlab.in_use;
        if (tlab.start && tlab.start <= tlab.top && tlab.top <= tlab.end)
            HS_PUSH(p, &plan->tlabs, tlab);
        hs_recover(p, "the allocation buffer of the thread at 0x%" PRIx64, *thread);
    }
    HS_SORT(&plan->tlabs, hs_by_first_word);
}

hs_scan_plan hs_plan_scan(hs_probe *p) {
    hs_scan_plan plan = {.heap = hs_read_heap(p)};
    read_tlabs(p, &plan);
    if (hs_exports(p, "FreeChunk", "_size")) {
        plan.free_chunk.in_mark = hs_model(p)->compressed_oops;
        plan.free_chunk.free_shift = hs_constant(p, "markOopDesc::cms_shift") & 63;
        plan.free_chunk.size_shift = hs_constant(p, "markOopDesc::size_shift") & 63;
        plan.free_chunk.size_offset = hs_offset(p, "FreeChunk", "_size");
        plan.free_chunk.link_offset = hs_offset(p, "FreeChunk", "_prev");
        plan.free_chunk.smallest =
            hs_align_up(hs_sizeof(p, "FreeChunk"), hs_max(hs_model(p)->alignment, 1));
    }
    return plan;
}

bool hs_awaits_object(hs_probe *p, const hs_scan_plan *plan, const hs_region *region,
                      uint64_t address) {
    HS_EACH (tlab, &plan->tlabs)
        if (tlab->start >= region->start && tlab->start <= address)
            return false;
    return hs_equal(region->type, "eden") && !hs_is_collecting(p) &&
           hs_is_lock_held(p, "Heap_lock");
}

typedef struct {
    const hs_scan_plan *plan;
    const hs_region *region;
    hs_reader *reader;
    hs_window marks;
    hs_scan_client client;
    uint64_t polled_at;
} scan;

/* The first marked address from `at` on, or the end of the part that the marks rule. */
static uint64_t next_marked(scan *s, uint64_t at) {
    const hs_mark_bitmap *bitmap = &s->plan->heap->marks;
    while (at < s->region->marked_below && s->reader->error.status == HS_OK) {
        uint64_t bit = (at - bitmap->covered) >> bitmap->log_unit;
        uint64_t word = hs_window_uint(&s->marks, bitmap->bits + bit / 64 * HS_WORD, HS_WORD,
                                       &s->reader->error);
        word >>= bit % 64;
        at += (uint64_t)(word ? (unsigned)__builtin_ctzll(word) : 64 - bit % 64)
              << bitmap->log_unit;
        if (word)
            break;
    }
    return hs_min(at, s->region->marked_below);
}

static uint64_t free_chunk_size(scan *s, uint64_t at) {
    const __typeof__(s->plan->free_chunk) *chunk = &s->plan->free_chunk;
    hs_window *window = &s->reader->window;
    uint64_t first = hs_window_uint(window, at + chunk->size_offset, HS_WORD, &s->reader->error);
    if (!chunk->in_mark)
        return hs_window_uint(window, at + chunk->link_offset, HS_WORD, &s->reader->error) & 1
                   ? first * HS_WORD
                   : 0;
    bool is_free = (first & HS_MARK_LOW_BITS) == HS_MARK_UNLOCKED && first >> chunk->free_shift & 1;
    return is_free ? (first >> chunk->size_shift) * HS_WORD : 0;
}

static bool overruns(scan *s, uint64_t at, uint64_t size, uint64_t limit) {
    return size > limit - at &&
           !hs_error_at(&s->reader->error, HS_CORRUPT, at,
                        "the object at 0x%" PRIx64 " has %" PRIu64 " bytes, more than fit there",
                        at, size);
}

HS_ALWAYS_INLINE void give(const hs_scan_client *client, hs_reader *reader,
                           const hs_object *object) {
    if (client->classes) {
        hs_class_tally *tally = &client->classes[object->shape->index];
        tally->instances++;
        tally->bytes += object->size;
        tally->slices |= hs_slice_of(object->address, client->slice_shift);
    }
    if (client->visit)
        client->visit(client->context, reader, object);
}

/* The usual objects, as far as the window shows them. Gives the address of the first that is not.
 */
static uint64_t step_in_window(const scan *s, uint64_t at, uint64_t stop, uint64_t limit) {
    hs_reader *reader = s->reader;
    const hs_object_model model = reader->model;
    const hs_scan_client client = s->client;
    const hs_window window = reader->window;
    if (at - window.start >= window.size || window.size < HS_LONGEST_HEADER)
        return at;
    stop = hs_min(stop, window.start + window.size - HS_LONGEST_HEADER);
    for (const unsigned char *header = window.bytes + (at - window.start); at < stop;) {
        __builtin_prefetch(header + FETCHED_AHEAD);
        uint64_t bits = hs_class_bits(&model, header);
        const hs_recent_shape *recent = hs_recent_place(reader, bits);
        hs_object object = {at, recent->size, 0, recent->shape};
        if (recent->bits != bits || !object.shape || !object.shape->loaded)
            break;
        if (recent->kind != HS_INSTANCE) {
            if (recent->kind < HS_OBJECT_ARRAY)
                break;
            object.length = hs_load32(header + model.array_length_offset);
            object.size = hs_align_up(object.size + (object.length << recent->log_element_size),
                                      model.alignment);
        }
        uint64_t size = object.size;
        if (size > limit - at)
            break;
        give(&client, reader, &object);
        at += size;
        /* The visitor may have failed, or read elsewhere. */
        if (client.visit &&
            (reader->error.status != HS_OK || reader->window.start != window.start ||
             reader->window.size != window.size))
            break;
        header += size;
    }
    return at;
}

/* The other cases, one object at a time. Gives the next address. */
static uint64_t step_with_care(scan *s, uint64_t at, uint64_t limit) {
    const hs_scan_plan *plan = s->plan;
    uint64_t size = s->region->has_free_chunks ? free_chunk_size(s, at) : 0;
    if (size || s->reader->error.status != HS_OK)
        return overruns(s, at, size, limit) ? at : at + size;
    hs_object object;
    bool moved = (plan->copies || plan->new_copies) && hs_read_copy(s->reader, at, &object);
    if ((!moved && !hs_read_object(s->reader, at, &object)) || overruns(s, at, object.size, limit))
        return at;
    if (moved && plan->new_copies)
        hs_address_set_add(plan->new_copies, object.address, &s->reader->error);
    if (object.shape->loaded && (moved || !plan->copies || !hs_address_set_has(plan->copies, at)))
        give(&s->client, s->reader, &object);
    return at + hs_max(object.size, s->region->has_free_chunks ? plan->free_chunk.smallest : 0);
}

static void poll(scan *s, uint64_t at) {
    if (s->client.poll)
        s->client.poll(s->client.poll_context, s->reader, at - s->polled_at);
    s->polled_at = at;
}

/* The objects that start in [at, stop) and end by `limit`. */
static void scan_run(scan *s, uint64_t at, uint64_t stop, uint64_t limit) {
    hs_reader *reader = s->reader;
    bool plain = !s->region->has_free_chunks && !s->plan->copies && !s->plan->new_copies;
    while (at < stop && reader->error.status == HS_OK) {
        if (at < s->region->marked_below && (at = next_marked(s, at)) >= stop)
            break;
        if (at - s->polled_at > POLL_BYTES)
            poll(s, at);
        uint64_t next = plain && at >= s->region->marked_below
                            ? step_in_window(s, at, hs_min(stop, at + POLL_BYTES), limit)
                            : at;
        at = next != at ? next : step_with_care(s, at, limit);
    }
}

/* True if the error is damage, after which the scan can go on. */
static bool set_aside(hs_reader *reader, hs_error *first) {
    hs_status status = reader->error.status;
    if (first->status == HS_OK ||
        (status != HS_OK && status != HS_CORRUPT && status != HS_UNREADABLE))
        *first = reader->error;
    reader->error.status = HS_OK;
    return status == HS_OK || status == HS_CORRUPT || status == HS_UNREADABLE;
}

void hs_scan_region(const hs_scan_plan *plan, const hs_region *region, hs_reader *reader,
                    hs_scan_client client) {
    scan s = {plan, region, reader, {.target = reader->window.target}, client, region->start};
    reader->window.ahead = (hs_stretch){region->start, region->top};
    hs_error first = {0};
    uint64_t at = region->start;
    bool going = true;
    const hs_tlab *tlab = HS_FLOOR(&plan->tlabs, region->start);
    for (tlab = tlab ? tlab : plan->tlabs.items;
         going && tlab && tlab < plan->tlabs.items + plan->tlabs.count && tlab->top <= region->top;
         tlab++) {
        if (tlab->start < at)
            continue;
        scan_run(&s, at, tlab->start, tlab->start);
        if (!set_aside(reader, &first))
            going = false;
        else
            scan_run(&s, tlab->start, tlab->top, tlab->top);
        if (tlab->in_use && reader->error.status == HS_CORRUPT)
            reader->error.status = HS_OK;
        going &= set_aside(reader, &first);
        /* An end that cannot be right must not hide what follows. Read from the top instead. */
        at = tlab->start < region->top && tlab->end > region->end ? tlab->top : tlab->end;
    }
    if (going)
        scan_run(&s, at, region->top, region->limit);
    if (set_aside(reader, &first) && going)
        poll(&s, region->top);
    set_aside(reader, &first);
    reader->error = first;
    reader->window.ahead = (hs_stretch){0};
    hs_window_free(&s.marks);
}
