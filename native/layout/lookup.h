/* Where a field is, by name.
 *
 * VMStructs always answers first. The rest is visible only inside HS_WITH_FIT (layout/fit.h).
 * Ask by the present name; layout/aliases.c holds the former ones. A path such as "_list._head"
 * goes through members held by value. Unknown names fail with HS_BAD_LAYOUT.
 *
 * A lookup costs some hundred nanoseconds and may fill caches, so hot loops and worker threads
 * take offsets beforehand. */
#pragma once

#include "layout/probe.h"
#include "layout/table.h"

/* A typed place in target memory. */
typedef struct {
    uint64_t address;
    const char *type;
    uint64_t size; /* 0: that of the type */
    uint32_t pointers, count;
} hs_ref;

static inline hs_ref hs_at(uint64_t address, const char *type) {
    return (hs_ref){.address = address, .type = type};
}

/* Questions never fail. hs_exports asks VMStructs alone: use it for whatever that table has in
 * the builds where it exists, since a profile may come from a build where it does not. */
bool hs_exports(hs_probe *p, const char *type, const char *path);
bool hs_has(hs_probe *p, const char *type, const char *path);
bool hs_has_type(hs_probe *p, const char *type);
bool hs_has_static(hs_probe *p, const char *name);
bool hs_has_constant(hs_probe *p, const char *name);

/* Its offset counts from the start of `type`. */
hs_field hs_field_of(hs_probe *p, const char *type, const char *path);
uint64_t hs_offset(hs_probe *p, const char *type, const char *path);
uint64_t hs_sizeof(hs_probe *p, const char *type);
int64_t hs_constant(hs_probe *p, const char *name);
/* The type's name in this build, which may be a former one. */
const char *hs_spelling(hs_probe *p, const char *type);
bool hs_derives_from(hs_probe *p, const char *type, const char *base);

/* "Class::_name", a global or a file's own static, from VMStructs or else libjvm's symbols.
 * A name that is already mangled stands as it is. */
hs_ref hs_static(hs_probe *p, const char *name);
hs_ref hs_member(hs_probe *p, hs_ref owner, const char *path);
/* In an array, or among objects that lie side by side from `first` on. */
hs_ref hs_element(hs_probe *p, hs_ref first, uint64_t index);
uint64_t hs_ref_size(hs_probe *p, hs_ref place);

/* The integer or pointer held there. */
uint64_t hs_value(hs_probe *p, hs_ref place);
int64_t hs_signed_value(hs_probe *p, hs_ref place);
/* What the pointer held there points at. Its address is 0 for a null pointer. */
hs_ref hs_deref(hs_probe *p, hs_ref place);

static inline uint64_t hs_get(hs_probe *p, hs_ref owner, const char *path) {
    return hs_value(p, hs_member(p, owner, path));
}
static inline int64_t hs_get_signed(hs_probe *p, hs_ref owner, const char *path) {
    return hs_signed_value(p, hs_member(p, owner, path));
}
static inline hs_ref hs_follow(hs_probe *p, hs_ref owner, const char *path) {
    return hs_deref(p, hs_member(p, owner, path));
}
static inline uint64_t hs_static_value(hs_probe *p, const char *name) {
    return hs_value(p, hs_static(p, name));
}

/* These three need libjvm's .symtab, and give nothing without it. */
bool hs_jvm_symbol(hs_probe *p, const char *name, hs_symbol *found); /* at its run-time address */
/* The first word of an object of exactly this class, or 0. */
uint64_t hs_vtable(hs_probe *p, const char *type);
/* The class whose vtable the object at `address` points to, or NULL. */
const char *hs_dynamic_type(hs_probe *p, uint64_t address);
