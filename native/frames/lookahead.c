#include "frames/lookahead.h"

#include <string.h>

enum { MAX_STORES = 40, MAX_FORKS = 64, MAX_STEPS = 50000 };

// clang-format off
enum {
    PUSH = 0x50, POP = 0x58, PUSH_LONG = 0x68, PUSH_SHORT = 0x6a, BRANCH_SHORT = 0x70,
    ARITHMETIC_LONG = 0x81, ARITHMETIC_SHORT = 0x83, STORE = 0x89, LOAD = 0x8b, LEA = 0x8d,
    POP_MEMORY = 0x8f, PUSH_FLAGS = 0x9c, POP_FLAGS = 0x9d, RETURN = 0xc3, LEAVE = 0xc9,
    BREAKPOINT = 0xcc, CALL = 0xe8, JUMP = 0xe9, JUMP_SHORT = 0xeb, HALT = 0xf4, INDIRECT = 0xff,
    UNDEFINED = HS_TWO_BYTE | 0x0b, BRANCH = HS_TWO_BYTE | 0x80,
    /* In ModRM's register field. */
    ADD = 0, AND = 4, SUBTRACT = 5, CALL_THROUGH = 2, JUMP_THROUGH = 4, PUSH_THROUGH = 6,
    /* Opcodes below this are arithmetic on two operands, in groups of eight. */
    END_OF_ARITHMETIC = 0x38,
};
// clang-format on

typedef struct {
    hs_cpu cpu;
    /* What this path would have written to the stack. */
    struct {
        uint64_t address, value;
    } stores[MAX_STORES];
    size_t store_count;
} path;

typedef struct {
    hs_frames *cx;
    const hs_blob *blob;
    hs_map seen;
    path forks[MAX_FORKS];
    size_t fork_count;
    hs_callers sure, likely;
} search;

uint64_t hs_peek_word(hs_probe *p, uint64_t address) {
    uint64_t value;
    return hs_target_read(p->target, address, &value, sizeof value, &(hs_error){0}) ? value : 0;
}

bool hs_instruction_at(hs_probe *p, uint64_t pc, hs_instruction *out) {
    uint64_t bytes[] = {hs_peek_word(p, pc), hs_peek_word(p, pc + HS_WORD)};
    return bytes[0] && hs_decode_instruction((const uint8_t *)bytes, sizeof bytes, out);
}

static bool is_indirect(const hs_instruction *in, unsigned operation) {
    return in->opcode == INDIRECT && (in->reg & 7) == operation;
}

static bool is_call(const hs_instruction *in) {
    return in->opcode == CALL || is_indirect(in, CALL_THROUGH);
}

bool hs_follows_call(hs_probe *p, uint64_t pc) {
    hs_instruction in;
    for (unsigned length = 2; length <= HS_WORD; length++)
        if (hs_instruction_at(p, pc - length, &in) && in.length == length && is_call(&in))
            return true;
    return false;
}

static uint64_t load(const search *s, const path *at, uint64_t address) {
    for (size_t i = 0; i < at->store_count; i++)
        if (at->stores[i].address == address)
            return at->stores[i].value;
    return hs_peek_word(s->cx->p, address);
}

/* The first stores are a prologue's and matter most, so later ones give way. */
static void store(path *at, uint64_t address, uint64_t value) {
    size_t i = 0;
    while (i < at->store_count && i < MAX_STORES - 1 && at->stores[i].address != address)
        i++;
    at->stores[i].address = address;
    at->stores[i].value = value;
    at->store_count = hs_max(at->store_count, i + 1);
}

static void push(path *at, uint64_t value) {
    store(at, at->cpu.registers[HS_RSP] -= HS_WORD, value);
}

static uint64_t pop(const search *s, path *at) {
    return load(s, at, (at->cpu.registers[HS_RSP] += HS_WORD) - HS_WORD);
}

static uint64_t operand_address(const path *at, const hs_instruction *in) {
    const uint64_t *registers = at->cpu.registers;
    return (in->base == HS_NO_REGISTER ? 0 : registers[in->base]) +
           (in->index == HS_NO_REGISTER ? 0 : registers[in->index] * in->scale) +
           (uint64_t)in->displacement;
}

static uint64_t operand(const search *s, const path *at, const hs_instruction *in) {
    return in->in_memory ? load(s, at, operand_address(at, in)) : at->cpu.registers[in->base];
}

static void offer(hs_callers *callers, const hs_cpu *caller) {
    for (size_t i = 0; i < callers->count; i++)
        if (callers->callers[i].pc == caller->pc &&
            callers->callers[i].registers[HS_RSP] == caller->registers[HS_RSP])
            return;
    if (caller->pc && callers->count < HS_MAX_CALLERS)
        callers->callers[callers->count++] = *caller;
}

static void offer_return(const search *s, path at, hs_callers *callers) {
    at.cpu.pc = pop(s, &at);
    offer(callers, &at.cpu);
}

/* The frame is whole, and ends with the saved rbp and the return address. */
static void offer_whole_frame(const search *s, path at, hs_callers *callers) {
    at.cpu.registers[HS_RSP] += s->blob->frame_size - 2 * HS_WORD;
    at.cpu.registers[HS_RBP] = pop(s, &at);
    offer_return(s, at, callers);
}

