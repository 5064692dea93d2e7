#include "jfr/constants.h"

#include <inttypes.h>

#include "base/text.h"
#include "jfr/frame.h"
#include "jfr/storage.h"
#include "vm/collections.h"
#include "vm/objects.h"

enum { LONGEST_STRING = 1 << 24, GENERATION_BITS = 16 };

void hs_jfr_index(hs_probe *p, hs_map *index, uint64_t id, uint64_t address) {
    if (hs_ok(p) && id && !hs_map_get(index, id))
        hs_map_put(index, id, (void *)address, &p->error);
}

uint64_t hs_jfr_look_up(hs_probe *p, const hs_cache *index, uint64_t id) {
    const hs_map *map = hs_cached(p, index);
    return map ? (uintptr_t)hs_map_get(map, id) : 0;
}

void hs_jfr_free_index(void *index) { hs_map_free(index); }

static bool parse_checkpoints(hs_jfr_span bytes, hs_jfr_pools *pools, const hs_jfr_type *bare) {
    for (hs_jfr_entry entry; bytes.size; bytes = hs_jfr_from(bytes, entry.size)) {
        entry = hs_jfr_entry_at(bytes);
        /* First without defining anything, so that a damaged entry adds nothing. */
        for (int defining = 0; defining < 2; defining++) {
            hs_jfr_in in = hs_jfr_reading(entry.pools);
            if (bare)
                hs_jfr_parse_constant(&in, bare, defining ? pools : NULL);
            else
                hs_jfr_parse_pools(&in, entry.pool_count, pools->metadata, defining ? pools : NULL);
            if (!entry.size || in.bad || hs_jfr_left(&in))
                return false;
        }
    }
    return true;
}

static bool parse_strings(hs_jfr_span bytes, hs_jfr_pools *pools, const hs_jfr_type *string) {
    hs_jfr_in in = hs_jfr_reading(bytes);
    while (string && hs_jfr_left(&in))
        hs_jfr_parse_constant(&in, string, pools);
    return !in.bad;
}

void hs_jfr_add_buffered_constants(hs_probe *p, hs_jfr_pools *pools) {
    const hs_jfr_type *string = hs_jfr_type_named(pools->metadata, "java.lang.String");
    const hs_jfr_type *thread = hs_jfr_type_named(pools->metadata, "java.lang.Thread");
    hs_jfr_buffers buffers = hs_jfr_constant_buffers(p);
    HS_EACH (buffer, &buffers) {
        /* From the start: what has been flushed is as true as it was, and the file may be gone. */
        hs_jfr_span bytes = hs_jfr_buffer_bytes(p, buffer, buffer->start, buffer->pos);
        bool is_bare = buffer->space == HS_JFR_VIRTUAL_THREADS;
        if (buffer->space == HS_JFR_STRINGS
                ? !parse_strings(bytes, pools, string)
                : !parse_checkpoints(bytes, pools, is_bare ? thread : NULL))
            hs_corrupt(p, buffer->address, "it is damaged");
        hs_recover(p, "some constants in the buffer at 0x%" PRIx64, buffer->address);
    }
}

/* Java keeps each pooled string with its id, until it has too many. */
static void index_strings(hs_probe *p, void *index) {
    uint64_t klass = hs_find_class(p, "jdk.jfr.internal.StringPool");
    if (!klass)
        return;
    uint64_t cache = hs_find_field(p, klass, "sp")
                         ? hs_java_get(p, hs_java_static(p, klass, "sp"), "cache")
                         : hs_java_static(p, klass, "cache");
    bool has_generations = hs_find_field(p, klass, "SID_MASK") != NULL;
    hs_java_pairs pairs = hs_java_map(p, cache);
    HS_EACH (pair, &pairs)
        hs_jfr_index(p, index,
                     hs_java_get(p, pair->value, "value") >>
                         (has_generations ? GENERATION_BITS : 0),
                     pair->key);
}

static HS_JFR_FINDER(find_string) {
    static const hs_cache INDEX = HS_JFR_INDEX(index_strings);
    uint64_t string = hs_jfr_look_up(p, &INDEX, id);
    hs_jfr_out value = {0};
    if (string)
        hs_jfr_put_text(p, &value, hs_java_string(p, string, LONGEST_STRING));
    hs_jfr_define(pools, type, id, hs_jfr_written(&value));
}

hs_jfr_finder hs_jfr_finder_for(const hs_jfr_type *type) {
    static const struct {
        const char *type;
        hs_jfr_finder finder;
    } FINDERS[] = {
        {"java.lang.Class", hs_jfr_find_class},
        {"java.lang.String", find_string},
        {"java.lang.Thread", hs_jfr_find_thread},
        {"jdk.types.ClassLoader", hs_jfr_find_class_loader},
        {"jdk.types.Method", hs_jfr_find_method},
        {"jdk.types.Module", hs_jfr_find_module},
        {"jdk.types.Package", hs_jfr_find_package},
        {"jdk.types.StackTrace", hs_jfr_find_stack_trace},
        {"jdk.types.Symbol", hs_jfr_find_symbol},
        {"jdk.types.ThreadGroup", hs_jfr_find_thread_group},
    };
    for (size_t i = 0; i < HS_COUNT(FINDERS); i++)
        if (hs_equal(FINDERS[i].type, type->name))
            return FINDERS[i].finder;
    return hs_jfr_find_enumerated;
}
