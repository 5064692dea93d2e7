/* The collector's read barrier, for one thread of a walk. It does not use the probe. */
#pragma once

#include "gc/forwarding.h"
#include "gc/z.h"
#include "heap/numbering.h"

typedef struct {
    enum { HS_NO_BARRIER, HS_FORWARDING_BARRIER, HS_Z_BARRIER } kind;
    hs_z_barrier z;
    hs_numbering granules;
    hs_reader *reader; /* its own, so that the walk's window stays where it is */
} hs_barrier;

/* Check the probe's error before use. */
hs_barrier hs_barrier_open(hs_probe *p);
void hs_barrier_close(hs_barrier *barrier);

/* The address of the object's copy, or else its own. */
static inline uint64_t hs_follow_forwarding(const hs_barrier *barrier, uint64_t address) {
    uint64_t granule = hs_granule_of(&barrier->granules, address);
    if (granule != HS_UNKNOWN && !(barrier->granules.contents.items[granule] & HS_HAS_FORWARDED))
        return address;
    uint64_t copy = hs_read_copy(barrier->reader, address, &(hs_object){0});
    return copy ? copy : address;
}

/* From a slot's bytes to the object's present address. 0 for null, and on failure. */
HS_ALWAYS_INLINE uint64_t hs_decode_slot(const hs_barrier *barrier, const hs_object_model *model,
                                         const unsigned char *slot, hs_error *error) {
    uint64_t bits = model->compressed_oops ? hs_load32(slot) : hs_load64(slot);
    if (!bits)
        return 0;
    if (model->compressed_oops)
        bits = model->oop_base + (bits << model->oop_shift);
    return barrier->kind == HS_NO_BARRIER  ? bits
           : barrier->kind == HS_Z_BARRIER ? hs_z_load(&barrier->z, bits, error)
                                           : hs_follow_forwarding(barrier, bits);
}
