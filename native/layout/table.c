#include "layout/table.h"

#include "base/text.h"

static void *allocate(hs_table *table, size_t size, hs_error *error) {
    void *bytes = hs_arena_alloc(&table->arena, 1, size);
    if (!bytes)
        hs_error_no_memory(error);
    return bytes;
}

static char *copy(hs_table *table, const char *text, hs_error *error) {
    char *bytes = allocate(table, strlen(text) + 1, error);
    return bytes ? memcpy(bytes, text, strlen(text) + 1) : NULL;
}

static _Atomic(hs_answer *) *bucket_of(hs_table *table, const char *type, const char *path) {
    uint64_t hash = hs_hash(type, strlen(type)) * 31 + hs_hash(path, strlen(path));
    return &table->answers[(hash >> 1) % HS_ANSWER_BUCKETS];
}

const hs_answer *hs_table_recall(hs_table *table, const char *type, const char *path) {
    const hs_answer *answer = *bucket_of(table, type, path);
    while (answer && (strcmp(answer->path, path) != 0 || strcmp(answer->type, type) != 0))
        answer = answer->next;
    return answer;
}

void hs_table_remember(hs_table *table, const char *type, const char *path, const hs_field *field) {
    size_t type_size = strlen(type) + 1, path_size = strlen(path) + 1;
    hs_answer *answer = calloc(1, sizeof *answer + type_size + path_size);
    if (!answer)
        return;
    answer->is_found = field != NULL;
    if (field)
        answer->field = *field;
    memcpy(answer->type, type, type_size);
    answer->path = memcpy(answer->type + type_size, path, path_size);
    table->has_answers = true;
    _Atomic(hs_answer *) *bucket = bucket_of(table, type, path);
    while (!atomic_compare_exchange_weak(bucket, &answer->next, answer))
        continue;
}

static void drop_answers(hs_table *table) {
    if (!table->has_answers)
        return;
    table->has_answers = false;
    for (size_t i = 0; i < HS_ANSWER_BUCKETS; i++)
        for (hs_answer *answer; (answer = table->answers[i]); free(answer))
            table->answers[i] = answer->next;
}

hs_type *hs_table_type(hs_table *table, const char *name, hs_error *error) {
    drop_answers(table);
    hs_type *type = hs_names_get(&table->types, name);
    if (type)
        return type;
    type = allocate(table, sizeof *type, error);
    bool added =
        type && (type->name = copy(table, name, error)) && hs_names_put(&table->types, type, error);
    return added ? type : NULL;
}

void hs_table_add_base(hs_table *table, hs_type *type, hs_base base, hs_error *error) {
    drop_answers(table);
    base.name = copy(table, base.name, error);
    HS_VEC_PUSH(&table->arena, error, &type->bases, base);
}

static bool cut_suffix(char *text, const char *suffix) {
    bool found = hs_ends_with(text, suffix);
    if (found)
        text[strlen(text) - strlen(suffix)] = 0;
    return found;
}

static void take_declaration(hs_field *field, char *text) {
    char *bound = strrchr(text, '[');
    if (bound && cut_suffix(text, "]")) {
        field->count = (uint32_t)strtoul(bound + 1, NULL, 10);
        *bound = 0;
    }
    for (;;) {
        if (cut_suffix(text, "*"))
            field->pointers++;
        else if (hs_starts_with(text, "const ") || hs_starts_with(text, "volatile "))
            text = strchr(text, ' ') + 1;
        else if (!cut_suffix(text, " ") && !cut_suffix(text, "const") &&
                 !cut_suffix(text, "volatile"))
            break;
    }
    field->type = text;
}

void hs_table_add_field(hs_table *table, hs_type *type, hs_field field, hs_error *error) {
    drop_answers(table);
    char *declaration = copy(table, field.type, error);
    if (!declaration || !(field.name = copy(table, field.name, error)))
        return;
    take_declaration(&field, declaration);
    hs_field *place = type ? hs_type_field(type, field.name) : allocate(table, sizeof field, error);
    if (place)
        *place = field;
    if (place && !type)
        hs_names_put(&table->statics, place, error);
    if (!place && type)
        HS_VEC_PUSH(&table->arena, error, &type->fields, field);
}

void hs_table_add_constant(hs_table *table, const char *name, int64_t value, hs_error *error) {
    hs_constant_entry *constant = allocate(table, sizeof *constant, error);
    if (!constant || !(constant->name = copy(table, name, error)))
        return;
    constant->value = value;
    hs_names_put(&table->constants, constant, error);
}

void hs_table_free(hs_table *table) {
    drop_answers(table);
    hs_names_free(&table->types);
    hs_names_free(&table->statics);
    hs_names_free(&table->constants);
    hs_arena_free(&table->arena);
}

hs_field *hs_type_field(const hs_type *type, const char *name) {
    if (type)
        HS_EACH (field, &type->fields)
            if (strcmp(field->name, name) == 0)
                return field;
    return NULL;
}

const char *hs_field_declaration(hs_arena *arena, const hs_field *field) {
    const char *type = hs_arena_format(arena, "%s%.*s", field->type, (int)field->pointers, "****");
    return type && field->count ? hs_arena_format(arena, "%s[%u]", type, field->count) : type;
}
