#include "jfr/type_library.h"

#include <inttypes.h>

#include "base/text.h"
#include "jfr/chunk.h"
#include "vm/collections.h"
#include "vm/objects.h"

enum { LONGEST_TEXT = 1 << 16, LARGEST_BLOB = 1 << 28, MOST_VALUES = 1 << 16 };

static const char *id_text(hs_probe *p, uint64_t type) {
    return hs_format(p, "%" PRIu64, hs_java_get(p, type, "id"));
}

/* As String.valueOf has it. `letter` begins the value's signature. */
static const char *value_text(hs_probe *p, uint64_t bits, char letter) {
    union {
        uint64_t bits;
        float single;
        double real;
    } value = {bits};
    hs_jfr_out unit = {0};
    switch (letter) {
    case 'L':
        return hs_java_string(p, bits, LONGEST_TEXT);
    case 'Z':
        return bits ? "true" : "false";
    case 'C':
        hs_jfr_put_number(p, &unit, bits);
        return hs_jfr_text(p, (hs_jfr_string){HS_JFR_UTF16, .content = hs_jfr_written(&unit)});
    case 'F':
    case 'D':
        value.real = letter == 'F' ? value.single : value.real;
        if (!__builtin_isfinite(value.real))
            return value.real > 0 ? "Infinity" : value.real < 0 ? "-Infinity" : "NaN";
        return hs_format(p, "%.17g", value.real);
    default:
        return hs_format(p, "%" PRId64, (int64_t)bits);
    }
}

/* A String, a boxed primitive, or an array of Strings or primitives. */
static void add_value(hs_probe *p, hs_jfr_element *element, const char *name, uint64_t value) {
    uint64_t klass = hs_class_of(p, value);
    const char *class_name = hs_class_name(p, klass);
    const hs_java_field *boxed = hs_find_field(p, klass, "value");
    if (hs_equal(class_name, "java.lang.String")) {
        hs_jfr_add_attribute(p, element, name, value_text(p, value, 'L'));
    } else if (class_name[0] == '[') {
        hs_array array = hs_array_of(p, value);
        uint64_t count = hs_bounded(p, array.length, MOST_VALUES, "an annotation's length");
        for (uint64_t i = 0; i < count && hs_ok(p); i++) {
            uint64_t bits = hs_load_value(p, array.data + i * array.element_size, class_name[1]);
            hs_jfr_add_attribute(p, element, hs_format(p, "%s-%" PRIu64, name, i),
                                 value_text(p, bits, class_name[1]));
        }
    } else if (boxed) {
        hs_jfr_add_attribute(p, element, name,
                             value_text(p, hs_load_field(p, value, boxed), boxed->signature[0]));
    }
}

static hs_words fields_of(hs_probe *p, uint64_t type) {
    return hs_java_list(p, hs_java_get(p, type, "fields"));
}

static void add_annotations(hs_probe *p, hs_jfr_element *parent, uint64_t construct) {
    hs_words annotations = hs_java_list(p, hs_java_get(p, construct, "annotationElements"));
    HS_EACH (annotation, &annotations) {
        uint64_t type = hs_java_get(p, *annotation, "type");
        hs_jfr_element *element = hs_jfr_new_element(p, "annotation");
        hs_jfr_add_attribute(p, element, "class", id_text(p, type));
        hs_words names = fields_of(p, type);
        hs_words values = hs_java_list(p, hs_java_get(p, *annotation, "annotationValues"));
        for (size_t i = 0; i < hs_min(names.count, values.count); i++)
            add_value(p, element, hs_java_text(p, names.items[i], "name"), values.items[i]);
        hs_jfr_add_child(p, parent, element);
    }
}

/* A ValueDescriptor or a SettingDescriptor. */
static void add_member(hs_probe *p, hs_jfr_element *parent, const char *kind, uint64_t member) {
    hs_jfr_element *element = hs_jfr_new_element(p, kind);
    hs_jfr_add_attribute(p, element, "name", hs_java_text(p, member, "name"));
    hs_jfr_add_attribute(p, element, "class", id_text(p, hs_java_get(p, member, "type")));
    if (hs_equal(kind, "setting")) {
        hs_jfr_add_attribute(p, element, "defaultValue", hs_java_text(p, member, "defaultValue"));
    } else {
        hs_jfr_add_attribute(p, element, "dimension",
                             hs_java_get(p, member, "isArray") ? "1" : NULL);
        hs_jfr_add_attribute(p, element, "constantPool",
                             hs_java_get(p, member, "constantPool") ? "true" : NULL);
    }
    add_annotations(p, element, hs_java_get(p, member, "annotationConstruct"));
    hs_jfr_add_child(p, parent, element);
}

