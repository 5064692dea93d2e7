/* The references that a collector has found and not yet decided on.
 * Mirrors DiscoveredList (gc/shared/referenceProcessor.hpp). */
#pragma once

#include "refs/chains.h"

typedef struct {
    const char *kind;
    uint64_t worker;
    uint64_t address; /* of the list */
    uint64_t length;
    uint64_t recorded_length; /* HS_UNKNOWN where the collector keeps none */
    bool whole;
} hs_discovered_list;

typedef struct {
    const char *name;
    uint64_t address;
    bool multi_threaded, concurrent, discovering;
    uint64_t degree, max_degree;
    HS_VEC(hs_discovered_list) lists;
} hs_processor;

typedef struct {
    HS_VEC(hs_processor) processors;
    bool without_lists; /* set beforehand, to have only the layout chosen */
} hs_discovered;

void hs_read_discovered(hs_probe *p, hs_discovered *out);

/* Shenandoah and ZGC have processors of their own, with one list of all kinds for each worker. */
void hs_read_shenandoah_processors(hs_probe *p, hs_discovered *out);
void hs_read_z_processor(hs_probe *p, hs_discovered *out);
