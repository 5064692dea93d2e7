#include "snapshot/early.h"

/* The one that holds the address, or NULL. Lowers `end` to where that changes. */
static const hs_copy_extent *holder_of(const hs_copy_extents *list, uint64_t at, uint64_t *end) {
    const hs_copy_extent *floor = HS_FLOOR(list, at);
    if (floor && at < floor->end) {
        *end = hs_min(*end, floor->end);
        return floor;
    }
    size_t next = floor ? (size_t)(floor - list->items) + 1 : 0;
    if (next < list->count)
        *end = hs_min(*end, list->items[next].start);
    return NULL;
}

void hs_choose_early_extents(hs_probe *p, const hs_copy_extents *extents) {
    hs_copy *copy = p->target->copy;
    hs_copy_extents unused = hs_list_free_heap(p, &copy->early_collections);
    HS_EACH (extent, extents)
        for (uint64_t at = extent->start, end; at < extent->end; at = end) {
            end = extent->end;
            if (holder_of(&unused, at, &end) && extent->kind == HS_EXTENT_BYTES)
                HS_VEC_PUSH(&copy->arena, &p->error, &copy->early, (hs_copy_extent){at, end});
        }
}

hs_copy_extents hs_use_early_extents(hs_probe *p, const hs_copy_extents *extents) {
    const hs_copy *copy = p->target->copy;
    uint64_t collections;
    hs_copy_extents unused = {0}, parts = {0};
    if (copy->early.count)
        unused = hs_list_free_heap(p, &collections);
    if (!unused.count || collections != copy->early_collections)
        return *extents;
    HS_EACH (extent, extents)
        for (uint64_t at = extent->start, end; at < extent->end; at = end) {
            end = extent->end;
            const hs_copy_extent *early = holder_of(&copy->early, at, &end);
            bool serves = holder_of(&unused, at, &end) && early && extent->kind == HS_EXTENT_BYTES;
            hs_copy_extent *last = parts.count ? &parts.items[parts.count - 1] : NULL;
            if (!serves && last && !last->bytes && last->end == at && last->kind == extent->kind)
                last->end = end;
            else
                HS_PUSH(p, &parts,
                        (hs_copy_extent){at, end, extent->kind,
                                         serves ? early->bytes + (at - early->start) : NULL});
        }
    return parts;
}
