/* ZGC's load barrier: a reference's colour says whether its object may have moved since.
 * Mirrors ZBarrier (gc/z/zBarrier.inline.hpp), ZForwarding (gc/z/zForwarding.hpp) and zpointer
 * (gc/z/zAddress.hpp). JEP 439 moved the colour from the high bits to the low ones. */
#include <elf.h>
#include <inttypes.h>

#include "base/limits.h"
#include "gc/collector.h"
#include "gc/z.h"
#include "layout/fit.h"
#include "layout/fixed_offsets.h"
#include "vm/shapes.h"

enum { THREAD_BYTES = 256, MAX_ENTRIES = 1 << 24 };

/* A generational pointer is the address shifted left over its colour, on x86 by a distance that
 * depends on which of the four remapped bits is set. */
enum { REMAPPED = 0xf000, REMEMBERED = 0x30 };
/* The remapped bits cross two states of the young generation with two of the old. */
enum { SAME_YOUNG = 0x5000, SAME_OLD = 0x3000 };

typedef struct hs_z_tables {
    hs_z_barrier barrier;
    hs_target *target;
    uint64_t young_good, old_good;
    uint64_t pages;
    uint64_t tables[2]; /* of forwardings by granule: young and old, or just one */
    struct {
        uint64_t start, length, shift, entries;
    } forwarding; /* offsets in a ZForwarding */
    struct {
        uint64_t type, start, table, size;
        uint64_t shifts[2]; /* of the objects in a small page and in a medium one */
    } page;                 /* offsets in a ZPage, where that has the table */
    bool in_use[2];
} z_tables;

static bool starts_generation(hs_probe *p, uint64_t address, const void *context) {
    hs_ref heap = hs_z_heap(p), generation = hs_at(address, "ZGeneration");
    return hs_get(p, generation, "_page_allocator") ==
               hs_member(p, heap, "_page_allocator").address &&
           hs_get(p, generation, "_page_table") == hs_member(p, heap, "_page_table").address &&
           hs_get(p, generation, "_id") == *(const bool *)context;
}

static void fit_generations(hs_probe *p) {
    hs_ref heap = hs_z_heap(p);
    for (int i = 0; i < 2; i++) {
        bool old = i;
        uint64_t offset =
            hs_scan_words(p, heap.address, hs_sizeof(p, heap.type), starts_generation, &old);
        if (offset == HS_UNKNOWN)
            hs_misfit(p, "nothing in the heap object looks like a generation");
        hs_derive_offset(p, heap.type, old ? "_old" : "_young", offset,
                         "where the generation's pointers to the heap's parts are");
    }
}

static const hs_topic GENERATIONS = {"ZGC's generations", fit_generations};

uint64_t hs_z_generation(hs_probe *p, bool old) {
    HS_WITH_FIT(p, &GENERATIONS);
    return hs_member(p, hs_z_heap(p), old ? "_old" : "_young").address;
}

static void fill_generational(hs_probe *p, z_tables *z) {
    HS_WITH_FIT(p, &GENERATIONS);
    uint64_t good = hs_z_plain_colour(p, hs_z_global(p, "PointerLoadGoodMask")) & REMAPPED;
    z->barrier.bad_mask = good ^ REMAPPED;
    z->barrier.inverted_bits = p->target->architecture->z_pointers.inverted_bits;
    z->barrier.fixed_shift = p->target->architecture->z_pointers.fixed_shift;
    z->young_good = good & SAME_YOUNG ? SAME_YOUNG : SAME_YOUNG ^ REMAPPED;
    z->old_good = good & SAME_OLD ? SAME_OLD : SAME_OLD ^ REMAPPED;
    for (int old = 0; old < 2; old++)
        z->tables[old] =
            hs_get(p, hs_at(hs_z_generation(p, old), "ZGeneration"), "_forwarding_table._map._map");
}

/* The kernel leaves out of a core an anonymous mapping that was never written to, as a table is
 * until its generation first moves an object. The C heap, which led here, shows that no filter
 * did so. */
static bool is_unused(hs_probe *p, uint64_t table) {
    const hs_segment *segment = hs_target_segment(p->target, table);
    return p->target->kind == HS_CORE && segment && !segment->stored &&
           segment->permissions & PF_W && !hs_target_file(p->target, table);
}

