/* What ZGC's files share. JDK 21 holds two of them: the single-generation one is spelt with X.
 * Mirrors ZHeap (gc/z/zHeap.hpp). Generations came with JEP 439, and JEP 490 removed the other
 * kind in JDK 24. */
#pragma once

#include "cpu/architecture.h"
#include "gc/regions.h"
#include "layout/fixed_offsets.h"

enum { HS_Z_GRANULE_SHIFT = 21 };

bool hs_z_is_generational(hs_probe *p);
/* The running ZGC's name for "Z" + `rest`. */
const char *hs_z_name(hs_probe *p, const char *rest);
hs_ref hs_z_heap(hs_probe *p);
/* One of the globals that VMStructs points to, such as "AddressGoodMask". */
uint64_t hs_z_global(hs_probe *p, const char *rest);
uint64_t hs_z_offset_mask(hs_probe *p);
/* What turns an offset in the heap into the address that the VM would use now. */
uint64_t hs_z_address_base(hs_probe *p);
/* The offsets below this are those that the granule tables cover. */
uint64_t hs_z_extent(hs_probe *p);
/* An array with a word for each granule of the heap. */
uint64_t hs_z_page_table(hs_probe *p);

/* Whether the last relocation chose the page that is, or was, at this offset. */
bool hs_z_has_forwarding(hs_probe *p, uint64_t offset);

typedef struct hs_z_forwarding hs_z_forwarding;

/* Where references lead. It only reads, so any thread can use it. */
typedef struct {
    bool generational;
    unsigned fixed_shift;
    uint64_t inverted_bits, bad_mask;
    uint64_t offset_mask, base, extent;
    /* For each granule, NULL if nothing was moved from it. Only hs_index_z_barrier gives it. */
    const hs_z_forwarding *const *forwardings;
    const struct hs_z_tables *tables;
} hs_z_barrier;

/* For a walk of the heap. NULL after an error. */
const hs_z_barrier *hs_index_z_barrier(hs_probe *p);
/* The barrier for a reference in the heap. 0 on failure. */
uint64_t hs_z_resolve_slot(const hs_z_barrier *z, uint64_t reference, hs_error *error);

/* How far left of its colour a generational pointer has the address. */
static inline unsigned hs_z_colour_shift(unsigned fixed_shift, uint64_t colour) {
    return fixed_shift ? fixed_shift
                       : HS_Z_REMAPPED_SHIFT +
                             (unsigned)__builtin_ffs((int)(colour >> HS_Z_REMAPPED_SHIFT & 0xf));
}

/* The same as hs_z_resolve_slot, with the usual case inline. `z` is indexed. */
static inline uint64_t hs_z_load(const hs_z_barrier *z, uint64_t reference, hs_error *error) {
    uint64_t offset = reference & z->offset_mask;
    if (z->generational) {
        if (reference >> HS_Z_COLOUR_BITS == 0)
            return 0;
        offset = (reference >> hs_z_colour_shift(z->fixed_shift, reference)) - z->base;
    }
    if (offset < z->extent && (!((reference ^ z->inverted_bits) & z->bad_mask) ||
                               !z->forwardings[offset >> HS_Z_GRANULE_SHIFT]))
        return z->base + offset;
    return hs_z_resolve_slot(z, reference, error);
}

/* Generational ZGC only. */
/* The colour with one remapped bit set, as x86 has it. Others keep the complement. */
static inline uint64_t hs_z_plain_colour(const hs_probe *p, uint64_t colour) {
    return colour ^ p->target->architecture->z_pointers.inverted_bits;
}
static inline unsigned hs_z_shift(const hs_probe *p, uint64_t colour) {
    return hs_z_colour_shift(p->target->architecture->z_pointers.fixed_shift, colour);
}
uint64_t hs_z_generation(hs_probe *p, bool old);
/* The thread's ZThreadLocalData. */
uint64_t hs_z_thread_data(hs_probe *p, uint64_t thread);
