/* Everything that HotSpot has renamed, by its present name. */
#include "base/text.h"
#include "layout/sources.h"

typedef struct {
    const char *type, *name, *former;
    size_t name_length; /* most lookups fail, and this makes them fail quickly */
} renaming;

/* A member with no type is a static, a constant, or a field of any type. */
#define MEMBER(type, name, former) {type, name, former, sizeof(name) - 1},
#define TYPE(name, former) MEMBER(A_TYPE, name, former)

static const char A_TYPE[] = "(type)";

static const renaming RENAMINGS[] = {
#include "layout/aliases/frames.def"
#include "layout/aliases/gc.def"
#include "layout/aliases/jfr.def"
#include "layout/aliases/nmt.def"
#include "layout/aliases/objects.def"
};

static const char *former(const char *type, const char *name, size_t n) {
    size_t length = strlen(name);
    for (const renaming *row = RENAMINGS; row < RENAMINGS + HS_COUNT(RENAMINGS); row++)
        if (row->name_length == length && hs_equal(row->name, name) &&
            (row->type ? hs_equal(row->type, type) : type != A_TYPE) && n-- == 0)
            return row->former;
    return NULL;
}

const char *hs_former_type(const char *type, size_t n) { return former(A_TYPE, type, n); }

const char *hs_former_member(const char *type, const char *name, size_t n) {
    return former(type, name, n);
}
