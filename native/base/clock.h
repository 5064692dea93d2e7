#pragma once

#include <stdint.h>
#include <time.h>

#include "base/limits.h"

static inline uint64_t hs_monotonic_nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * HS_NANOS_PER_SECOND + (uint64_t)now.tv_nsec;
}
