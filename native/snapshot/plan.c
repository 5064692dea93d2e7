#include "snapshot/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "target/thread_status.h"

/* Bits of coredump_filter. */
enum { PRIVATE_FILES = 1 << 2 };
/* An unchanged file above these sizes is data that says nothing about the VM. A shared one that is
 * small may be its performance counters. */
enum { LARGEST_PRIVATE_FILE = 512 << 20, LARGEST_SHARED_FILE = 2 << 20 };

int hs_open_proc(const hs_probe *p, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", p->target->living_tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

size_t hs_read_proc(const hs_probe *p, const char *name, char *buffer, size_t size) {
    HS_AUTO_CLOSE int fd = hs_open_proc(p, name);
    ssize_t count = fd < 0 ? 0 : read(fd, buffer, size - 1);
    size_t length = count < 0 ? 0 : (size_t)count;
    buffer[length] = 0;
    return length;
}

static void add_mapping(hs_probe *p, hs_snapshot_plan *plan, const char *line) {
    hs_planned_mapping mapping = {0};
    char modes[5];
    unsigned major, minor;
    int path_at = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping.start,
               &mapping.end, modes, &mapping.file_offset, &major, &minor, &mapping.inode,
               &path_at) != 7)
        return;
    mapping.permissions =
        (modes[0] == 'r' ? PF_R : 0) | (modes[1] == 'w' ? PF_W : 0) | (modes[2] == 'x' ? PF_X : 0);
    mapping.shared = modes[3] == 's';
    mapping.device = (uint64_t)major << 32 | minor;
    mapping.path = line[path_at] == '/' ? hs_format(p, "%s", line + path_at) : "";
    /* The kernel fills this one on demand, and debuggers unwind through it. */
    mapping.modified = hs_equal(line + path_at, "[vdso]");
    mapping.keeping = mapping.modified ? HS_KEEP_ALL : HS_KEEP_NOTHING;
    HS_PUSH(p, plan, mapping);
}

static void add_detail(hs_planned_mapping *mapping, const char *line) {
    const char *value = strchr(line, ':');
    bool some = value && strtoull(value + 1, NULL, 10) > 0;
    bool own = hs_starts_with(line, "Anonymous:") || hs_starts_with(line, "Swap:") ||
               strstr(line, "_Hugetlb:");
    mapping->modified |= some && own;
    mapping->populated |= some && (own || hs_starts_with(line, "Rss:"));
    /* Device memory, and what the process asked to keep out of dumps. */
    if (hs_starts_with(line, "VmFlags:"))
        mapping->undumpable = strstr(line, " dd") || strstr(line, " io") || strstr(line, " pf");
}

static bool begins_elf(hs_probe *p, const hs_planned_mapping *mapping) {
    char magic[SELFMAG];
    return mapping->file_offset == 0 && hs_read_own(p->target, mapping->start, magic, SELFMAG) &&
           memcmp(magic, ELFMAG, SELFMAG) == 0;
}

static uint64_t bytes_to_keep(hs_probe *p, const hs_planned_mapping *mapping, uint64_t filter) {
    uint64_t size = mapping->end - mapping->start;
    if (!(mapping->permissions & PF_R) || mapping->undumpable)
        return 0;
    /* Without a name it is memory: ZGC's heap, say. */
    if (mapping->shared)
        return hs_ends_with(mapping->path, " (deleted)") || size <= LARGEST_SHARED_FILE ? size : 0;
    if (!mapping->path[0] || mapping->modified || hs_ends_with(mapping->path, " (deleted)") ||
        (filter & PRIVATE_FILES && size <= LARGEST_PRIVATE_FILE))
        return size;
    return begins_elf(p, mapping) ? p->target->page_size : 0;
}

