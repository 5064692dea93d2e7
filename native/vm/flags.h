/* The VM's -XX flags.
 * Mirrors JVMFlag (runtime/flags/jvmFlag.hpp). */
#pragma once

#include "layout/probe.h"

typedef struct {
    const char *name, *type, *origin;
    const char *text; /* the value as it would be written; NULL for a string that is not set */
    uint64_t bits;    /* the value of a boolean or integer flag */
} hs_flag;

typedef struct {
    HS_VEC(hs_flag) flags;
} hs_flags;

void hs_read_flags(hs_probe *p, hs_flags *out);
/* Each name ends in a NUL, and an empty one ends the list. */
void hs_read_named_flags(hs_probe *p, const char *names, hs_flags *out);
/* A boolean or integer flag, or `absent` if this build has no such flag. */
uint64_t hs_flag_value(hs_probe *p, const char *name, uint64_t absent);
