/* Scope cleanup, so that a function can return from anywhere. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define HS_CLEANUP(function) __attribute__((cleanup(function)))
#define HS_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define HS_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline void hs_free_at(void *variable) { free(*(void **)variable); }

static inline void hs_close_at(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}

#define HS_AUTO_FREE HS_CLEANUP(hs_free_at)
#define HS_AUTO_CLOSE HS_CLEANUP(hs_close_at)
#define HS_ALWAYS_INLINE static inline __attribute__((always_inline))
