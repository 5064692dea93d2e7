/* Names for a module's addresses, and addresses for its names. */
#include <limits.h>
#include <stdio.h>

#include "base/text.h"
#include "target/module.h"

enum { MAX_DYNAMIC_ENTRIES = 1024, MAX_HASH_CHAIN = 100000, LONGEST_EXPORT = 256 };
/* Several times what the largest C++ libraries export. */
enum { MAX_EXPORTS = 1 << 20, MAX_EXPORT_NAME_BYTES = 64 << 20 };

static void load_exports(hs_target *target, hs_module *module);

hs_symbols *hs_module_symbols(hs_target *target, hs_module *module) {
    if (module->symbols_loaded)
        return &module->symbols;
    const hs_image *image = hs_module_image(target, module);
    module->symbols_loaded = true;
    if (image) {
        module->has_symtab = hs_symbols_load(&module->symbols, image, ".symtab");
        if (!module->has_symtab)
            hs_symbols_load(&module->symbols, image, ".dynsym");
    } else if (target->kind != HS_REMOTE) {
        load_exports(target, module);
    }
    return &module->symbols;
}

void hs_module_use_debug_symbols(hs_target *target, hs_module *module, const char *path) {
    hs_module_symbols(target, module);
    if (module->has_symtab)
        return;
    hs_error ignored = {0};
    hs_symbols symbols = {0};
    hs_image *image = hs_image_open(path, &ignored);
    if (image && hs_symbols_load(&symbols, image, ".symtab")) {
        hs_symbols_free(&module->symbols);
        module->symbols = symbols;
        hs_image_close(module->debug_image);
        module->debug_image = image;
        module->has_symtab = true;
    } else {
        hs_symbols_free(&symbols);
        hs_image_close(image);
    }
}

static hs_image *open_debug_file(const char *folder, const char *id) {
    char path[PATH_MAX], found[HS_BUILD_ID_TEXT] = "";
    snprintf(path, sizeof path, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2);
    hs_image *image = hs_image_open(path, &(hs_error){0});
    if (image)
        hs_image_build_id(image, found);
    if (hs_equal(found, id))
        return image;
    hs_image_close(image);
    return NULL;
}

void hs_module_add_debug_symbols(hs_target *target, hs_module *module) {
    hs_symbols *exports = hs_module_symbols(target, module);
    if (module->has_symtab || module->sought_debug_file || !module->build_id[0])
        return;
    module->sought_debug_file = true;
    hs_image *image = NULL;
    for (size_t i = 0; !image && i <= target->debug_dirs.count; i++)
        image = open_debug_file(i < target->debug_dirs.count ? target->debug_dirs.items[i]
                                                             : "/usr/lib/debug",
                                module->build_id);
    hs_symbols all = {0};
    if (image && hs_symbols_load(&all, image, ".symtab")) {
        hs_symbols_complete(exports, &all);
        module->debug_image = image;
    } else {
        hs_image_close(image);
    }
    hs_symbols_free(&all);
}

hs_location hs_locate(hs_target *target, uint64_t address, hs_arena *arena) {
    hs_location location = {.address = address};
    const hs_file_mapping *mapping = hs_target_file(target, address);
    if (!mapping)
        return location;
    hs_module *module = mapping->module;
    location.module = hs_arena_format(arena, "%s", hs_base_name(module->path));
    location.offset = mapping->file_offset + (address - mapping->start);
    if (!hs_module_is_elf(target, module))
        return location;
    location.offset = address - module->bias;
    hs_symbol symbol;
    if (!hs_symbols_at(hs_module_symbols(target, module), location.offset, &symbol))
        hs_module_add_debug_symbols(target, module);
    if (hs_symbols_at(&module->symbols, location.offset, &symbol) &&
        (location.function = hs_demangle(arena, symbol.name)))
        location.offset -= symbol.address;
    return location;
}

typedef struct {
    hs_target *target;
    hs_error *error;
    uint64_t symbols, strings, strings_size, gnu_hash, sysv_hash;
} dynamic_tables;

static uint32_t word_at(const dynamic_tables *tables, uint64_t address) {
    uint32_t word;
    return hs_target_read_fixed(tables->target, address, &word, sizeof word, tables->error) ? word
                                                                                            : 0;
}

static void find_tables(const hs_module *module, uint64_t section, dynamic_tables *tables) {
    Elf64_Dyn entry;
    for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
        if (!hs_target_read_fixed(tables->target, section + i * sizeof entry, &entry, sizeof entry,
                                  tables->error) ||
            entry.d_tag == DT_NULL)
            return;
        /* glibc relocates these entries in place and musl does not. */
        uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < module->bias ? module->bias : 0);
        if (entry.d_tag == DT_SYMTAB)
            tables->symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            tables->strings = address;
        else if (entry.d_tag == DT_STRSZ)
            tables->strings_size = entry.d_un.d_val;
        else if (entry.d_tag == DT_GNU_HASH)
            tables->gnu_hash = address;
        else if (entry.d_tag == DT_HASH)
            tables->sysv_hash = address;
    }
}

