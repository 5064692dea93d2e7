/* Marks all that some objects reach, on all of a job's workers. */
#pragma once

#include "gc/scan.h"
#include "heap/scanner.h"

/* What marking adds to, besides the marks. Each may be NULL. */
typedef struct {
    uint64_t *edge_counts;   /* by the source's granule */
    hs_class_tally *classes; /* by index in hs_classes */
    /* Every mirror, every object that is damaged or of no loaded class, and a few more. */
    hs_address_set *unusual;
    /* Every old object that refers to a young one, and a few more. */
    hs_address_set *holders_of_young;
} hs_mark_findings;

/* Adds to the marks of the scan's numbering. What is marked already counts as followed. */
void hs_mark(hs_scan *scan, const hs_words *objects, hs_mark_findings findings);
