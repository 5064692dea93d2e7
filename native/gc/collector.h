/* One interface over the garbage collectors. */
#pragma once

#include "layout/probe.h"

typedef struct {
    const char *name; /* "G1", "Serial", … */
    const char *flag; /* that selects it */
    /* Optional: the read barrier. See hs_session. */
    uint64_t (*resolve_reference)(hs_probe *p, uint64_t reference);
} hs_collector;

/* Never NULL; after an error its name is "". */
const hs_collector *hs_current_collector(hs_probe *p);

/* Call once on a new session, before reading any Java object. */
void hs_install_read_barrier(hs_session *session);
