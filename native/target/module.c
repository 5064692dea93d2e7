#include "target/module.h"

#include <limits.h>
#include <stdio.h>

#include "base/text.h"

static const char DELETED[] = " (deleted)";

hs_module *hs_module_for(hs_target *target, const hs_file_mapping *mapping, hs_error *error) {
    size_t length = strlen(mapping->path);
    if (hs_ends_with(mapping->path, DELETED))
        length -= strlen(DELETED);
    /* A library that is mapped twice is two modules; each mapping joins the nearest start below. */
    hs_module *nearest = NULL;
    HS_EACH (known, &target->modules) {
        hs_module *module = *known;
        bool fits = mapping->file_offset == 0 ? module->start == mapping->start
                                              : module->start <= mapping->start;
        if (fits && (!nearest || module->start > nearest->start) &&
            strncmp(module->path, mapping->path, length) == 0 && !module->path[length])
            nearest = module;
    }
    if (nearest)
        return nearest;
    hs_module *module = hs_arena_alloc(&target->arena, 1, sizeof *module);
    if (!module || !(module->path = hs_arena_text(&target->arena, mapping->path, length))) {
        hs_error_no_memory(error);
        return NULL;
    }
    module->start = mapping->file_offset == 0 ? mapping->start : 0;
    HS_VEC_PUSH(&target->arena, error, &target->modules, module);
    return module;
}

void hs_module_close(hs_module *module) {
    hs_symbols_free(&module->symbols);
    hs_image_close(module->image);
    hs_image_close(module->debug_image);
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

/* Memory as the target itself has it. Evidence about a file must not come from that file. */
static bool read_own(hs_target *target, uint64_t address, void *buffer, size_t size) {
    hs_error ignored = {0};
    if (target->kind == HS_CORE && !hs_target_peek(target, address, size))
        return false;
    return hs_target_read(target, address, buffer, size, &ignored);
}

static bool read_elf_header(hs_target *target, hs_module *module) {
    unsigned char page[HS_PAGE];
    Elf64_Ehdr file;
    if (!module->start || !read_own(target, module->start, page, sizeof page))
        return false;
    memcpy(&file, page, sizeof file);
    size_t table_size = file.e_phnum * sizeof(Elf64_Phdr);
    if (memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64 ||
        file.e_phnum > HS_MAX_PROGRAM_HEADERS ||
        !read_own(target, module->start + file.e_phoff, module->headers, table_size))
        return false;
    module->header_count = file.e_phnum;
    for (size_t i = 0; i < module->header_count; i++)
        if (module->headers[i].p_type == PT_LOAD && module->headers[i].p_offset == 0)
            module->bias = module->start - module->headers[i].p_vaddr;
    for (size_t i = 0; i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        size_t size = hs_min(header->p_filesz, sizeof page);
        if (header->p_type != PT_NOTE ||
            !read_own(target, module->bias + header->p_vaddr, page, size))
            continue;
        hs_note note;
        for (const unsigned char *cursor = page; hs_next_note(&cursor, page + size, &note);)
            hs_note_build_id(&note, module->build_id);
    }
    return true;
}

bool hs_module_is_elf(hs_target *target, hs_module *module) {
    if (!module->examined)
        module->is_elf = read_elf_header(target, module);
    module->examined = true;
    return module->is_elf;
}

/* The first page holds every segment's size and the section table's place, so another build all
 * but never shares it. Read-only data is sampled too; code is not, as breakpoints change it. */
static bool same_content(hs_target *target, const hs_module *module, const hs_image *image) {
    enum { SAMPLES = 64 };
    unsigned char page[HS_PAGE];
    if (!read_own(target, module->start, page, sizeof page) ||
        memcmp(page, image->bytes, hs_min(sizeof page, image->size)) != 0)
        return false;
    for (size_t i = 0; i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        if (header->p_type != PT_LOAD)
            continue;
        if (header->p_offset > image->size || header->p_filesz > image->size - header->p_offset)
            return false;
        if (header->p_flags != PF_R || target->kind == HS_REMOTE)
            continue;
        uint64_t step = hs_max(HS_PAGE, header->p_filesz / SAMPLES);
        for (uint64_t at = 0; at < header->p_filesz; at += step) {
            size_t size = hs_min(sizeof page, header->p_filesz - at);
            if (read_own(target, module->bias + header->p_vaddr + at, page, size) &&
                memcmp(page, image->bytes + header->p_offset + at, size) != 0)
                return false;
        }
    }
    return true;
}

static bool same_build(hs_target *target, const hs_module *module, const hs_image *image) {
    char build_id[HS_BUILD_ID_TEXT];
    hs_image_build_id(image, build_id);
    return image->elf && hs_equal(build_id, module->build_id) &&
           (build_id[0] || same_content(target, module, image));
}

static hs_image *open_copy(hs_target *target, const hs_module *module, hs_error *error) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s", target->file_root, module->path);
    return hs_image_open(path, error);
}

static void refuse(hs_target *target, hs_module *module, const hs_error *error) {
    module->refusal = hs_arena_text(&target->arena, error->message, strlen(error->message));
    if (!module->refusal)
        module->refusal = "hsprobe ran out of memory";
}

static void search(hs_target *target, hs_module *module) {
    hs_error error = {0};
    HS_AUTO_IMAGE hs_image *image = NULL;
    if (!hs_module_is_elf(target, module))
        hs_error_set(&error, HS_BAD_INPUT, "nothing shows that %s is the file that was mapped",
                     module->path);
    else if ((image = open_copy(target, module, &error)) && !same_build(target, module, image))
        hs_error_set(&error, HS_BAD_INPUT, "%s is another build than the one that was mapped%s%s",
                     module->path, module->build_id[0] ? ", whose build id is " : "",
                     module->build_id);
    if (error.status != HS_OK) {
        refuse(target, module, &error);
        return;
    }
    module->image = image;
    image = NULL;
}

const hs_image *hs_module_image(hs_target *target, hs_module *module) {
    pthread_mutex_lock(&target->lock);
    if (!module->searched)
        search(target, module);
    module->searched = true;
    pthread_mutex_unlock(&target->lock);
    return module->image;
}

bool hs_module_vouch(hs_target *target, hs_module *module, const void *head, size_t size) {
    if (hs_module_image(target, module))
        return true;
    hs_error error = {0};
    hs_image *image = open_copy(target, module, &error);
    if (image && image->size >= size && memcmp(image->bytes, head, size) == 0) {
        module->image = image;
        return true;
    }
    hs_error_set(&error, HS_BAD_INPUT, "%s is not the file that was mapped", module->path);
    refuse(target, module, &error);
    hs_image_close(image);
    return false;
}

static bool is_read_only(const hs_module *module, uint64_t address) {
    for (size_t i = 0; i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        if (header->p_type == PT_LOAD && !(header->p_flags & PF_W) &&
            address - module->bias - header->p_vaddr < hs_align_up(header->p_filesz, HS_PAGE))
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
    if ((module->is_elf ? !is_read_only(module, address) : cut_off) || offset >= image->size) {
        hs_error_set(error, HS_UNREADABLE, "%s does not hold what the process had there",
                     module->path);
        return NULL;
    }
    *available = hs_min(mapping->end - address, image->size - offset);
    return image->bytes + offset;
}
