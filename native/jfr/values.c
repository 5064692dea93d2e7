#include "jfr/values.h"

#include "base/text.h"

/* Of structs held by value. The JDK's go two deep. */
enum { DEEPEST_STRUCT = 8 };

static size_t fixed_size(hs_jfr_kind kind) {
    return kind == HS_JFR_DOUBLE  ? sizeof(double)
           : kind == HS_JFR_FLOAT ? sizeof(float)
                                  : kind == HS_JFR_BOOLEAN || kind == HS_JFR_BYTE;
}

static void report(const hs_jfr_in *in, const hs_jfr_listener *listener, const hs_jfr_type *type,
                   uint64_t id) {
    if (listener && !in->bad)
        listener->on_reference(listener->context, type, id);
}

static void skip_value(hs_jfr_in *in, const hs_jfr_type *type, const hs_jfr_listener *listener,
                       int depth);

static void skip_field(hs_jfr_in *in, const hs_jfr_field *field, const hs_jfr_listener *listener,
                       int depth) {
    for (size_t count = field->is_array ? hs_jfr_count(in) : 1; count && !in->bad; count--)
        if (field->is_pooled)
            report(in, listener, field->type, hs_jfr_number(in));
        else
            skip_value(in, field->type, listener, depth);
}

static void skip_value(hs_jfr_in *in, const hs_jfr_type *type, const hs_jfr_listener *listener,
                       int depth) {
    if (type->kind == HS_JFR_OPAQUE || depth > DEEPEST_STRUCT) {
        hs_jfr_reject(in);
    } else if (type->kind == HS_JFR_STRUCT) {
        for (size_t i = 0; i < type->fields.count && !in->bad; i++)
            skip_field(in, &type->fields.items[i], listener, depth + 1);
    } else if (type->kind == HS_JFR_STRING) {
        hs_jfr_string string = hs_jfr_read_string(in);
        if (string.form == HS_JFR_POOLED)
            report(in, listener, type, string.id);
    } else if (fixed_size(type->kind)) {
        hs_jfr_big_endian(in, fixed_size(type->kind));
    } else {
        hs_jfr_number(in);
    }
}

void hs_jfr_skip_value(hs_jfr_in *in, const hs_jfr_type *type, const hs_jfr_listener *listener) {
    skip_value(in, type, listener, 0);
}

const hs_jfr_field *hs_jfr_seek_field(hs_jfr_in *in, const hs_jfr_type *type, const char *name) {
    HS_EACH (field, &type->fields) {
        if (hs_equal(field->name, name))
            return in->bad ? NULL : field;
        skip_field(in, field, NULL, 1);
    }
    return NULL;
}

void hs_jfr_put_struct(hs_probe *p, hs_jfr_out *out, const hs_jfr_type *type,
                       const hs_jfr_part *parts, size_t count) {
    HS_EACH (field, &type->fields) {
        hs_jfr_part part = {0};
        for (size_t i = 0; i < count; i++)
            if (hs_equal(parts[i].name, field->name))
                part = parts[i];
        bool is_plain = !field->is_array && !field->is_pooled;
        if (is_plain && field->type->kind == HS_JFR_STRING)
            hs_jfr_put_text(p, out, part.text);
        else if (is_plain && fixed_size(field->type->kind))
            hs_jfr_put_big_endian(p, out, part.number, fixed_size(field->type->kind));
        else
            hs_jfr_put_number(p, out, part.number);
        hs_jfr_put(p, out, part.items);
    }
}
