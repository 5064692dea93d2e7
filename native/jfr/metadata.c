#include "jfr/metadata.h"

#include "base/text.h"
#include "jfr/frame.h"

enum { DEEPEST_ELEMENT = 16 };

hs_jfr_element *hs_jfr_new_element(hs_probe *p, const char *name) {
    hs_jfr_element *element = hs_alloc(p, 1, sizeof *element);
    if (element)
        element->name = name;
    return element;
}

void hs_jfr_add_child(hs_probe *p, hs_jfr_element *parent, hs_jfr_element *child) {
    if (parent && child)
        HS_PUSH(p, &parent->children, child);
}

void hs_jfr_add_attribute(hs_probe *p, hs_jfr_element *element, const char *name,
                          const char *value) {
    if (element && name && value)
        HS_PUSH(p, &element->attributes, (hs_jfr_attribute){name, value});
}

const char *hs_jfr_attribute_of(const hs_jfr_element *element, const char *name) {
    HS_EACH (attribute, &element->attributes)
        if (hs_equal(attribute->name, name))
            return attribute->value;
    return NULL;
}

static uint64_t number_in(const hs_jfr_element *element, const char *name) {
    const char *text = hs_jfr_attribute_of(element, name);
    return text ? strtoull(text, NULL, 10) : 0;
}

const char *hs_jfr_annotation(const hs_jfr_metadata *metadata, const hs_jfr_element *element,
                              const char *annotation_name) {
    HS_EACH (child, &element->children) {
        const hs_jfr_type *type = hs_jfr_type_by_id(metadata, number_in(*child, "class"));
        if (hs_equal((*child)->name, "annotation") && type &&
            hs_equal(type->name, annotation_name)) {
            const char *value = hs_jfr_attribute_of(*child, "value");
            return value ? value : "";
        }
    }
    return NULL;
}

const hs_jfr_type *hs_jfr_type_named(const hs_jfr_metadata *metadata, const char *name) {
    HS_EACH (type, &metadata->types)
        if (hs_equal((*type)->name, name))
            return *type;
    return NULL;
}

const hs_jfr_field *hs_jfr_field_named(const hs_jfr_type *type, const char *name) {
    HS_EACH (field, &type->fields)
        if (hs_equal(field->name, name))
            return field;
    return NULL;
}

static hs_jfr_kind primitive_kind(const char *name) {
    static const char *const NAMES[] = {[HS_JFR_BOOLEAN] = "boolean",
                                        [HS_JFR_BYTE] = "byte",
                                        [HS_JFR_CHAR] = "char",
                                        [HS_JFR_SHORT] = "short",
                                        [HS_JFR_INT] = "int",
                                        [HS_JFR_LONG] = "long",
                                        [HS_JFR_FLOAT] = "float",
                                        [HS_JFR_DOUBLE] = "double",
                                        [HS_JFR_STRING] = "java.lang.String"};
    for (size_t kind = 0; kind < HS_COUNT(NAMES); kind++)
        if (hs_equal(NAMES[kind], name))
            return kind;
    return HS_JFR_OPAQUE;
}

static void link_fields(hs_probe *p, const hs_jfr_metadata *metadata, hs_jfr_type *type) {
    HS_EACH (child, &type->element->children) {
        if (!hs_equal((*child)->name, "field"))
            continue;
        hs_jfr_field field = {.name = hs_jfr_attribute_of(*child, "name"),
                              .type = hs_jfr_type_by_id(metadata, number_in(*child, "class")),
                              .is_array = number_in(*child, "dimension") > 0,
                              .is_pooled = hs_jfr_attribute_of(*child, "constantPool") != NULL,
                              .element = *child};
        if (!field.name || !field.type)
            hs_corrupt(p, 0, "a field of %s has no name or no type", type->name);
        HS_PUSH(p, &type->fields, field);
    }
    size_t count = type->fields.count;
    type->kind = count ? HS_JFR_STRUCT : primitive_kind(type->name);
    type->is_simple = count == 1 && hs_jfr_attribute_of(type->element, "simpleType");
    type->is_event =
        count && hs_equal(hs_jfr_attribute_of(type->element, "superType"), "jdk.jfr.Event");
    type->has_duration = count > 1 && hs_equal(type->fields.items[1].name, "duration");
}

void hs_jfr_link_types(hs_probe *p, hs_jfr_metadata *metadata) {
    hs_map_free(&metadata->by_id);
    memset(&metadata->types, 0, sizeof metadata->types);
    if (!hs_ok(p))
        return;
    HS_EACH (child, &metadata->classes->children) {
        hs_jfr_type *type = hs_alloc(p, 1, sizeof *type);
        if (!type)
            return;
        *type = (hs_jfr_type){.name = hs_jfr_attribute_of(*child, "name"),
                              .id = number_in(*child, "id"),
                              .index = metadata->types.count,
                              .element = *child};
        if (!type->name)
            hs_corrupt(p, 0, "a type has no name");
        HS_PUSH(p, &metadata->types, type);
        if (hs_ok(p) && type->id)
            hs_map_put(&metadata->by_id, type->id, type, &p->error);
    }
    HS_EACH (type, &metadata->types)
        link_fields(p, metadata, *type);
}

