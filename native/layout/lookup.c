#include "layout/lookup.h"

#include <stdio.h>

#include "base/text.h"
#include "layout/sources.h"

enum { MAX_TYPES_SEARCHED = 64, LONGEST_PATH = 256 };

/* The tables in the order that they answer. */
typedef struct {
    const hs_table *tables[3];
    size_t count;
    hs_map *tested; /* while a profile is on trial */
} view;

static view exported_view(const hs_probe *p) { return (view){{&p->session->layout->exported}, 1}; }

static view whole_view(const hs_probe *p) {
    if (!p->fit)
        return exported_view(p);
    return (view){{&p->session->layout->exported, &p->fit->derived, &p->fit->profile->table},
                  3,
                  p->fit->valid ? NULL : &p->fit->tested};
}

const hs_type *hs_type_in(const hs_table *table, const char *name) {
    const hs_type *type = hs_names_get(&table->types, name);
    const char *former;
    for (size_t n = 0; !type && (former = hs_former_type(name, n)); n++)
        type = hs_names_get(&table->types, former);
    return type;
}

/* `budget` ends the search in a profile whose base classes form a loop. */
static bool search_type(view in, const char *type_name, const char *name, int *budget,
                        hs_field *found) {
    if (--*budget < 0)
        return false;
    const hs_type *with_bases = NULL;
    for (size_t i = 0; i < in.count; i++) {
        const hs_type *type = hs_type_in(in.tables[i], type_name);
        const hs_field *field = hs_type_field(type, name);
        if (field) {
            if (in.tested)
                hs_map_put(in.tested, (uintptr_t)field, in.tested, &(hs_error){0});
            *found = *field;
            return !field->absent;
        }
        if (type && type->bases.count)
            with_bases = type; /* a profile knows bases that VMStructs skips */
    }
    if (with_bases)
        HS_EACH (base, &with_bases->bases)
            if (search_type(in, base->name, name, budget, found)) {
                found->offset += base->offset;
                return true;
            }
    return false;
}

static bool search_spellings(view in, const char *type, const char *name, hs_field *found) {
    const char *spelling = name;
    for (size_t n = 0; spelling; spelling = hs_former_member(type, name, n++))
        if (search_type(in, type, spelling, &(int){MAX_TYPES_SEARCHED}, found))
            return true;
    return false;
}

static bool search_path(view in, const char *type, const char *path, hs_field *found) {
    view exported = {{in.tables[0]}, 1};
    if (search_spellings(exported, type, path, found) ||
        (in.count > 1 && search_spellings(in, type, path, found)))
        return true;
    const char *dot = strrchr(path, '.');
    char owner_path[LONGEST_PATH];
    hs_field owner;
    if (!dot)
        return false;
    snprintf(owner_path, sizeof owner_path, "%.*s", (int)(dot - path), path);
    if (!search_path(in, type, owner_path, &owner) || owner.pointers ||
        !search_path(in, owner.type, dot + 1, found))
        return false;
    found->offset += owner.offset;
    return true;
}

static uint64_t size_in(view in, const char *type_name) {
    for (size_t i = 0; i < in.count; i++) {
        const hs_type *type = hs_type_in(in.tables[i], type_name);
        if (type && type->size)
            return type->size;
    }
    return 0;
}

static void unknown(hs_probe *p, const char *type, const char *name) {
    hs_fail(p, HS_BAD_LAYOUT, "%s has no %s%s%s", p->fit ? "the layout" : "this JVM's VMStructs",
            type, name[0] ? "::" : "", name);
}

/* With `fit` NULL, in VMStructs alone. A fit's answers are kept with the one table of its three
 * that can change. */
static bool find_field(hs_probe *p, hs_fit *fit, const char *type, const char *path,
                       hs_field *found) {
    hs_table *keeper = fit ? &fit->derived : &p->session->layout->exported;
    const hs_answer *known = hs_table_recall(keeper, type, path);
    if (known) {
        *found = known->field;
        return known->is_found;
    }
    view in = fit ? whole_view(p) : exported_view(p);
    bool is_found = search_path(in, type, path, found);
    if (is_found && !found->size)
        found->size = found->pointers ? sizeof(uint64_t) : size_in(in, found->type);
    hs_table_remember(keeper, type, path, is_found ? found : NULL);
    return is_found;
}

bool hs_exports(hs_probe *p, const char *type, const char *path) {
    return find_field(p, NULL, type, path, &(hs_field){0});
}

bool hs_has(hs_probe *p, const char *type, const char *path) {
    return find_field(p, p->fit, type, path, &(hs_field){0});
}

static const hs_type *any_type(const hs_probe *p, const char *name) {
    view in = whole_view(p);
    const hs_type *type = NULL;
    for (size_t i = 0; !type && i < in.count; i++)
        type = hs_type_in(in.tables[i], name);
    return type;
}

bool hs_has_type(hs_probe *p, const char *type) { return any_type(p, type) != NULL; }

const char *hs_spelling(hs_probe *p, const char *type) {
    const hs_type *known = any_type(p, type);
    return known ? known->name : type;
}

