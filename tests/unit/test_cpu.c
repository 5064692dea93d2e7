/* The host's own structs are the witnesses for its row. */
#include <elf.h>
#include <string.h>
#include <sys/procfs.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "cpu/notes.h"
#include "cpu/x86.h"
#include "frames/cfi.h"
#include "layout/fit.h"
#include "target/core.h"
#include "units.h"

enum { BASE = 0x100000, TID = 77, PID = 70 };

static struct {
    unsigned char bytes[2048];
    size_t size;
} notes;

static void add_note(uint32_t type, const void *bytes, size_t size) {
    Elf64_Nhdr header = {sizeof "CORE", (uint32_t)size, type};
    unsigned char *at = notes.bytes + notes.size;
    memcpy(at, &header, sizeof header);
    memcpy(at + sizeof header, "CORE\0\0\0", 8);
    memcpy(at + sizeof header + 8, bytes, size);
    notes.size += sizeof header + 8 + hs_align_up(size, 4);
}

/* From a block of just that size, so that ASan sees a read past its end. */
static hs_probe *read_notes(const hs_architecture *architecture, size_t size) {
    hs_probe *p = fake_probe(BASE, NULL, 0);
    HS_AUTO_FREE unsigned char *copy = malloc(hs_max(size, 1));
    memcpy(copy, notes.bytes, size);
    p->target->architecture = architecture;
    hs_read_core_notes(p->target, copy, size, &p->error);
    return p;
}

static hs_target *target_of_notes(void) {
    hs_target *target = read_notes(&hs_x86_64, notes.size)->target;
    notes.size = 0;
    return target;
}

#ifdef __x86_64__
/* Each general register holds one more than its number in instructions. */
static void assert_numbered(const hs_cpu *cpu) {
    ck_assert_uint_eq(cpu->pc, 100);
    for (size_t i = 0; i < 16; i++)
        ck_assert_uint_eq(cpu->registers[i], i + 1);
}

START_TEST(notes_are_read_and_written_as_the_c_library_declares_them) {
    // clang-format off
    struct user_regs_struct registers = {
        .rax = 1, .rcx = 2, .rdx = 3, .rbx = 4, .rsp = 5, .rbp = 6, .rsi = 7, .rdi = 8, .r8 = 9,
        .r9 = 10, .r10 = 11, .r11 = 12, .r12 = 13, .r13 = 14, .r14 = 15, .r15 = 16,
        .rip = 100, .fs_base = 101, .orig_rax = SYS_futex};
    // clang-format on
    static struct elf_prstatus status = {.pr_pid = TID, .pr_cursig = SIGBUS, .pr_fpvalid = 1};
    memcpy(&status.pr_reg, &registers, sizeof registers);
    add_note(NT_PRSTATUS, &status, sizeof status);
    add_note(NT_PRPSINFO, &(struct elf_prpsinfo){.pr_pid = PID}, sizeof(struct elf_prpsinfo));
    hs_probe *p = read_notes(hs_architecture_of(EM_X86_64), notes.size);
    notes.size = 0;
    ck_assert_uint_eq(p->target->threads.count, 1);
    const hs_os_thread *thread = &p->target->threads.items[0];
    ck_assert(thread->tid == TID && p->target->pid == PID && p->target->signal == SIGBUS);
    ck_assert(thread->registers.pc == 100 && thread->registers.sp == 5);
    ck_assert(thread->registers.pthread_id == 101 && thread->registers.system_call == SYS_futex);
    hs_cpu cpu = hs_cpu_of_thread(p, thread);
    assert_numbered(&cpu);

    const hs_linux_facts *kernel = &hs_x86_64.kernel;
    for (size_t i = 0; i < kernel->gregset_words; i++) {
        uint64_t value = thread->registers.gregset.words[i];
        if (value >= 1 && value <= 16)
            ck_assert_str_eq(kernel->gregset_names[i], hs_x86_64.registers.names[value - 1]);
    }
    unsigned char written[HS_MAX_PRSTATUS_BYTES];
    hs_prstatus ours = {TID, SIGBUS, thread->registers.gregset, true};
    ck_assert_uint_eq(hs_format_prstatus(&hs_x86_64, &ours, written), sizeof status);
    ck_assert_mem_eq(written, &status, sizeof status);
    ck_assert_uint_eq(sizeof(hs_prpsinfo), sizeof(struct elf_prpsinfo));
    ck_assert_uint_eq(offsetof(hs_prpsinfo, arguments), offsetof(struct elf_prpsinfo, pr_psargs));
    ck_assert_uint_eq(kernel->fpregset_bytes, sizeof(elf_fpregset_t));
    ck_assert(kernel->mmap == SYS_mmap && kernel->mprotect == SYS_mprotect);
    ck_assert_int_eq(kernel->brk, SYS_brk);
}
END_TEST

