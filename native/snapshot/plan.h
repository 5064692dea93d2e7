/* What a snapshot keeps of each mapping of a live process. */
#pragma once

#include "layout/probe.h"

typedef enum {
    HS_KEEP_NOTHING,
    HS_KEEP_TOUCHED, /* private anonymous memory, where every other page is zero */
    HS_KEEP_ALL,
} hs_keeping;

typedef struct hs_planned_mapping {
    uint64_t start, end, file_offset;
    uint32_t permissions;
    const char *path; /* "" for anonymous memory */
    uint64_t device, inode;
    bool shared, undumpable;
    bool populated, modified; /* it has pages; some of them are the process's own */

    hs_keeping keeping;
    uint64_t stored, core_offset;
    const struct hs_planned_mapping *first_view; /* if an earlier one has the same bytes */
} hs_planned_mapping;

typedef HS_VEC(hs_planned_mapping) hs_snapshot_plan;

/* All that a snapshot needs of the process beside its memory. */
struct hs_core_content {
    hs_snapshot_plan plan;
    const char *notes;
    size_t notes_size;
};

/* All but `core_offset`. /proc/PID/smaps takes a quarter as long as a copy of the heap, so its
 * details come from an `earlier` plan where there is one that fits. */
hs_snapshot_plan hs_plan_snapshot(hs_probe *p, const hs_snapshot_plan *earlier);
/* After such a plan: leave out what the process has since asked to keep out of dumps. */
void hs_drop_undumpable(hs_probe *p, hs_snapshot_plan *plan);

/* Opens /proc/PID/`name` for reading. -1 on failure. */
int hs_open_proc(const hs_probe *p, const char *name);
/* The start of that file, with a NUL after it. Gives its length; 0 on failure. */
size_t hs_read_proc(const hs_probe *p, const char *name, char *buffer, size_t size);
