#include "target/copy.h"

#include <elf.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/large.h"
#include "base/text.h"

void hs_add_page_run(hs_arena *arena, hs_page_runs *runs, uint64_t start, uint64_t end,
                     hs_error *error) {
    uint64_t page = hs_host_page_size();
    hs_page_run run = {start - start % page, hs_align_up(end, page)};
    hs_page_run *last = runs->count ? &runs->items[runs->count - 1] : NULL;
    if (start >= end || run.start >= run.end)
        return;
    if (last && last->start <= run.start && run.start <= last->end)
        last->end = hs_max(last->end, run.end);
    else
        HS_VEC_PUSH(arena, error, runs, run);
}

void hs_join_page_runs(hs_page_runs *runs) {
    HS_SORT(runs, hs_by_first_word);
    size_t count = 0;
    HS_EACH (run, runs)
        if (count && run->start <= runs->items[count - 1].end)
            runs->items[count - 1].end = hs_max(runs->items[count - 1].end, run->end);
        else
            runs->items[count++] = *run;
    runs->count = count;
}

bool hs_page_runs_meet(const hs_page_runs *runs, uint64_t start, uint64_t end) {
    const hs_page_run *run = HS_FLOOR(runs, end - 1);
    return run && run->end > start;
}

hs_copy *hs_copy_of_target(hs_target *target, hs_error *error) {
    if (!target->ops->refresh)
        hs_error_set(error, HS_BAD_INPUT, "only a running process can be copied");
    else if (!target->copy && !(target->copy = calloc(1, sizeof *target->copy)))
        hs_error_no_memory(error);
    return target->copy;
}

static void drop_content(hs_target *target) {
    hs_copy *copy = target->copy;
    hs_map_free(&copy->pages);
    hs_arena_free(&copy->page_arena);
    if (copy->pool)
        hs_large_leave_room(0, 0);
    hs_large_free(&copy->pool);
    copy->extents.count = copy->pool_size = copy->pool_used = copy->copied = 0;
    copy->pauses_left = 0;
    copy->has_missed = false;
    copy->state = HS_COPY_IDLE;
    hs_target_forget_pages(target);
}

void hs_copy_free(hs_target *target) {
    if (!target->copy)
        return;
    drop_content(target);
    hs_arena_free(&target->copy->arena);
    free(target->copy);
    target->copy = NULL;
}

bool hs_begin_rehearsal(hs_target *target, uint64_t page_budget, hs_error *error) {
    hs_copy *copy = hs_copy_of_target(target, error);
    if (!copy || !target->ops->refresh(target, error))
        return false;
    drop_content(target);
    copy->state = HS_COPY_REHEARSING;
    copy->page_budget = page_budget;
    copy->fresh.count = copy->pauses_asked = 0;
    copy->first_pause = copy->last_pause = 0;
    return true;
}

bool hs_copy_rest(hs_target *target, hs_error *error) {
    hs_copy *copy = target->copy;
    for (const hs_map_slot *slot = copy->pages.slots;
         slot && slot < copy->pages.slots + copy->pages.capacity; slot++)
        if (slot->value && !hs_page_runs_meet(&copy->read, slot->key - 1, slot->key))
            hs_add_page_run(&copy->arena, &copy->fresh, slot->key - 1, slot->key, error);
    hs_join_page_runs(&copy->fresh);
    HS_EACH (run, &copy->fresh)
        HS_VEC_PUSH(&copy->arena, error, &copy->read, *run);
    hs_join_page_runs(&copy->read);
    hs_join_page_runs(&copy->asked);
    drop_content(target);
    return error->status == HS_OK;
}

/* No walker takes this status for damage. */
static bool start_over(hs_copy *copy, hs_error *error) {
    copy->has_missed = true;
    return hs_error_set(error, HS_INTERRUPTED, "the copy of the process lacks what this needs");
}

bool hs_target_need(hs_target *target, unsigned scope, hs_error *error) {
    hs_copy *copy = target->copy;
    if (!hs_copy_stands_in(target) || target->is_held ||
        (hs_is_copied(target) && !(scope & ~copy->scope)))
        return true;
    if (error->status != HS_OK)
        return false;
    if (hs_is_copied(target) && copy->is_final)
        return hs_error_set(error, HS_BAD_INPUT, "this needs the process itself, and not its copy");
    copy->needs |= scope;
    /* An optional part is passed over, so the rehearsal goes on to what follows it. */
    return hs_is_rehearsal(target) ? hs_error_set(error, HS_UNAVAILABLE, "this is a rehearsal")
                                   : start_over(copy, error);
}

static bool not_mapped(uint64_t address, hs_error *error) {
    return hs_error_at(error, HS_UNREADABLE, address, "0x%" PRIx64 " is not mapped", address);
}

static const unsigned char *rehearsed_page(hs_target *target, uint64_t address, hs_error *error) {
    hs_copy *copy = target->copy;
    uint64_t page = address - address % HS_READ_GRANULE;
    unsigned char *bytes = hs_map_get(&copy->pages, page + 1), read[HS_READ_GRANULE];
    if (bytes)
        return bytes;
    if (copy->pages.count * HS_READ_GRANULE >= copy->page_budget) {
        start_over(copy, error);
        return NULL;
    }
    hs_error failure = {0};
    if (!target->ops->read(target, page, read, sizeof read, &failure)) {
        /* A guard page, say. The copy must know of it too. */
        const hs_segment *segment = hs_target_segment(target, page);
        if (segment && segment->permissions & PF_R &&
            !hs_page_runs_meet(&copy->read, page, page + 1))
            hs_add_page_run(&copy->arena, &copy->fresh, page, page + 1, error);
        if (failure.status == HS_UNREADABLE)
            not_mapped(address, error);
        hs_error_set(error, failure.status, "%s", failure.message);
        return NULL;
    }
    if (!(bytes = hs_arena_alloc(&copy->page_arena, 1, sizeof read))) {
        hs_error_no_memory(error);
        return NULL;
    }
    memcpy(bytes, read, sizeof read);
    return hs_map_put(&copy->pages, page + 1, bytes, error) ? bytes : NULL;
}

