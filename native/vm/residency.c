/* pagemap gives each page, but does not tell one that is shared with a forked child from the
 * kernel's page of zeros, which takes no memory. smaps does, but only for a whole mapping. */
#include "vm/residency.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "target/copy.h"

/* Bits of an entry; see the kernel's admin-guide/mm/pagemap. */
enum { PRESENT = 63, SWAPPED = 62, FILE_PAGE = 61, EXCLUSIVE = 56 };

typedef struct {
    uint64_t certain, shared;
} page_bytes;

static const char *proc_path(hs_probe *p, const char *name) {
    return hs_format(p, "/proc/%d/%s", p->target->living_tid, name);
}

static bool read_areas(hs_residency *r) {
    FILE *smaps = fopen(proc_path(r->probe, "smaps"), "re");
    if (!smaps)
        return false;
    HS_AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, smaps) > 0 && hs_tick(r->probe);) {
        hs_area area = {0};
        uint64_t inode;
        bool is_detail = line[0] >= 'A' && line[0] <= 'Z';
        // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
        if (!is_detail && sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %*s %*s %" SCNu64, &area.start,
                                 &area.end, &inode) == 3) {
            area.is_file = inode != 0;
            HS_PUSH(r->probe, &r->areas, area);
        } else if (r->areas.count && hs_starts_with(line, "Rss:")) {
            r->areas.items[r->areas.count - 1].resident = strtoull(line + strlen("Rss:"), NULL, 10)
                                                          << 10;
        }
    }
    fclose(smaps);
    return true;
}

hs_residency *hs_residency_open(hs_probe *p) {
    hs_residency *r = p->target->kind == HS_PROCESS ? hs_alloc(p, 1, sizeof *r) : NULL;
    if (!r)
        return NULL;
    r->probe = p;
    r->pagemap = open(proc_path(p, "pagemap"), O_RDONLY | O_CLOEXEC);
    if (r->pagemap >= 0 && read_areas(r))
        return r;
    hs_add_problem(p, "resident sizes",
                   hs_format(p, "cannot open its pagemap and smaps: %s", strerror(errno)), 0);
    hs_residency_close(r);
    return NULL;
}

void hs_residency_close(hs_residency *residency) {
    if (residency)
        hs_close_at(&residency->pagemap);
}

/* `end_page` bounds how far to read ahead. */
static uint64_t entry_of(hs_residency *r, uint64_t page, uint64_t end_page) {
    if (page - r->first_page >= r->page_count) {
        size_t size = hs_min(end_page - page, HS_PAGEMAP_BATCH) * sizeof *r->entries;
        ssize_t got = pread(r->pagemap, r->entries, size, (off_t)(page * sizeof *r->entries));
        r->first_page = page;
        r->page_count = got < 0 ? 0 : (size_t)got / sizeof *r->entries;
        if (!r->page_count)
            return hs_fail(r->probe, HS_BAD_INPUT,
                           "cannot read the process's pagemap: it may have ended");
    }
    return r->entries[page - r->first_page];
}

static page_bytes count_pages(hs_residency *r, const hs_area *area, uint64_t start, uint64_t end) {
    page_bytes found = {0};
    uint64_t page_size = hs_host_page_size(), end_page = hs_align_up(end, page_size) / page_size;
    for (uint64_t page = start / page_size; page < end_page && hs_tick(r->probe); page++) {
        uint64_t entry = entry_of(r, page, end_page);
        if (!(entry >> PRESENT))
            continue;
        /* The huge page of zeros passes for a file's. */
        bool is_certain = entry >> FILE_PAGE & 1 ? area->is_file : entry >> EXCLUSIVE & 1;
        *(is_certain ? &found.certain : &found.shared) +=
            hs_min(end, (page + 1) * page_size) - hs_max(start, page * page_size);
    }
    return found;
}

static double shared_part(hs_residency *r, hs_area *area) {
    if (!area->is_counted) {
        page_bytes all = count_pages(r, area, area->start, area->end);
        uint64_t real = hs_min(area->resident - hs_min(area->resident, all.certain), all.shared);
        area->shared_part = all.shared ? (double)real / (double)all.shared : 0;
        area->is_counted = true;
    }
    return area->shared_part;
}

uint64_t hs_resident_bytes(hs_residency *residency, uint64_t start, uint64_t end) {
    uint64_t total = 0;
    hs_area *area = HS_FLOOR(&residency->areas, start);
    for (; area && area < residency->areas.items + residency->areas.count && area->start < end;
         area++) {
        if (area->end <= start)
            continue;
        page_bytes part =
            count_pages(residency, area, hs_max(start, area->start), hs_min(end, area->end));
        total += part.certain;
        if (part.shared)
            total += (uint64_t)((double)part.shared * shared_part(residency, area));
    }
    return total;
}

bool hs_is_populated(hs_residency *residency, uint64_t address) {
    bool is_populated;
    if (hs_copy_tells_populated(residency->probe->target, address, &is_populated))
        return is_populated;
    uint64_t page_size = hs_host_page_size(), page = address / page_size;
    const hs_area *area = HS_FLOOR(&residency->areas, address);
    return area && address < area->end &&
           entry_of(residency, page, area->end / page_size) >> SWAPPED;
}