/* ZGC once mapped its heap three times. Such views share their bytes in the core too. */
static void find_views(hs_probe *p, hs_snapshot_plan *plan) {
    HS_AUTO_MAP hs_map views = {0};
    HS_EACH (mapping, plan) {
        uint64_t key[] = {mapping->device, mapping->inode, mapping->file_offset,
                          mapping->end - mapping->start};
        void **known = mapping->shared && mapping->stored
                           ? hs_map_place(&views, hs_hash(key, sizeof key), &p->error)
                           : NULL;
        mapping->first_view = known ? *known : NULL;
        if (known && !*known)
            *known = mapping;
    }
}

static hs_snapshot_plan read_mappings(hs_probe *p, const char *name) {
    hs_snapshot_plan plan = {0};
    FILE *smaps = fdopen(hs_open_proc(p, name), "r");
    if (!smaps) {
        hs_explain_denial(p->target->pid, errno, &p->error);
        return plan;
    }
    HS_AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, smaps) > 0 && hs_ok(p);) {
        line[strcspn(line, "\n")] = 0;
        if (line[0] < 'A' || line[0] > 'Z')
            add_mapping(p, &plan, line);
        else if (plan.count)
            add_detail(&plan.items[plan.count - 1], line);
    }
    fclose(smaps);
    return plan;
}

static bool meets_undumpable(const hs_snapshot_plan *other, const hs_planned_mapping *mapping) {
    const hs_planned_mapping *last = HS_FLOOR(other, mapping->end - 1);
    for (size_t i = last ? (size_t)(last - other->items) + 1 : 0;
         i-- > 0 && other->items[i].end > mapping->start;)
        if (other->items[i].undumpable)
            return true;
    return false;
}

/* False if what is kept of some mapping cannot be told so. */
static bool recall_details(hs_snapshot_plan *plan, const hs_snapshot_plan *earlier) {
    HS_EACH (mapping, plan) {
        const hs_planned_mapping *before = HS_FLOOR(earlier, mapping->start);
        bool is_same = before && before->start == mapping->start && before->end == mapping->end &&
                       before->inode == mapping->inode &&
                       before->permissions == mapping->permissions;
        bool may_be_written = !mapping->shared && mapping->permissions & PF_W;
        if (!is_same && (mapping->path[0] || meets_undumpable(earlier, mapping)))
            return false;
        if (mapping->path[0] && may_be_written && !before->modified &&
            mapping->end - mapping->start > LARGEST_SHARED_FILE)
            return false;
        mapping->modified |= may_be_written || (is_same && before->modified);
        mapping->undumpable = is_same && before->undumpable;
        mapping->populated = true;
    }
    return true;
}

void hs_drop_undumpable(hs_probe *p, hs_snapshot_plan *plan) {
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(p->session);
    hs_snapshot_plan now = read_mappings(&own, "smaps"); /* empty if the process has ended */
    HS_EACH (mapping, plan) {
        const hs_planned_mapping *same = HS_FLOOR(&now, mapping->start);
        if (same && same->undumpable && same->end >= mapping->end) {
            mapping->stored = 0;
            mapping->keeping = HS_KEEP_NOTHING;
        }
    }
}

hs_snapshot_plan hs_plan_snapshot(hs_probe *p, const hs_snapshot_plan *earlier) {
    hs_snapshot_plan plan = read_mappings(p, earlier ? "maps" : "smaps");
    if (earlier && !recall_details(&plan, earlier))
        plan = read_mappings(p, "smaps");
    char filter[32];
    hs_read_proc(p, "coredump_filter", filter, sizeof filter);
    HS_EACH (mapping, &plan) {
        mapping->stored = bytes_to_keep(p, mapping, strtoull(filter, NULL, 16));
        bool anonymous = !mapping->path[0] && !mapping->shared;
        if (mapping->stored && mapping->keeping == HS_KEEP_NOTHING)
            mapping->keeping = anonymous ? HS_KEEP_TOUCHED : HS_KEEP_ALL;
    }
    find_views(p, &plan);
    return plan;
}