/* Each of these reads from the start of the range, and gives how much; 0 on failure. */

static size_t read_rehearsed(hs_target *target, uint64_t address, void *buffer, size_t size,
                             hs_error *error) {
    size = hs_min(size, HS_READ_GRANULE - address % HS_READ_GRANULE);
    pthread_mutex_lock(&target->lock);
    const unsigned char *page = rehearsed_page(target, address, error);
    pthread_mutex_unlock(&target->lock);
    if (page)
        memcpy(buffer, page + address % HS_READ_GRANULE, size);
    return page ? size : 0;
}

/* ZGC once mapped its heap three times, and one view is copied. */
static size_t read_other_view(const hs_target *target, const hs_file_mapping *file,
                              uint64_t address, void *buffer, size_t size) {
    uint64_t offset = file->file_offset + (address - file->start);
    HS_EACH (other, &target->files) {
        uint64_t within = offset - other->file_offset, at = other->start + within;
        if (!other->is_shared || other->inode != file->inode ||
            within >= other->end - other->start || !hs_equal(other->path, file->path))
            continue;
        const hs_copy_extent *extent = hs_extent_at(target->copy, at);
        if (extent && extent->bytes) {
            size = hs_min(size, hs_min(extent->end, other->end) - at);
            memcpy(buffer, extent->bytes + (at - extent->start), size);
            return size;
        }
    }
    return 0;
}

/* What the process has mapped from a file and cannot write to, such as a library's code, is the
 * same now as in the pause, if the mapping is still there. Shared memory shows as a deleted file.
 */
static size_t read_constants(hs_target *target, const hs_file_mapping *file, uint64_t address,
                             void *buffer, size_t size) {
    char link[96], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target->living_tid,
             file->start, file->end);
    bool is_same = target->ops->read(target, address, buffer, size, &(hs_error){0}) &&
                   readlink(link, path, sizeof path - 1) > 0 &&
                   (file->is_shared ? hs_equal : hs_starts_with)(path, file->path);
    return is_same ? size : 0;
}

static size_t miss(hs_target *target, uint64_t address, hs_error *error) {
    hs_copy *copy = target->copy;
    if (copy->is_final)
        return hs_error_at(error, HS_UNREADABLE, address,
                           "0x%" PRIx64 " is not in the copy of the process. Read it inside "
                           "`vm.paused()`",
                           address);
    pthread_mutex_lock(&target->lock);
    hs_add_page_run(&copy->arena, &copy->fresh, address, address + 1, &(hs_error){0});
    pthread_mutex_unlock(&target->lock);
    return start_over(copy, error);
}

static size_t read_copied(hs_target *target, uint64_t address, void *buffer, size_t size,
                          hs_error *error) {
    const hs_copy_extent *extent = hs_extent_at(target->copy, address);
    if (extent && extent->kind == HS_EXTENT_UNREADABLE)
        return not_mapped(address, error);
    if (extent && extent->kind != HS_EXTENT_UNPOPULATED) {
        size = hs_min(size, extent->end - address);
        if (extent->bytes)
            memcpy(buffer, extent->bytes + (address - extent->start), size);
        else
            memset(buffer, 0, size);
        return size;
    }
    const hs_segment *segment = hs_target_segment(target, address);
    if (!segment || !(segment->permissions & PF_R))
        return not_mapped(address, error);
    const hs_file_mapping *file = hs_target_file(target, address);
    size_t read = 0;
    size = hs_min(size, segment->end - address);
    if (target->is_held)
        return target->ops->read(target, address, buffer, size, error) ? size : 0;
    if (file && file->is_shared)
        read = read_other_view(target, file, address, buffer, size);
    if (!read && file && !(segment->permissions & PF_W))
        read = read_constants(target, file, address, buffer, size);
    return read ? read : miss(target, address, error);
}

bool hs_copy_read(hs_target *target, uint64_t address, void *buffer, size_t size, hs_error *error) {
    for (size_t done = 0, read; done < size; done += read)
        if (!(read = (hs_is_copied(target) ? read_copied : read_rehearsed)(
                  target, address + done, (char *)buffer + done, size - done, error)))
            return false;
    return true;
}

bool hs_copy_tells_populated(hs_target *target, uint64_t address, bool *is_populated) {
    hs_copy *copy = target->copy;
    if (hs_is_rehearsal(target))
        hs_add_page_run(&copy->arena, &copy->asked, address, address + 1, &(hs_error){0});
    if (!hs_is_copied(target) || target->is_held)
        return false;
    /* Where the copy does not know, the read that follows is a miss. */
    const hs_copy_extent *extent = hs_extent_at(copy, address);
    const hs_segment *segment = extent ? NULL : hs_target_segment(target, address);
    *is_populated =
        extent ? extent->kind == HS_EXTENT_BYTES : segment && segment->permissions & PF_R;
    return true;
}
