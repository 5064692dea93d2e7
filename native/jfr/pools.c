#include "jfr/pools.h"

#include <string.h>

#include "jfr/frame.h"

enum { INVENTED_BIT = 52, PADDED_COUNT = 4 };

hs_jfr_pools hs_jfr_begin_pools(hs_probe *p, const hs_jfr_metadata *metadata) {
    return (hs_jfr_pools){p, metadata, hs_alloc(p, metadata->types.count + 1, sizeof(hs_map)),
                          hs_jfr_type_named(metadata, "jdk.types.Symbol")};
}

void hs_jfr_free_pools(hs_jfr_pools *pools) {
    for (size_t i = 0; pools->by_type && i < pools->metadata->types.count; i++)
        hs_map_free(&pools->by_type[i]);
}

/* A map has no key 0, and both 0 and -1 are ids. */
static uint64_t key_of(uint64_t id) { return id ? id : UINT64_C(1) << 63; }

const hs_jfr_constant *hs_jfr_constant_of(const hs_jfr_pools *pools, const hs_jfr_type *type,
                                          uint64_t id) {
    const hs_jfr_constant *constant =
        pools->by_type ? hs_map_get(&pools->by_type[type->index], key_of(id)) : NULL;
    return constant && constant->value.size ? constant : NULL;
}

hs_jfr_constant *hs_jfr_place(hs_jfr_pools *pools, const hs_jfr_type *type, uint64_t id) {
    void **place = pools->by_type
                       ? hs_map_place(&pools->by_type[type->index], key_of(id), &pools->p->error)
                       : NULL;
    if (place && !*place && (*place = hs_alloc(pools->p, 1, sizeof(hs_jfr_constant))))
        ((hs_jfr_constant *)*place)->id = id;
    return place ? *place : NULL;
}

void hs_jfr_define(hs_jfr_pools *pools, const hs_jfr_type *type, uint64_t id, hs_jfr_span value) {
    hs_jfr_constant *constant = hs_ok(pools->p) ? hs_jfr_place(pools, type, id) : NULL;
    if (constant && !constant->value.size)
        constant->value = value;
}

uint64_t hs_jfr_invent_id(const void *key, size_t size) {
    return UINT64_C(1) << INVENTED_BIT | hs_hash(key, size) >> (64 - INVENTED_BIT);
}

bool hs_jfr_is_invented(uint64_t id) { return id >> INVENTED_BIT == 1; }

uint64_t hs_jfr_symbol(hs_jfr_pools *pools, const char *text) {
    if (!text || !pools->symbol)
        return 0;
    uint64_t id = hs_jfr_invent_id(text, strlen(text));
    if (!hs_jfr_constant_of(pools, pools->symbol, id))
        HS_JFR_DEFINE(pools, pools->symbol, id, {"string", .text = text});
    return id;
}

void hs_jfr_parse_constant(hs_jfr_in *in, const hs_jfr_type *type, hs_jfr_pools *pools) {
    uint64_t id = hs_jfr_number(in);
    const uint8_t *start = in->next;
    hs_jfr_skip_value(in, type, NULL);
    if (pools && !in->bad)
        hs_jfr_define(pools, type, id, (hs_jfr_span){start, (size_t)(in->next - start)});
}

void hs_jfr_parse_pools(hs_jfr_in *in, uint64_t count, const hs_jfr_metadata *metadata,
                        hs_jfr_pools *pools) {
    for (; count && !in->bad; count--) {
        const hs_jfr_type *type = hs_jfr_type_by_id(metadata, hs_jfr_number(in));
        if (!type) {
            hs_jfr_reject(in);
            return;
        }
        for (size_t constants = hs_jfr_count(in); constants && !in->bad; constants--)
            hs_jfr_parse_constant(in, type, pools);
    }
}

static int64_t parse_checkpoint_head(hs_jfr_in *in) {
    hs_jfr_number(in); /* start */
    hs_jfr_number(in); /* duration */
    int64_t delta = (int64_t)hs_jfr_number(in);
    hs_jfr_big_endian(in, 1); /* kind */
    return delta;
}

int64_t hs_jfr_parse_checkpoint(hs_jfr_in *in, const hs_jfr_metadata *metadata,
                                hs_jfr_pools *pools) {
    int64_t delta = parse_checkpoint_head(in);
    hs_jfr_parse_pools(in, hs_jfr_count(in), metadata, pools);
    if (hs_jfr_left(in))
        hs_jfr_reject(in);
    return delta;
}

/* The strings and the stack traces go straight to the file, one pool to a checkpoint. */
static void parse_streamed_pool(hs_jfr_in in, hs_jfr_pools *pools) {
    parse_checkpoint_head(&in);
    bool is_single = hs_jfr_number(&in) == 1;
    const hs_jfr_type *type = hs_jfr_type_by_id(pools->metadata, hs_jfr_number(&in));
    hs_jfr_big_endian(&in, PADDED_COUNT);
    if (is_single && type &&
        (type->kind == HS_JFR_STRING || strcmp(type->name, "jdk.types.StackTrace") == 0))
        while (hs_jfr_left(&in))
            hs_jfr_parse_constant(&in, type, pools);
}

bool hs_jfr_parse_unfinished(hs_jfr_span bytes, hs_jfr_pools *pools) {
    /* The room left for the size, or 0 if the size was known beforehand. */
    static const size_t ROOMS[] = {sizeof(uint32_t), sizeof(uint64_t), 0};
    bool found = bytes.size <= sizeof(uint64_t);
    for (size_t i = 0; i < HS_COUNT(ROOMS); i++) {
        hs_jfr_in in = hs_jfr_reading(hs_jfr_from(bytes, ROOMS[i]));
        if (!ROOMS[i] && hs_jfr_number(&in) <= bytes.size)
            continue;
        uint64_t type_id = hs_jfr_number(&in);
        hs_jfr_in head = in;
        bool has_ticks = hs_jfr_number(&head) > UINT16_MAX;
        if (in.bad || type_id > HS_JFR_CHECKPOINT_ID || !(has_ticks || head.bad))
            continue;
        found = true;
        if (type_id == HS_JFR_CHECKPOINT_ID && ROOMS[i])
            parse_streamed_pool(in, pools);
    }
    return found;
}
