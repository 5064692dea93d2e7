#include "crash/libraries.h"

#include "base/text.h"
#include "target/permissions.h"

enum { MAX_DYNAMIC_ENTRIES = 1024 };

typedef struct {
    uint64_t size;
    bool has_code;
} extent;

typedef enum { NOT_KNOWN, RELOCATED, AS_IN_FILE } relocation;

/* glibc's loader adds the bias to DT_STRTAB in place. */
static relocation relocation_of(hs_target *target, const hs_module *module) {
    for (size_t i = 0; module->bias && i < module->header_count; i++) {
        const Elf64_Phdr *header = &module->headers[i];
        if (header->p_type != PT_DYNAMIC || !(header->p_flags & PF_W))
            continue;
        uint64_t at = module->bias + header->p_vaddr;
        const hs_file_mapping *mapping = hs_target_file(target, at);
        if (!mapping || mapping->module != module ||
            mapping->file_offset + (at - mapping->start) != header->p_offset)
            return AS_IN_FILE; /* the headers are those of another build */
        Elf64_Dyn entry = {.d_tag = DT_NEEDED};
        for (size_t n = 0; n < MAX_DYNAMIC_ENTRIES && entry.d_tag != DT_NULL; n++) {
            if (!hs_read_own(target, at + n * sizeof entry, &entry, sizeof entry))
                break;
            if (entry.d_tag == DT_STRTAB)
                return entry.d_un.d_ptr >= module->bias ? RELOCATED : AS_IN_FILE;
        }
    }
    return NOT_KNOWN;
}

static const char *symbols_of(hs_target *target, hs_module *module) {
    hs_module_add_debug_symbols(target, module);
    if (module->debug_image)
        return "debug file";
    return module->has_symtab ? "symbol table" : module->symbols.count ? "exports" : "none";
}

static hs_loaded_library describe(hs_probe *p, hs_module *module, uint64_t size) {
    const hs_image *image = hs_module_image(p->target, module);
    const char *symbols = module->is_elf ? symbols_of(p->target, module) : "none";
    return (hs_loaded_library){
        .path = hs_format(p, "%s", module->path),
        .build_id = module->build_id[0] ? hs_format(p, "%s", module->build_id) : NULL,
        .start = module->start,
        .size = size,
        .copy = image ? hs_format(p, "%s", image->path) : NULL,
        .refusal = image ? NULL : module->refusal,
        .symbols = symbols,
        .debug_file = module->debug_image ? hs_format(p, "%s", module->debug_image->path) : NULL,
        .is_code = module->is_elf};
}

/* A file that was only read through mmap, as the VM's error report does, has no code. */
static void measure(hs_probe *p, hs_map *extents) {
    HS_EACH (mapping, &p->target->files) {
        extent *found = hs_map_get(extents, (uintptr_t)mapping->module);
        if (!found && (found = hs_alloc(p, 1, sizeof *found)))
            hs_map_put(extents, (uintptr_t)mapping->module, found, &p->error);
        if (!found)
            return;
        found->size += mapping->end - mapping->start;
        found->has_code |= !hs_is_not_executable(p->target, mapping->start);
    }
}

void hs_read_libraries(hs_probe *p, hs_loaded_libraries *out) {
    hs_target *target = p->target;
    HS_AUTO_MAP hs_map extents = {0};
    measure(p, &extents);
    hs_module *libjvm = p->session->libjvm;
    bool loader_relocates = relocation_of(target, libjvm) == RELOCATED;
    HS_EACH (mapping, &target->files) {
        hs_module *module = mapping->module;
        extent *found = hs_map_get(&extents, (uintptr_t)module);
        if (!hs_tick(p) || !found || !found->size)
            continue;
        bool is_archive =
            !hs_module_is_elf(target, module) && (module->image || module == target->missing_file);
        /* Without its first page a library is known by its name alone. */
        bool is_library =
            found->has_code && (module->is_elf || strstr(hs_base_name(module->path), ".so"));
        if (is_archive || is_library) {
            hs_loaded_library library = describe(p, module, found->size);
            library.start = mapping->start;
            library.is_code = is_library;
            library.is_overwritten = loader_relocates && module->is_elf && !module->presumed &&
                                     relocation_of(target, module) == AS_IN_FILE;
            HS_PUSH(p, &out->libraries, library);
        }
        found->size = 0;
    }
}
