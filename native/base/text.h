#pragma once

#include <stdbool.h>
#include <string.h>

/* NULL equals nothing. */
static inline bool hs_equal(const char *a, const char *b) { return a && b && strcmp(a, b) == 0; }

static inline bool hs_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool hs_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

static inline const char *hs_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
