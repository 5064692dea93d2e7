/* The notes of an ELF core: the process, its threads' registers and its mapped files. */
#pragma once

#include <stdio.h>

#include "snapshot/plan.h"

void hs_write_core_notes(hs_probe *p, const hs_snapshot_plan *plan, FILE *out);
