#include "frames/trace.h"

#include <string.h>

const hs_java_frame *hs_java_frame_of(hs_frames *cx, const hs_frame *frame, size_t scope) {
    hs_scope at = hs_scope_of(frame, scope);
    bool is_compiled = frame->kind == HS_FRAME_COMPILED;
    bool is_inlined = scope + 1 < hs_scope_count(frame);
    hs_java_frame wanted = {
        .method = at.method,
        .bci = at.bci < 0 ? 0 : at.bci,
        .kind = !is_compiled ? "interpreted"
                : is_inlined ? "inlined"
                             : "compiled",
        .tier = is_compiled ? frame->site->blob->tier & 7 : 0,
        .is_approximate = is_compiled && !at.method->is_native && !frame->site->is_recorded,
        .is_deoptimized = frame->is_deoptimized,
    };
    uint64_t key = at.method->number << 32 | (uint64_t)(uint16_t)wanted.bci << 8 |
                   wanted.tier << 4 | is_compiled << 3 | is_inlined << 2 |
                   wanted.is_approximate << 1 | wanted.is_deoptimized;
    hs_java_frame *known = hs_map_get(&cx->java_frames, key);
    if (known || !(known = hs_alloc(cx->p, 1, sizeof *known)))
        return known;
    *known = wanted;
    known->line = hs_line_of(cx, at.method, at.bci);
    return hs_frames_keep(cx, &cx->java_frames, key, known);
}

const hs_trace *hs_java_trace(hs_frames *cx, const hs_frame *frames, size_t count) {
    static const hs_trace EMPTY;
    hs_probe *p = cx->p;
    cx->trace_scratch.count = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t scope = 0; scope < hs_scope_count(&frames[i]); scope++)
            HS_PUSH(p, &cx->trace_scratch, hs_java_frame_of(cx, &frames[i], scope));
    size_t length = cx->trace_scratch.count, size = length * sizeof(void *);
    if (!length || !hs_ok(p))
        return &EMPTY;
    uint64_t key = hs_hash(cx->trace_scratch.items, size);
    hs_trace *trace = hs_map_get(&cx->traces, key);
    if (trace && trace->frames.count == length &&
        memcmp(trace->frames.items, cx->trace_scratch.items, size) == 0)
        return trace;
    if (!(trace = hs_alloc(p, 1, sizeof *trace + size)))
        return &EMPTY;
    trace->frames.items = memcpy(trace + 1, cx->trace_scratch.items, size);
    trace->frames.count = trace->frames.capacity = length;
    HS_EACH (frame, &trace->frames) {
        uint64_t parts[] = {trace->fingerprint, (*frame)->method->address,
                            (uint64_t)(*frame)->line};
        trace->fingerprint = hs_hash(parts, sizeof parts);
    }
    return hs_frames_keep(cx, &cx->traces, key, trace) ? trace : &EMPTY;
}
