/* A set of 8-byte aligned addresses, at one bit for each word of the 2 MB pieces in use. */
#pragma once

#include "base/map.h"

/* Zero is an empty set. */
typedef struct {
    hs_map pieces;
    uint64_t last_key, *last_bits;
} hs_address_set;

/* True if the address is new. False, with `error` set, when memory runs out. */
bool hs_address_set_add(hs_address_set *set, uint64_t address, hs_error *error);
/* Changes nothing, so several threads may ask at once. */
bool hs_address_set_has(const hs_address_set *set, uint64_t address);
/* Each address in order, until `visit` gives false. */
void hs_address_set_each(const hs_address_set *set, bool (*visit)(void *context, uint64_t address),
                         void *context, hs_error *error);
void hs_address_set_free(hs_address_set *set);
#define HS_AUTO_SET HS_CLEANUP(hs_address_set_free)
