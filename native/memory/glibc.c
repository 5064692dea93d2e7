/* glibc's malloc, read without its symbols, which distributions strip. */
#include <elf.h>
#include <inttypes.h>

#include "base/text.h"
#include "memory/claims.h"

enum { WORD = sizeof(uint64_t), CHUNK_HEADER = 2 * WORD, MAX_ARENAS = 1 << 14, MAX_DATA = 1 << 20 };
/* A chunk: the size of the one before, its own size with three flags, and a free one's links. */
enum { SIZE = WORD, FORWARD = 2 * WORD, FLAGS = 7, IS_MAPPED = 2, SMALLEST_CHUNK = 32 };
/* An arena, counted from its bins. What comes before them has changed between releases. */
enum {
    BINS = 127,
    FAST_BINS = 10,
    TOP = -16,
    FAST = -96,
    NEXT = 2048,
    SYSTEM_BYTES = 2072,
    MOST_BYTES = 2080
};
static const uint64_t BINS_OFFSETS[] = {112, 104, 24};
/* Other arenas than the main one live in heaps, which start with their arena, a link and a size. */
enum { HEAP_BYTES = 64 << 20, PREVIOUS_HEAP = WORD, HEAP_SIZE = 2 * WORD };

typedef struct {
    hs_claims *claims;
    hs_probe *probe;
    uint64_t bins_offset;
    hs_words arenas; /* the main one first */
} allocator;

static uint64_t chunk_size(hs_probe *p, uint64_t chunk) {
    return hs_u64(p, chunk + SIZE) & ~(uint64_t)FLAGS;
}

/* An empty bin links to itself, as if it were a chunk. The last one is always empty. */
static bool is_arena(hs_probe *p, uint64_t bins) {
    uint64_t last = bins + (BINS - 1) * 2 * WORD;
    return hs_u64(p, last) == last - CHUNK_HEADER &&
           hs_u64(p, last + WORD) == last - CHUNK_HEADER && hs_u64(p, bins + SYSTEM_BYTES) &&
           hs_u64(p, bins + SYSTEM_BYTES) <= hs_u64(p, bins + MOST_BYTES);
}

/* The arenas form a ring. */
static bool starts_ring(allocator *a, uint64_t main, uint64_t offset) {
    hs_probe *p = a->probe;
    a->arenas.count = 0;
    a->bins_offset = offset;
    for (uint64_t at = main;
         a->arenas.count < MAX_ARENAS && is_arena(p, at + offset) && hs_ok(p);) {
        HS_PUSH(p, &a->arenas, at);
        if ((at = hs_u64(p, at + offset + NEXT)) == main)
            return true;
    }
    hs_forget(p);
    a->arenas.count = 0;
    return false;
}

static void find_arenas(allocator *a, const hs_module *libc) {
    for (const Elf64_Phdr *header = libc->headers; header < libc->headers + libc->header_count;
         header++) {
        uint64_t start = hs_align_up(libc->bias + header->p_vaddr, WORD);
        uint64_t size = header->p_type == PT_LOAD && header->p_flags & PF_W
                            ? hs_min(header->p_filesz, MAX_DATA)
                            : 0;
        for (uint64_t at = start; at < start + size && hs_ok(a->probe); at += WORD)
            for (size_t i = 0; i < HS_COUNT(BINS_OFFSETS); i++)
                if (starts_ring(a, at, BINS_OFFSETS[i]))
                    return;
    }
}

static void want_chunk(allocator *a, uint64_t chunk, uint64_t limit) {
    uint64_t size = chunk_size(a->probe, chunk);
    if (chunk % CHUNK_HEADER || size < SMALLEST_CHUNK || size > limit)
        hs_corrupt(a->probe, chunk, "the free chunk at 0x%" PRIx64 " has an impossible size",
                   chunk);
    hs_want(a->claims, chunk, size);
}

/* From glibc 2.32 on, a single link is mixed with the page of the word that holds it. */
static uint64_t next_fast_chunk(hs_probe *p, uint64_t chunk) {
    uint64_t plain = hs_u64(p, chunk + FORWARD), unmixed = plain ^ (chunk + FORWARD) / HS_PAGE;
    if (!plain || !unmixed || !hs_ok(p))
        return 0;
    bool fits = unmixed % CHUNK_HEADER == 0 && chunk_size(p, unmixed) == chunk_size(p, chunk);
    return !hs_forget(p) && fits ? unmixed : plain;
}

static void want_free_chunks(allocator *a, uint64_t bins) {
    hs_probe *p = a->probe;
    uint64_t limit = hs_u64(p, bins + SYSTEM_BYTES);
    want_chunk(a, hs_u64(p, bins + TOP), limit);
    HS_AUTO_MAP hs_map seen = {0};
    for (uint64_t bin = bins - CHUNK_HEADER; bin < bins + (BINS - 1) * 2 * WORD; bin += 2 * WORD)
        for (uint64_t at = hs_u64(p, bin + FORWARD); at != bin && hs_visit(p, &seen, at);
             at = hs_u64(p, at + FORWARD))
            want_chunk(a, at, limit);
    for (uint64_t i = 0; i < FAST_BINS && a->bins_offset > -FAST; i++)
        for (uint64_t at = hs_u64(p, bins + FAST + i * WORD); hs_visit(p, &seen, at);
             at = next_fast_chunk(p, at))
            want_chunk(a, at, limit);
}

