#include "target/symbols.h"

#include <stdalign.h>

#include "base/text.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C++ ABI's name
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

enum { LONGEST_MANGLED_NAME = 4096 }; /* the demangler recurses on the stack */
enum { ENTRIES_PER_BUCKET = 4 };
/* Most names are longer, and of those that get looked up few agree so far. */
enum { HASHED_BYTES = 24 };

void hs_symbols_take(hs_symbols *symbols, const Elf64_Sym *entries, size_t count,
                     const char *strings, size_t size) {
    const char *last_end = size ? memrchr(strings, 0, size) : NULL;
    *symbols = (hs_symbols){.entries = entries,
                            .count = hs_min(count, UINT32_MAX - 1),
                            .strings = strings,
                            .strings_size = last_end ? (size_t)(last_end + 1 - strings) : 0,
                            .arena = symbols->arena};
    if (!hs_symbols_next(symbols, &(size_t){0}, &(hs_symbol){0}))
        symbols->count = 0;
}

bool hs_symbols_load(hs_symbols *symbols, const hs_image *image, const char *section) {
    Elf_Scn *table = hs_image_section(image, section);
    Elf_Data *entries = elf_getdata(table, NULL);
    GElf_Shdr header;
    if (!entries || entries->d_type != ELF_T_SYM ||
        (uintptr_t)entries->d_buf % alignof(Elf64_Sym) || !gelf_getshdr(table, &header))
        return false;
    Elf_Data *strings = elf_getdata(elf_getscn(image->elf, header.sh_link), NULL);
    if (!strings || !strings->d_buf)
        return false;
    hs_symbols_take(symbols, entries->d_buf, entries->d_size / sizeof(Elf64_Sym), strings->d_buf,
                    strings->d_size);
    return symbols->count > 0;
}

void hs_symbols_complete(hs_symbols *symbols, const hs_symbols *more) {
    size_t size = more->strings_size + symbols->strings_size, count = 0;
    Elf64_Sym *entries =
        hs_arena_alloc(&symbols->arena, more->count + symbols->count, sizeof *entries);
    char *strings = size <= UINT32_MAX ? hs_arena_alloc(&symbols->arena, size, 1) : NULL;
    if (!entries || !strings || !more->count)
        return;
    memcpy(strings, more->strings, more->strings_size);
    if (symbols->count)
        memcpy(strings + more->strings_size, symbols->strings, symbols->strings_size);
    hs_symbol symbol, covering;
    for (size_t i = 0; i < more->count; i++)
        if (hs_symbol_of(more, i, &symbol) && !hs_symbols_at(symbols, symbol.address, &covering))
            entries[count++] = more->entries[i];
    for (size_t i = 0; i < symbols->count; i++)
        if (hs_symbol_of(symbols, i, &symbol)) {
            entries[count] = symbols->entries[i];
            entries[count++].st_name += (uint32_t)more->strings_size;
        }
    hs_symbols_take(symbols, entries, count, strings, size);
}

void hs_symbols_free(hs_symbols *symbols) {
    hs_arena_free(&symbols->arena);
    *symbols = (hs_symbols){0};
}

static bool make_index(hs_symbols *symbols, hs_symbol_index *index) {
    index->buckets = 2;
    while (index->buckets * ENTRIES_PER_BUCKET < symbols->count)
        index->buckets *= 2;
    index->first =
        hs_arena_alloc(&symbols->arena, index->buckets + symbols->count, sizeof(uint32_t));
    index->next = index->first ? index->first + index->buckets : NULL;
    return index->first != NULL;
}

static void chain(hs_symbol_index *index, size_t bucket, size_t entry) {
    index->next[entry] = index->first[bucket];
    index->first[bucket] = (uint32_t)entry + 1;
}

static size_t name_bucket(const hs_symbols *symbols, const char *name) {
    return hs_hash(name, strnlen(name, HASHED_BYTES)) >> 1 & (symbols->by_name.buckets - 1);
}

static bool index_names(hs_symbols *symbols) {
    if (!symbols->count || !make_index(symbols, &symbols->by_name))
        return false;
    hs_symbol symbol;
    for (size_t i = 0; i < symbols->count; i++)
        if (hs_symbol_of(symbols, i, &symbol))
            chain(&symbols->by_name, name_bucket(symbols, symbol.name), i);
    return true;
}

bool hs_symbols_find(hs_symbols *symbols, const char *name, hs_symbol *found) {
    const hs_symbol_index *index = &symbols->by_name;
    if (!index->first && !index_names(symbols))
        return false;
    hs_symbol best = {0}, symbol;
    for (uint32_t link = index->first[name_bucket(symbols, name)]; link;
         link = index->next[link - 1]) {
        if (!hs_symbol_of(symbols, link - 1, &symbol) || strcmp(symbol.name, name) != 0)
            continue;
        if (best.name && best.address != symbol.address)
            return false;
        best = symbol;
    }
    if (best.name)
        *found = best;
    return best.name != NULL;
}

static size_t address_bucket(const hs_symbols *symbols, uint64_t address) {
    return hs_min(address >> symbols->address_shift, symbols->by_address.buckets - 1);
}

static bool index_addresses(hs_symbols *symbols) {
    if (!symbols->count || !make_index(symbols, &symbols->by_address))
        return false;
    uint64_t highest = 0;
    for (size_t i = 0; i < symbols->count; i++)
        highest = hs_max(highest, symbols->entries[i].st_value);
    while (highest >> symbols->address_shift >= symbols->by_address.buckets)
        symbols->address_shift++;
    hs_symbol symbol;
    for (size_t i = 0; i < symbols->count; i++)
        if (hs_symbol_of(symbols, i, &symbol))
            chain(&symbols->by_address, address_bucket(symbols, symbol.address), i);
    return true;
}

/* The later one, or else the larger, or else the first by name. */
static bool outranks(const hs_symbol *a, const hs_symbol *b) {
    if (a->address != b->address)
        return a->address > b->address;
    return a->size != b->size ? a->size > b->size : strcmp(a->name, b->name) < 0;
}

bool hs_symbols_at(hs_symbols *symbols, uint64_t address, hs_symbol *found) {
    const hs_symbol_index *index = &symbols->by_address;
    if (!index->first && !index_addresses(symbols))
        return false;
    hs_symbol best = {0}, symbol;
    for (size_t bucket = address_bucket(symbols, address) + 1; !best.name && bucket--;)
        for (uint32_t link = index->first[bucket]; link; link = index->next[link - 1])
            if (hs_symbol_of(symbols, link - 1, &symbol) && symbol.address <= address &&
                (!best.name || outranks(&symbol, &best)))
                best = symbol;
    if (!best.name || address - best.address >= hs_max(best.size, 1))
        return false;
    *found = best;
    return true;
}

const char *hs_demangle(hs_arena *arena, const char *name) {
    HS_AUTO_FREE char *readable = NULL;
    if (hs_starts_with(name, "_Z") && strlen(name) < LONGEST_MANGLED_NAME)
        readable = __cxa_demangle(name, NULL, NULL, NULL);
    const char *text = readable ? readable : name;
    return hs_arena_text(arena, text, strlen(text));
}