static hs_jfr_element *describe_type(hs_probe *p, uint64_t type) {
    hs_jfr_element *element = hs_jfr_new_element(p, "class");
    const char *super = hs_java_text(p, type, "superType");
    hs_words fields = fields_of(p, type);
    hs_words settings =
        hs_java_list(p, hs_java_has(p, type, "settings") ? hs_java_get(p, type, "settings") : 0);
    hs_jfr_add_attribute(p, element, "name", hs_java_text(p, type, "name"));
    hs_jfr_add_attribute(p, element, "superType", super);
    hs_jfr_add_attribute(p, element, "simpleType", fields.count == 1 && !super ? "true" : NULL);
    hs_jfr_add_attribute(p, element, "id", id_text(p, type));
    HS_EACH (setting, &settings)
        add_member(p, element, "setting", *setting);
    HS_EACH (field, &fields)
        add_member(p, element, "field", *field);
    add_annotations(p, element, hs_java_get(p, type, "annos"));
    return element;
}

static bool is_described(const hs_jfr_element *element, const hs_map *ids) {
    const char *id = hs_jfr_attribute_of(element, "class");
    bool described = !id || hs_map_get(ids, strtoull(id, NULL, 10));
    HS_EACH (child, &element->children)
        described = described && is_described(*child, ids);
    return described;
}

/* A thread may have been stopped half-way through registering a type and those that it needs. */
static void drop_dangling(hs_probe *p, hs_jfr_element *classes, size_t first_new) {
    for (size_t before = 0; before != classes->children.count && hs_ok(p);) {
        HS_AUTO_MAP hs_map ids = {0};
        HS_EACH (type, &classes->children) {
            const char *text = hs_jfr_attribute_of(*type, "id");
            uint64_t id = text ? strtoull(text, NULL, 10) : 0;
            if (id)
                hs_map_put(&ids, id, *type, &p->error);
        }
        before = classes->children.count;
        classes->children.count = first_new;
        for (size_t i = first_new; i < before; i++)
            if (is_described(classes->children.items[i], &ids))
                classes->children.items[classes->children.count++] = classes->children.items[i];
    }
}

static uint64_t add_new_types(hs_probe *p, hs_jfr_metadata *metadata) {
    size_t known = metadata->types.count;
    hs_java_pairs types = hs_java_map(p, hs_java_root(p, "jdk.jfr.internal.TypeLibrary", "types"));
    HS_EACH (pair, &types) {
        if (hs_ok(p) && !hs_jfr_type_by_id(metadata, hs_java_get(p, pair->value, "id"))) {
            hs_jfr_add_child(p, metadata->classes, describe_type(p, pair->value));
            hs_recover(p, "the event type at 0x%" PRIx64, pair->value);
        }
    }
    hs_recover_part(p, "the event types registered since the last flush");
    drop_dangling(p, metadata->classes, known);
    hs_jfr_link_types(p, metadata);
    uint64_t added = 0;
    for (size_t i = known; i < metadata->types.count; i++)
        added += metadata->types.items[i]->is_event;
    return added;
}

static bool parse_blob(hs_probe *p, hs_jfr_metadata *out) {
    uint64_t blob = hs_load_jni_handle(p, hs_static_value(p, "metadata_blob"));
    if (!blob)
        return false;
    hs_array array = hs_array_of(p, blob);
    size_t size = hs_bounded(p, array.length, LARGEST_BLOB, "the metadata's size");
    const uint8_t *bytes = hs_bytes(p, array.data, size);
    if (bytes)
        hs_jfr_parse_metadata(p, (hs_jfr_span){bytes, size}, out);
    return hs_ok(p);
}

static bool parse_from_chunk(hs_probe *p, hs_jfr_span chunk, hs_jfr_metadata *out) {
    hs_jfr_header header;
    if (!hs_ok(p) || !hs_jfr_parse_header(chunk, &header))
        return false;
    hs_jfr_parse_metadata_record(p, hs_jfr_from(chunk, header.metadata), out);
    return !hs_forget(p);
}

uint64_t hs_jfr_read_metadata(hs_probe *p, hs_jfr_span chunk, hs_jfr_metadata *out) {
    if (!parse_blob(p, out)) {
        hs_recover_part(p, "the VM's own copy of the metadata");
        if (!parse_from_chunk(p, chunk, out))
            hs_jfr_begin_metadata(p, out);
    }
    uint64_t added = hs_ok(p) ? add_new_types(p, out) : 0;
    if (!out->types.count)
        hs_fail(p, HS_UNREADABLE,
                "JFR's event types cannot be read from the Java heap, and no chunk has them. Give "
                "the JVM's repository with --repository DIR, or use a core that has the heap");
    return added;
}
