#include "threads/termination.h"

#include "base/text.h"
#include "cpu/faults.h"
#include "frames/cfi.h"
#include "frames/fatal_signal.h"
#include "frames/lookahead.h"
#include "layout/lookup.h"
#include "target/permissions.h"
#include "vm/crash.h"
#include "vm/info.h"
#include "vm/objects.h"
#include "vm/os_threads.h"

/* How far beyond the end of its stack one native frame may reach. */
enum { LARGEST_FRAME = 1 << 20 };

/* A signal, and what the thread was doing when it came. */
typedef struct {
    hs_siginfo info;
    hs_cpu cpu;
    hs_operation operation;
    hs_page_fault page_fault;
} interruption;

static hs_operation operation_at(hs_probe *p, const hs_cpu *cpu) {
    hs_memory memory = hs_memory_of(p);
    return p->target->architecture->faults->operation_at(&memory, cpu);
}

/* The kernel leaves the siginfo out for a handler that signal() installed. */
static bool read_signal_frame(hs_probe *p, uint64_t sp, interruption *out) {
    const hs_architecture *architecture = p->target->architecture;
    hs_memory memory = hs_memory_of(p);
    bool is_fault = hs_read_fault_signal(p, sp, &out->info);
    out->cpu = hs_cpu_from_signal_frame(p, sp);
    if (hs_forget(p))
        return is_fault;
    out->operation = operation_at(p, &out->cpu);
    out->page_fault = architecture->faults->page_fault(
        &memory, sp + architecture->kernel.ucontext_in_signal_frame +
                     architecture->kernel.mcontext_in_ucontext);
    uint64_t address = out->page_fault.address;
    if (is_fault || !out->page_fault.is_known || !out->operation.has_address ||
        out->operation.address != address || hs_is_writable(p->target, address))
        return is_fault;
    out->info = (hs_siginfo){SIGSEGV, .address = address};
    out->info.code = hs_target_segment(p->target, address) ? SEGV_ACCERR : SEGV_MAPERR;
    return true;
}

/* The oldest signal on the stack that is not routine. Later ones arose while it was reported. */
static interruption find_first_signal(hs_probe *p, const hs_os_thread *thread,
                                      hs_termination *out) {
    if (!out->thread)
        return (interruption){p->target->siginfo};
    for (size_t i = out->thread->frames.count; i-- > 0;) {
        const hs_mixed_frame *frame = &out->thread->frames.items[i];
        interruption found = {0};
        if (hs_equal(frame->kind, "signal") && read_signal_frame(p, frame->sp, &found)) {
            out->first_frame = i + 1;
            return found;
        }
    }
    hs_cpu cpu = hs_cpu_of_thread(p, thread);
    return (interruption){p->target->siginfo, cpu, operation_at(p, &cpu)};
}

static bool has_stack_above(const hs_target *target, uint64_t sp) {
    HS_EACH (segment, &target->segments)
        if (segment->permissions & PF_W && segment->end > sp &&
            segment->start <= sp + LARGEST_FRAME)
            return true;
    return false;
}

/* With no room for the handler's frame, the kernel raises a SIGSEGV that has no address. Where
 * the handler did run, HotSpot has opened its guard pages, so they are told by their place. */
static bool is_stack_overflow(hs_probe *p, const hs_siginfo *info, const hs_termination *out,
                              uint64_t sp) {
    if (info->number != SIGSEGV || !has_stack_above(p->target, sp))
        return false;
    uint64_t signal_frame = p->target->architecture->kernel.largest_signal_frame;
    if (info->code == SI_KERNEL)
        return !out->first_frame &&
               (!hs_is_writable(p->target, sp) || !hs_is_writable(p->target, sp - signal_frame));
    uint64_t address = info->address;
    if (out->thread->is_java_thread && hs_is_in_stack(p, out->thread->address, address))
        return true;
    return address + signal_frame - sp < LARGEST_FRAME && !hs_is_writable(p->target, sp - HS_WORD);
}

/* One large frame, as of a variable-length array, takes the stack pointer past the guard pages.
 * Either it lands on no memory, or the fault lies among the thread's own frames. */
