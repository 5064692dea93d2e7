/* Makes the copy that target/copy.h describes: plan it and make its memory ready while the process
 * runs, then take it in a pause. */
#pragma once

#include "layout/probe.h"

typedef struct {
    uint64_t bytes;
    uint64_t room; /* in memory, for the copy and its margin */
    double seconds;
    bool fits, fits_file;
} hs_copy_plan;

/* How much a rehearsal may keep of what it reads. */
uint64_t hs_rehearsal_budget(hs_probe *p);

/* In a rehearsal of its own. */
void hs_plan_copy(hs_probe *p, unsigned scope, hs_copy_plan *out);
/* In a temporary file unless the plan fits. */
void hs_prepare_copy(hs_probe *p, const hs_copy_plan *plan);
/* While the process is held. False, perhaps with no error, if it has outgrown what was prepared. */
bool hs_take_copy(hs_probe *p);
/* Afterwards: gives back the memory that it did not take. */
void hs_trim_copy(hs_target *target);
