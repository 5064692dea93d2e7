#include "jfr/builder.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"

enum { FLUSH_SIZE = 1 << 18, LARGEST_CHECKPOINT = 1 << 24, CLASS_ID_SHIFT = 16 };

static void write_at(hs_probe *p, int fd, hs_jfr_span bytes, uint64_t offset) {
    while (bytes.size && hs_ok(p)) {
        ssize_t written = pwrite(fd, bytes.bytes, bytes.size, (off_t)offset);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0) {
            hs_fail(p, HS_BAD_INPUT, "cannot write the recording: %s", strerror(errno));
            return;
        }
        bytes = hs_jfr_from(bytes, (size_t)written);
        offset += (uint64_t)written;
    }
}

static uint64_t end_of(int fd) { return (uint64_t)lseek(fd, 0, SEEK_END); }

static uint64_t position(const hs_jfr_builder *b) { return b->flushed + b->pending.count; }

static void flush(hs_jfr_builder *b) {
    write_at(b->p, b->fd, hs_jfr_written(&b->pending), b->start + b->flushed);
    b->flushed = position(b);
    b->pending.count = 0;
}

static void append(hs_jfr_builder *b, hs_jfr_span bytes) {
    if (b->pending.count + bytes.size > FLUSH_SIZE)
        flush(b);
    hs_jfr_put(b->p, &b->pending, bytes);
}

static void want(void *context, const hs_jfr_type *type, uint64_t id) {
    hs_jfr_builder *b = context;
    hs_jfr_constant *constant = hs_jfr_place(b->pools, type, id);
    if (constant && !constant->is_wanted) {
        constant->is_wanted = true;
        HS_PUSH(b->p, &b->wanted, (hs_jfr_wanted){type, constant});
    }
}

static void want_references(hs_jfr_builder *b, const hs_jfr_type *type, hs_jfr_span value) {
    hs_jfr_in in = hs_jfr_reading(value);
    hs_jfr_skip_value(&in, type, &(hs_jfr_listener){want, b});
}

void hs_jfr_begin_chunk(hs_jfr_builder *b) {
    b->start = end_of(b->fd);
    b->flushed = HS_JFR_HEADER_SIZE;
    b->last_ticks = b->header.clock.start_ticks;
}

void hs_jfr_add_event(hs_jfr_builder *b, const hs_jfr_record *event, hs_jfr_tally *tally) {
    append(b, event->frame.whole);
    want_references(b, event->type, event->frame.body);
    hs_jfr_count_event(tally, hs_jfr_time(&b->header.clock, event->frame.ticks));
    if (event->end_ticks > b->last_ticks)
        b->last_ticks = event->end_ticks;
}

void hs_jfr_drop(const hs_jfr_record *record, hs_jfr_losses *losses) {
    losses->dropped_events += record->kind == HS_JFR_UNKNOWN_EVENT;
    losses->dropped_bytes += record->kind == HS_JFR_GARBAGE ? record->frame.whole.size : 0;
}

static const char *counted(hs_probe *p, uint64_t count, const char *noun, const char *of) {
    return hs_format(p, "%" PRIu64 " %s%s of %s", count, noun, count == 1 ? "" : "s", of);
}

void hs_jfr_report_drops(hs_probe *p, const hs_jfr_losses *before, const hs_jfr_losses *after,
                         const char *place, uint64_t address) {
    uint64_t bytes = after->dropped_bytes - before->dropped_bytes;
    uint64_t events = after->dropped_events - before->dropped_events;
    if (bytes)
        hs_add_problem(p, counted(p, bytes, "byte", place),
                       "that part is damaged, and holds no whole event", address);
    if (events)
        hs_add_problem(p, counted(p, events, "event", place), "the type is not in the metadata",
                       address);
}

/* Readers fail on a frame without a method and on a class without a name. */
static void define_stand_in(hs_jfr_pools *pools, const hs_jfr_type *type, uint64_t id) {
    hs_probe *p = pools->p;
    if (hs_jfr_is_invented(id))
        return; /* under damaged metadata, each stand-in could call for another */
    if (type == pools->symbol) {
        HS_JFR_DEFINE(pools, type, id, {"string", .text = "(unknown)"});
    } else if (hs_equal(type->name, "jdk.types.Method")) {
        HS_JFR_DEFINE(pools, type, id, {"type", id >> CLASS_ID_SHIFT},
                      {"name", hs_jfr_symbol(pools, "<unknown>")},
                      {"descriptor", hs_jfr_symbol(pools, "()V")});
    } else if (hs_equal(type->name, "java.lang.Class")) {
        const char *name = hs_format(p, "<unknown class %" PRIu64 ">", id);
        HS_JFR_DEFINE(pools, type, id, {"name", hs_jfr_symbol(pools, name)});
    } else if (hs_equal(type->name, "java.lang.Thread")) {
        const char *name = hs_format(p, "<unknown thread %" PRIu64 ">", id);
        HS_JFR_DEFINE(pools, type, id, {"osName", .text = name}, {"javaName", .text = name});
    }
}