static void find_offsets(hs_probe *p, z_tables *z) {
    if (z->tables[0]) {
        const char *type = hs_z_name(p, "Forwarding");
        z->forwarding.start = hs_offset(p, type, "_virtual._start");
        z->forwarding.length = hs_offset(p, type, "_entries._length");
        z->forwarding.shift = hs_offset(p, type, "_object_alignment_shift");
        z->forwarding.entries = hs_sizeof(p, type);
        return;
    }
    z->page.type = hs_offset(p, "ZPage", "_type");
    z->page.start = hs_offset(p, "ZPage", "_virtual._start");
    z->page.table = hs_offset(p, "ZPage", "_forwarding._table");
    z->page.size = hs_offset(p, "ZPage", "_forwarding._size");
    z->page.shifts[0] = hs_z_global(p, "ObjectAlignmentSmallShift");
    z->page.shifts[1] = (uint64_t)hs_constant(p, "ZObjectAlignmentMediumShift");
}

static void fill_barrier(hs_probe *p, void *block) {
    z_tables *z = block;
    *z = (z_tables){{.generational = hs_z_is_generational(p),
                     .offset_mask = hs_z_offset_mask(p),
                     .base = hs_z_address_base(p),
                     .extent = hs_z_extent(p),
                     .tables = z},
                    p->target,
                    .pages = hs_z_page_table(p)};
    hs_ref heap = hs_z_heap(p);
    if (z->barrier.generational) {
        fill_generational(p, z);
    } else {
        z->barrier.bad_mask = hs_z_global(p, "AddressWeakBadMask");
        if (hs_exports(p, heap.type, "_forwarding_table"))
            z->tables[0] = hs_get(p, heap, "_forwarding_table._map._map");
    }
    for (int old = 0; old < 2; old++)
        z->in_use[old] = z->tables[old] && !is_unused(p, z->tables[old]);
    find_offsets(p, z);
}

/* A table of moved objects. Each entry packs an object's index in its page with its new offset. */
struct hs_z_forwarding {
    bool exists;
    unsigned object_shift, index_shift, offset_shift;
    uint64_t start; /* the page's offset */
    uint64_t entries, count, empty;
    const unsigned char *bytes; /* the entries in place, or NULL */
};

/* Stands in the index for a forwarding that cannot be read, so that each use meets the error. */
static const hs_z_forwarding UNREAD[2];

static uint64_t load(const z_tables *z, uint64_t address, size_t size, hs_error *error) {
    uint64_t value = 0;
    return error->status == HS_OK && hs_target_read(z->target, address, &value, size, error) ? value
                                                                                             : 0;
}

static uint32_t hash_index(uint32_t key) {
    key = (key << 15) - key - 1;
    key = (key ^ key >> 12) * 5;
    key = (key ^ key >> 4) * 2057;
    return key ^ key >> 16;
}

static uint64_t granule_entry(const z_tables *z, uint64_t table, uint64_t offset, hs_error *error) {
    return load(z, table + (offset >> HS_Z_GRANULE_SHIFT) * HS_WORD, HS_WORD, error);
}

static hs_z_forwarding read_from_table(const z_tables *z, bool old, uint64_t offset,
                                       hs_error *error) {
    uint64_t at = z->in_use[old] ? granule_entry(z, z->tables[old], offset, error) : 0;
    if (!at)
        return (hs_z_forwarding){0};
    return (hs_z_forwarding){true,
                             load(z, at + z->forwarding.shift, 1, error) & 63,
                             .index_shift = 46,
                             .offset_shift = 1,
                             .start = load(z, at + z->forwarding.start, HS_WORD, error),
                             .entries = at + z->forwarding.entries,
                             .count = load(z, at + z->forwarding.length, HS_WORD, error)};
}

/* JDK 11 keeps the table in the page, and tags the page's entry while it has one. */
static hs_z_forwarding read_from_page(const z_tables *z, uint64_t offset, hs_error *error) {
    uint64_t entry = granule_entry(z, z->pages, offset, error), page = entry - 1;
    if (!(entry & 1))
        return (hs_z_forwarding){0};
    return (hs_z_forwarding){true,
                             z->page.shifts[load(z, page + z->page.type, 1, error) != 0] & 63,
                             .index_shift = 42,
                             .start = load(z, page + z->page.start, HS_WORD, error),
                             .entries = load(z, page + z->page.table, HS_WORD, error),
                             .count = load(z, page + z->page.size, HS_WORD, error),
                             .empty = UINT64_MAX};
}

