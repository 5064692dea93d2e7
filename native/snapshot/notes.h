#pragma once

#include "snapshot/plan.h"

/* The plan, and the notes of a core, while the process is held. NULL on failure. */
struct hs_core_content *hs_read_core_content(hs_probe *p);
