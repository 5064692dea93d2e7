#pragma once

#include "snapshot/plan.h"

/* The plan, as from hs_plan_snapshot, and the notes of a core. NULL on failure. */
struct hs_core_content *hs_read_core_content(hs_probe *p, const hs_snapshot_plan *earlier);
