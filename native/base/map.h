/* Hash maps to pointers, keyed by a non-zero word or by a string. Zero is an empty map. */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef struct {
    uint64_t key; /* 0 in a free slot */
    void *value;
} hs_map_slot;

typedef struct {
    hs_map_slot *slots;
    size_t count, capacity;
} hs_map;

/* NULL when the key is absent. */
void *hs_map_get(const hs_map *map, uint64_t key);
/* The place of the key's value, which is NULL for a new key. Valid until the next call.
 * Gives NULL, with `error` set, when memory runs out. */
void **hs_map_place(hs_map *map, uint64_t key, hs_error *error);
bool hs_map_put(hs_map *map, uint64_t key, void *value, hs_error *error);
void hs_map_free(hs_map *map);
#define HS_AUTO_MAP HS_CLEANUP(hs_map_free)

/* Never 0. */
uint64_t hs_hash(const void *bytes, size_t length);

/* Each value is a struct whose first member is its `const char *` name. */
typedef struct {
    hs_map by_hash;
} hs_names;

void *hs_names_get(const hs_names *names, const char *name);
/* Add a value, or replace the one of the same name. */
bool hs_names_put(hs_names *names, void *value, hs_error *error);
void hs_names_free(hs_names *names);
