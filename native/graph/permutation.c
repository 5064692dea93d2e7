#include "graph/permutation.h"

enum { AHEAD = 32 };

typedef struct {
    uint32_t *out;
    const uint32_t *places, *values;
} arrays;

static void scatter(void *context, uint64_t from, uint64_t to) {
    const arrays of = *(const arrays *)context;
    for (uint64_t i = from; i < to; i++) {
        __builtin_prefetch(&of.out[of.places[hs_min(i + AHEAD, to - 1)]], 1);
        of.out[of.places[i]] = of.values ? of.values[i] : (uint32_t)i;
    }
}

uint32_t *hs_scatter(hs_job *job, uint64_t size, const uint32_t *places, const uint32_t *values,
                     uint64_t count) {
    uint32_t *out = hs_job_array(job, size, sizeof *out);
    if (!hs_job_share(job, count, scatter, &(arrays){out, places, values}))
        hs_large_free(&out);
    return out;
}

static void translate(void *context, uint64_t from, uint64_t to) {
    const arrays of = *(const arrays *)context;
    for (uint64_t i = from; i < to; i++) {
        __builtin_prefetch(&of.values[of.out[hs_min(i + AHEAD, to - 1)]]);
        of.out[i] = of.values[of.out[i]];
    }
}

void hs_translate(hs_job *job, uint32_t *numbers, uint64_t count, const uint32_t *table) {
    hs_job_share(job, count, translate, &(arrays){numbers, NULL, table});
}
