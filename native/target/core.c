#include "target/core.h"

#include <inttypes.h>
#include <string.h>

#include "target/image.h"
#include "target/module.h"

typedef struct {
    hs_image *image;
} core_file;

/* The bytes that the core itself holds from `address` on. */
static const unsigned char *stored_bytes(hs_target *target, uint64_t address, size_t *available) {
    const hs_segment *segment = HS_FLOOR(&target->segments, address);
    if (!segment || address - segment->start >= segment->present)
        return NULL;
    *available = segment->present - (address - segment->start);
    return segment->bytes + (address - segment->start);
}

static const void *peek(hs_target *target, uint64_t address, size_t size) {
    size_t available;
    const unsigned char *bytes = stored_bytes(target, address, &available);
    return bytes && size <= available ? bytes : NULL;
}

static const unsigned char *absent_bytes(hs_target *target, uint64_t address, size_t *available,
                                         hs_error *error) {
    const hs_segment *segment = hs_target_segment(target, address);
    const hs_file_mapping *mapping = hs_target_file(target, address);
    bool cut_off = segment && address - segment->start < segment->stored;
    hs_error file_error = {0};
    if (mapping) {
        const unsigned char *bytes =
            hs_module_bytes(target, mapping, address, cut_off, available, &file_error);
        if (bytes) {
            /* The next page may be in the core again. */
            *available = hs_min(*available, HS_PAGE - address % HS_PAGE);
            return bytes;
        }
    }
    if (cut_off)
        hs_error_at(error, HS_UNREADABLE, address,
                    "0x%" PRIx64 " lay in the part that was cut from this core", address);
    else if (mapping)
        hs_error_at(error, HS_UNREADABLE, address, "0x%" PRIx64 " is not in the core, and %s",
                    address, file_error.message);
    else
        hs_error_at(error, HS_UNREADABLE, address, "0x%" PRIx64 " is %s", address,
                    segment ? "mapped, but not stored in the core" : "not mapped");
    return NULL;
}

static bool read_core(hs_target *target, uint64_t address, void *buffer, size_t size,
                      hs_error *error) {
    for (size_t done = 0, available; done < size; done += available) {
        const unsigned char *bytes = stored_bytes(target, address + done, &available);
        if (!bytes && !(bytes = absent_bytes(target, address + done, &available, error)))
            return false;
        available = hs_min(available, size - done);
        memcpy((char *)buffer + done, bytes, available);
    }
    return true;
}

static void close_core(hs_target *target) { hs_image_close(((core_file *)target->backend)->image); }

static void add_program_header(hs_target *target, const hs_image *image, const GElf_Phdr *header,
                               hs_error *error) {
    uint64_t offset = hs_min(header->p_offset, image->size);
    uint64_t present = hs_min(header->p_filesz, image->size - offset);
    target->missing_bytes += header->p_filesz - present;
    if (header->p_type == PT_NOTE)
        hs_read_core_notes(target, image->bytes + offset, present, error);
    if (header->p_type == PT_LOAD && header->p_vaddr + header->p_memsz > header->p_vaddr)
        HS_VEC_PUSH(&target->list_arena, error, &target->segments,
                    (hs_segment){.start = header->p_vaddr,
                                 .end = header->p_vaddr + header->p_memsz,
                                 .permissions = header->p_flags,
                                 .stored = hs_min(header->p_filesz, header->p_memsz),
                                 .present = hs_min(present, header->p_memsz),
                                 .bytes = image->bytes + offset});
}

static bool load(hs_target *target, const hs_image *image, hs_error *error) {
    GElf_Ehdr file;
    if (!gelf_getehdr(image->elf, &file) || file.e_type != ET_CORE)
        return hs_error_set(error, HS_BAD_INPUT,
                            "%s is not a core dump of a 64-bit Linux process. Give the file that "
                            "the kernel or `gcore PID` wrote",
                            image->path);
    if (file.e_machine != EM_X86_64)
        return hs_error_set(error, HS_BAD_INPUT,
                            "%s is a core of ELF machine type %u. hsprobe reads x86-64 only",
                            image->path, file.e_machine);
    size_t count; /* libelf follows PN_XNUM past 65,535 segments */
    if (elf_getphdrnum(image->elf, &count) != 0)
        count = 0;
    for (size_t i = 0; i < count && error->status == HS_OK; i++) {
        GElf_Phdr header;
        if (gelf_getphdr(image->elf, (int)i, &header))
            add_program_header(target, image, &header, error);
    }
    if (target->files.count == 0)
        hs_error_set(error, HS_BAD_INPUT,
                     "%s lacks the list of mapped files: it is damaged or was cut short. Copy it "
                     "again, or dump with `ulimit -c unlimited` and enough free disk",
                     image->path);
    hs_target_sort_lists(target);
    return error->status == HS_OK;
}

hs_target *hs_open_core(const char *path, hs_error *error) {
    static const hs_target_ops ops = {.read = read_core, .peek = peek, .close = close_core};
    hs_target *target = hs_target_new(HS_CORE, &ops, sizeof(core_file), error);
    if (!target)
        return NULL;
    core_file *core = target->backend;
    core->image = hs_image_open(path, error);
    if (core->image && load(target, core->image, error))
        return target;
    hs_target_close(target);
    return NULL;
}