static bool has_left_stack(hs_probe *p, const hs_siginfo *info, const hs_termination *out) {
    const hs_mixed_frame *frames = out->thread->frames.items;
    uint64_t sp = frames[out->first_frame].sp;
    bool has_address = info->code != SI_KERNEL;
    if (info->number != SIGSEGV || (!has_address && hs_is_writable(p->target, sp - HS_WORD)))
        return false;
    for (size_t i = out->first_frame + 1; i < out->thread->frames.count; i++) {
        uint64_t above = frames[i].sp;
        if (!frames[i - 1].native || above < sp || above - sp > INT32_MAX)
            break;
        if (hs_is_writable(p->target, above) &&
            (!has_address || (info->address + HS_READ_GRANULE > sp && info->address < above)))
            return true;
    }
    return false;
}

static void describe_address(hs_probe *p, uint64_t address, hs_termination *out) {
    const hs_target *target = p->target;
    out->has_address = true;
    out->fault_address = address;
    out->is_canonical = target->architecture->faults->is_canonical(address);
    /* The signal's code outranks the core: the VM's error report may have mapped something there.
     */
    if (out->signal != SIGSEGV || out->code != SEGV_MAPERR) {
        const hs_file_mapping *file = hs_target_file(target, address);
        const hs_segment *segment = hs_target_segment(target, address);
        out->is_mapped = file || segment;
        out->permissions = segment ? segment->permissions : 0;
        out->fault_file = file ? hs_format(p, "%s", file->path) : NULL;
        out->fault_offset = file ? file->file_offset + (address - file->start) : 0;
    }
    uint64_t page = address - address % target->page_size;
    const hs_segment *before = hs_target_segment(target, page - 1);
    if (before && before->end == page && before->permissions & (PF_R | PF_W)) {
        out->preceding_start = before->start;
        out->preceding_end = before->end;
    }
}

static void describe_fault(hs_probe *p, const interruption *at, hs_termination *out) {
    const hs_siginfo *info = &at->info;
    const hs_operation *operation = &at->operation;
    const hs_architecture *architecture = p->target->architecture;
    bool is_access = info->number == SIGSEGV || info->number == SIGBUS;
    out->is_fault = true;
    out->instruction = operation->kind;
    if (is_access && info->code != SI_KERNEL)
        describe_address(p, info->address, out);
    if (!out->thread || out->first_frame >= out->thread->frames.count)
        return;
    for (unsigned i = 0; i < architecture->registers.count; i++)
        HS_PUSH(p, &out->registers, at->cpu.registers[i]);
    const hs_mixed_frame *frame = &out->thread->frames.items[out->first_frame];
    bool is_fetch = info->number == SIGSEGV && out->has_address && info->address == frame->pc;
    out->is_stack_overflow =
        !is_fetch && (is_stack_overflow(p, info, out, frame->sp) || has_left_stack(p, info, out));
    out->is_bad_jump = is_fetch;
    if (is_access && !out->has_address && !out->is_stack_overflow && operation->has_address &&
        !(operation->is_jump && architecture->faults->is_canonical(operation->address)))
        describe_address(p, operation->address, out);
    if (!out->has_address)
        return;
    if (is_fetch || (operation->is_jump && operation->address == out->fault_address))
        out->access = "execute";
    else if (at->page_fault.is_known && at->page_fault.address == out->fault_address)
        out->access = at->page_fault.is_write ? "write" : "read";
    /* A string instruction has two addresses, and a wide one may fault in its second page. */
    if (!is_fetch && operation->has_address &&
        out->fault_address - operation->address < HS_READ_GRANULE) {
        out->base_name = operation->base_name;
        out->base = operation->base;
    }
}

static const char *throwable_name(hs_probe *p, uint64_t object) {
    uint64_t klass = object ? hs_class_of(p, object) : 0;
    bool is_throwable = klass && hs_is_subclass(p, klass, hs_find_class(p, "java.lang.Throwable"));
    const char *name = is_throwable ? hs_class_name(p, klass) : NULL;
    return hs_forget(p) ? NULL : name;
}

