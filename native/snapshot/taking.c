#include "snapshot/taking.h"

#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/room.h"
#include "layout/job.h"
#include "snapshot/early.h"
#include "snapshot/notes.h"
#include "target/process.h"

enum {
    LARGEST_REHEARSAL = 128 << 20,
    SMALL_COPY = 32 << 20, /* which is gone before the heap can grow much */
    BATCH = 1 << 20,
    HUGE_PAGE = 2 << 20,
    PAGE_TABLE_SHARE = 512,
    MARGIN = 2 << 20, /* for what the process adds before the pause, with this share: */
    MARGIN_SHARE = 16,
    SPARE = 256 << 20, /* address space beyond that, which is not made ready */
    SAMPLED_FROM = 256 << 20,
    SAMPLE = 16 << 20,
    USEFUL_WORKERS = 8, /* more of them do not make the memory faster */
};
static const double USUAL_BYTES_PER_SECOND = 3e9, GAIN_PER_WORKER = 0.6, SECONDS_PER_THREAD = 3e-5;

/* That are still to be copied. */
static uint64_t bytes_in(const hs_copy_extents *extents) {
    uint64_t bytes = 0;
    HS_EACH (extent, extents)
        if (extent->kind == HS_EXTENT_BYTES && !extent->bytes)
            bytes += extent->end - extent->start;
    return bytes;
}

static uint64_t with_margin(uint64_t bytes) { return bytes + bytes / MARGIN_SHARE + MARGIN; }

uint64_t hs_rehearsal_budget(hs_probe *p) {
    hs_neighbour jvm = {.pid = p->target->living_tid};
    return hs_min(LARGEST_REHEARSAL, hs_room_beside("", jvm) / 2);
}

static double bytes_per_second(hs_probe *p, const hs_copy_extents *extents) {
    hs_copy_extent longest = {0};
    HS_EACH (extent, extents)
        if (extent->kind == HS_EXTENT_BYTES &&
            extent->end - extent->start > longest.end - longest.start)
            longest = *extent;
    size_t size = hs_min(longest.end - longest.start, SAMPLE);
    HS_AUTO_FREE void *buffer = malloc(SAMPLE);
    if (!buffer)
        return USUAL_BYTES_PER_SECOND;
    memset(buffer, 1, size); /* makes it ready */
    uint64_t start = hs_monotonic_nanos();
    size_t read = hs_read_scattered(p->target, (struct iovec){buffer, size},
                                    &(struct iovec){(void *)longest.start, size}, 1);
    double seconds = (double)(hs_monotonic_nanos() - start + 1) / HS_NANOS_PER_SECOND;
    return read >= BATCH ? (double)read / seconds : USUAL_BYTES_PER_SECOND;
}

/* Where hs_large_new makes its files. One in memory would take the room that there is not. */
static bool fits_file(uint64_t bytes) {
    const char *folder = getenv("TMPDIR");
    struct statfs disk;
    return statfs(folder && *folder ? folder : "/var/tmp", &disk) == 0 &&
           disk.f_type != TMPFS_MAGIC && (uint64_t)disk.f_type != RAMFS_MAGIC &&
           disk.f_bavail * (uint64_t)disk.f_bsize >= 2 * bytes;
}

/* Once for the plan, and again in the pause, after which the floating registers are gone. */
static void keep_core_content(hs_probe *p) {
    hs_copy *copy = p->target->copy;
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(p->session);
    copy->core_content =
        hs_read_core_content(&own, copy->core_content ? &copy->core_content->plan : NULL);
    hs_arena_adopt(&copy->arena, &own.arena);
    if (!hs_ok(&own))
        p->error = own.error;
}

void hs_plan_copy(hs_probe *p, unsigned scope, hs_copy_plan *out) {
    p->target->copy->scope = scope;
    p->target->copy->core_content = NULL;
    if (scope & HS_CORE_CONTENT)
        keep_core_content(p);
    if ((scope & (HS_VM_DATA | HS_NATIVE_MEMORY)) == HS_VM_DATA)
        hs_leave_out_foreign_memory(p);
    hs_copy_extents extents = hs_list_extents(p, scope);
    out->bytes = bytes_in(&extents);
    p->target->copy->early.count = 0;
    if (scope & (HS_FREE_HEAP | HS_CORE_CONTENT))
        hs_choose_early_extents(p, &extents);
    uint64_t tables = out->bytes / PAGE_TABLE_SHARE;
    p->target->copy->heap_growth = out->bytes > SMALL_COPY ? hs_heap_growth(p) : 0;
    hs_neighbour jvm = {p->target->living_tid, p->target->copy->heap_growth,
                        tables + hs_shared_bytes_among(p, &extents)};
    out->room = hs_min(hs_room_beside("", jvm), hs_large_budget(&p->error));
    out->room -= hs_min(out->room, tables + 2 * (uint64_t)HUGE_PAGE);
    out->fits = with_margin(out->bytes) <= out->room;
    out->fits_file = fits_file(out->bytes) && hs_can_bear_cost("", jvm);
    double rate = out->fits && out->bytes > SAMPLED_FROM ? bytes_per_second(p, &extents)
                                                         : USUAL_BYTES_PER_SECOND;
    double workers = (double)hs_min(hs_walker_count(p), USEFUL_WORKERS);
    out->seconds = (double)(out->bytes - bytes_in(&p->target->copy->early)) / rate /
                       (1 + (workers - 1) * GAIN_PER_WORKER) +
                   (double)p->target->threads.count * SECONDS_PER_THREAD;
}

