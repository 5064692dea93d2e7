/* The state behind layout/lookup.h and layout/fit.h. Walkers do not include this. */
#pragma once

#include "layout/fit.h"
#include "layout/table.h"

typedef struct {
    const char *origin;
    const char *path; /* of one that is read when it is first tried */
    bool exact;       /* made from this very libjvm's DWARF */
    bool parsed;
    hs_table table;
} hs_profile;

struct hs_fit {
    const hs_topic *topic;
    hs_profile *profile;
    hs_table derived; /* what the target itself showed; outranks the profile */
    hs_map tested;    /* the profile's fields that its validation used */
    bool valid;
    bool is_settled; /* see hs_settle_fits */
    const char *refusal;
};

struct hs_layout {
    hs_table exported;             /* VMStructs */
    HS_VEC(hs_profile *) profiles; /* in the order to try them */
    HS_VEC(hs_fit *) fits;
    hs_arena arena;
};

void hs_read_vmstructs(hs_probe *p, hs_table *table);
bool hs_parse_candidate(hs_probe *p, hs_profile *profile);
/* By its present name or a former one. */
const hs_type *hs_type_in(const hs_table *table, const char *name);
void hs_layout_free(hs_layout *layout);

/* Walkers ask for the present name. Either gives the `n`th former one, or NULL past the last.
 * `type` is NULL for a static or a constant. */
const char *hs_former_type(const char *type, size_t n);
const char *hs_former_member(const char *type, const char *name, size_t n);
