#include "base/map.h"

#include <string.h>

static uint64_t mix(uint64_t word) {
    word *= 0x9e3779b97f4a7c15U;
    return word ^ (word >> 32);
}

static hs_map_slot *slot_for(const hs_map *map, uint64_t key) {
    size_t mask = map->capacity - 1, index = mix(key) & mask;
    while (map->slots[index].key && map->slots[index].key != key)
        index = (index + 1) & mask;
    return &map->slots[index];
}

static bool grow(hs_map *map) {
    hs_map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *slot_for(&larger, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = larger;
    return true;
}

void *hs_map_get(const hs_map *map, uint64_t key) {
    return map->capacity && key ? slot_for(map, key)->value : NULL;
}

void **hs_map_place(hs_map *map, uint64_t key, hs_error *error) {
    if (map->count * 4 >= map->capacity * 3 && !grow(map)) {
        hs_error_no_memory(error);
        return NULL;
    }
    hs_map_slot *slot = slot_for(map, key);
    if (!slot->key) {
        *slot = (hs_map_slot){.key = key};
        map->count++;
    }
    return &slot->value;
}

bool hs_map_put(hs_map *map, uint64_t key, void *value, hs_error *error) {
    void **place = hs_map_place(map, key, error);
    if (place)
        *place = value;
    return place != NULL;
}

void hs_map_free(hs_map *map) {
    free(map->slots);
    *map = (hs_map){0};
}

uint64_t hs_hash(const void *bytes, size_t length) {
    const unsigned char *next = bytes;
    uint64_t hash = length, word;
    for (; length >= sizeof word; length -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = mix(hash ^ word);
    }
    if (length && next != bytes) { /* the same as the loop gives, in one load */
        memcpy(&word, next + length - sizeof word, sizeof word);
        word = __builtin_bswap64(word) & (UINT64_MAX >> (64 - 8 * length));
    } else {
        for (word = 0; length; length--)
            word = word << 8 | *next++;
    }
    return mix(hash ^ word) | 1;
}

/* Names whose hashes collide take the following odd keys. */
static uint64_t key_for(const hs_names *names, const char *name, void **value) {
    for (uint64_t key = hs_hash(name, strlen(name));; key += 2) {
        *value = hs_map_get(&names->by_hash, key);
        if (!*value || strcmp(*(const char **)*value, name) == 0)
            return key;
    }
}

void *hs_names_get(const hs_names *names, const char *name) {
    void *value;
    key_for(names, name, &value);
    return value;
}

bool hs_names_put(hs_names *names, void *value, hs_error *error) {
    void *former;
    return hs_map_put(&names->by_hash, key_for(names, *(const char **)value, &former), value,
                      error);
}

void hs_names_free(hs_names *names) { hs_map_free(&names->by_hash); }
