#include "layout/fit.h"

#include <string.h>

#include "base/text.h"
#include "cpu/architecture.h"
#include "layout/profile.h"
#include "layout/sources.h"
#include "target/image.h"

static const char *keep(hs_probe *p, hs_arena *arena, const char *text) {
    const char *copy = hs_arena_text(arena, text, strlen(text));
    return copy || hs_error_no_memory(&p->error) ? copy : "";
}

static bool is_for_target(hs_probe *p, const hs_profile *profile) {
    const char *own = p->target->architecture->name;
    return hs_equal(profile->table.architecture, own) ||
           hs_fail(p, HS_BAD_INPUT,
                   "%s is a profile for %s, and this JVM is for %s. Make one from this JVM's own "
                   "debug info with `hsprobe layout extract`, or leave --layout out",
                   profile->origin, profile->table.architecture, own);
}

static bool parse(hs_probe *p, hs_profile *profile, const char *text) {
    profile->parsed = hs_profile_parse(text, profile->origin, &profile->table, &p->error) &&
                      is_for_target(p, profile);
    if (!profile->parsed)
        hs_table_free(&profile->table);
    return profile->parsed;
}

bool hs_parse_candidate(hs_probe *p, hs_profile *profile) {
    if (profile->parsed)
        return true;
    HS_AUTO_IMAGE hs_image *file = hs_image_open(profile->path, &p->error);
    HS_AUTO_FREE char *text = file ? strndup((const char *)file->bytes, file->size) : NULL;
    return file && (text || hs_error_no_memory(&p->error)) && parse(p, profile, text);
}

static hs_profile *new_profile(hs_probe *p, const char *origin) {
    hs_arena *arena = &p->session->layout->arena;
    hs_profile *profile = hs_arena_alloc(arena, 1, sizeof *profile);
    if (profile)
        profile->origin = keep(p, arena, origin);
    else
        hs_error_no_memory(&p->error);
    return profile;
}

void hs_supply_profile(hs_probe *p, const char *origin, const char *text, bool exact) {
    hs_layout *layout = p->session->layout;
    hs_profile *profile = new_profile(p, origin);
    if (!profile || !parse(p, profile, text))
        return;
    profile->exact = exact;
    HS_VEC_PUSH(&layout->arena, &p->error, &layout->profiles, profile);
}

void hs_supply_profile_file(hs_probe *p, const char *origin, const char *path) {
    hs_layout *layout = p->session->layout;
    hs_profile *profile = new_profile(p, origin);
    if (!profile)
        return;
    profile->path = keep(p, &layout->arena, path);
    HS_VEC_PUSH(&layout->arena, &p->error, &layout->profiles, profile);
}

bool hs_profiles_supplied(hs_probe *p) {
    return p->session->layout->profiles.count > 0 ||
           hs_fail(p, HS_NEEDS_LAYOUT, "no layout profile has been supplied");
}

static void forget_trial(hs_fit *fit) {
    hs_table_free(&fit->derived);
    hs_map_free(&fit->tested);
}

void hs_layout_free(hs_layout *layout) {
    HS_EACH (profile, &layout->profiles)
        hs_table_free(&(*profile)->table);
    HS_EACH (fit, &layout->fits)
        forget_trial(*fit);
    hs_table_free(&layout->exported);
    hs_arena_free(&layout->arena);
}

static hs_fit *fit_for(hs_probe *p, const hs_topic *topic) {
    hs_layout *layout = p->session->layout;
    HS_EACH (known, &layout->fits)
        if ((*known)->topic == topic)
            return *known;
    hs_fit *fit = hs_arena_alloc(&layout->arena, 1, sizeof *fit);
    if (!fit) {
        hs_error_no_memory(&p->error);
        return NULL;
    }
    fit->topic = topic;
    HS_VEC_PUSH(&layout->arena, &p->error, &layout->fits, fit);
    return fit;
}

/* On a probe of its own, so that nothing read through a wrong layout reaches the result. */
static hs_error try_profile(const hs_probe *p, hs_fit *fit, hs_profile *profile) {
    HS_AUTO_PROBE hs_probe trial = hs_probe_begin(p->session);
    trial.watcher = p->watcher;
    trial.watcher_context = p->watcher_context;
    trial.fit = fit;
    forget_trial(fit);
    fit->profile = profile;
    if (hs_parse_candidate(&trial, profile) && !profile->exact)
        fit->topic->adapt_and_validate(&trial);
    fit->valid = hs_ok(&trial);
    return trial.error;
}

