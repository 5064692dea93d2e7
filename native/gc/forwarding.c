#include "gc/forwarding.h"

#include "gc/collector.h"
#include "gc/scan.h"
#include "target/copy.h"

static bool read_copy(hs_reader *reader, uint64_t original, hs_object *copy) {
    hs_window *window = &reader->window;
    uint64_t to = hs_forwarding_address(hs_window_uint(window, original, 8, &reader->error));
    if (!to || to == original ||
        hs_forwarding_address(hs_window_uint(window, to, 8, &reader->error)) ||
        !hs_read_object(reader, to, copy))
        return false;
    hs_object old;
    /* A compact header has lost its class to the address. */
    if (!reader->model.compact_headers &&
        (!hs_read_object(reader, original, &old) || old.shape != copy->shape))
        return false;
    /* Workers that share a long array count their progress in one of the two lengths. */
    if (copy->shape->kind == HS_OBJECT_ARRAY) {
        uint64_t at = original + reader->model.array_length_offset;
        copy->length = hs_max(copy->length, hs_window_uint(window, at, 4, &reader->error));
        copy->size = hs_array_size(reader, copy->shape, copy->length);
    }
    return true;
}

uint64_t hs_read_copy(hs_reader *reader, uint64_t original, hs_object *copy) {
    bool copied = read_copy(reader, original, copy);
    reader->error.status = HS_OK;
    return copied ? copy->address : 0;
}

uint64_t hs_copy_of(hs_probe *p, uint64_t original) {
    hs_reader *reader = hs_shared_reader(p);
    return reader ? hs_read_copy(reader, original, &(hs_object){0}) : 0;
}

typedef struct {
    hs_address_set copies;
    uint64_t not_yet_copied;
    bool copying;
} forwarding_state;

static void count_forwarded(void *context, hs_reader *reader, const hs_object *object) {
    forwarding_state *found = context;
    /* The scan gives a copy in place of its original, whose header is never seen here. */
    uint64_t mark = hs_window_uint(&reader->window, object->address, 8, &reader->error);
    uint64_t to = hs_forwarding_address(mark);
    found->not_yet_copied += to && to != object->address;
}

static void fill_forwarding_state(hs_probe *p, void *block) {
    forwarding_state *found = block;
    /* The collection that a rehearsal meets is likely over by the time of the pause. */
    if (!hs_is_collecting(p) || hs_is_rehearsal(p->target) ||
        !hs_target_need(p->target, HS_WHOLE_HEAP, &p->error))
        return;
    hs_scan_plan plan = hs_plan_scan(p);
    plan.new_copies = &found->copies;
    HS_AUTO_READER hs_reader *reader = hs_reader_new(p);
    HS_EACH (region, &plan.heap->regions)
        if (reader && hs_tick(p)) {
            hs_scan_region(&plan, region, reader, (hs_scan_client){count_forwarded, found});
            reader->error.status = HS_OK;
        }
    /* A worker can be caught between claiming an object and copying it. */
    found->copying = found->copies.pieces.count && found->not_yet_copied <= HS_MAX_GC_WORKERS;
    p->problems.count = 0; /* whoever needs the regions reports their damage */
}

static void release_forwarding_state(void *block) {
    hs_address_set_free(&((forwarding_state *)block)->copies);
}

const hs_address_set *hs_pause_copies(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(forwarding_state), fill_forwarding_state,
                                   release_forwarding_state};
    const forwarding_state *found = hs_cached(p, &CACHE);
    return found && found->copying ? &found->copies : NULL;
}

uint64_t hs_resolve_in_pause(hs_probe *p, uint64_t reference, uint64_t thread) {
    uint64_t copy = hs_pause_copies(p) ? hs_copy_of(p, reference) : 0;
    return copy ? copy : reference;
}
