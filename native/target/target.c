#include "target/target.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cpu/architecture.h"
#include "target/copy.h"
#include "target/module.h"
#include "target/registers.h"

enum { CACHED_PAGES = 4096 };

/* Walks make many small reads, and each would cost a system call or a packet. */
struct hs_page_cache {
    uint64_t tags[CACHED_PAGES]; /* page address + 1, so that 0 is an empty slot */
    unsigned char bytes[CACHED_PAGES][HS_READ_GRANULE];
};

uint64_t hs_host_page_size(void) { return (uint64_t)sysconf(_SC_PAGESIZE); }

hs_target *hs_target_new(hs_target_kind kind, const hs_target_ops *ops, size_t backend_size,
                         hs_error *error) {
    hs_target *target = calloc(1, sizeof *target + backend_size);
    if (target && kind != HS_CORE && !(target->pages = calloc(1, sizeof *target->pages))) {
        free(target);
        target = NULL;
    }
    if (!target) {
        hs_error_no_memory(error);
        return NULL;
    }
    target->ops = ops;
    target->kind = kind;
    target->architecture = hs_default_architecture();
    target->page_size = HS_READ_GRANULE;
    target->backend = target + 1;
    target->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    return target;
}

void hs_target_close(hs_target *target) {
    if (!target)
        return;
    while (target->pauses)
        hs_target_resume(target);
    hs_copy_free(target);
    HS_EACH (module, &target->modules)
        hs_module_close(*module);
    if (target->ops->close)
        target->ops->close(target);
    hs_names_free(&target->modules_by_path);
    hs_arena_free(&target->list_arena);
    hs_arena_free(&target->arena);
    free(target->pages);
    free(target);
}

bool hs_target_is_intact(hs_target *target, hs_error *error) {
    HS_EACH (module, &target->modules)
        if (!hs_image_is_intact((*module)->image, error) ||
            !hs_image_is_intact((*module)->debug_image, error))
            return false;
    return !target->ops->is_intact || target->ops->is_intact(target, error);
}

void hs_target_clear_lists(hs_target *target) {
    hs_arena_free(&target->list_arena);
    memset(&target->segments, 0, sizeof target->segments);
    memset(&target->files, 0, sizeof target->files);
    memset(&target->threads, 0, sizeof target->threads);
}

void hs_target_add_file(hs_target *target, hs_file_mapping mapping, hs_error *error) {
    if (mapping.start >= mapping.end)
        return;
    mapping.module = hs_module_for(target, &mapping, error);
    if (!mapping.module)
        return;
    mapping.path = mapping.module->path;
    HS_VEC_PUSH(&target->list_arena, error, &target->files, mapping);
}

void hs_target_sort_lists(hs_target *target) {
    HS_SORT(&target->segments, hs_by_first_word);
    HS_SORT(&target->files, hs_by_first_word);
}

static bool read_uncached(hs_target *target, uint64_t address, void *buffer, size_t size,
                          hs_error *error) {
    return (hs_copy_stands_in(target) ? hs_copy_read : target->ops->read)(target, address, buffer,
                                                                          size, error);
}

static const void *peek_copy(const hs_target *target, uint64_t address, size_t size) {
    const hs_copy_extent *extent =
        hs_is_copied(target) ? hs_extent_at(target->copy, address) : NULL;
    return extent && extent->bytes && size <= extent->end - address
               ? extent->bytes + (address - extent->start)
               : NULL;
}

static bool read_cached(hs_target *target, uint64_t address, unsigned char *buffer, size_t size,
                        hs_error *error) {
    while (size) {
        uint64_t offset = address % HS_READ_GRANULE, page = address - offset;
        size_t slot = page / HS_READ_GRANULE % CACHED_PAGES,
               part = hs_min(size, HS_READ_GRANULE - offset);
        if (target->pages->tags[slot] != page + 1) {
            hs_error whole_page = {0};
            target->pages->tags[slot] = 0;
            if (!read_uncached(target, page, target->pages->bytes[slot], HS_READ_GRANULE,
                               &whole_page))
                /* Again for the exact range, so that the error names the address asked for. */
                return whole_page.status == HS_UNREADABLE
                           ? read_uncached(target, address, buffer, size, error)
                           : hs_error_set(error, whole_page.status, "%s", whole_page.message);
            target->pages->tags[slot] = page + 1;
        }
        memcpy(buffer, target->pages->bytes[slot] + offset, part);
        address += part;
        buffer += part;
        size -= part;
    }
    return true;
}

