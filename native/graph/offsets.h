/* Places in an array of edges. They take 32 bits each where that is enough. */
#pragma once

#include "layout/job.h"

typedef struct {
    void *items; /* a large array */
    bool is_wide;
} hs_offsets;

static inline size_t hs_offset_size(uint64_t largest) {
    return largest > UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
}

/* `items` is NULL on failure. */
static inline hs_offsets hs_new_offsets(hs_job *job, uint64_t count, uint64_t largest) {
    return (hs_offsets){hs_job_array(job, count, hs_offset_size(largest)), largest > UINT32_MAX};
}

static inline void *hs_offset_place(hs_offsets offsets, uint64_t index) {
    return (uint32_t *)offsets.items + (index << offsets.is_wide);
}

static inline uint64_t hs_offset_at(hs_offsets offsets, uint64_t index) {
    return offsets.is_wide ? ((const uint64_t *)offsets.items)[index]
                           : ((const uint32_t *)offsets.items)[index];
}

static inline void hs_set_offset(hs_offsets offsets, uint64_t index, uint64_t value) {
    if (offsets.is_wide)
        ((uint64_t *)offsets.items)[index] = value;
    else
        ((uint32_t *)offsets.items)[index] = (uint32_t)value;
}

/* Adds 1, and gives the value from before. */
static inline uint64_t hs_advance_offset(hs_offsets offsets, uint64_t index) {
    return offsets.is_wide ? ((uint64_t *)offsets.items)[index]++
                           : ((uint32_t *)offsets.items)[index]++;
}

/* The same from several threads at once. */
static inline uint64_t hs_claim_offset(hs_offsets offsets, uint64_t index) {
    return offsets.is_wide
               ? __atomic_fetch_add((uint64_t *)offsets.items + index, 1, __ATOMIC_RELAXED)
               : __atomic_fetch_add((uint32_t *)offsets.items + index, 1, __ATOMIC_RELAXED);
}

/* Each count becomes the sum of those before it. Gives the sum of all. */
static inline uint64_t hs_sum_offsets(hs_offsets offsets, uint64_t count) {
    uint64_t sum = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t own = hs_offset_at(offsets, i);
        hs_set_offset(offsets, i, sum);
        sum += own;
    }
    return sum;
}
