#include "frames/interpreter.h"

#include <inttypes.h>
#include <string.h>

enum {
    LONGEST_EPILOGUE = 160,
    LONGEST_CODELET = 1 << 16,
    FARTHEST_RELATIVE = 1 << 24,
    LEAVE = 0xc9,
    POP = 0x58,
    INDIRECT = 0xff,
    JUMP_THROUGH = 4,
};

uint64_t hs_frame_pointer(hs_probe *p, uint64_t fp, int64_t slot) {
    /* Frames in the heap, and more slots with each release, count words from fp. */
    uint64_t value = hs_u64(p, fp + (uint64_t)slot);
    return value && value + FARTHEST_RELATIVE < 2 * FARTHEST_RELATIVE ? fp + value * HS_WORD
                                                                      : value;
}

bool hs_describe_interpreted_frame(hs_frames *cx, hs_frame *frame) {
    hs_probe *p = cx->p;
    const hs_frame_layout *at = &cx->layout;
    uint64_t fp = frame->fp;
    if (fp % HS_WORD || fp + (uint64_t)at->monitors < frame->sp)
        return hs_corrupt(p, fp, "there is no interpreted frame at 0x%" PRIx64, fp);
    const hs_method *method = hs_method_at(cx, hs_u64(p, fp + (uint64_t)at->method));
    if (!method)
        return false;
    /* Old collectors turn the pointer into an index while they run. */
    uint64_t bcp = hs_u64(p, fp + (uint64_t)at->bcp);
    uint64_t bci = method->is_native ? 0 : bcp < method->code ? bcp : bcp - method->code;
    if ((bci && bci >= method->code_size) ||
        hs_u64(p, fp + (uint64_t)at->pool_cache) != method->pool_cache)
        return hs_corrupt(p, fp, "the interpreted frame at 0x%" PRIx64 " does not fit its method",
                          fp);
    frame->kind = HS_FRAME_INTERPRETED;
    frame->method = method;
    frame->bci = (int32_t)bci;
    return hs_ok(p);
}

static bool named(const hs_codelet *codelet, const char *part) {
    return codelet && strstr(codelet->name, part);
}

bool hs_is_interpreter_return(hs_frames *cx, uint64_t pc) {
    const hs_codelet *codelet = hs_codelet_at(cx, pc);
    return named(codelet, "return entry") || named(codelet, "deoptimization entry");
}

void hs_refine_bci(hs_frames *cx, hs_frame *frame, const hs_cpu *cpu) {
    uint64_t bci = cpu->registers[HS_R13] - frame->method->code;
    /* Around a call, r13 is put to other uses or is still the callee's. */
    bool calling = hs_u64(cx->p, frame->fp + (uint64_t)cx->layout.last_sp) ||
                   hs_is_interpreter_return(cx, cpu->pc) ||
                   named(hs_codelet_at(cx, cpu->pc), "exception handling");
    if (!calling && bci < frame->method->code_size)
        frame->bci = (int32_t)bci;
}

/* Every way out is `leave; pop; mov rsp`, and soon after that an indirect jump. */
static bool leaves_before(hs_probe *p, uint64_t start, uint64_t pc) {
    hs_instruction pop, move, in;
    if ((uint8_t)hs_peek_word(p, start) != LEAVE || !hs_instruction_at(p, start + 1, &pop) ||
        (pop.opcode & ~7U) != POP || !hs_instruction_at(p, start + 1 + pop.length, &move) ||
        !move.wide || move.in_memory || (move.reg != HS_RSP && move.base != HS_RSP))
        return false;
    uint64_t at = start;
    for (; at < pc && hs_instruction_at(p, at, &in); at += in.length)
        if (in.opcode == INDIRECT && (in.reg & 7) == JUMP_THROUGH)
            return false;
    return at == pc;
}

static bool is_leaving(hs_probe *p, const hs_codelet *codelet, uint64_t pc) {
    for (uint64_t start = hs_max(codelet->start, pc - LONGEST_EPILOGUE); start < pc; start++)
        if (leaves_before(p, start, pc))
            return true;
    return false;
}

/* The address of `push rbp; mov rbp, rsp`; 0 in an intrinsic, which builds no frame. */
static uint64_t find_enter(hs_probe *p, const hs_codelet *codelet) {
    static const char ENTER[] = "\x55\x48\x8b\xec";
    uint64_t size = hs_bounded(p, codelet->end - codelet->start, LONGEST_CODELET, "a codelet");
    const char *code = hs_bytes(p, codelet->start, size);
    const char *found = code ? memmem(code, size, ENTER, strlen(ENTER)) : NULL;
    return found ? codelet->start + (uint64_t)(found - code) : 0;
}

static void add_caller(hs_callers *callers, hs_cpu cpu, uint64_t pc, uint64_t sp, uint64_t fp) {
    cpu.pc = pc;
    cpu.registers[HS_RSP] = sp;
    cpu.registers[HS_RBP] = fp;
    if (callers->count < HS_MAX_CALLERS)
        callers->callers[callers->count++] = cpu;
}

static hs_callers look_ahead_in(hs_frames *cx, const hs_codelet *codelet, const hs_cpu *cpu) {
    hs_blob part = {.name = "", .code_start = codelet->start, .code_end = codelet->end};
    return hs_look_ahead(cx, &part, cpu);
}

bool hs_between_frames(hs_frames *cx, const hs_cpu *cpu, hs_callers *callers) {
    hs_probe *p = cx->p;
    const hs_codelet *codelet = hs_codelet_at(cx, cpu->pc);
    uint64_t sp = cpu->registers[HS_RSP], fp = cpu->registers[HS_RBP];
    uint64_t sender_sp = cpu->registers[HS_R13];
    *callers = (hs_callers){0};
    if (codelet && is_leaving(p, codelet, cpu->pc)) {
        *callers = look_ahead_in(cx, codelet, cpu);
        return true;
    }
    if (!named(codelet, "method entry point"))
        return false;
    uint64_t enter = find_enter(p, codelet);
    if (!enter || cpu->pc <= enter + 1) {
        /* The return address is on the stack, or in rax while the locals are pushed. */
        add_caller(callers, *cpu, hs_peek_word(p, sp + (cpu->pc == enter + 1 ? HS_WORD : 0)),
                   sender_sp, fp);
        add_caller(callers, *cpu, cpu->registers[HS_RAX], sender_sp, fp);
        hs_callers ahead = enter ? (hs_callers){0} : look_ahead_in(cx, codelet, cpu);
        for (size_t i = 0; i < ahead.count; i++)
            add_caller(callers, *cpu, ahead.callers[i].pc, ahead.callers[i].registers[HS_RSP], fp);
        return true;
    }
    if (sp <= fp + (uint64_t)cx->layout.monitors)
        return false;
    add_caller(callers, *cpu, hs_peek_word(p, fp + HS_WORD),
               sp < fp ? hs_peek_word(p, fp + (uint64_t)cx->layout.sender_sp) : sender_sp,
               hs_peek_word(p, fp));
    return true;
}