bool hs_target_read(hs_target *target, uint64_t address, void *buffer, size_t size,
                    hs_error *error) {
    if (address + size < address)
        return hs_error_at(error, HS_UNREADABLE, address, "0x%" PRIx64 " is not mapped", address);
    if (!target->pages)
        return target->ops->read(target, address, buffer, size, error);
    const void *copied = peek_copy(target, address, size);
    if (copied) {
        memcpy(buffer, copied, size);
        return true;
    }
    if (size >= HS_READ_GRANULE)
        return read_uncached(target, address, buffer, size, error);
    pthread_mutex_lock(&target->lock);
    bool read = read_cached(target, address, buffer, size, error);
    pthread_mutex_unlock(&target->lock);
    return read;
}

bool hs_target_read_fixed(hs_target *target, uint64_t address, void *buffer, size_t size,
                          hs_error *error) {
    bool is_direct = hs_copy_stands_in(target) && !peek_copy(target, address, size);
    return (is_direct ? target->ops->read : hs_target_read)(target, address, buffer, size, error);
}

const void *hs_target_peek(hs_target *target, uint64_t address, size_t size) {
    return target->ops->peek ? target->ops->peek(target, address, size)
                             : peek_copy(target, address, size);
}

hs_bytes_in_place hs_target_in_place(hs_target *target, uint64_t address) {
    hs_bytes_in_place found = {0};
    const hs_copy_extent *extent =
        hs_is_copied(target) ? hs_extent_at(target->copy, address) : NULL;
    const hs_segment *segment = extent ? NULL : hs_target_segment(target, address);
    if (extent)
        found = (hs_bytes_in_place){extent->start, extent->end - extent->start, extent->bytes};
    else if (segment && address - segment->start < segment->present)
        found = (hs_bytes_in_place){segment->start, segment->present,
                                    hs_target_peek(target, segment->start, segment->present)};
    return found.bytes ? found : (hs_bytes_in_place){0};
}

const void *hs_target_view(hs_target *target, uint64_t address, size_t size, void *scratch,
                           hs_error *error) {
    const void *in_place = hs_target_peek(target, address, size);
    if (in_place)
        return in_place;
    return hs_target_read(target, address, scratch, size, error) ? scratch : NULL;
}

void hs_target_forget_pages(hs_target *target) {
    if (target->pages)
        memset(target->pages->tags, 0, sizeof target->pages->tags);
}

bool hs_target_pause(hs_target *target, hs_error *error) {
    /* A rehearsal lies within one pause of its own. */
    if (hs_is_rehearsal(target) && target->pauses == 1 && !target->copy->pauses_asked++)
        target->copy->first_pause = hs_monotonic_nanos();
    if (target->pauses == 0 && target->ops->pause && !hs_copy_stands_in(target)) {
        if (!target->ops->pause(target, error))
            return false;
        target->is_held = true;
        hs_target_forget_pages(target);
        hs_complete_registers(target);
    }
    target->pauses++;
    return true;
}

bool hs_target_resume(hs_target *target) {
    if (hs_is_rehearsal(target) && target->pauses == 2)
        target->copy->last_pause = hs_monotonic_nanos();
    if (hs_is_copied(target) && target->pauses == 2 && target->copy->pauses_left &&
        --target->copy->pauses_left == 0)
        hs_target_let_go(target);
    return target->pauses && --target->pauses == 0 && hs_target_let_go(target);
}

bool hs_target_let_go(hs_target *target) {
    if (!target->is_held)
        return false;
    target->is_held = false;
    target->ops->resume(target);
    return true;
}

const hs_segment *hs_target_segment(const hs_target *target, uint64_t address) {
    const hs_segment *segment = HS_FLOOR(&target->segments, address);
    return segment && address < segment->end ? segment : NULL;
}

const hs_file_mapping *hs_target_file(const hs_target *target, uint64_t address) {
    const hs_file_mapping *mapping = HS_FLOOR(&target->files, address);
    return mapping && address < mapping->end ? mapping : NULL;
}