/* The linked address of symbol number `index` if it has this name, otherwise 0. */
static uint64_t value_if_named(const dynamic_tables *tables, uint64_t index, const char *name) {
    Elf64_Sym symbol;
    char text[LONGEST_EXPORT];
    size_t size = hs_min(strlen(name) + 1, sizeof text);
    bool named = hs_target_read_fixed(tables->target, tables->symbols + index * sizeof symbol,
                                      &symbol, sizeof symbol, tables->error) &&
                 hs_target_read_fixed(tables->target, tables->strings + symbol.st_name, text, size,
                                      tables->error) &&
                 memcmp(text, name, size) == 0;
    return named && symbol.st_shndx != SHN_UNDEF ? symbol.st_value : 0;
}

static uint64_t find_by_gnu_hash(const dynamic_tables *tables, const char *name) {
    uint64_t header = tables->gnu_hash, bucket_count = word_at(tables, header);
    uint64_t buckets = header + 16 + (uint64_t)word_at(tables, header + 8) * 8;
    if (!bucket_count)
        return 0;
    uint64_t chains = buckets + (bucket_count - word_at(tables, header + 4)) * 4;
    uint64_t first = word_at(tables, buckets + (uint32_t)elf_gnu_hash(name) % bucket_count * 4);
    for (uint64_t i = first; first && i < first + MAX_HASH_CHAIN && !tables->error->status; i++) {
        uint64_t value = value_if_named(tables, i, name);
        if (value || word_at(tables, chains + i * 4) & 1)
            return value;
    }
    return 0;
}

static uint64_t find_by_sysv_hash(const dynamic_tables *tables, const char *name) {
    uint64_t buckets = tables->sysv_hash + 8, bucket_count = word_at(tables, tables->sysv_hash);
    uint64_t index =
        bucket_count ? word_at(tables, buckets + elf_hash(name) % bucket_count * 4) : 0;
    for (size_t steps = 0; index && steps < MAX_HASH_CHAIN; steps++) {
        uint64_t value = value_if_named(tables, index, name);
        if (value)
            return value;
        index = word_at(tables, buckets + (bucket_count + index) * 4);
    }
    return 0;
}

static dynamic_tables tables_of(hs_target *target, hs_module *module, hs_error *error) {
    dynamic_tables tables = {.target = target, .error = error};
    size_t count = hs_module_is_elf(target, module) ? module->header_count : 0;
    for (size_t i = 0; i < count; i++)
        if (module->headers[i].p_type == PT_DYNAMIC)
            find_tables(module, module->bias + module->headers[i].p_vaddr, &tables);
    return tables;
}

/* Only the hash table tells: GNU's by the end of its last chain. */
static uint64_t count_symbols(const dynamic_tables *tables) {
    if (!tables->gnu_hash)
        return tables->sysv_hash ? word_at(tables, tables->sysv_hash + 4) : 0;
    uint64_t header = tables->gnu_hash, bucket_count = word_at(tables, header), last = 0;
    uint64_t buckets = header + 16 + (uint64_t)word_at(tables, header + 8) * 8;
    uint64_t chains = buckets + (bucket_count - word_at(tables, header + 4)) * 4;
    for (uint64_t i = 0; i < hs_min(bucket_count, MAX_EXPORTS) && !tables->error->status; i++)
        last = hs_max(last, word_at(tables, buckets + i * 4));
    while (last && last < MAX_EXPORTS && !tables->error->status &&
           !(word_at(tables, chains + last * 4) & 1))
        last++;
    return last + 1;
}

/* .dynsym is loaded, so a core that stores the library's pages has it. */
static void load_exports(hs_target *target, hs_module *module) {
    hs_error error = {0};
    dynamic_tables tables = tables_of(target, module, &error);
    uint64_t count = count_symbols(&tables), size = tables.strings_size;
    if (error.status || !count || count > MAX_EXPORTS || size > MAX_EXPORT_NAME_BYTES)
        return;
    Elf64_Sym *entries = hs_arena_alloc(&module->symbols.arena, count, sizeof *entries);
    char *strings = hs_arena_alloc(&module->symbols.arena, size + 1, 1);
    if (entries && strings &&
        hs_target_read_fixed(target, tables.symbols, entries, count * sizeof *entries, &error) &&
        hs_target_read_fixed(target, tables.strings, strings, size, &error))
        hs_symbols_take(&module->symbols, entries, count, strings, size + 1);
}

uint64_t hs_module_export(hs_target *target, hs_module *module, const char *name, hs_error *error) {
    dynamic_tables tables = tables_of(target, module, error);
    uint64_t value = tables.gnu_hash    ? find_by_gnu_hash(&tables, name)
                     : tables.sysv_hash ? find_by_sysv_hash(&tables, name)
                                        : 0;
    return value ? module->bias + value : 0;
}
