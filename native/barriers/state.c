#include "barriers/state.h"

#include "barriers/cards.h"
#include "gc/collector.h"
#include "vm/threads.h"

static const struct {
    void (*read_state)(hs_probe *p, hs_barriers *out); /* NULL if cards are all that it has */
} READERS[] = {
#define HS_COLLECTOR(id, gc, barriers, refs, salvage) {HS_MEMBERS barriers},
#include "gc/collectors.def"
};

static void add_table(hs_probe *p, hs_barriers *out, const char *group, hs_card_table table,
                      bool thorough) {
    HS_PUSH(p, &out->counters, (hs_barrier_counter){group, "base", table.base, 0, true});
    HS_PUSH(p, &out->counters,
            (hs_barrier_counter){group, "card bytes", UINT64_C(1) << table.shift});
    if (!thorough)
        return;
    hs_card_counts counts = hs_count_cards(p, table);
    HS_PUSH(p, &out->counters, (hs_barrier_counter){group, "clean", counts.clean});
    HS_PUSH(p, &out->counters, (hs_barrier_counter){group, "dirty", counts.dirty});
    if (table.young > 0)
        HS_PUSH(p, &out->counters, (hs_barrier_counter){group, "young", counts.young});
    HS_PUSH(p, &out->counters, (hs_barrier_counter){group, "other", counts.other});
}

static void add_tables(hs_probe *p, hs_barriers *out, bool thorough) {
    hs_card_tables tables = hs_read_card_tables(p);
    add_table(p, out, "card table", tables.marked, thorough);
    if (tables.refined.base)
        add_table(p, out, "refinement table", tables.refined, thorough);
}

static void list_threads(hs_probe *p, hs_barriers *out) {
    hs_words threads = hs_java_threads(p);
    HS_EACH (thread, &threads) {
        const char *name = hs_java_thread_name(p, *thread);
        if (hs_recover(p, "the names of some threads"))
            name = NULL;
        HS_PUSH(p, &out->threads,
                (hs_thread_barriers){name, *thread, 0, HS_UNKNOWN, HS_UNKNOWN, HS_UNKNOWN,
                                     HS_UNKNOWN, HS_UNKNOWN, HS_UNKNOWN, HS_UNKNOWN});
    }
}

void hs_read_barriers(hs_probe *p, bool thorough, hs_barriers *out) {
    const hs_collector *collector = hs_current_collector(p);
    out->collector = collector->name;
    if (hs_ok(p) && hs_has_cards(p)) {
        add_tables(p, out, thorough);
        hs_recover_part(p, "the card table");
    }
    if (!hs_ok(p) || !READERS[collector->id].read_state)
        return;
    list_threads(p, out);
    READERS[collector->id].read_state(p, out);
    /* With nothing else to show, the cause is the answer. */
    if (out->counters.count && hs_recover_part(p, "the threads' barrier state"))
        out->threads.count = 0;
}

void hs_fit_barriers(hs_probe *p) {
    const hs_collector *collector = hs_current_collector(p);
    if (hs_ok(p) && READERS[collector->id].read_state)
        READERS[collector->id].read_state(p, &(hs_barriers){0});
}