static void follow_indirect_jump(search *s, path *at, const hs_instruction *in) {
    if (s->blob->method && s->blob->frame_size) { /* a switch */
        offer_whole_frame(s, *at, &s->likely);
    } else if (strstr(s->blob->name, "C2I") && !in->in_memory && in->base == HS_RCX) {
        /* Into the interpreter, with arguments pushed and the caller's own sp in r13. */
        at->cpu.pc = pop(s, at);
        at->cpu.registers[HS_RSP] = at->cpu.registers[HS_R13];
        offer(&s->sure, &at->cpu);
    } else {
        /* A return by a jump, a tail call, or an exception with the throwing pc in rdx. */
        hs_cpu caller = at->cpu;
        caller.pc = in->in_memory ? 0 : at->cpu.registers[in->base];
        offer(&s->likely, &caller);
        offer_return(s, *at, &s->likely);
        caller.pc = at->cpu.registers[HS_RDX];
        offer(&s->likely, &caller);
    }
}

static void compute(const search *s, path *at, const hs_instruction *in) {
    uint64_t *registers = at->cpu.registers;
    unsigned operation = in->reg & 7;
    if (in->opcode == LOAD) {
        registers[in->reg] = operand(s, at, in);
    } else if (in->opcode == LEA) {
        registers[in->reg] = operand_address(at, in);
    } else if (in->opcode == STORE && !in->in_memory) {
        registers[in->base] = registers[in->reg];
    } else if (in->opcode == STORE && in->base == HS_RSP) {
        store(at, operand_address(at, in), registers[in->reg]);
    } else if ((in->opcode == ARITHMETIC_LONG || in->opcode == ARITHMETIC_SHORT) &&
               !in->in_memory) {
        uint64_t *target = &registers[in->base], value = (uint64_t)in->immediate;
        *target = operation == ADD        ? *target + value
                  : operation == SUBTRACT ? *target - value
                  : operation == AND      ? *target & value
                                          : *target;
    } else if (in->opcode < END_OF_ARITHMETIC && in->opcode % 8 == 3 && in->reg == HS_RSP) {
        registers[HS_RSP] = 0; /* moved by an amount that is not tracked */
    }
}

static void move_stack(const search *s, path *at, const hs_instruction *in) {
    uint64_t *registers = at->cpu.registers;
    if ((in->opcode & ~7U) == PUSH) {
        push(at, registers[in->reg]);
    } else if ((in->opcode & ~7U) == POP) {
        uint64_t value = pop(s, at);
        registers[in->reg] = value;
    } else if (in->opcode == PUSH_LONG || in->opcode == PUSH_SHORT || in->opcode == PUSH_FLAGS) {
        push(at, (uint64_t)in->immediate);
    } else if (is_indirect(in, PUSH_THROUGH)) {
        push(at, operand(s, at, in));
    } else if (in->opcode == POP_MEMORY || in->opcode == POP_FLAGS) {
        pop(s, at);
    } else if (in->opcode == LEAVE) {
        registers[HS_RSP] = registers[HS_RBP];
        registers[HS_RBP] = pop(s, at);
    } else if (in->wide) {
        compute(s, at, in);
    }
}

/* False where the path ends. */
static bool step(search *s, path *at) {
    hs_probe *p = s->cx->p;
    hs_instruction in;
    uint64_t pc = at->cpu.pc;
    if (pc < s->blob->code_start || pc >= s->blob->code_end) { /* a tail call */
        offer_return(s, *at, &s->likely);
        return false;
    }
    if (at->cpu.registers[HS_RSP] < HS_PAGE || hs_map_get(&s->seen, pc) ||
        !hs_map_put(&s->seen, pc, s, &p->error) || !hs_instruction_at(p, pc, &in))
        return false;
    at->cpu.pc += in.length;
    if (in.opcode == RETURN) {
        offer_return(s, *at, &s->sure);
        return false;
    }
    if (is_indirect(&in, JUMP_THROUGH)) {
        follow_indirect_jump(s, at, &in);
        return false;
    }
    if (is_call(&in) && s->blob->frame_size) {
        const hs_site *site = hs_site_at(s->cx, at->cpu.pc);
        if (site && site->is_safepoint) {
            offer_whole_frame(s, *at, &s->sure);
            return false;
        }
    } else if (in.opcode == JUMP || in.opcode == JUMP_SHORT) {
        at->cpu.pc += (uint64_t)in.immediate;
    } else if ((in.opcode & ~15U) == BRANCH_SHORT || (in.opcode & ~15U) == BRANCH) {
        if (s->fork_count < MAX_FORKS) {
            s->forks[s->fork_count] = *at;
            s->forks[s->fork_count++].cpu.pc += (uint64_t)in.immediate;
        }
    } else {
        move_stack(s, at, &in);
    }
    return in.opcode != HALT && in.opcode != BREAKPOINT && in.opcode != UNDEFINED;
}

hs_callers hs_look_ahead(hs_frames *cx, const hs_blob *blob, const hs_cpu *cpu) {
    HS_AUTO_FREE search *s = calloc(1, sizeof *s);
    if (!s) {
        hs_error_no_memory(&cx->p->error);
        return (hs_callers){0};
    }
    s->cx = cx;
    s->blob = blob;
    s->forks[s->fork_count++].cpu = *cpu;
    while (s->fork_count && !s->sure.count && hs_ok(cx->p))
        for (path at = s->forks[--s->fork_count]; s->seen.count < MAX_STEPS && step(s, &at);)
            ;
    hs_map_free(&s->seen);
    /* A loop that never ends leads nowhere, but it runs in a whole frame. */
    if (blob->method && !s->sure.count && cpu->pc >= blob->frame_complete)
        offer_whole_frame(s, (path){.cpu = *cpu}, &s->likely);
    for (size_t i = 0; i < s->likely.count; i++)
        offer(&s->sure, &s->likely.callers[i]);
    return s->sure;
}