bool hs_derives_from(hs_probe *p, const char *type, const char *base) {
    base = hs_spelling(p, base);
    const hs_type *known = any_type(p, type);
    for (int depth = 0; known && depth < MAX_TYPES_SEARCHED; depth++) {
        if (hs_equal(known->name, base))
            return true;
        known = known->bases.count ? any_type(p, known->bases.items[0].name) : NULL;
    }
    return false;
}

hs_field hs_field_of(hs_probe *p, const char *type, const char *path) {
    hs_field field;
    if (!find_field(p, p->fit, type, path, &field)) {
        unknown(p, type, path);
        return (hs_field){.name = path, .type = "", .source = ""};
    }
    return field;
}

uint64_t hs_offset(hs_probe *p, const char *type, const char *path) {
    return hs_field_of(p, type, path).offset;
}

uint64_t hs_sizeof(hs_probe *p, const char *type) {
    uint64_t size = size_in(whole_view(p), type);
    if (!size)
        unknown(p, type, "");
    return size;
}

static const hs_constant_entry *find_constant(const hs_probe *p, const char *name) {
    view in = whole_view(p);
    for (size_t i = 0; i < in.count; i++) {
        const char *spelling = name;
        for (size_t n = 0; spelling; spelling = hs_former_member(NULL, name, n++)) {
            const hs_constant_entry *constant = hs_names_get(&in.tables[i]->constants, spelling);
            if (constant)
                return constant;
        }
    }
    return NULL;
}

bool hs_has_constant(hs_probe *p, const char *name) { return find_constant(p, name) != NULL; }

int64_t hs_constant(hs_probe *p, const char *name) {
    const hs_constant_entry *constant = find_constant(p, name);
    if (!constant)
        unknown(p, name, "");
    return constant ? constant->value : 0;
}

static bool find_exported_static(const hs_probe *p, const char *name, hs_ref *found) {
    const hs_field *field = hs_names_get(&p->session->layout->exported.statics, name);
    if (field)
        *found =
            (hs_ref){.address = field->offset, .type = field->type, .pointers = field->pointers};
    return field != NULL;
}

/* A symbol gives the place and the size. The type, if any, comes from the profile. */
static bool find_symbol_static(hs_probe *p, const char *name, hs_ref *found) {
    hs_symbol symbol;
    if (!hs_jvm_symbol(p, name, &symbol))
        return false;
    *found = (hs_ref){.address = symbol.address, .type = "", .size = symbol.size};
    const hs_field *field = p->fit ? hs_names_get(&p->fit->profile->table.statics, name) : NULL;
    if (field) {
        found->type = field->type;
        found->pointers = field->pointers;
        found->count = field->count;
    }
    return true;
}

static bool find_static(hs_probe *p, const char *name, hs_ref *found) {
    const char *spelling = name;
    for (size_t n = 0; spelling; spelling = hs_former_member(NULL, name, n++))
        if (find_exported_static(p, spelling, found))
            return true;
    spelling = name;
    for (size_t n = 0; spelling; spelling = hs_former_member(NULL, name, n++))
        if (find_symbol_static(p, spelling, found))
            return true;
    return false;
}

bool hs_has_static(hs_probe *p, const char *name) { return find_static(p, name, &(hs_ref){0}); }

hs_ref hs_static(hs_probe *p, const char *name) {
    hs_ref found = hs_at(0, "");
    if (!find_static(p, name, &found) && hs_require_symbols(p))
        hs_fail(p, HS_BAD_LAYOUT, "this libjvm.so has no symbol %s", name);
    return found;
}

hs_ref hs_member(hs_probe *p, hs_ref owner, const char *path) {
    hs_field field = hs_field_of(p, owner.type, path);
    return (hs_ref){owner.address + field.offset, field.type, field.size, field.pointers,
                    field.count};
}

uint64_t hs_ref_size(hs_probe *p, hs_ref place) {
    if (place.size)
        return place.size;
    return place.pointers ? sizeof(uint64_t) : hs_sizeof(p, place.type);
}

hs_ref hs_element(hs_probe *p, hs_ref first, uint64_t index) {
    hs_ref element = {.type = first.type, .pointers = first.pointers};
    /* The type's size outranks the array's, as a fit may have corrected it. */
    element.size = first.pointers ? sizeof(uint64_t) : size_in(whole_view(p), first.type);
    if (!element.size)
        element.size = hs_ref_size(p, first) / hs_max(first.count, 1);
    element.address = first.address + index * element.size;
    return element;
}

uint64_t hs_value(hs_probe *p, hs_ref place) {
    return hs_uint(p, place.address, hs_ref_size(p, place));
}

int64_t hs_signed_value(hs_probe *p, hs_ref place) {
    uint64_t value = hs_value(p, place), size = hs_ref_size(p, place);
    if (!hs_ok(p) || !size)
        return 0;
    uint64_t sign = UINT64_C(1) << (size * 8 - 1);
    return (int64_t)((value ^ sign) - sign);
}

hs_ref hs_deref(hs_probe *p, hs_ref place) {
    return (hs_ref){.address = hs_u64(p, place.address),
                    .type = place.type,
                    .pointers = place.pointers ? place.pointers - 1 : 0};
}
