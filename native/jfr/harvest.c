#include "jfr/harvest.h"

#include <inttypes.h>

static char watched, taken; /* their addresses are the map's values */

static uint64_t key_of(const hs_jfr_record *event) {
    return hs_hash(event->frame.whole.bytes, event->frame.whole.size);
}

static void watch(hs_jfr_harvest *h, const hs_jfr_record *event) {
    hs_map_put(&h->watched, key_of(event), &watched, &h->builder->p->error);
}

static bool is_taken(const hs_jfr_harvest *h, const hs_jfr_record *event) {
    return event->kind == HS_JFR_EVENT && hs_map_get(&h->watched, key_of(event)) == &taken;
}

void hs_jfr_note_taken(hs_jfr_harvest *h, const hs_jfr_record *event) {
    uint64_t key = key_of(event);
    if (hs_map_get(&h->watched, key))
        hs_map_put(&h->watched, key, &taken, &h->builder->p->error);
}

static hs_jfr_scan scan_of(const hs_jfr_harvest *h, const hs_jfr_crop *crop, size_t from,
                           size_t to) {
    return (hs_jfr_scan){h->builder->pools->metadata,
                         hs_jfr_from((hs_jfr_span){crop->bytes.bytes, to}, from), h->latest_ticks};
}

static hs_jfr_scan unflushed_of(const hs_jfr_harvest *h, const hs_jfr_crop *crop) {
    return scan_of(h, crop, crop->top, crop->pos);
}

typedef struct {
    hs_jfr_record first, last;
} ends;

static ends ends_of(const hs_jfr_harvest *h, const hs_jfr_crop *crop) {
    ends found = {0};
    hs_jfr_scan scan = unflushed_of(h, crop);
    for (hs_jfr_record record; hs_jfr_advance(h->builder->p, &scan, &record);)
        if (record.kind == HS_JFR_EVENT) {
            found.first = found.first.kind ? found.first : record;
            found.last = record;
        }
    return found;
}

static void watch_all(hs_jfr_harvest *h, hs_jfr_scan scan) {
    for (hs_jfr_record record; hs_jfr_advance(h->builder->p, &scan, &record);)
        if (record.kind == HS_JFR_EVENT)
            watch(h, &record);
}

void hs_jfr_begin_harvest(hs_jfr_harvest *h) {
    HS_EACH (crop, &h->crops) {
        ends found = ends_of(h, crop);
        if (crop->in_flux) {
            watch_all(h, unflushed_of(h, crop));
        } else if (found.first.kind) {
            watch(h, &found.first);
            watch(h, &found.last);
        }
        if (h->salvage) {
            watch_all(h, scan_of(h, crop, 0, crop->top));
            watch_all(h, scan_of(h, crop, crop->pos, crop->bytes.size));
        }
    }
}

static void take(hs_jfr_harvest *h, const hs_jfr_record *event, hs_jfr_tally *tally) {
    hs_jfr_add_event(h->builder, event, tally);
    hs_jfr_note_taken(h, event);
}

/* The end of what has been copied out, which is always a prefix. */
static const uint8_t *end_of_copied(const hs_jfr_harvest *h, const hs_jfr_crop *crop,
                                    int64_t oldest_ticks) {
    hs_jfr_scan scan = unflushed_of(h, crop);
    const uint8_t *end = scan.rest.bytes;
    if (!crop->in_flux) { /* a retired buffer is written whole before its top moves */
        ends found = ends_of(h, crop);
        return is_taken(h, &found.first) && is_taken(h, &found.last) ? end + scan.rest.size : end;
    }
    for (hs_jfr_record record; hs_jfr_advance(h->builder->p, &scan, &record);)
        if (is_taken(h, &record) ||
            (record.kind == HS_JFR_EVENT && record.end_ticks < oldest_ticks &&
             record.frame.whole.bytes == end))
            end = record.frame.whole.bytes + record.frame.whole.size;
    return end;
}

static void take_unflushed(hs_jfr_harvest *h, const hs_jfr_crop *crop, const uint8_t *from,
                           hs_jfr_tally *tally, hs_jfr_losses *losses) {
    hs_probe *p = h->builder->p;
    hs_jfr_losses before = *losses;
    hs_jfr_scan scan = unflushed_of(h, crop);
    for (hs_jfr_record record; hs_jfr_advance(p, &scan, &record);)
        if (record.frame.whole.bytes < from)
            h->duplicates += record.kind == HS_JFR_EVENT;
        else if (record.kind == HS_JFR_EVENT)
            take(h, &record, tally);
        else
            hs_jfr_drop(&record, losses);
    hs_jfr_report_drops(p, &before, losses, hs_format(p, "the buffer at 0x%" PRIx64, crop->address),
                        crop->address);
}

/* Beyond `pos` lie layers of older events. Where one was abandoned half-written, its head and an
 * older tail can pass for an event; but then it is newer than the event after it. */
static void salvage(hs_jfr_harvest *h, hs_jfr_scan scan, bool may_be_mixed, int64_t oldest_ticks,
                    hs_jfr_tally *tally) {
    hs_jfr_record event = hs_jfr_next(&scan);
    while (event.kind != HS_JFR_END && hs_tick(h->builder->p)) {
        hs_jfr_record next = hs_jfr_next(&scan);
        bool is_vouched = next.kind == HS_JFR_EVENT && next.end_ticks >= event.end_ticks;
        if (event.kind == HS_JFR_EVENT && hs_jfr_in_lifetime(&event, h->latest_ticks) &&
            event.end_ticks >= oldest_ticks && (is_vouched || !may_be_mixed) &&
            !is_taken(h, &event))
            take(h, &event, tally);
        event = next;
    }
}

/* A header gives its end as a time of day alone, but the next chunk's start in ticks bounds it. */
static int64_t end_ticks_of(const hs_jfr_header *chunk, const hs_jfr_header *next) {
    uint64_t end = (uint64_t)chunk->clock.start_nanos + (uint64_t)chunk->duration;
    int64_t ticks = hs_jfr_latest_ticks(&chunk->clock, (int64_t)end);
    return ticks < next->clock.start_ticks ? ticks : next->clock.start_ticks;
}

void hs_jfr_end_harvest(hs_jfr_harvest *h, const hs_jfr_header *previous, hs_jfr_tally *unflushed,
                        hs_jfr_tally *salvaged, hs_jfr_losses *losses) {
    int64_t previous_start = previous ? previous->clock.start_ticks : INT64_MIN;
    /* Those in flux go last, since their events may have reached one of the others. */
    for (int in_flux = 0; in_flux < 2; in_flux++)
        HS_EACH (crop, &h->crops)
            if (crop->in_flux == in_flux)
                take_unflushed(h, crop, end_of_copied(h, crop, previous_start), unflushed, losses);
    int64_t previous_end = previous ? end_ticks_of(previous, &h->builder->header) : INT64_MIN;
    HS_EACH (crop, &h->crops)
        if (h->salvage) {
            salvage(h, scan_of(h, crop, 0, crop->top), false, previous_end, salvaged);
            salvage(h, scan_of(h, crop, crop->pos, crop->bytes.size), crop->has_writer,
                    previous_end, salvaged);
        }
    hs_map_free(&h->watched);
}
