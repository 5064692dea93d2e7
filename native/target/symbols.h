/* The symbol table of one ELF file. Addresses are as linked.
 *
 * libjvm has some 60,000 symbols and a command wants a few hundred, so the table is read in place,
 * and each index takes one pass and no sorting. */
#pragma once

#include "base/map.h"
#include "target/image.h"

typedef struct {
    uint64_t address, size;
    const char *name;
} hs_symbol;

/* Chains of entries. Each link is an entry's index plus one, and 0 ends a chain. */
typedef struct {
    uint32_t *first; /* by bucket; NULL until the first lookup */
    uint32_t *next;  /* by entry */
    size_t buckets;  /* a power of two */
} hs_symbol_index;

typedef struct {
    const Elf64_Sym *entries;
    size_t count; /* 0 if none of them is a symbol of ours */
    const char *strings;
    size_t strings_size;
    hs_symbol_index by_name, by_address;
    unsigned address_shift; /* from an address to its bucket */
    hs_arena arena;
} hs_symbols;

/* False if the image has no such section. The image must outlive the table. */
bool hs_symbols_load(hs_symbols *symbols, const hs_image *image, const char *section);
/* From the entries of a .dynsym and its strings, which outlive the table. */
void hs_symbols_take(hs_symbols *symbols, const Elf64_Sym *entries, size_t count,
                     const char *strings, size_t size);
/* Add copies of those in `more` whose addresses no symbol covers yet. */
void hs_symbols_complete(hs_symbols *symbols, const hs_symbols *more);
void hs_symbols_free(hs_symbols *symbols);

/* False for an entry that is no function or variable of this file. */
static inline bool hs_symbol_of(const hs_symbols *symbols, size_t index, hs_symbol *out) {
    const Elf64_Sym *entry = &symbols->entries[index];
    int type = ELF64_ST_TYPE(entry->st_info);
    /* An absolute one, such as a version's name, is no place in the file. */
    if (entry->st_name >= symbols->strings_size || entry->st_shndx == SHN_UNDEF ||
        entry->st_shndx == SHN_ABS ||
        (type != STT_FUNC && type != STT_OBJECT && type != STT_GNU_IFUNC))
        return false;
    *out = (hs_symbol){entry->st_value, entry->st_size, symbols->strings + entry->st_name};
    return true;
}

/* Gives each symbol in turn. `cursor` starts at 0. */
static inline bool hs_symbols_next(const hs_symbols *symbols, size_t *cursor, hs_symbol *out) {
    while (*cursor < symbols->count)
        if (hs_symbol_of(symbols, (*cursor)++, out))
            return true;
    return false;
}

/* False also for a name that several file-local symbols share. */
bool hs_symbols_find(hs_symbols *symbols, const char *name, hs_symbol *found);
/* The symbol that covers the address. */
bool hs_symbols_at(hs_symbols *symbols, uint64_t address, hs_symbol *found);

/* The C++ name, or a copy of `name` if it is not mangled. NULL when memory runs out. */
const char *hs_demangle(hs_arena *arena, const char *name);