static hs_z_forwarding read_forwarding(const z_tables *z, bool old, uint64_t offset,
                                       hs_error *error) {
    hs_z_forwarding found = z->tables[0] || old ? read_from_table(z, old, offset, error)
                                                : read_from_page(z, offset, error);
    if (found.count > MAX_ENTRIES)
        hs_error_set(error, HS_CORRUPT,
                     "the size of a forwarding table is %" PRIu64 ", past the limit of %d",
                     found.count, MAX_ENTRIES);
    if (!found.exists || error->status != HS_OK)
        return (hs_z_forwarding){0};
    found.bytes = hs_target_peek(z->target, found.entries, found.count * HS_WORD);
    return found;
}

static hs_z_forwarding forwarding_of(const hs_z_barrier *z, bool old, uint64_t offset,
                                     hs_error *error) {
    const hs_z_forwarding *both = z->forwardings && offset < z->extent
                                      ? z->forwardings[offset >> HS_Z_GRANULE_SHIFT]
                                      : UNREAD;
    return both == UNREAD ? read_forwarding(z->tables, old, offset, error)
           : both         ? both[old]
                          : (hs_z_forwarding){0};
}

/* The new offset, or HS_UNKNOWN if the object has not moved. */
static uint64_t moved_to(const hs_z_barrier *z, bool old, uint64_t offset, hs_error *error) {
    hs_z_forwarding table = forwarding_of(z, old, offset, error);
    uint64_t index = (offset - table.start) >> table.object_shift;
    for (uint64_t i = 0, first = hash_index((uint32_t)index);
         i < table.count && error->status == HS_OK; i++) {
        uint64_t at = ((first + i) & (table.count - 1)) * HS_WORD;
        uint64_t entry = table.bytes ? hs_load64(table.bytes + at)
                                     : load(z->tables, table.entries + at, HS_WORD, error);
        if (entry == table.empty)
            break;
        if (entry >> table.index_shift == index)
            return (entry & ((UINT64_C(1) << table.index_shift) - 1)) >> table.offset_shift;
    }
    return HS_UNKNOWN;
}

static uint64_t moved_since(const hs_z_barrier *z, uint64_t colour, uint64_t offset,
                            hs_error *error) {
    if (!(colour & z->bad_mask))
        return HS_UNKNOWN;
    bool old = z->generational && colour & z->tables->young_good;
    if (z->generational && !old && !(colour & z->tables->old_good))
        old = (colour & REMEMBERED) == REMEMBERED || !forwarding_of(z, false, offset, error).exists;
    return moved_to(z, old, offset, error);
}

static bool starts_masks(hs_probe *p, uint64_t address, const void *context) {
    uint64_t mask = hs_u64(p, address), good = hs_z_plain_colour(p, mask);
    return good && (mask ^ hs_u64(p, address + HS_WORD)) == REMAPPED && !(good & (good - 1));
}

uint64_t hs_z_thread_data(hs_probe *p, uint64_t thread) {
    uint64_t offset = hs_scan_words(p, thread, THREAD_BYTES, starts_masks, NULL);
    if (offset == HS_UNKNOWN)
        hs_corrupt(p, thread, "the thread at 0x%" PRIx64 " lacks ZGC's masks", thread);
    return thread + offset;
}

/* Frames hold plain addresses, and the thread's mask is their colour. But a thread brings its stack
 * up to date a few frames at a time, so a deep frame can be older than the mask says. */
