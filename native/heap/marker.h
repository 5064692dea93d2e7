/* One worker of hs_mark. It scans a granule at a time, whose marks it alone writes meanwhile, and
 * leaves a note for each object that it finds elsewhere. mark.c hands the work out. */
#pragma once

#include "base/limits.h"
#include "heap/mark.h"

enum {
    HS_WORDS_PER_CARD = 64, /* of a bitmap */
    HS_FAR_BATCH = 256,
    HS_MAX_HOPS = 4096,
    HS_CHUNK_ELEMENTS = 1 << 15,
};

/* A part of an object array that is too long for one worker. */
typedef struct {
    uint64_t array, first_slot, count;
} hs_array_chunk;

typedef HS_VEC(hs_array_chunk) hs_array_chunks;

/* What the workers share. */
typedef struct {
    hs_scan *scan;
    hs_mark_findings findings;
    unsigned slice_shift;
    uint64_t *wanted;       /* like the marks: reached from another granule */
    atomic_uchar *cards;    /* set where an object may be wanted and not marked */
    hs_array_chunks chunks; /* for the next round; under the job's lock */
} hs_marking_state;

typedef struct hs_marked_class hs_marked_class;

typedef struct {
    _Alignas(64) hs_marking_state *shared;
    hs_scanner *scanner;
    hs_numbering numbering;
    uint64_t left, objects, bytes; /* wanted and scanned, until mark.c takes the counts */
    size_t note_count;
    struct {
        hs_address_set *set;
        uint64_t address;
    } notes[HS_FAR_BATCH]; /* for the findings' sets, which take the job's lock */

    /* While it works alone, it keeps objects of other granules here, in place of wanting them. */
    bool is_alone;
    size_t hops_taken, hops_given;
    uint64_t hops[HS_MAX_HOPS]; /* a ring of bits */

    hs_marked_class *classes;    /* a hash table, by the bits of a header */
    hs_marked_class *last_class; /* that was entered */
    unsigned class_shift;
    uint32_t *queue; /* of the units in the granule at hand that are marked and not scanned */
    size_t queued;
    uint64_t start, units, *marks; /* of that granule. No unit is near while `units` is 0 */
    uint64_t source, edges;
    size_t far_count;
    struct {
        uint64_t target, source;
    } far[HS_FAR_BATCH];
} hs_marker;

/* For a zeroed marker. Check the probe's error before use. */
void hs_marker_begin(hs_marker *m, hs_marking_state *shared, size_t worker);
/* Adds what it found to the findings. On the job's own thread. */
void hs_marker_end(hs_marker *m);

void hs_marker_add_root(hs_marker *m, uint64_t object);
/* Deals with the references to other granules that it still holds. */
void hs_marker_flush(hs_marker *m);
/* Scans the granule's queued objects, and all that they reach within it. */
void hs_marker_scan_granule(hs_marker *m, size_t granule);
void hs_marker_scan_chunk(hs_marker *m, const hs_array_chunk *chunk);