static const char *next_string(hs_jfr_in *in, const hs_strings *table) {
    uint64_t index = hs_jfr_number(in);
    if (index < table->count)
        return table->items[index];
    hs_jfr_reject(in);
    return NULL;
}

static hs_jfr_element *parse_element(hs_probe *p, hs_jfr_in *in, const hs_strings *table,
                                     int depth) {
    const char *name = next_string(in, table);
    hs_jfr_element *element = hs_jfr_new_element(p, name ? name : "");
    if (depth > DEEPEST_ELEMENT)
        hs_jfr_reject(in);
    for (size_t count = hs_jfr_count(in); count && !in->bad; count--) {
        const char *key = next_string(in, table);
        hs_jfr_add_attribute(p, element, key, next_string(in, table));
    }
    for (size_t count = hs_jfr_count(in); count && !in->bad && hs_ok(p); count--)
        hs_jfr_add_child(p, element, parse_element(p, in, table, depth + 1));
    return element;
}

void hs_jfr_parse_metadata(hs_probe *p, hs_jfr_span bytes, hs_jfr_metadata *out) {
    hs_jfr_in in = hs_jfr_reading(bytes);
    hs_strings table = {0};
    for (size_t count = hs_jfr_count(&in); count && !in.bad; count--)
        HS_PUSH(p, &table, hs_jfr_text(p, hs_jfr_read_string(&in)));
    out->root = parse_element(p, &in, &table, 0);
    out->classes = NULL;
    if (out->root)
        HS_EACH (child, &out->root->children)
            if (hs_equal((*child)->name, "metadata"))
                out->classes = *child;
    if (in.bad || !out->classes)
        hs_corrupt(p, 0, "the metadata is not a tree of types");
    else
        hs_jfr_link_types(p, out);
}

void hs_jfr_parse_metadata_record(hs_probe *p, hs_jfr_span bytes, hs_jfr_metadata *out) {
    hs_jfr_frame frame = hs_jfr_frame_at(bytes);
    hs_jfr_in in =
        hs_jfr_reading(frame.type_id == HS_JFR_METADATA_ID ? frame.body : (hs_jfr_span){0});
    hs_jfr_number(&in); /* start */
    hs_jfr_number(&in); /* duration */
    hs_jfr_number(&in); /* version */
    hs_jfr_parse_metadata(p, (hs_jfr_span){in.next, hs_jfr_left(&in)}, out);
}

void hs_jfr_begin_metadata(hs_probe *p, hs_jfr_metadata *out) {
    out->root = hs_jfr_new_element(p, "root");
    out->classes = hs_jfr_new_element(p, "metadata");
    hs_jfr_element *region = hs_jfr_new_element(p, "region");
    hs_jfr_add_attribute(p, region, "locale", "");
    hs_jfr_add_attribute(p, region, "gmtOffset", "0");
    hs_jfr_add_child(p, out->root, out->classes);
    hs_jfr_add_child(p, out->root, region);
    hs_jfr_link_types(p, out);
}

typedef struct {
    const char *text;
    size_t index;
} table_entry;

typedef struct {
    hs_names entries;
    hs_jfr_out table, tree;
} encoder;

static void put_string(hs_probe *p, encoder *e, const char *text) {
    table_entry *entry = hs_names_get(&e->entries, text);
    if (!entry && (entry = hs_alloc(p, 1, sizeof *entry))) {
        *entry = (table_entry){text, e->entries.by_hash.count};
        hs_names_put(&e->entries, entry, &p->error);
        hs_jfr_put_text(p, &e->table, text);
    }
    if (entry)
        hs_jfr_put_number(p, &e->tree, entry->index);
}

static void put_element(hs_probe *p, encoder *e, const hs_jfr_element *element) {
    put_string(p, e, element->name);
    hs_jfr_put_number(p, &e->tree, element->attributes.count);
    HS_EACH (attribute, &element->attributes) {
        put_string(p, e, attribute->name);
        put_string(p, e, attribute->value);
    }
    hs_jfr_put_number(p, &e->tree, element->children.count);
    HS_EACH (child, &element->children)
        put_element(p, e, *child);
}

void hs_jfr_put_metadata(hs_probe *p, hs_jfr_out *out, const hs_jfr_metadata *metadata) {
    encoder e = {0};
    put_element(p, &e, metadata->root);
    hs_jfr_put_number(p, out, e.entries.by_hash.count);
    hs_jfr_put(p, out, hs_jfr_written(&e.table));
    hs_jfr_put(p, out, hs_jfr_written(&e.tree));
    hs_names_free(&e.entries);
}