static uint64_t moved_since_frame(hs_probe *p, const hs_z_barrier *z, uint64_t thread,
                                  uint64_t offset) {
    uint64_t colour = thread ? hs_z_plain_colour(p, hs_u64(p, hs_z_thread_data(p, thread))) : 0;
    uint64_t moved = moved_since(z, colour, offset, &p->error);
    for (int old = 0; old < 2 && moved == HS_UNKNOWN; old++) {
        uint64_t maybe = moved_to(z, old, offset, &p->error);
        if (maybe == HS_UNKNOWN)
            continue;
        /* It has moved for certain if no object is left at the address. */
        const hs_region *page = hs_region_at(hs_read_heap(p), z->base + offset);
        bool is_in_use = page && z->base + offset < page->start + page->used;
        if (is_in_use)
            hs_object_at(p, z->base + offset);
        if (hs_forget(p) || !is_in_use)
            moved = maybe;
    }
    return moved;
}

static const hs_z_barrier *read_barrier(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(z_tables), fill_barrier, NULL};
    const z_tables *z = hs_cached(p, &CACHE);
    return z ? &z->barrier : NULL;
}

bool hs_z_has_forwarding(hs_probe *p, uint64_t offset) {
    const hs_z_barrier *z = read_barrier(p);
    for (int old = 0; z && old < 2; old++)
        if (z->tables->in_use[old] &&
            granule_entry(z->tables, z->tables->tables[old], offset, &p->error))
            return true;
    return false;
}

static const hs_z_forwarding *index_granule(hs_probe *p, const z_tables *z, uint64_t offset) {
    hs_z_forwarding both[] = {read_forwarding(z, false, offset, &p->error),
                              read_forwarding(z, true, offset, &p->error)};
    if (hs_forget(p))
        return UNREAD;
    hs_z_forwarding *kept = both[0].exists || both[1].exists ? hs_alloc(p, 1, sizeof both) : NULL;
    return kept ? memcpy(kept, both, sizeof both) : NULL;
}

static void fill_index(hs_probe *p, void *block) {
    const hs_z_barrier *z = read_barrier(p);
    if (!z)
        return;
    uint64_t count =
        hs_bounded(p, z->extent >> HS_Z_GRANULE_SHIFT, HS_MAX_REGIONS, "the granule count");
    const hs_z_forwarding **index = hs_alloc(p, count + 1, sizeof(const hs_z_forwarding *));
    for (int old = 0; old < 2; old++) {
        /* Most of a table is empty, and it may have millions of entries. */
        bool in_pages = !old && !z->tables->tables[0];
        uint64_t table = in_pages ? z->tables->pages : z->tables->tables[old];
        HS_AUTO_WINDOW hs_window window = {p->target, {table, table + count * HS_WORD}};
        for (uint64_t i = 0; (in_pages || z->tables->in_use[old]) && i < count && hs_tick(p); i++)
            if (hs_window_uint(&window, table + i * HS_WORD, HS_WORD, &p->error) && !index[i])
                index[i] = index_granule(p, z->tables, i << HS_Z_GRANULE_SHIFT);
            else if (hs_forget(p))
                index[i] = UNREAD;
    }
    hs_z_barrier *indexed = block;
    *indexed = *z;
    indexed->forwardings = index;
}

const hs_z_barrier *hs_index_z_barrier(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_z_barrier), fill_index, NULL};
    return hs_cached(p, &CACHE);
}

uint64_t hs_z_resolve_slot(const hs_z_barrier *z, uint64_t reference, hs_error *error) {
    uint64_t offset = reference & z->offset_mask;
    if (z->generational) {
        if (reference >> HS_Z_COLOUR_BITS == 0)
            return 0; /* null has a colour too */
        offset = (reference >> hs_z_colour_shift(z->fixed_shift, reference)) - z->base;
        if (offset >= z->extent)
            return hs_error_set(error, HS_CORRUPT, "0x%" PRIx64 " is not one of ZGC's pointers",
                                reference);
    }
    uint64_t moved = moved_since(z, reference ^ z->inverted_bits, offset, error);
    return error->status == HS_OK ? z->base + (moved == HS_UNKNOWN ? offset : moved) : 0;
}

uint64_t hs_z_resolve(hs_probe *p, uint64_t reference, uint64_t thread) {
    const hs_z_barrier *z = read_barrier(p);
    if (!z)
        return 0;
    uint64_t offset = reference & z->offset_mask;
    if (!z->generational || reference - offset != z->base)
        return hs_z_resolve_slot(z, reference, &p->error);
    uint64_t moved = moved_since_frame(p, z, thread, offset);
    return z->base + (moved == HS_UNKNOWN ? offset : moved);
}
