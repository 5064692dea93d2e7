/* Layouts that VMStructs lacks, one topic at a time.
 *
 * A profile from another build is a hypothesis. For each topic the candidates are tried in order:
 * the topic corrects one from what the target reveals and then tests it, and the first to pass is
 * kept. If none does, that topic alone is refused. The target's own DWARF needs no test. */
#pragma once

#include "layout/lookup.h"

typedef struct {
    const char *name; /* for people, such as "NMT" */
    /* Correct the candidate with hs_derive_*, then test it. Any error that a read or a lookup
     * leaves rejects it, as hs_misfit does; HS_UNAVAILABLE ends the search instead.
     * The test must tell a wrong layout from a damaged VM: let a few bad values pass, so that
     * `check` can name them. */
    void (*adapt_and_validate)(hs_probe *p);
} hs_topic;

#define hs_misfit(p, ...) hs_fail((p), HS_BAD_LAYOUT, __VA_ARGS__)

typedef struct {
    hs_probe *probe;
    hs_fit *outer;
} hs_fit_scope;

hs_fit_scope hs_fit_enter(hs_probe *p, const hs_topic *topic);
static inline void hs_fit_leave(const hs_fit_scope *scope) { scope->probe->fit = scope->outer; }

/* Lookups see the topic's layout until the end of the block. Sets the probe's error if no profile
 * fits, or HS_NEEDS_LAYOUT if none has been supplied yet; the caller then repeats the whole work.
 */
#define HS_WITH_FIT(p, topic)                                                                      \
    HS_CLEANUP(hs_fit_leave)                                                                       \
    __attribute__((unused)) hs_fit_scope fit_scope_ = hs_fit_enter(p, topic)

/* Inside adapt_and_validate. `how` is shown by `layout show`, so make it a literal or a format
 * result. A field keeps the profile's size and type unless `declaration` ("Foo*") is given. */
void hs_derive_offset(hs_probe *p, const char *type, const char *name, uint64_t offset,
                      const char *how);
void hs_derive_field(hs_probe *p, const char *type, const char *name, uint64_t offset,
                     uint64_t size, const char *declaration, const char *how);
void hs_derive_absent(hs_probe *p, const char *type, const char *name, const char *how);
void hs_derive_size(hs_probe *p, const char *type, uint64_t size);
void hs_derive_constant(hs_probe *p, const char *name, int64_t value);
/* Whether the type has the same size in the profile as in VMStructs, where both know it. */
bool hs_profile_size_agrees(hs_probe *p, const char *type);
/* Move a field as far as its neighbours on both sides moved between the profile and VMStructs.
 * False, and no change, if they disagree. */
bool hs_derive_from_neighbours(hs_probe *p, const char *type, const char *name);

/* Add a candidate. A file is read when it is first tried. */
void hs_supply_profile(hs_probe *p, const char *origin, const char *text, bool exact);
void hs_supply_profile_file(hs_probe *p, const char *origin, const char *path);
/* Sets HS_NEEDS_LAYOUT if false. */
bool hs_profiles_supplied(hs_probe *p);
/* False, with the cause and the remedy as the error, if libjvm's .symtab cannot be had. */
bool hs_require_symbols(hs_probe *p);

/* Keep the fits that were made since the last call, or else have them made anew: they may rest on
 * memory that was changing as it was read. */
void hs_settle_fits(hs_session *session, bool is_trusted);
