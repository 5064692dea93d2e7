/* What the running collector's barriers have recorded.
 * Mirrors each collector's BarrierSet (gc/shared/barrierSet.hpp). */
#pragma once

#include "layout/probe.h"

typedef struct {
    const char *group, *name;
    uint64_t value;
    uint64_t address; /* where it is kept; 0 for what we counted */
    bool is_mask;
} hs_barrier_counter;

/* A thread's own part. Each number is HS_UNKNOWN where the collector has no such thing. */
typedef struct {
    const char *name;
    uint64_t thread, address;
    uint64_t satb_active, satb_entries, dirty_cards;
    uint64_t card_table_base, gc_state, load_bad_mask, buffered_stores;
} hs_thread_barriers;

/* The buffers that threads have filled and handed in. */
typedef struct {
    const char *name;
    uint64_t address; /* of the recorded count */
    uint64_t recorded;
    bool counts_entries; /* and not buffers */
    uint64_t buffers, entries, buffer_capacity;
    uint64_t active; /* HS_UNKNOWN for dirty cards */
} hs_queue_set;

typedef struct {
    const char *collector;
    HS_VEC(hs_barrier_counter) counters;
    HS_VEC(hs_queue_set) sets;
    HS_VEC(hs_thread_barriers) threads;
} hs_barriers;

/* `thorough` adds what takes a pass over the card table. */
void hs_read_barriers(hs_probe *p, bool thorough, hs_barriers *out);
/* Has the barriers' topic choose its profile, without the cost of naming the threads. */
void hs_fit_barriers(hs_probe *p);
/* Graal's snippet counters, from the Java heap. None without Graal. */
void hs_read_snippet_counters(hs_probe *p, hs_barriers *out);

/* Each fills in its collector's part of `out`, whose threads are already listed. */
void hs_read_g1_queues(hs_probe *p, hs_barriers *out);
void hs_read_shenandoah_barriers(hs_probe *p, hs_barriers *out);
void hs_read_z_barriers(hs_probe *p, hs_barriers *out);
