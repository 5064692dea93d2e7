/* Takes the one core out of a compressed file or an archive. */
#pragma once

#include "base/error.h"

typedef struct {
    int source, sink;         /* descriptors; the sink is an empty file, and becomes sparse */
    const char *name, *place; /* of the source and of the sink, for messages */
    /* Told how much of the source has been read. False stops the work. */
    bool (*progress)(uint64_t done, uint64_t total);
    hs_error damage; /* set if the source broke off or is corrupt; the sink has what came before */
} hs_unpacking;

bool hs_unpack_core(hs_unpacking *job, hs_error *error);