static void choose_profile(hs_probe *p, hs_fit *fit) {
    const hs_layout *layout = p->session->layout;
    hs_error nearest = {0};
    HS_EACH (profile, &layout->profiles) {
        hs_error error = try_profile(p, fit, *profile);
        if (error.status != HS_BAD_LAYOUT && error.status != HS_CORRUPT &&
            error.status != HS_UNREADABLE) {
            p->error = error;
            return;
        }
        if (nearest.status == HS_OK)
            nearest = error;
    }
    if (!fit->refusal)
        fit->refusal = keep(p, &p->session->layout->arena, nearest.message);
    /* Debug info would not bring back what the test of a layout needs. */
    if (nearest.status == HS_UNREADABLE && strstr(nearest.message, "cut from this core"))
        hs_fail(p, HS_BAD_LAYOUT, "%s", nearest.message);
    hs_fail(p, HS_BAD_LAYOUT,
            "no known layout of %s fits this JVM (%s: %s). Supply its debug info: install the "
            "JDK's debug package, give --debug-dir DIR, or set DEBUGINFOD_URLS. Or give --layout "
            "FILE, made by `hsprobe layout extract` from the same build",
            fit->topic->name, layout->profiles.items[0]->origin, nearest.message);
}

hs_fit_scope hs_fit_enter(hs_probe *p, const hs_topic *topic) {
    hs_fit_scope scope = {p, p->fit};
    if (p->fit && p->fit->topic == topic)
        return scope; /* also while its candidate is on trial */
    hs_fit *fit = hs_ok(p) && hs_profiles_supplied(p) ? fit_for(p, topic) : NULL;
    if (fit && !fit->valid)
        choose_profile(p, fit);
    p->fit = fit && fit->valid ? fit : NULL;
    return scope;
}

void hs_settle_fits(hs_session *session, bool is_trusted) {
    HS_EACH (each, &session->layout->fits) {
        hs_fit *fit = *each;
        if (!fit->is_settled && !is_trusted) {
            fit->valid = false;
            fit->refusal = NULL;
        }
        fit->is_settled = fit->valid;
    }
}

static void derive(hs_probe *p, const char *type_name, hs_field field, const char *how) {
    hs_table *derived = &p->fit->derived;
    hs_type *type = hs_table_type(derived, type_name, &p->error);
    field.source = keep(p, &derived->arena, hs_format(p, "derived: %s", how));
    if (type && hs_ok(p))
        hs_table_add_field(derived, type, field, &p->error);
}

void hs_derive_offset(hs_probe *p, const char *type, const char *name, uint64_t offset,
                      const char *how) {
    hs_field field = hs_field_of(p, type, name);
    if (field.offset == offset)
        return;
    field.offset = offset;
    derive(p, type, field, how);
}

void hs_derive_field(hs_probe *p, const char *type, const char *name, uint64_t offset,
                     uint64_t size, const char *declaration, const char *how) {
    derive(p, type, (hs_field){.name = name, .offset = offset, .size = size, .type = declaration},
           how);
}

void hs_derive_absent(hs_probe *p, const char *type, const char *name, const char *how) {
    derive(p, type, (hs_field){.name = name, .type = "", .absent = true}, how);
}

void hs_derive_size(hs_probe *p, const char *type_name, uint64_t size) {
    hs_type *type = hs_table_type(&p->fit->derived, type_name, &p->error);
    if (type)
        type->size = size;
}

void hs_derive_constant(hs_probe *p, const char *name, int64_t value) {
    hs_table_add_constant(&p->fit->derived, name, value, &p->error);
}

bool hs_profile_size_agrees(hs_probe *p, const char *type_name) {
    const hs_type *type = hs_type_in(&p->fit->profile->table, type_name);
    return type && type->size == hs_sizeof(p, type_name);
}

bool hs_derive_from_neighbours(hs_probe *p, const char *type_name, const char *name) {
    const hs_type *type = hs_names_get(&p->fit->profile->table.types, type_name);
    const hs_field *wanted = hs_type_field(type, name);
    const hs_type *exported = hs_names_get(&p->session->layout->exported.types, type_name);
    if (!wanted || !exported)
        return false;
    /* The type's two ends stand in where no field is exported. */
    uint64_t before = 0, after = type->size, moved_before = 0;
    uint64_t moved_after = exported->size - type->size;
    HS_EACH (field, &type->fields) {
        if (!hs_exports(p, type_name, field->name))
            continue;
        uint64_t moved = hs_offset(p, type_name, field->name) - field->offset;
        if (field->offset <= wanted->offset && field->offset >= before) {
            before = field->offset;
            moved_before = moved;
        }
        if (field->offset >= wanted->offset && field->offset < after) {
            after = field->offset;
            moved_after = moved;
        }
    }
    if (moved_before != moved_after)
        return false;
    hs_derive_offset(p, type_name, name, wanted->offset + moved_before,
                     "moved with its neighbours in VMStructs");
    return true;
}
