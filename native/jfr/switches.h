/* The strings of a compiled `switch`, read from libjvm's code without running it. */
#pragma once

#include "layout/probe.h"

/* The string for each value from 0 on; none if the function is absent or they are in doubt.
 *
 * A jump table whose every case loads a string settles it. Otherwise `order`, if given, lists the
 * strings that the function may have, in the order of their values: those that it does not
 * mention are left out, and one that it mentions and the list lacks makes the answer doubtful. */
hs_strings hs_jfr_switch_cases(hs_probe *p, const char *function, const hs_strings *order);
