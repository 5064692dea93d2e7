/* Types, fields and constants from one source of layouts. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/map.h"

typedef struct {
    const char *name;
    uint64_t offset;    /* for a static: its address, or 0 if the source does not know it */
    uint64_t size;      /* of the whole field; 0 if unknown */
    const char *type;   /* without qualifiers, stars and bounds; "" if unknown */
    uint32_t pointers;  /* stars */
    uint32_t count;     /* elements, if it is an array */
    const char *source; /* for people: where the offset came from */
    bool absent;        /* this build lacks the field, whatever a profile says */
} hs_field;

typedef struct {
    const char *name;
    uint64_t offset;
} hs_base;

typedef struct {
    const char *name;
    uint64_t size; /* 0 if unknown */
    HS_VEC(hs_base) bases;
    HS_VEC(hs_field) fields;
} hs_type;

typedef struct {
    const char *name;
    int64_t value;
} hs_constant_entry;

/* What a search for a field gave. Walkers ask for the same few again and again. */
typedef struct hs_answer {
    struct hs_answer *next;
    bool is_found;
    hs_field field;
    const char *path;
    char type[]; /* and then the path */
} hs_answer;

enum { HS_ANSWER_BUCKETS = 256 };

/* Zero is an empty table. Statics and constants go by their qualified names. */
typedef struct {
    hs_names types, statics, constants;
    char architecture[32]; /* that a profile was made for */
    hs_arena arena;
    /* Any change to the table drops these. */
    _Atomic(hs_answer *) answers[HS_ANSWER_BUCKETS];
    atomic_bool has_answers;
} hs_table;

/* Names are copied. Each fails only when memory runs out. */
hs_type *hs_table_type(hs_table *table, const char *name, hs_error *error);
void hs_table_add_base(hs_table *table, hs_type *type, hs_base base, hs_error *error);
/* `field.type` is a C declaration such as "const Foo*[4]". A field of the same name is replaced.
 * With a NULL `type` the field is a static. */
void hs_table_add_field(hs_table *table, hs_type *type, hs_field field, hs_error *error);
void hs_table_add_constant(hs_table *table, const char *name, int64_t value, hs_error *error);
void hs_table_free(hs_table *table);

/* Several threads may use these two at once. `field` is NULL if there is no such field. */
const hs_answer *hs_table_recall(hs_table *table, const char *type, const char *path);
void hs_table_remember(hs_table *table, const char *type, const char *path, const hs_field *field);

/* Looks in this type alone, which may be NULL. */
hs_field *hs_type_field(const hs_type *type, const char *name);
/* The field's type with its stars and bound. NULL when memory runs out. */
const char *hs_field_declaration(hs_arena *arena, const hs_field *field);