START_TEST(a_signal_frame_is_read_as_the_c_library_declares_it) {
    static const int PLACES[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                 REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15};
    ucontext_t context = {.uc_mcontext.gregs[REG_RIP] = 100};
    for (size_t i = 0; i < HS_COUNT(PLACES); i++)
        context.uc_mcontext.gregs[PLACES[i]] = (greg_t)i + 1;
    hs_cpu cpu = hs_cpu_from_signal_frame(fake_probe(BASE, &context, sizeof context), BASE);
    assert_numbered(&cpu);
    ck_assert_uint_eq(hs_x86_64.kernel.siginfo_in_signal_frame,
                      offsetof(ucontext_t, uc_sigmask) + sizeof(uint64_t));
}
END_TEST
#endif

START_TEST(a_short_note_gives_no_thread_whatever_the_gregsets_size) {
    static const unsigned char ZEROS[HS_MAX_PRSTATUS_BYTES + 8];
    hs_architecture wider = hs_x86_64;
    wider.kernel.gregset_words = 34;
    for (size_t size = 0; size <= sizeof ZEROS; size++) {
        notes.size = 0;
        add_note(NT_PRSTATUS, ZEROS, size);
        size_t end = sizeof(Elf64_Nhdr) + 8 + size;
        ck_assert_uint_eq(read_notes(&hs_x86_64, end)->target->threads.count, size >= 336);
        ck_assert_uint_eq(read_notes(&wider, end)->target->threads.count, size >= 392);
        ck_assert_uint_eq(read_notes(&hs_x86_64, end - 1)->target->threads.count, 0);
    }
    notes.size = 0;
    add_note(NT_PRPSINFO, &(hs_prpsinfo){.pid = PID}, sizeof(hs_prpsinfo) - 1);
    ck_assert_int_eq(target_of_notes()->pid, 0);
}
END_TEST

static uint64_t page_size_from(uint64_t in_auxv, uint64_t in_files) {
    uint64_t auxv[] = {AT_UID, 16384, AT_PAGESZ, in_auxv, AT_NULL, 0}, files[] = {0, in_files};
    add_note(NT_AUXV, auxv, sizeof auxv);
    add_note(NT_FILE, files, sizeof files);
    return target_of_notes()->page_size;
}

START_TEST(the_page_size_is_the_cores_own_unless_that_is_impossible) {
    ck_assert_uint_eq(page_size_from(65536, 65536), 65536);
    ck_assert_uint_eq(page_size_from(16384, 1), 16384); /* as gcore writes them */
    ck_assert_uint_eq(page_size_from(0, 16384), 16384);
    static const uint64_t IMPOSSIBLE[] = {0,         1, 2048, 12288, 1 << 17, UINT64_C(1) << 63,
                                          UINT64_MAX};
    for (size_t i = 0; i < HS_COUNT(IMPOSSIBLE); i++)
        ck_assert_uint_eq(page_size_from(IMPOSSIBLE[i], IMPOSSIBLE[i]), 4096);
    uint64_t ended[] = {AT_NULL, 0, AT_PAGESZ, 16384};
    ck_assert_uint_eq(hs_page_size_in_auxv(ended, sizeof ended), 0);
    ck_assert_uint_eq(hs_page_size_in_auxv(ended + 2, 16), 16384);
    ck_assert_uint_eq(hs_page_size_in_auxv(ended + 2, 15), 0);
}
END_TEST

