#include "jfr/usage.h"

#include <inttypes.h>

#include "jfr/frame.h"
#include "jfr/storage.h"
#include "jfr/thread_local.h"
#include "jfr/writer.h"

static const char *kind_of(const hs_jfr_buffer *buffer, const hs_jfr_thread *owner) {
    static const char *const NAMES[] = {
        [HS_JFR_THREAD_LOCAL] = "thread-local",  [HS_JFR_GLOBAL] = "global",
        [HS_JFR_TRANSIENT] = "transient",        [HS_JFR_CHECKPOINTS] = "checkpoint",
        [HS_JFR_VIRTUAL_THREADS] = "checkpoint", [HS_JFR_STRINGS] = "string-pool"};
    if (buffer->space != HS_JFR_THREAD_LOCAL || !owner)
        return NAMES[buffer->space];
    if (owner->buffers[HS_JFR_JAVA_BUFFER] == buffer->address)
        return "thread-local-java";
    if (owner->buffers[HS_JFR_NATIVE_BUFFER] == buffer->address)
        return "thread-local-native";
    return NAMES[buffer->space];
}

/* The size of the first item, or 0. Strings have no time. */
static size_t measure(hs_jfr_space space, hs_jfr_span bytes, int64_t *ticks) {
    if (space == HS_JFR_STRINGS) {
        hs_jfr_in in = hs_jfr_reading(bytes);
        hs_jfr_number(&in);
        hs_jfr_read_string(&in);
        return in.bad ? 0 : bytes.size - hs_jfr_left(&in);
    }
    if (space == HS_JFR_CHECKPOINTS || space == HS_JFR_VIRTUAL_THREADS) {
        hs_jfr_entry entry = hs_jfr_entry_at(bytes);
        *ticks = entry.ticks;
        return entry.size;
    }
    hs_jfr_frame frame = hs_jfr_frame_at(bytes);
    *ticks = frame.ticks;
    return frame.type_id > HS_JFR_CHECKPOINT_ID ? frame.whole.size : 0;
}

static void count_contents(hs_probe *p, const hs_jfr_buffer *buffer, const hs_jfr_clock *clock,
                           hs_jfr_buffer_use *use) {
    hs_jfr_span rest =
        hs_jfr_buffer_bytes(p, buffer, buffer->top ? buffer->top : buffer->pos, buffer->pos);
    if (hs_jfr_is_ordered(buffer))
        use->used_bytes = buffer->pos - buffer->start;
    if (!hs_jfr_is_ordered(buffer) || !buffer->top)
        return;
    use->unflushed_bytes = buffer->pos - buffer->top;
    hs_jfr_tally tally = {0};
    while (rest.size && hs_tick(p)) {
        int64_t ticks = 0;
        size_t size = measure(buffer->space, rest, &ticks);
        if (!size)
            hs_corrupt(p, buffer->pos - rest.size, "the bytes at 0x%" PRIx64 " are no record",
                       buffer->pos - rest.size);
        hs_jfr_count_event(&tally, hs_jfr_time(clock, ticks));
        rest = hs_jfr_from(rest, size);
    }
    if (!hs_ok(p))
        return;
    use->events = tally.events;
    if (tally.events && buffer->space != HS_JFR_STRINGS && clock->start_nanos && tally.first > 0) {
        use->first = (uint64_t)tally.first;
        use->last = (uint64_t)tally.last;
    }
}

static hs_strings flags_of(hs_probe *p, const hs_jfr_buffer *buffer) {
    const char *names[] = {buffer->retired ? "retired" : NULL, buffer->leased ? "leased" : NULL,
                           buffer->excluded ? "excluded" : NULL, buffer->top ? NULL : "flushing"};
    hs_strings flags = {0};
    for (size_t i = 0; i < HS_COUNT(names); i++)
        if (names[i])
            HS_PUSH(p, &flags, names[i]);
    return flags;
}

static void describe(hs_probe *p, hs_jfr_buffers buffers, const hs_jfr_threads *threads,
                     const hs_jfr_clock *clock, hs_jfr_usage *out) {
    HS_EACH (buffer, &buffers) {
        /* A dead thread's address may be a new thread's by now. */
        const hs_jfr_thread *owner = buffer->retired ? NULL : HS_FLOOR(threads, buffer->owner);
        owner = owner && owner->address == buffer->owner ? owner : NULL;
        hs_jfr_buffer_use use = {.address = buffer->address,
                                 .kind = kind_of(buffer, owner),
                                 .owner = buffer->retired ? 0 : buffer->owner,
                                 .owner_name = owner ? owner->name : NULL,
                                 .start = buffer->start,
                                 .top = buffer->top,
                                 .pos = buffer->pos,
                                 .size = buffer->end - buffer->start,
                                 .flags = flags_of(p, buffer)};
        use.used_bytes = use.unflushed_bytes = use.events = use.first = use.last = HS_UNKNOWN;
        count_contents(p, buffer, clock, &use);
        hs_recover(p, "the contents of the buffer at 0x%" PRIx64, buffer->address);
        HS_PUSH(p, &out->buffers, use);
    }
}

void hs_jfr_read_usage(hs_probe *p, hs_jfr_usage *out) {
    hs_jfr_buffers buffers = hs_jfr_event_buffers(p);
    if (!hs_ok(p))
        return;
    hs_jfr_threads threads = hs_jfr_read_threads(p);
    hs_recover_part(p, "the owners of the buffers");
    hs_jfr_writer writer = {0};
    hs_jfr_read_writer(p, &writer);
    if (hs_recover_part(p, "the times of the events"))
        writer = (hs_jfr_writer){0};
    out->repository = writer.repository;
    describe(p, buffers, &threads, &writer.clock, out);
    buffers = hs_jfr_constant_buffers(p);
    hs_recover_part(p, "the checkpoint and string buffers");
    describe(p, buffers, &threads, &writer.clock, out);
    out->recordings = hs_jfr_read_recordings(p);
    hs_recover_part(p, "the recordings");
}

void hs_jfr_fit_buffers(hs_probe *p) {
    hs_jfr_event_buffers(p);
    if (!hs_ok(p))
        return;
    hs_jfr_read_threads(p);
    hs_recover_part(p, "the owners of the buffers");
    hs_jfr_read_writer(p, &(hs_jfr_writer){0});
    hs_recover_part(p, "the times of the events");
    hs_jfr_constant_buffers(p);
}
