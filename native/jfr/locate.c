#include "jfr/locate.h"

static bool passes(hs_probe *p, uint64_t offset, hs_jfr_field_test test, const void *samples) {
    bool passed = hs_ok(p) && test(p, offset, samples);
    return !hs_forget(p) && passed;
}

void hs_jfr_locate(hs_probe *p, const char *type, const char *name, uint64_t reach,
                   hs_jfr_field_test test, const void *samples) {
    static const char HOW[] = "the nearest place that holds fitting values";
    hs_field field = hs_field_of(p, type, name);
    uint64_t step = hs_min(hs_max(field.size, 1), sizeof(uint64_t));
    for (uint64_t distance = 0; distance <= reach && hs_ok(p); distance += step) {
        uint64_t below = field.offset - distance, above = field.offset + distance;
        bool is_below = distance <= field.offset && passes(p, below, test, samples);
        if (is_below || (distance && passes(p, above, test, samples))) {
            hs_derive_offset(p, type, name, is_below ? below : above, HOW);
            return;
        }
    }
    hs_misfit(p, "nothing near %s::%s holds what it should", type, name);
}

bool hs_jfr_are_ids(hs_probe *p, const hs_words *objects, uint64_t offset, unsigned shift) {
    HS_AUTO_MAP hs_map ids = {0};
    HS_EACH (object, objects) {
        uint64_t id = hs_u64(p, *object + offset) >> shift;
        if (!hs_forget(p) && id && id <= INT32_MAX / 4)
            hs_map_put(&ids, id, &ids, &p->error);
    }
    return ids.count && ids.count >= objects->count - objects->count / 8;
}