START_TEST(damaged_notes_leave_a_possible_page_size_and_no_more_threads) {
    uint64_t seed = 1, auxv[] = {AT_PAGESZ, 16384}, files[] = {1, 16384, BASE, 2 * BASE, 0, '/'};
    static const unsigned char THREAD[336];
    for (int round = 0; round < 2000; round++) {
        notes.size = 0;
        add_note(NT_AUXV, auxv, sizeof auxv);
        add_note(NT_FILE, files, sizeof files);
        add_note(NT_PRSTATUS, THREAD, sizeof THREAD);
        for (int i = 0; i < 4; i++) {
            size_t at = (next_random(&seed) >> 16) % (notes.size - sizeof THREAD);
            notes.bytes[at] = (unsigned char)(next_random(&seed) >> 16);
        }
        const hs_target *target = target_of_notes();
        ck_assert(target->page_size >= 4096 && 65536 % target->page_size == 0);
        ck_assert(target->threads.count <= 1 && target->files.count <= 1);
    }
}
END_TEST

START_TEST(a_pattern_that_is_cut_short_gives_nothing) {
    /* push %rbp; lea -0x10(%rip), %rax; movzbl 0x123(%rdi), %eax */
    static const uint8_t CODE[] = "\x55\x48\x8d\x05\xf0\xff\xff\xff\x0f\xb6\x87\x23\x01\0\0";
    const hs_code_facts *patterns = &hs_x86_64.code;
    uint64_t returned = 0, loaded = 0, offset = 0;
    for (size_t size = 1; size < sizeof CODE; size++) {
        hs_machine_code code = {CODE, size, BASE}, rest = {CODE + 1, size - 1, BASE + 1};
        ck_assert_int_eq(patterns->returned_address(code, &returned), size >= 8);
        ck_assert_int_eq(patterns->loaded_address(rest, &loaded), size >= 8);
        ck_assert_int_eq(patterns->getter_offset(code, &offset), size >= 15);
    }
    ck_assert(returned == BASE + 8 - 16 && loaded == returned && offset == 0x123);
}
END_TEST

static const char *refusal_of(const char *first_line, const char *architecture) {
    static hs_architecture row;
    hs_probe *p = fake_probe(BASE, NULL, 0);
    row = (hs_architecture){.name = architecture};
    p->target->architecture = &row;
    hs_supply_profile(p, "given", hs_format(p, "%s\nend\n", first_line), false);
    return p->error.message;
}

START_TEST(a_profile_is_taken_only_for_its_own_architecture) {
    ck_assert_str_eq(refusal_of("hsprobe-layout 1", "x86-64"), "");
    ck_assert_str_eq(refusal_of("hsprobe-layout 1 x86-64 \r", "x86-64"), "");
    ck_assert_str_eq(refusal_of("hsprobe-layout 1 # AArch64", "x86-64"), "");
    ck_assert(strstr(refusal_of("hsprobe-layout 1 AArch64", "x86-64"),
                     "given is a profile for AArch64, and this JVM is for x86-64"));
    ck_assert(strstr(refusal_of("hsprobe-layout 1", "AArch64"), "a profile for x86-64"));
}
END_TEST

#ifdef __x86_64__
SUITE(host_cpu, notes_are_read_and_written_as_the_c_library_declares_them,
      a_signal_frame_is_read_as_the_c_library_declares_it)
#endif
SUITE(cpu, a_short_note_gives_no_thread_whatever_the_gregsets_size,
      the_page_size_is_the_cores_own_unless_that_is_impossible,
      damaged_notes_leave_a_possible_page_size_and_no_more_threads,
      a_pattern_that_is_cut_short_gives_nothing, a_profile_is_taken_only_for_its_own_architecture)
