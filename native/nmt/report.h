/* Everything that jcmd's summary is made from.
 * Gathers what MemBaseline (nmt/memBaseline.hpp) does for MemSummaryReporter
 * (nmt/memReporter.cpp). */
#pragma once

#include "nmt/files.h"
#include "nmt/metaspace.h"
#include "nmt/totals.h"

/* A figure is HS_UNKNOWN if this VM has none, or if it could not be read and is a problem. */
typedef struct {
    hs_nmt_totals totals;
    hs_nmt_files files;
    hs_metaspace metaspace;
    uint64_t instance_classes, array_classes, threads, shared_read_only, stack_estimate;
    bool prints_malloc_total;
} hs_nmt_report;

void hs_nmt_read_report(hs_probe *p, hs_nmt_report *out);
/* All but the two that take a search: `stack_estimate` and `prints_malloc_total`. */
void hs_nmt_read_figures(hs_probe *p, hs_nmt_report *out);
