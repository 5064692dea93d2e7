#include "snapshot/notes.h"

#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "cpu/notes.h"
#include "target/copy.h"
#include "target/process.h"

/* The types of an architecture's own notes lie in this range, and have another owner. */
enum { FIRST_LINUX_NOTE = 0x100, LAST_LINUX_NOTE = 0xfff };

static void begin_note(FILE *out, uint32_t type, size_t size) {
    static const char OWNERS[2][8] = {"CORE", "LINUX"}; /* with their padding */
    const char *owner = OWNERS[type >= FIRST_LINUX_NOTE && type <= LAST_LINUX_NOTE];
    Elf64_Nhdr header = {(uint32_t)strlen(owner) + 1, (uint32_t)size, type};
    fwrite(&header, sizeof header, 1, out);
    fwrite(owner, sizeof *OWNERS, 1, out);
}

static void end_note(FILE *out, size_t size) { fwrite("\0\0\0", 1, -size % 4, out); }

static void write_note(FILE *out, uint32_t type, const void *bytes, size_t size) {
    begin_note(out, type, size);
    fwrite(bytes, 1, size, out);
    end_note(out, size);
}

static void write_process(hs_probe *p, FILE *out) {
    hs_prpsinfo process = {.state_letter = 'T', .pid = p->target->own_pid};
    hs_read_proc(p, "comm", process.name, sizeof process.name);
    process.name[strcspn(process.name, "\n")] = 0;
    size_t length = hs_read_proc(p, "cmdline", process.arguments, sizeof process.arguments);
    for (size_t i = 0; i + 1 < length; i++)
        if (!process.arguments[i])
            process.arguments[i] = ' ';
    write_note(out, NT_PRPSINFO, &process, sizeof process);

    char auxiliary[HS_READ_GRANULE];
    write_note(out, NT_AUXV, auxiliary, hs_read_proc(p, "auxv", auxiliary, sizeof auxiliary));
}

static void write_thread(const hs_target *target, const hs_os_thread *thread, FILE *out) {
    const hs_linux_facts *kernel = &target->architecture->kernel;
    hs_fpregset floating;
    hs_prstatus status = {.tid = thread->tid,
                          .gregset = thread->registers.gregset,
                          .has_fpregset = !hs_is_rehearsal(target) &&
                                          hs_read_floating_registers(target, thread, &floating)};
    unsigned char note[HS_MAX_PRSTATUS_BYTES];
    write_note(out, NT_PRSTATUS, note, hs_format_prstatus(target->architecture, &status, note));
    if (status.has_fpregset)
        write_note(out, NT_FPREGSET, &floating, kernel->fpregset_bytes);
    if (kernel->thread_pointer_note)
        write_note(out, kernel->thread_pointer_note, &thread->registers.thread_pointer, HS_WORD);
}

static void write_files(const hs_snapshot_plan *plan, uint64_t page_size, FILE *out) {
    uint64_t header[] = {0, page_size};
    size_t size = sizeof header;
    HS_EACH (mapping, plan)
        if (mapping->path[0]) {
            header[0]++;
            size += 3 * sizeof(uint64_t) + strlen(mapping->path) + 1;
        }
    begin_note(out, NT_FILE, size);
    fwrite(header, sizeof header, 1, out);
    HS_EACH (mapping, plan) {
        uint64_t range[] = {mapping->start, mapping->end, mapping->file_offset / page_size};
        if (mapping->path[0])
            fwrite(range, sizeof range, 1, out);
    }
    HS_EACH (mapping, plan)
        if (mapping->path[0])
            fwrite(mapping->path, 1, strlen(mapping->path) + 1, out);
    end_note(out, size);
}

static void write_notes(hs_probe *p, const hs_snapshot_plan *plan, FILE *out) {
    write_process(p, out);
    write_files(plan, p->target->page_size, out);
    HS_EACH (thread, &p->target->threads)
        write_thread(p->target, thread, out);
}

struct hs_core_content *hs_read_core_content(hs_probe *p, const hs_snapshot_plan *earlier) {
    hs_snapshot_plan plan = hs_plan_snapshot(p, earlier);
    HS_AUTO_FREE char *notes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&notes, &size);
    if (stream)
        write_notes(p, &plan, stream);
    if (!stream || fclose(stream) != 0)
        hs_error_no_memory(&p->error);
    struct hs_core_content *content = hs_alloc(p, 1, sizeof *content + size);
    if (!content || !hs_ok(p))
        return NULL;
    *content = (struct hs_core_content){plan, memcpy(content + 1, notes, size), size};
    return content;
}