static void resolve(hs_jfr_builder *b, hs_jfr_losses *losses) {
    hs_probe *p = b->p;
    const hs_jfr_metadata *metadata = b->pools->metadata;
    uint64_t *missing = hs_alloc(p, metadata->types.count + 1, sizeof *missing);
    for (size_t i = 0; missing && i < b->wanted.count && hs_tick(p); i++) {
        hs_jfr_wanted wanted = b->wanted.items[i];
        uint64_t id = wanted.constant->id;
        /* Id 0 means null, except among enumerated values. */
        bool is_null = !id && (!wanted.type->is_simple || wanted.type == b->pools->symbol);
        if (!wanted.constant->value.size && !is_null && b->find)
            b->find(b->context, wanted.type, id);
        if (!wanted.constant->value.size && !is_null) {
            missing[wanted.type->index]++;
            define_stand_in(b->pools, wanted.type, id);
        }
        want_references(b, wanted.type, wanted.constant->value);
    }
    for (size_t i = 0; missing && i < metadata->types.count; i++) {
        if (!missing[i])
            continue;
        const char *name = metadata->types.items[i]->name;
        HS_PUSH(p, &losses->unresolved, (hs_jfr_unresolved){name, missing[i]});
        hs_add_problem(p, counted(p, missing[i], "value", name),
                       "what the events refer to is no longer in the VM or its files", 0);
    }
}

/* Gives the record's offset. Its size counts the bytes of the size itself. */
static uint64_t append_record(hs_jfr_builder *b, const uint64_t *head, size_t head_count,
                              hs_jfr_span payload) {
    uint64_t offset = position(b), content = payload.size, size = content;
    for (size_t i = 0; i < head_count; i++)
        content += hs_jfr_number_size(head[i]);
    while (size != content + hs_jfr_number_size(size))
        size = content + hs_jfr_number_size(size);
    hs_jfr_put_number(b->p, &b->pending, size);
    for (size_t i = 0; i < head_count; i++)
        hs_jfr_put_number(b->p, &b->pending, head[i]);
    append(b, payload);
    return offset;
}

/* One pool, or none if `type` is NULL. */
static void append_checkpoint(hs_jfr_builder *b, const hs_jfr_type *type, uint64_t count,
                              hs_jfr_span constants) {
    uint64_t last = b->header.last_checkpoint, delta = last ? last - position(b) : 0;
    const uint64_t head[] = {HS_JFR_CHECKPOINT_ID, (uint64_t)b->last_ticks, 0,    delta, 0,
                             type != NULL,         type ? type->id : 0,     count};
    b->header.last_checkpoint = append_record(b, head, HS_COUNT(head) - (type ? 0 : 2), constants);
}

static int by_type(const void *a, const void *b) {
    const hs_jfr_wanted *left = a, *right = b;
    int order = hs_compare(left->type->index, right->type->index);
    return order ? order : hs_compare(left->constant->id, right->constant->id);
}

static void append_constants(hs_jfr_builder *b) {
    hs_jfr_out pool = {0};
    uint64_t count = 0;
    HS_SORT(&b->wanted, by_type);
    for (size_t i = 0; i < b->wanted.count; i++) {
        const hs_jfr_wanted *wanted = &b->wanted.items[i];
        if (wanted->constant->value.size) {
            hs_jfr_put_number(b->p, &pool, wanted->constant->id);
            hs_jfr_put(b->p, &pool, wanted->constant->value);
            count++;
        }
        bool is_last = i + 1 == b->wanted.count || wanted[1].type != wanted->type;
        if (count && (is_last || pool.count > LARGEST_CHECKPOINT)) {
            append_checkpoint(b, wanted->type, count, hs_jfr_written(&pool));
            count = pool.count = 0;
        }
    }
    if (!b->header.last_checkpoint)
        append_checkpoint(b, NULL, 0, (hs_jfr_span){0});
}

void hs_jfr_end_chunk(hs_jfr_builder *b, hs_jfr_losses *losses) {
    resolve(b, losses);
    if (!hs_ok(b->p))
        return;
    b->header.last_checkpoint = 0;
    append_constants(b);
    hs_jfr_out metadata = {0}, header = {0};
    hs_jfr_put_metadata(b->p, &metadata, b->pools->metadata);
    /* A reader keeps the types of the chunk before if the metadata has the same version. */
    uint64_t version = hs_jfr_invent_id(metadata.items, metadata.count);
    const uint64_t head[] = {HS_JFR_METADATA_ID, (uint64_t)b->last_ticks, 0, version};
    b->header.metadata = append_record(b, head, HS_COUNT(head), hs_jfr_written(&metadata));
    flush(b);
    const hs_jfr_clock *clock = &b->header.clock;
    b->header.size = b->flushed;
    b->header.duration =
        hs_jfr_duration(clock, (int64_t)((uint64_t)b->last_ticks - (uint64_t)clock->start_ticks));
    hs_jfr_put_header(b->p, &header, &b->header);
    write_at(b->p, b->fd, hs_jfr_written(&header), b->start);
}

void hs_jfr_copy_chunk(hs_probe *p, hs_jfr_span bytes, const char *name, int fd, hs_jfr_copy *out) {
    HS_AUTO_CHUNK hs_jfr_chunk chunk = {0};
    hs_jfr_open_chunk(p, bytes, &chunk);
    if (hs_recover(p, "the chunk in %s", name))
        out->losses.dropped_bytes = bytes.size;
    if (!hs_ok(p) || !chunk.pools.metadata)
        return;
    if (chunk.is_sound) {
        write_at(p, fd, bytes, end_of(fd));
        out->tally = chunk.tally;
        return;
    }
    out->repaired = true;
    hs_jfr_builder builder = {p, &chunk.pools, chunk.header, fd};
    hs_jfr_begin_chunk(&builder);
    hs_jfr_scan scan = hs_jfr_scan_chunk(&chunk);
    for (hs_jfr_record record; hs_jfr_advance(p, &scan, &record);)
        if (record.kind == HS_JFR_EVENT)
            hs_jfr_add_event(&builder, &record, &out->tally);
        else
            hs_jfr_drop(&record, &out->losses);
    hs_jfr_report_drops(p, &(hs_jfr_losses){0}, &out->losses, name, 0);
    hs_jfr_end_chunk(&builder, &out->losses);
}