/* With `spare`, the parts of its heaps that it has not grown into or has given back. */
static void want_arena(allocator *a, size_t index, bool spare) {
    hs_probe *p = a->probe;
    uint64_t arena = a->arenas.items[index], top = hs_u64(p, arena + a->bins_offset + TOP);
    if (index == 0) {
        uint64_t size = hs_u64(p, arena + a->bins_offset + SYSTEM_BYTES),
                 end = top + chunk_size(p, top);
        /* Where brk failed it is in pieces, and only the last is known. */
        const hs_segment *last = hs_target_segment(p->target, top);
        if (last && !hs_target_segment(p->target, end - size))
            size = end - last->start;
        hs_want(a->claims, end - size, spare ? 0 : size);
        return;
    }
    HS_AUTO_MAP hs_map seen = {0};
    for (uint64_t heap = top - top % HEAP_BYTES; hs_visit(p, &seen, heap);
         heap = hs_u64(p, heap + PREVIOUS_HEAP)) {
        uint64_t size =
            hs_bounded(p, hs_u64(p, heap + HEAP_SIZE), HEAP_BYTES, "the size of a malloc heap");
        if (hs_u64(p, heap) != arena)
            hs_corrupt(p, heap, "the malloc heap at 0x%" PRIx64 " does not name its arena", heap);
        hs_want(a->claims, spare ? heap + size : heap, spare ? HEAP_BYTES - size : size);
    }
}

/* Nothing lists the large blocks that have mappings of their own, but each starts a page with a
 * header that says so. Direct buffers have by now been cut out of them. */
static void want_mapped_chunks(allocator *a) {
    hs_probe *p = a->probe;
    uint64_t at = 0;
    HS_EACH (range, &a->claims->unclaimed)
        for (at = hs_max(at, hs_align_up(range->start, HS_PAGE));
             range->committed && at < range->end && hs_tick(p);) {
            uint64_t header[2] = {0};
            hs_target_read(p->target, at, header, sizeof header, &(hs_error){0});
            uint64_t size = header[1] - IS_MAPPED;
            const hs_segment *last = hs_target_segment(p->target, at + size - 1);
            bool is_chunk = !header[0] && size && size % HS_PAGE == 0 && at + size > at && last &&
                            last == hs_target_segment(p->target, at);
            hs_want(a->claims, at, is_chunk ? size : 0);
            at += is_chunk ? size : HS_PAGE;
        }
}

static bool is_glibc(const char *name) {
    return hs_equal(name, "libc.so.6") || hs_starts_with(name, "libc-2.");
}

/* Whichever other module defines malloc is there to replace glibc's. */
static const hs_module *find_allocator(hs_probe *p, const hs_module **libc) {
    const hs_module *other = NULL;
    HS_EACH (module, &p->target->modules) {
        const char *name = hs_base_name((*module)->path);
        if (hs_starts_with(name, "ld-linux") || hs_starts_with(name, "ld-2.") ||
            !hs_module_export(p->target, *module, "malloc", &(hs_error){0}))
            continue;
        *(is_glibc(name) ? libc : &other) = *module;
    }
    return other;
}

void hs_claim_malloc_memory(hs_claims *claims) {
    hs_probe *p = claims->probe;
    allocator a = {claims, p};
    const hs_module *libc = hs_module_named(p->target, "libc.so.6"),
                    *other = find_allocator(p, &libc);
    if (libc && hs_module_is_elf(p->target, (hs_module *)libc))
        find_arenas(&a, libc);
    claims->ledger->allocator = other            ? hs_format(p, "%s", hs_base_name(other->path))
                                : a.arenas.count ? "glibc"
                                                 : NULL;
    claims->ledger->arenas = a.arenas.count;
    if (!claims->ledger->allocator)
        hs_add_problem(p, "malloc's memory, which counts as unexplained",
                       "no glibc arena was found", 0);
    for (size_t i = 0; i < a.arenas.count; i++) {
        want_free_chunks(&a, a.arenas.items[i] + a.bins_offset);
        hs_recover(p, "some free chunks of the arena at 0x%" PRIx64 ", which count as in use",
                   a.arenas.items[i]);
    }
    hs_grant(claims, "malloc, free but retained");
    for (int spare = 0; spare < 2; spare++) {
        for (size_t i = 0; i < a.arenas.count; i++) {
            want_arena(&a, i, spare);
            hs_recover(p, "some heaps of the arena at 0x%" PRIx64, a.arenas.items[i]);
        }
        hs_grant(claims, spare ? "malloc, room to grow" : "malloc, in use");
    }
    if (a.arenas.count && !other)
        want_mapped_chunks(&a);
    hs_grant(claims, "malloc, in use");
}
