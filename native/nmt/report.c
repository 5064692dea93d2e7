#include "nmt/report.h"

#include <string.h>

#include "nmt/stack_use.h"

static uint64_t optional_static(hs_probe *p, const char *name) {
    return hs_has_static(p, name) ? hs_static_value(p, name) : HS_UNKNOWN;
}

/* Some updates print that line without keeping a counter for it. Only its format shows this. */
static bool has_total_line(hs_probe *p) {
    static const char FORMAT[] = "       malloc: %";
    const hs_image *image = hs_module_image(p->target, p->session->libjvm);
    return image && memmem(image->bytes, image->size, FORMAT, strlen(FORMAT));
}

void hs_nmt_read_figures(hs_probe *p, hs_nmt_report *out) {
    hs_nmt nmt = hs_nmt_open(p);
    out->totals = hs_nmt_read_totals(p);
    /* No summary without these: the Java heap's committed size would be wrong. */
    out->files = hs_nmt_read_files(p, &nmt);
    out->instance_classes = optional_static(p, "ClassLoaderDataGraph::_num_instance_classes");
    out->array_classes = optional_static(p, "ClassLoaderDataGraph::_num_array_classes");
    out->threads = optional_static(p, "ThreadStackTracker::_thread_count");
    if (!hs_ok(p))
        return;
    out->metaspace = hs_nmt_read_metaspace(p);
    if (hs_recover_part(p, "the metaspace figures"))
        out->metaspace = (hs_metaspace){0};
    out->shared_read_only = HS_UNKNOWN;
    if (hs_has_static(p, "_ZN11FileMapInfo14readonly_totalEv")) {
        uint64_t bytes = hs_nmt_shared_read_only(p);
        if (!hs_recover_part(p, "the read-only size of the shared classes"))
            out->shared_read_only = bytes;
    }
}

void hs_nmt_read_report(hs_probe *p, hs_nmt_report *out) {
    hs_nmt_read_figures(p, out);
    if (!hs_ok(p))
        return;
    out->prints_malloc_total = !out->totals.overall_is_headers || has_total_line(p);
    out->stack_estimate = hs_nmt_estimate_stacks(p);
    if (hs_recover_part(p, "the estimate of committed stack"))
        out->stack_estimate = HS_UNKNOWN;
}