/* A JNI function sets the pending exception aside while it runs, in a WeakPreserveExceptionMark
 * (utilities/preserveException.hpp) in its frame: the thread, and then a Handle. */
static const char *preserved_exception(hs_probe *p, const hs_backtrace *trace) {
    const hs_mixed_frame *frames = trace->frames.items;
    for (size_t i = 0; i + 1 < trace->frames.count && !frames[i].java; i++) {
        const hs_location *at = frames[i].native;
        if (!at || !at->function || !hs_starts_with(at->function, "jni_"))
            continue;
        uint64_t end = hs_min(frames[i + 1].sp, frames[i].sp + HS_READ_GRANULE);
        for (uint64_t slot = frames[i].sp; slot < end; slot += HS_WORD) {
            uint64_t handle =
                hs_peek_word(p, slot) == trace->address ? hs_peek_word(p, slot + HS_WORD) : 0;
            const char *name = handle ? throwable_name(p, hs_peek_word(p, handle)) : NULL;
            if (name)
                return name;
        }
    }
    return NULL;
}

static void read_vm_thread(hs_probe *p, const hs_backtrace *trace, hs_termination *out) {
    size_t known_problems = p->problems.count;
    out->stack_size = hs_get(p, hs_at(trace->address, "JavaThread"), "_stack_size");
    if (!hs_forget(p) && trace->is_java_thread)
        out->pending_exception = preserved_exception(p, trace);
    p->problems.count = known_problems; /* it was only a guess */
}

static void read_crashed_thread(hs_probe *p, const hs_os_thread *thread, bool with_names,
                                hs_termination *out) {
    hs_backtraces traces = {0};
    hs_read_backtraces(
        p, &(hs_backtrace_options){.os_id = thread->tid, .without_symbols = !with_names}, &traces);
    out->thread = traces.threads.count ? traces.threads.items : NULL;
    if (out->thread && out->thread->address)
        read_vm_thread(p, out->thread, out);
    if (!with_names)
        return;
    out->jni_message = hs_jni_fatal_message(p, thread);
    out->abort_message = hs_glibc_abort_message(p);
    hs_cxx_exception exception = hs_current_cxx_exception(p, thread);
    out->exception_type = exception.type;
    out->exception_message = exception.message;
}

static void read_termination(hs_probe *p, bool with_names, hs_termination *out) {
    out->sender_pid = out->sender_uid = HS_UNKNOWN;
    const hs_os_thread *thread = hs_crashed_os_thread(p);
    if (thread)
        read_crashed_thread(p, thread, with_names, out);
    interruption first = find_first_signal(p, thread, out);
    hs_siginfo info = first.info;
    bool has_failed = hs_has_failed(p), is_own = hs_is_own_signal(p->target, &info);
    /* The VM reports a SIGSEGV that was sent to it as it does a fault. */
    bool is_fatal = out->first_frame || (!has_failed && p->target->has_ended);
    if (info.number && is_fatal && !is_own)
        out->ended_by = "outside";
    else if (has_failed || hs_ended_itself(p))
        out->ended_by = "itself";
    out->signal = out->first_frame ? info.number : p->target->signal;
    out->has_code = info.number && info.number == out->signal;
    out->code = info.code;
    if (out->ended_by && is_fatal && hs_is_sent(&info)) {
        out->sender_pid = (uint32_t)info.sender.pid;
        out->sender_uid = info.sender.uid;
    }
    if (out->ended_by && hs_is_fault(&info))
        describe_fault(p, &first, out);
}

void hs_read_termination(hs_probe *p, hs_termination *out) {
    /* Whichever thread took a signal from outside has no part in it, so nothing needs a name. Only
     * its stack can show that the signal was not the first. */
    const hs_siginfo *last = &p->target->siginfo;
    if (hs_is_sent(last) && !hs_is_own_signal(p->target, last)) {
        size_t known_problems = p->problems.count;
        read_termination(p, false, out);
        if (!hs_ok(p) || hs_equal(out->ended_by, "outside"))
            return;
        p->problems.count = known_problems;
        *out = (hs_termination){0};
    }
    read_termination(p, true, out);
}
