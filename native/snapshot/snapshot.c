#include "snapshot/snapshot.h"

#include "base/sparse.h"
#include "cpu/architecture.h"
#include "snapshot/notes.h"
#include "target/copy.h"

enum { PAGES_AT_ONCE = 128, PAGEMAP_AT_ONCE = 4096 };
/* In an entry of /proc/PID/pagemap: the page is in memory or in swap. */
static const uint64_t PAGE_EXISTS = UINT64_C(3) << 62;

typedef struct {
    hs_probe *p;
    int fd, pagemap;
    const char *name;
    unsigned char *buffer;
} writer;

static bool cannot_write(const writer *out) {
    return hs_fail(out->p, HS_BAD_INPUT, "cannot write %s: %s", out->name, strerror(errno));
}

/* Copy the bytes from `from` to `to` of the mapping. Gives where the first unreadable page is. */
static uint64_t copy(writer *out, const hs_planned_mapping *mapping, uint64_t from, uint64_t to) {
    hs_probe *p = out->p;
    uint64_t page_size = p->target->page_size;
    while (from < to && hs_ok(p) && hs_progress(p, "Writing the snapshot", 0, 0)) {
        hs_error fault = {0};
        uint64_t address = mapping->start + from,
                 size = hs_min(to - from, PAGES_AT_ONCE * page_size);
        const unsigned char *bytes = hs_target_view(p->target, address, size, out->buffer, &fault);
        if (!bytes) {
            bytes = out->buffer;
            if (fault.status != HS_UNREADABLE) {
                p->error = fault;
                break;
            }
            size = (fault.address - address) / page_size * page_size;
            to = from + size;
        }
        if (!hs_write_sparse(out->fd, bytes, size, mapping->core_offset + from))
            cannot_write(out);
        from += size;
    }
    return from;
}

/* An anonymous page that exists and cannot be read is a guard, which holds nothing. */
static void copy_past_guards(writer *out, const hs_planned_mapping *mapping, uint64_t from,
                             uint64_t to) {
    while (from < to && hs_ok(out->p))
        from = copy(out, mapping, from, to) + out->p->target->page_size;
}

static void copy_touched(writer *out, const hs_planned_mapping *mapping) {
    uint64_t page_size = hs_host_page_size();
    uint64_t entries[PAGEMAP_AT_ONCE], pages = mapping->stored / page_size;
    for (uint64_t first = 0; first < pages && hs_ok(out->p); first += PAGEMAP_AT_ONCE) {
        size_t count = hs_min(PAGEMAP_AT_ONCE, pages - first), size = count * sizeof *entries;
        off_t offset = (off_t)((mapping->start / page_size + first) * sizeof *entries);
        if (pread(out->pagemap, entries, size, offset) != (ssize_t)size)
            memset(entries, 0xff, size); /* some sandboxes have no pagemap */
        for (size_t from = 0, to; from < count; from = to + 1) {
            for (to = from; to < count && entries[to] & PAGE_EXISTS;)
                to++;
            copy_past_guards(out, mapping, (first + from) * page_size, (first + to) * page_size);
        }
    }
}

static void copy_extents(writer *out, const hs_planned_mapping *mapping) {
    uint64_t end = mapping->start + mapping->stored;
    for (uint64_t at = mapping->start, next; at < end && hs_ok(out->p); at = next) {
        const hs_copy_extent *extent = hs_extent_at(out->p->target->copy, at);
        next = extent ? hs_min(extent->end, end) : end;
        if (!extent || extent->bytes)
            copy(out, mapping, at - mapping->start, next - mapping->start);
    }
}

/* Gives the end of the file. */
static uint64_t copy_memory(writer *out, hs_snapshot_plan *plan, uint64_t offset) {
    HS_EACH (mapping, plan) {
        const hs_planned_mapping *first = mapping->first_view;
        mapping->core_offset = first ? first->core_offset : offset;
        if (first) {
            mapping->stored = first->stored;
            continue;
        }
        if (mapping->keeping == HS_KEEP_TOUCHED && mapping->populated)
            (hs_is_copied(out->p->target) ? copy_extents : copy_touched)(out, mapping);
        /* What lies past the end of a mapped file is absent, not zero. */
        if (mapping->keeping == HS_KEEP_ALL)
            mapping->stored = copy(out, mapping, 0, mapping->stored);
        offset += mapping->stored;
    }
    return offset;
}

/* The file's header, then a section header for a count that is too large for it, then the table. */
typedef struct {
    Elf64_Ehdr file;
    Elf64_Shdr overflow;
    Elf64_Phdr segments[];
} headers;

static void describe_file(headers *head, size_t count, uint16_t machine) {
    head->file = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_phoff = offsetof(headers, segments),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = (uint16_t)hs_min(count, PN_XNUM)};
    if (count < PN_XNUM)
        return;
    head->file.e_shoff = offsetof(headers, overflow);
    head->file.e_shentsize = sizeof(Elf64_Shdr);
    head->file.e_shnum = 1;
    head->overflow = (Elf64_Shdr){.sh_size = 1, .sh_info = (uint32_t)count};
}

static void write_core(writer *out, hs_snapshot_plan *plan, const char *notes, size_t notes_size) {
    size_t count = plan->count + 1, size = sizeof(headers) + count * sizeof(Elf64_Phdr);
    headers *head = hs_alloc(out->p, 1, size);
    uint64_t end =
        copy_memory(out, plan, hs_align_up(size + notes_size, out->p->target->page_size));
    if (!hs_ok(out->p))
        return;
    describe_file(head, count, out->p->target->architecture->elf_machine);
    Elf64_Phdr *next = head->segments;
    *next++ =
        (Elf64_Phdr){.p_type = PT_NOTE, .p_offset = size, .p_filesz = notes_size, .p_align = 4};
    HS_EACH (mapping, plan)
        *next++ = (Elf64_Phdr){.p_type = PT_LOAD,
                               .p_flags = mapping->permissions,
                               .p_offset = mapping->core_offset,
                               .p_vaddr = mapping->start,
                               .p_filesz = mapping->stored,
                               .p_memsz = mapping->end - mapping->start,
                               .p_align = out->p->target->page_size};
    if (!hs_write_at(out->fd, head, size, 0) || !hs_write_at(out->fd, notes, notes_size, size) ||
        ftruncate(out->fd, (off_t)end) != 0)
        cannot_write(out);
}

void hs_write_snapshot(hs_probe *p, int fd, const char *name) {
    if (p->target->kind != HS_PROCESS) {
        hs_fail(p, HS_BAD_INPUT, "a snapshot needs a live process on this machine. Give --pid PID");
        return;
    }
    if (!hs_target_need(p->target, HS_CORE_CONTENT, &p->error))
        return;
    struct hs_core_content *content =
        hs_is_copied(p->target) ? p->target->copy->core_content : hs_read_core_content(p, NULL);
    if (content && hs_is_copied(p->target))
        hs_drop_undumpable(p, &content->plan);
    HS_AUTO_CLOSE int pagemap = hs_open_proc(p, "pagemap");
    writer out = {p, fd, pagemap, name, hs_alloc(p, PAGES_AT_ONCE, p->target->page_size)};
    if (content && hs_ok(p) && (ftruncate(fd, 0) == 0 || cannot_write(&out)))
        write_core(&out, &content->plan, content->notes, content->notes_size);
}
