/* Values, as their types lay them out. Nothing here reads a target. */
#pragma once

#include "jfr/metadata.h"

/* Hears of each constant that a value refers to. A pooled string's type is java.lang.String. */
typedef struct {
    void (*on_reference)(void *context, const hs_jfr_type *type, uint64_t id);
    void *context;
} hs_jfr_listener;

/* Move past one value. `listener` may be NULL. */
void hs_jfr_skip_value(hs_jfr_in *in, const hs_jfr_type *type, const hs_jfr_listener *listener);
/* Move to the named field of a struct and give it. NULL if it has none. */
const hs_jfr_field *hs_jfr_seek_field(hs_jfr_in *in, const hs_jfr_type *type, const char *name);

/* A value for the field of that name: `text` for a string, `items` for an array of `number`
 * elements, and `number` for the rest. */
typedef struct {
    const char *name;
    uint64_t number;
    const char *text;
    hs_jfr_span items;
} hs_jfr_part;

/* Write a struct whose fields differ between releases. Those without a part are zero or null. */
void hs_jfr_put_struct(hs_probe *p, hs_jfr_out *out, const hs_jfr_type *type,
                       const hs_jfr_part *parts, size_t count);
#define HS_JFR_PUT_STRUCT(p, out, type, ...)                                                       \
    do {                                                                                           \
        const hs_jfr_part parts_[] = {__VA_ARGS__};                                                \
        hs_jfr_put_struct((p), (out), (type), parts_, HS_COUNT(parts_));                           \
    } while (0)
