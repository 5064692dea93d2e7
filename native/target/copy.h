/* Stands in for a running process, so that it need not be held while it is analysed.
 *
 * In a rehearsal the work runs against the running process. Its answer is worthless, but it shows
 * which pages the work reads. Each page is read once and kept, so a walker meets nothing worse than
 * a damaged core. Then the process is paused, snapshot/taking.h copies those pages, and the work
 * runs on the copy. A read that the copy cannot serve is a miss: it fails, and whoever began the
 * work must discard the answer. While the process is still held, nothing is missed: the copy only
 * saves system calls. hsprobe/pauses.py leads through these steps. */
#pragma once

#include <stdatomic.h>

#include "target/target.h"

/* What a copy holds beside the pages that rehearsals read. A scope is a set of these. */
enum {
    HS_VM_DATA = 1 << 0,       /* what is touched outside the heap, but for most foreign memory */
    HS_USED_HEAP = 1 << 1,     /* each region up to its top */
    HS_NATIVE_MEMORY = 1 << 2, /* that foreign memory */
    HS_FREE_HEAP = 1 << 3,     /* the rest of the heap */
    HS_CORE_CONTENT = 1 << 4,  /* what a snapshot stores */

    HS_WHOLE_HEAP = HS_VM_DATA | HS_USED_HEAP,
    HS_ALL_MEMORY = HS_WHOLE_HEAP | HS_NATIVE_MEMORY | HS_FREE_HEAP,
};

typedef struct {
    uint64_t start, end;
} hs_page_run;

typedef HS_VEC(hs_page_run) hs_page_runs;

typedef enum {
    HS_EXTENT_BYTES,
    HS_EXTENT_ZEROS,       /* anonymous pages that were never touched */
    HS_EXTENT_UNPOPULATED, /* a file's pages that were not in RAM, and were left so */
    HS_EXTENT_UNREADABLE,
} hs_extent_kind;

typedef struct {
    uint64_t start, end;
    hs_extent_kind kind;
    unsigned char *bytes;
} hs_copy_extent;

typedef HS_VEC(hs_copy_extent) hs_copy_extents;

typedef enum { HS_COPY_IDLE, HS_COPY_REHEARSING, HS_COPY_TAKEN } hs_copy_state;

struct hs_copy {
    hs_copy_state state; /* while idle, the target reads and pauses the process as ever */
    hs_arena arena;

    /* What the rehearsals and misses so far have shown. */
    unsigned needs;
    hs_page_runs read, asked; /* `asked` only whether they are populated */
    hs_page_runs fresh;       /* of `read`, what the latest rehearsal or miss added */

    /* Of the latest rehearsal. */
    hs_map pages;
    hs_arena page_arena;
    uint64_t page_budget;             /* in bytes */
    unsigned pauses_asked;            /* that the work would have made, left to itself */
    uint64_t first_pause, last_pause; /* from the start of the one to the end of the other */

    /* The copy itself. */
    unsigned scope;
    bool is_long_work;     /* large mapped files are left out, as from a core */
    bool is_final;         /* the work cannot start over, so a miss is absent memory */
    hs_page_runs left_out; /* the foreign memory */
    unsigned pauses_left;  /* of the work's own, for which the process is still held */
    hs_copy_extents early; /* of the free heap; see snapshot/early.h */
    uint64_t early_collections;
    uint64_t heap_growth; /* that the process is left room for */
    void *pool;           /* from hs_large_new */
    uint64_t pool_size, pool_used;
    uint64_t copied;         /* in the pause */
    hs_copy_extents extents; /* by address, disjoint */
    struct hs_core_content *core_content;
    atomic_bool has_missed; /* or a rehearsal has spent its budget */
};

/* The target's, which is made on first use. NULL, with `error` set, on failure. */
hs_copy *hs_copy_of_target(hs_target *target, hs_error *error);
void hs_copy_free(hs_target *target);

static inline bool hs_copy_stands_in(const hs_target *target) {
    return target->copy && target->copy->state != HS_COPY_IDLE;
}
static inline bool hs_is_rehearsal(const hs_target *target) {
    return target->copy && target->copy->state == HS_COPY_REHEARSING;
}
static inline bool hs_is_copied(const hs_target *target) {
    return target->copy && target->copy->state == HS_COPY_TAKEN;
}

bool hs_begin_rehearsal(hs_target *target, uint64_t page_budget, hs_error *error);
/* Ends a rehearsal or drops the copy. What they have shown stays. */
bool hs_copy_rest(hs_target *target, hs_error *error);

/* Call before reading all of such a part. False, with `error` set, if the work must not go on: in a
 * rehearsal, and on a copy that lacks it. */
bool hs_target_need(hs_target *target, unsigned scope, hs_error *error);

/* For hs_target_read. */
bool hs_copy_read(hs_target *target, uint64_t address, void *buffer, size_t size, hs_error *error);

static inline const hs_copy_extent *hs_extent_at(const hs_copy *copy, uint64_t address) {
    const hs_copy_extent *extent = HS_FLOOR(&copy->extents, address);
    return extent && address < extent->end ? extent : NULL;
}

/* True if a copy answers in place of /proc/PID/pagemap. */
bool hs_copy_tells_populated(hs_target *target, uint64_t address, bool *is_populated);

/* Rounds outwards to whole pages, and joins the last run where they meet. */
void hs_add_page_run(hs_arena *arena, hs_page_runs *runs, uint64_t start, uint64_t end,
                     hs_error *error);
/* Sorts them, and joins those that meet. */
void hs_join_page_runs(hs_page_runs *runs);
/* The runs are joined. */
bool hs_page_runs_meet(const hs_page_runs *runs, uint64_t start, uint64_t end);
