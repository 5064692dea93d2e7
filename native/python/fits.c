/* Which profile each topic uses, for `info`. */
#include "python/binding.h"

#include "barriers/state.h"
#include "gc/collector.h"
#include "jfr/usage.h"
#include "layout/describe.h"
#include "nmt/audit.h"
#include "nmt/regions.h"
#include "nmt/report.h"
#include "refs/discovered.h"

/* A topic's profile is chosen when something first needs it. These walkers are quick, and need most
 * topics. Their results and their failures are dropped. */
enum { NMT_TOTALS, NMT_REGIONS, NMT_SITES, REGIONS, BARRIERS, REFERENCES, RECORDER, WALKERS };

static void walk(hs_probe *p, int walker) {
    if (walker == NMT_TOTALS)
        hs_nmt_read_figures(p, &(hs_nmt_report){0});
    else if (walker == NMT_REGIONS)
        hs_nmt_read_regions(p, false);
    else if (walker == NMT_SITES)
        hs_nmt_audit_sites(p, &(hs_nmt_audit){0});
    else if (walker == REGIONS)
        hs_read_heap(p);
    else if (walker == BARRIERS)
        hs_fit_barriers(p);
    else if (walker == REFERENCES)
        hs_read_discovered(p, &(hs_discovered){.without_lists = true});
    else
        hs_jfr_fit_buffers(p);
}

static void choose_fits(hs_probe *p, hs_described_fits *out) {
    for (int walker = 0; walker < WALKERS && hs_ok(p); walker++) {
        HS_AUTO_PROBE hs_probe own = hs_probe_begin(p->session);
        own.watcher = p->watcher;
        own.watcher_context = p->watcher_context;
        walk(&own, walker);
        if (own.error.status == HS_INTERRUPTED || own.error.status == HS_NEEDS_LAYOUT)
            p->error = own.error;
    }
    hs_describe_fits(p, out);
}

HS_RECORD(FIT, hs_described_fit, "hsprobe.runtime", "TopicLayout",
          HS_VALUE(hs_described_fit, topic), HS_VALUE(hs_described_fit, source),
          HS_VALUE(hs_described_fit, adapted), HS_VALUE(hs_described_fit, refusal));
HS_RECORD(FITS, hs_described_fits, "hsprobe.layout", "Fits",
          HS_STRUCTS(hs_described_fits, topics, FIT));
HS_PY_QUERY(describe_fits, choose_fits, FITS)

HS_PY_FUNCTIONS({"describe_fits", describe_fits, METH_O, NULL})
