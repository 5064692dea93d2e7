#include "jfr/audit.h"

#include <inttypes.h>

#include "jfr/scan.h"
#include "jfr/storage.h"
#include "jfr/type_library.h"
#include "jfr/writer.h"

/* One kind of fault in one buffer: the first, and how many there are. */
typedef struct {
    hs_jfr_anomaly first;
    uint64_t count;
} fault;

typedef struct {
    hs_probe *p;
    hs_jfr_metadata metadata;
    bool types_are_complete;
    hs_jfr_clock clock;
    int64_t latest_ticks;
} auditor;

static double seconds(const auditor *a, int64_t from, int64_t to) {
    return ((double)to - (double)from) / (double)a->clock.frequency;
}

static const char *odd_time(const auditor *a, const hs_jfr_record *event) {
    int64_t start = event->frame.ticks, end = event->end_ticks;
    if (start < 0 || end < 0)
        return hs_format(a->p, "%.3f s before the VM's start",
                         seconds(a, start < 0 ? start : end, 0));
    if (start > a->latest_ticks || end > a->latest_ticks)
        return hs_format(a->p, "at least %.3f s after the dump",
                         seconds(a, a->latest_ticks, start > end ? start : end));
    return NULL;
}

static void audit_events(const auditor *a, const hs_jfr_buffer *buffer, hs_jfr_audit *out) {
    hs_probe *p = a->p;
    uint64_t top = buffer->top ? buffer->top : buffer->start;
    hs_jfr_span bytes = hs_jfr_buffer_bytes(p, buffer, top, buffer->pos);
    hs_jfr_scan scan = {&a->metadata, bytes, a->latest_ticks};
    fault sizes = {{"jfr.event-sizes"}}, types = {{"jfr.event-types"}},
          times = {{"jfr.event-times"}};
    for (hs_jfr_record record; hs_jfr_advance(p, &scan, &record);) {
        uint64_t address = top + (uint64_t)(record.frame.whole.bytes - bytes.bytes);
        const char *when = record.kind == HS_JFR_EVENT ? odd_time(a, &record) : NULL;
        if (record.kind == HS_JFR_GARBAGE && !sizes.count++)
            sizes.first = (hs_jfr_anomaly){
                sizes.first.rule, address,
                hs_format(p, "%zu bytes are no whole event", record.frame.whole.size)};
        if (record.kind == HS_JFR_UNKNOWN_EVENT && a->types_are_complete && !types.count++)
            types.first = (hs_jfr_anomaly){
                types.first.rule, address,
                hs_format(p, "an event has the unknown type %" PRIu64, record.frame.type_id)};
        if (when && !times.count++)
            times.first =
                (hs_jfr_anomaly){times.first.rule, address,
                                 hs_format(p, "a %s event is dated %s", record.type->name, when)};
    }
    const fault faults[] = {sizes, types, times};
    for (size_t i = 0; i < HS_COUNT(faults); i++) {
        hs_jfr_anomaly anomaly = faults[i].first;
        if (!faults[i].count)
            continue;
        anomaly.message =
            hs_format(p, "%s, in the buffer at 0x%" PRIx64, anomaly.message, buffer->address);
        if (faults[i].count > 1)
            anomaly.message = hs_format(p, "%s, which has %" PRIu64 " more such faults",
                                        anomaly.message, faults[i].count - 1);
        HS_PUSH(p, &out->anomalies, anomaly);
    }
}

static void audit_each(const auditor *a, hs_jfr_buffers buffers, hs_jfr_audit *out) {
    hs_probe *p = a->p;
    HS_EACH (buffer, &buffers) {
        if (!hs_jfr_is_ordered(buffer))
            HS_PUSH(p, &out->anomalies,
                    (hs_jfr_anomaly){"jfr.buffer-order", buffer->address,
                                     hs_jfr_marks_text(p, buffer)});
        else if (hs_jfr_holds_events(buffer) && a->metadata.types.count)
            audit_events(a, buffer, out);
        hs_recover(p, "the events in the buffer at 0x%" PRIx64, buffer->address);
    }
}

void hs_jfr_audit_buffers(hs_probe *p, int64_t dumped, hs_jfr_audit *out) {
    hs_jfr_buffers buffers = hs_jfr_event_buffers(p);
    hs_jfr_writer writer = {0};
    hs_jfr_read_writer(p, &writer);
    if (!hs_ok(p))
        return;
    auditor a = {p, .clock = writer.clock,
                 .latest_ticks = hs_jfr_latest_ticks(&writer.clock, dumped)};
    size_t problems = p->problems.count;
    if (writer.clock.start_nanos)
        hs_jfr_read_metadata(p, (hs_jfr_span){0}, &a.metadata);
    if (hs_recover_part(p, "the test of JFR's events"))
        a.metadata.types.count = 0;
    a.types_are_complete = p->problems.count == problems;
    audit_each(&a, buffers, out);
    buffers = hs_jfr_constant_buffers(p);
    hs_recover_part(p, "the checkpoint and string buffers");
    audit_each(&a, buffers, out);
    hs_jfr_free_metadata(&a.metadata);
}
