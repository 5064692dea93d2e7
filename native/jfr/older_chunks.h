/* Stack traces that were written out several rotations before their event. The VM takes the trace
 * of a thread before it blocks on a monitor, and commits the event when it gets it. */
#pragma once

#include "jfr/builder.h"

typedef struct {
    size_t count;
    /* Chunk 0 is the newest. The bytes last until the next call, and may be empty. */
    hs_jfr_span (*read)(hs_probe *p, void *context, size_t index);
    void *context;
} hs_jfr_older_chunks;

/* Call it after the last event. It reads chunks, one at a time, only while a trace is missing. */
void hs_jfr_borrow_stack_traces(hs_jfr_builder *builder, const hs_jfr_older_chunks *older,
                                int64_t latest_ticks);
