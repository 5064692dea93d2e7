#include "target/module.h"

#include <limits.h>
#include <stdio.h>

#include "base/text.h"

static const char DELETED[] = " (deleted)";

enum { MAX_NAMESAKES = 64 };

/* A library that is mapped twice is two modules; each mapping joins the nearest start below. */
static hs_module *nearest_module(hs_module *latest, const hs_file_mapping *mapping) {
    hs_module *nearest = NULL;
    for (hs_module *module = latest; module; module = module->namesake) {
        bool fits = mapping->file_offset == 0 ? module->start == mapping->start
                                              : module->start <= mapping->start;
        if (fits && (!nearest || module->start > nearest->start))
            nearest = module;
    }
    return nearest;
}

hs_module *hs_module_for(hs_target *target, const hs_file_mapping *mapping, hs_error *error) {
    char path[PATH_MAX];
    size_t length = strlen(mapping->path);
    if (hs_ends_with(mapping->path, DELETED))
        length -= strlen(DELETED);
    snprintf(path, sizeof path, "%.*s", (int)hs_min(length, sizeof path), mapping->path);
    hs_module *latest = hs_names_get(&target->modules_by_path, path);
    hs_module *module = nearest_module(latest, mapping);
    if (module)
        return module;
    /* Only a data file is mapped this often, and its start means nothing. */
    if (latest && latest->namesakes == MAX_NAMESAKES)
        return latest;
    module = hs_arena_alloc(&target->arena, 1, sizeof *module);
    if (!module || !(module->path = hs_arena_text(&target->arena, path, strlen(path)))) {
        hs_error_no_memory(error);
        return NULL;
    }
    module->start = mapping->file_offset == 0 ? mapping->start : 0;
    module->namesake = latest;
    module->namesakes = latest ? latest->namesakes + 1 : 0;
    HS_VEC_PUSH(&target->arena, error, &target->modules, module);
    hs_names_put(&target->modules_by_path, module, error);
    return module;
}

void hs_module_close(hs_module *module) {
    hs_symbols_free(&module->symbols);
    hs_image_close(module->image);
    hs_image_close(module->debug_image);
}

bool hs_is_anonymous(const hs_file_mapping *mapping) {
    return !mapping || hs_equal(mapping->path, "/anon_hugepage");
}

hs_module *hs_module_named(hs_target *target, const char *name) {
    /* A loaded library has later segments too; a file that was merely read through mmap has not. */
    hs_module *any = NULL;
    HS_EACH (mapping, &target->files)
        if (mapping->module->start && hs_equal(hs_base_name(mapping->path), name)) {
            if (mapping->file_offset)
                return mapping->module;
            any = mapping->module;
        }
    return any;
}

bool hs_read_own(hs_target *target, uint64_t address, void *buffer, size_t size) {
    hs_error ignored = {0};
    /* Page by page, since mprotect can split a segment anywhere. */
    for (uint64_t done = 0; target->kind == HS_CORE && done < size;) {
        uint64_t part = hs_min(size - done, HS_READ_GRANULE - (address + done) % HS_READ_GRANULE);
        if (!hs_target_peek(target, address + done, part))
            return false;
        done += part;
    }
    return hs_target_read_fixed(target, address, buffer, size, &ignored);
}

/* patchelf moves the program headers to a segment of their own, at the end of the file. */
static bool read_at_offset(hs_target *target, const hs_module *module, uint64_t offset,
                           void *buffer, size_t size) {
    if (offset < HS_READ_GRANULE)
        return hs_read_own(target, module->start + offset, buffer, size);
    /* From the last, as the loader's reservation between segments maps file offsets too. */
    for (size_t i = target->files.count; i-- > 0;) {
        const hs_file_mapping *mapping = &target->files.items[i];
        uint64_t within = offset - mapping->file_offset;
        if (mapping->module == module && within < mapping->end - mapping->start &&
            hs_read_own(target, mapping->start + within, buffer, size))
            return true;
    }
    return false;
}

static bool read_elf_header(hs_target *target, hs_module *module) {
    unsigned char page[HS_READ_GRANULE];
    Elf64_Ehdr file;
    if (!module->start || !hs_read_own(target, module->start, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64 ||
        file.e_phnum > HS_MAX_PROGRAM_HEADERS ||
        !read_at_offset(target, module, file.e_phoff, module->headers,
                        file.e_phnum * sizeof(Elf64_Phdr)))
        return false;
    module->header_count = file.e_phnum;
    for (size_t i = 0; i < module->header_count; i++)
        if (module->headers[i].p_type == PT_LOAD && module->headers[i].p_offset == 0)
            module->bias = module->start - module->headers[i].p_vaddr;
    for (size_t i = 0; i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        size_t size = hs_min(header->p_filesz, sizeof page);
        if (header->p_type != PT_NOTE ||
            !hs_read_own(target, module->bias + header->p_vaddr, page, size))
            continue;
        hs_note note;
        for (const unsigned char *cursor = page; hs_next_note(&cursor, page + size, &note);)
            hs_note_build_id(&note, module->build_id);
    }
    return true;
}

bool hs_module_is_elf(hs_target *target, hs_module *module) {
    pthread_mutex_lock(&target->lock);
    if (!module->examined)
        module->is_elf = read_elf_header(target, module);
    module->examined = true;
    pthread_mutex_unlock(&target->lock);
    return module->is_elf;
}

static bool has_stored_page(hs_target *target, uint64_t start, uint64_t end) {
    const hs_segment *first = target->segments.items, *last = HS_FLOOR(&target->segments, end - 1);
    for (size_t i = last ? (size_t)(last - first) + 1 : 0; i-- > 0 && first[i].end > start;)
        if (first[i].stored)
            return true;
    return false;
}

/* A dumper that stored one piece of a split data segment left out only pieces never written to. */
static bool is_unchanged(hs_target *target, const hs_module *module, uint64_t address,
                         bool cut_off) {
    for (size_t i = 0; i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        uint64_t start = module->bias + header->p_vaddr;
        if (header->p_type != PT_LOAD)
            continue;
        if (header->p_flags & PF_W && address - start < header->p_filesz)
            return !cut_off && has_stored_page(target, start, start + header->p_filesz);
        if (!(header->p_flags & PF_W) &&
            address - start < hs_align_up(header->p_filesz, target->page_size))
            return true;
    }
    return false;
}

const unsigned char *hs_module_bytes(hs_target *target, const hs_file_mapping *mapping,
                                     uint64_t address, bool cut_off, size_t *available,
                                     hs_error *error) {
    hs_module *module = mapping->module;
    const hs_image *image = hs_module_image(target, module);
    uint64_t offset = mapping->file_offset + (address - mapping->start);
    if (!image) {
        hs_error_set(error, HS_UNREADABLE, "%s", module->refusal);
        return NULL;
    }
    if ((module->is_elf ? !is_unchanged(target, module, address, cut_off) : cut_off) ||
        offset >= image->size) {
        hs_error_set(error, HS_UNREADABLE, "%s does not hold what the process had there",
                     module->path);
        return NULL;
    }
    *available = hs_min(mapping->end - address, image->size - offset);
    return image->bytes + offset;
}