static unsigned char *pool_start(const hs_copy *copy) {
    return (unsigned char *)hs_align_up((uintptr_t)copy->pool, HUGE_PAGE);
}

static void begin_job(hs_job *job, hs_probe *p, const char *task, uint64_t bytes) {
    /* Not hs_job_begin, which reads the kernel's figures of free memory. */
    *job = (hs_job){.probe = p,
                    .workers = hs_min(hs_walker_count(p), bytes / BATCH + 1),
                    .owner = pthread_self(),
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    hs_job_task(job, task, bytes);
}

typedef struct {
    hs_job job;
    volatile unsigned char *bytes;
    uint64_t size;
    atomic_uint_fast64_t next;
} preparer;

static void fault_in(void *context, size_t worker) {
    preparer *all = context;
    uint64_t page = hs_host_page_size();
    for (uint64_t at; (at = atomic_fetch_add(&all->next, HUGE_PAGE)) < all->size &&
                      hs_job_poll(&all->job, HUGE_PAGE);)
        for (uint64_t end = hs_min(all->size, at + HUGE_PAGE); at < end; at += page)
            all->bytes[at] = 0;
}

/* One system call's worth. */
typedef struct {
    size_t first, count; /* among the ranges */
    unsigned char *bytes;
    size_t size;
} batch;

typedef struct {
    hs_job job;
    HS_VEC(struct iovec) ranges;
    HS_VEC(batch) batches;
    atomic_size_t next;
    hs_page_runs unreadable;
} copier;

static void add_to_batches(hs_probe *p, copier *all, const hs_copy_extent *extent) {
    for (uint64_t at = extent->start, size; at < extent->end && hs_ok(p); at += size) {
        batch *last = all->batches.count ? &all->batches.items[all->batches.count - 1] : NULL;
        size = 0;
        if (!last || last->size == BATCH || last->count == IOV_MAX) {
            HS_PUSH(p, &all->batches,
                    (batch){all->ranges.count, 0, extent->bytes + (at - extent->start)});
            continue;
        }
        size = hs_min(extent->end - at, BATCH - last->size);
        HS_PUSH(p, &all->ranges, (struct iovec){(void *)at, size});
        last->count++;
        last->size += size;
    }
}

static void copy_past_faults(copier *all, uint64_t at, uint64_t end, unsigned char *bytes) {
    hs_target *target = all->job.probe->target;
    hs_error fault = {0};
    while (at < end && !all->job.stopped &&
           !target->ops->read(target, at, bytes, end - at, &fault)) {
        uint64_t next = hs_align_up(hs_max(fault.address, at) + 1, hs_host_page_size());
        hs_probe *p = hs_job_lock(&all->job);
        if (fault.status == HS_UNREADABLE)
            hs_add_page_run(&p->arena, &all->unreadable, next - 1, next, &p->error);
        else
            hs_fail(p, fault.status, "%s", fault.message);
        hs_job_unlock(&all->job);
        bytes += next - at;
        at = next;
        fault.status = HS_OK;
    }
}

static void copy_batches(void *context, size_t worker) {
    copier *all = context;
    hs_target *target = all->job.probe->target;
    for (size_t i; (i = all->next++) < all->batches.count && !hs_was_let_go(target);) {
        const batch *next = &all->batches.items[i];
        const struct iovec *range = &all->ranges.items[next->first];
        size_t read =
            hs_read_scattered(target, (struct iovec){next->bytes, next->size}, range, next->count);
        for (size_t offset = 0; read < next->size && offset < next->size;
             offset += range++->iov_len)
            if (offset + range->iov_len > read)
                copy_past_faults(all, (uintptr_t)range->iov_base,
                                 (uintptr_t)range->iov_base + range->iov_len, next->bytes + offset);
        if (!hs_job_poll(&all->job, next->size))
            break;
    }
}

static void keep_extents(hs_probe *p, const hs_copy_extents *extents, hs_page_runs *unreadable) {
    hs_copy *copy = p->target->copy;
    hs_join_page_runs(unreadable);
    size_t next = 0;
    HS_EACH (extent, extents) {
        hs_copy_extent rest = *extent;
        for (; next < unreadable->count && unreadable->items[next].start < rest.end; next++) {
            hs_page_run gap = unreadable->items[next];
            if (rest.start < gap.start)
                HS_VEC_PUSH(&copy->arena, &p->error, &copy->extents,
                            (hs_copy_extent){rest.start, gap.start, rest.kind, rest.bytes});
            HS_VEC_PUSH(&copy->arena, &p->error, &copy->extents,
                        (hs_copy_extent){gap.start, gap.end, HS_EXTENT_UNREADABLE});
            rest.bytes += gap.end - rest.start;
            rest.start = gap.end;
        }
        if (rest.start < rest.end)
            HS_VEC_PUSH(&copy->arena, &p->error, &copy->extents, rest);
    }
}

/* Those that lack bytes get the next of the pool. */
static bool fill_extents(copier *all, hs_probe *p, hs_copy_extents *extents, const char *task) {
    hs_copy *copy = p->target->copy;
    uint64_t size = bytes_in(extents);
    if (!hs_ok(p) || size > copy->pool_size - copy->pool_used)
        return false;
    HS_EACH (extent, extents)
        if (extent->kind == HS_EXTENT_BYTES && !extent->bytes) {
            extent->bytes = pool_start(copy) + copy->pool_used;
            copy->pool_used += extent->end - extent->start;
            add_to_batches(p, all, extent);
        }
    copy->copied = size;
    begin_job(&all->job, p, task, size);
    return hs_job_run(&all->job, all->job.workers, copy_batches, all);
}

void hs_prepare_copy(hs_probe *p, const hs_copy_plan *plan) {
    hs_copy *copy = p->target->copy;
    uint64_t ready = with_margin(plan->bytes);
    uint64_t size = plan->fits ? hs_min(plan->room, 2 * ready + SPARE) : ready + ready / 4;
    hs_large_free(&copy->pool);
    copy->pool = hs_large_new(size + HUGE_PAGE, 1, plan->fits ? UINT64_MAX : 0, &p->error);
    copy->pool_size = copy->pool ? size : 0;
    copy->pool_used = 0;
    preparer all = {.bytes = pool_start(copy), .size = ready};
    begin_job(&all.job, p, "Making room for a copy", ready);
    if (plan->fits)
        hs_job_run(&all.job, all.job.workers, fault_in, &all);
    copier early = {0};
    if (!fill_extents(&early, p, &copy->early, "Copying the free heap") || early.unreadable.count)
        copy->early.count = copy->pool_used = 0;
}

static bool take(hs_probe *p) {
    hs_copy *copy = p->target->copy;
    if (copy->scope & HS_CORE_CONTENT)
        keep_core_content(p);
    hs_copy_extents listed = hs_list_extents(p, copy->scope);
    hs_copy_extents extents = hs_use_early_extents(p, &listed);
    if (extents.items == listed.items)
        copy->pool_used = 0;
    copier all = {0};
    if (!fill_extents(&all, p, &extents, "Copying the process") ||
        !hs_expect_held(p->target, &p->error))
        return false;
    keep_extents(p, &extents, &all.unreadable);
    if (!hs_ok(p))
        return false;
    copy->fresh.count = 0;
    copy->state = HS_COPY_TAKEN;
    hs_large_leave_room(p->target->living_tid, copy->heap_growth);
    hs_target_forget_pages(p->target);
    return true;
}

/* The process waits for us, so we go before the machine's other work, if we may. The workers
 * inherit the priority of this thread. */
bool hs_take_copy(hs_probe *p) {
    id_t self = (id_t)syscall(SYS_gettid);
    int usual = getpriority(PRIO_PROCESS, self);
    bool is_raised = setpriority(PRIO_PROCESS, self, PRIO_MIN) == 0, is_taken = take(p);
    if (is_raised)
        setpriority(PRIO_PROCESS, self, usual);
    return is_taken;
}

void hs_trim_copy(hs_target *target) {
    hs_copy *copy = target->copy;
    hs_large_shrink(copy->pool,
                    (uint64_t)(pool_start(copy) - (unsigned char *)copy->pool) + copy->pool_used);
}
