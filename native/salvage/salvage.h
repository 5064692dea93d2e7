/* Rebuilds what truncation takes first from a kernel core: libjvm's globals.
 *
 * The constant ones come from the JDK's file. Those that lead to the heap are found again in the
 * memory that is left. All others stay unreadable, so nothing rests on a value from the file that
 * the process may have changed. */
#pragma once

#include "layout/probe.h"

/* Before the session opens. If libjvm's data was cut off and its file is found, make its VMStructs
 * readable and set the target's `rebuilt`. Otherwise the error says why, if there was a need. */
void hs_rebuild_libjvm(hs_target *target, hs_error *error);
/* After the session has opened on such a target. */
void hs_salvage_globals(hs_probe *p);
