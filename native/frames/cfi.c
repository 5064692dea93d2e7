#include "frames/cfi.h"

#include <inttypes.h>
#include <string.h>
#include <ucontext.h>

#include "frames/lookahead.h"

enum { LONGEST_ENTRY = 1 << 16, MAX_REMEMBERED = 8, RETURN_ADDRESS = HS_REGISTERS };

// clang-format off
enum {
    CFA_NOP, CFA_SET_LOC, CFA_ADVANCE_1, CFA_ADVANCE_2, CFA_ADVANCE_4, CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED, CFA_UNDEFINED, CFA_SAME_VALUE, CFA_REGISTER, CFA_REMEMBER,
    CFA_RESTORE_STATE, CFA_DEFINE, CFA_DEFINE_REGISTER, CFA_DEFINE_OFFSET, CFA_DEFINE_EXPRESSION,
    CFA_EXPRESSION, CFA_OFFSET_SIGNED, CFA_ARGUMENTS_SIZE = 0x2e,
    CFA_ADVANCE = 0x40, CFA_OFFSET = 0x80, CFA_RESTORE = 0xc0,
    OP_DEREF = 0x06, OP_AND = 0x1a, OP_PLUS = 0x22, OP_PLUS_CONSTANT = 0x23, OP_SHIFT_LEFT = 0x24,
    OP_AT_LEAST = 0x2a, OP_LITERAL = 0x30, OP_REGISTER_PLUS = 0x70, OP_FAMILY = 32,
};
// clang-format on

/* The search table that linkers write: version 1, with offsets of four bytes. */
static const uint8_t USUAL_HEADER[] = {1, 0x1b, 0x03, 0x3b};

/* By DWARF's register numbers. */
static const hs_register REGISTERS[] = {HS_RAX, HS_RDX, HS_RCX, HS_RBX, HS_RSI, HS_RDI,
                                        HS_RBP, HS_RSP, HS_R8,  HS_R9,  HS_R10, HS_R11,
                                        HS_R12, HS_R13, HS_R14, HS_R15};

typedef struct {
    const uint8_t *next, *end;
} bytes;

typedef struct {
    enum { UNCHANGED, LOST, AT_OFFSET, IN_REGISTER, AT_EXPRESSION } kind;
    int64_t number;
    bytes expression;
} rule;

typedef struct {
    uint64_t base_register, offset;
    bytes expression;
    rule saved[RETURN_ADDRESS + 1];
} rules;

typedef struct {
    uint64_t location, wanted; /* offsets in the function */
    uint64_t code_factor, data_factor;
    rules now, initial, remembered[MAX_REMEMBERED];
    size_t depth;
    rule ignored; /* for the vector registers */
} program;

static uint64_t fixed(bytes *in, size_t size) {
    uint64_t value = 0;
    size = hs_min(size, (uint64_t)(in->end - in->next));
    memcpy(&value, in->next, size);
    in->next += size;
    return value;
}

static uint64_t leb(bytes *in, bool is_signed) {
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; byte & 0x80 && shift < 63; shift += 7)
        value |= ((byte = fixed(in, 1)) & 0x7f) << shift;
    return is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value;
}

static bytes block(bytes *in) {
    uint64_t size = leb(in, false);
    bytes part = {in->next, in->next + hs_min(size, (uint64_t)(in->end - in->next))};
    in->next = part.end;
    return part;
}

static rule *rule_for(program *run, uint64_t number) {
    return number <= RETURN_ADDRESS ? &run->now.saved[number] : &run->ignored;
}

static void restore(program *run, uint64_t number) {
    if (number <= RETURN_ADDRESS)
        run->now.saved[number] = run->initial.saved[number];
}

static void set_offset(program *run, uint64_t number, bytes *in, bool is_signed) {
    *rule_for(run, number) = (rule){AT_OFFSET, (int64_t)(leb(in, is_signed) * run->data_factor)};
}

static bool execute_one(program *run, bytes *in) {
    unsigned code = (unsigned)fixed(in, 1), low = code % CFA_ADVANCE;
    rule *target;
    switch (code < CFA_ADVANCE ? code : code - low) {
    case CFA_NOP:
        return true;
    case CFA_ADVANCE:
        run->location += low * run->code_factor;
        return true;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        run->location += fixed(in, 1U << (code - CFA_ADVANCE_1)) * run->code_factor;
        return true;
    case CFA_OFFSET:
        set_offset(run, low, in, false);
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
        set_offset(run, leb(in, false), in, code == CFA_OFFSET_SIGNED);
        return true;
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        restore(run, code == CFA_RESTORE_EXTENDED ? leb(in, false) : low);
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        *rule_for(run, leb(in, false)) = (rule){code == CFA_UNDEFINED ? LOST : UNCHANGED};
        return true;
    case CFA_REGISTER:
        target = rule_for(run, leb(in, false));
        *target = (rule){IN_REGISTER, (int64_t)leb(in, false)};
        return true;
    case CFA_EXPRESSION:
        target = rule_for(run, leb(in, false));
        *target = (rule){AT_EXPRESSION, 0, block(in)};
        return true;
    case CFA_REMEMBER:
        if (run->depth == MAX_REMEMBERED)
            return false;
        run->remembered[run->depth++] = run->now;
        return true;
    case CFA_RESTORE_STATE:
        if (!run->depth)
            return false;
        run->now = run->remembered[--run->depth];
        return true;
    case CFA_DEFINE:
    case CFA_DEFINE_REGISTER:
        run->now.base_register = leb(in, false);
        run->now.offset = code == CFA_DEFINE ? leb(in, false) : run->now.offset;
        run->now.expression = (bytes){0};
        return true;
    case CFA_DEFINE_OFFSET:
        run->now.offset = leb(in, false);
        return true;
    case CFA_DEFINE_EXPRESSION:
        run->now.expression = block(in);
        return true;
    case CFA_ARGUMENTS_SIZE:
        leb(in, false);
        return true;
    default:
        return false;
    }
}

static bool execute(program *run, bytes in) {
    while (in.next < in.end && run->location <= run->wanted)
        if (!execute_one(run, &in))
            return false;
    return true;
}

static uint64_t value_of(const hs_cpu *cpu, uint64_t number) {
    return number < HS_COUNT(REGISTERS) ? cpu->registers[REGISTERS[number]] : cpu->pc;
}

/* The few operations that compilers use for realigned stacks and linkers for the PLT. */
static uint64_t evaluate(hs_probe *p, bytes in, const hs_cpu *cpu, uint64_t start) {
    uint64_t stack[8] = {start}, *top = stack;
    while (in.next < in.end && hs_ok(p)) {
        unsigned code = (unsigned)fixed(&in, 1);
        bool has_room = top + 1 < stack + HS_COUNT(stack);
        if (code - OP_LITERAL < OP_FAMILY && has_room) {
            *++top = code - OP_LITERAL;
        } else if (code - OP_REGISTER_PLUS < OP_FAMILY && has_room) {
            *++top = value_of(cpu, code - OP_REGISTER_PLUS) + leb(&in, true);
        } else if (code == OP_DEREF) {
            *top = hs_u64(p, *top);
        } else if (code == OP_PLUS_CONSTANT) {
            *top += leb(&in, false);
        } else if (top > stack && (code == OP_AND || code == OP_PLUS || code == OP_SHIFT_LEFT ||
                                   code == OP_AT_LEAST)) {
            uint64_t right = *top--;
            *top = code == OP_AND          ? *top & right
                   : code == OP_PLUS       ? *top + right
                   : code == OP_SHIFT_LEFT ? *top << (right & 63)
                                           : *top >= right;
        } else {
            hs_corrupt(p, cpu->pc, "the unwind info for 0x%" PRIx64 " is not understood", cpu->pc);
        }
    }
    return *top;
}

static uint64_t relative(hs_probe *p, uint64_t base, uint64_t at) {
    return base + (uint64_t)(int32_t)hs_u32(p, at);
}

static uint64_t search_table_of(hs_probe *p, uint64_t pc) {
    const hs_file_mapping *mapping = hs_target_file(p->target, pc);
    if (!mapping || !hs_module_is_elf(p->target, mapping->module))
        return 0;
    const hs_module *module = mapping->module;
    for (size_t i = 0; i < module->header_count; i++)
        if (module->headers[i].p_type == PT_GNU_EH_FRAME)
            return module->bias + module->headers[i].p_vaddr;
    return 0;
}

/* The address of the entry that covers the pc, or 0. */
static uint64_t find_entry(hs_probe *p, uint64_t pc, uint64_t *function) {
    enum { COUNT_AT = 8, ROWS_AT = 12, ROW = 8, LENGTH_AT = 12 };
    uint64_t table = search_table_of(p, pc);
    uint8_t header[sizeof USUAL_HEADER];
    if (!table || !hs_read(p, table, header, sizeof header) ||
        memcmp(header, USUAL_HEADER, sizeof header) != 0)
        return 0;
    uint64_t low = 0, high = hs_u32(p, table + COUNT_AT);
    while (low < high) {
        uint64_t middle = (low + high) / 2;
        if (relative(p, table, table + ROWS_AT + middle * ROW) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return 0;
    uint64_t row = table + ROWS_AT + (low - 1) * ROW;
    uint64_t entry = relative(p, table, row + sizeof(uint32_t));
    *function = relative(p, table, row);
    return pc - *function < hs_u32(p, entry + LENGTH_AT) ? entry : 0;
}

static bytes read_entry(hs_probe *p, uint64_t address) {
    static const uint8_t NOTHING[1];
    uint64_t size = hs_bounded(p, hs_u32(p, address), LONGEST_ENTRY, "the size of unwind info");
    const uint8_t *start = hs_bytes(p, address + sizeof(uint32_t), size);
    return start ? (bytes){start, start + size} : (bytes){NOTHING, NOTHING};
}

static bool find_rules(hs_probe *p, uint64_t entry, program *run) {
    bytes own = read_entry(p, entry);
    bytes common = read_entry(p, entry + sizeof(uint32_t) - fixed(&own, sizeof(uint32_t)));
    fixed(&common, sizeof(uint32_t) + 1); /* its id and version */
    uint64_t augmentation = fixed(&common, 1);
    for (uint64_t letter = augmentation; letter;)
        letter = fixed(&common, 1);
    run->code_factor = leb(&common, false);
    run->data_factor = leb(&common, true);
    leb(&common, false);               /* the return address's number */
    fixed(&own, 2 * sizeof(uint32_t)); /* the function's start and length */
    if (augmentation == 'z') {
        block(&common);
        block(&own);
    }
    if (!hs_ok(p) || !execute(run, common))
        return false;
    run->initial = run->now;
    return execute(run, own);
}

/* For code without unwind info, the vDSO's for one: follow it to its `ret`, like generated code. */
static bool unwind_without_info(hs_probe *p, hs_cpu *cpu) {
    enum { REACH = 1 << 16, HALT = 0xf4 };
    if ((uint8_t)hs_peek_word(p, cpu->pc) == HALT) { /* in _start, after its only call */
        cpu->pc = 0;
        return true;
    }
    hs_frames none = {.p = p};
    hs_blob around = {.name = "", .code_start = cpu->pc - REACH, .code_end = cpu->pc + REACH};
    hs_callers found = hs_look_ahead(&none, &around, cpu);
    /* A call through a bad pointer has pushed its return address and done nothing more. */
    if (!found.count && !hs_peek_word(p, cpu->pc)) {
        found.callers[found.count] = *cpu;
        found.callers[found.count].pc = hs_peek_word(p, cpu->registers[HS_RSP]);
        found.callers[found.count++].registers[HS_RSP] += HS_WORD;
    }
    for (size_t i = 0; i < found.count; i++)
        if (hs_follows_call(p, found.callers[i].pc)) {
            *cpu = found.callers[i];
            return true;
        }
    return hs_corrupt(p, cpu->pc, "there is no unwind info for the code at 0x%" PRIx64, cpu->pc);
}

bool hs_unwind_native(hs_probe *p, hs_cpu *cpu, bool interrupted) {
    uint64_t pc = cpu->pc - !interrupted, function = 0, entry = find_entry(p, pc, &function);
    program run = {.wanted = pc - function};
    if (!entry || !find_rules(p, entry, &run))
        return hs_ok(p) && unwind_without_info(p, cpu);
    const rules *now = &run.now;
    uint64_t base = now->expression.next ? evaluate(p, now->expression, cpu, 0)
                                         : value_of(cpu, now->base_register) + now->offset;
    hs_cpu caller = *cpu;
    for (unsigned number = 0; number <= RETURN_ADDRESS; number++) {
        const rule *how = &now->saved[number];
        uint64_t *value =
            number == RETURN_ADDRESS ? &caller.pc : &caller.registers[REGISTERS[number]];
        if (how->kind == AT_OFFSET)
            *value = hs_u64(p, base + (uint64_t)how->number);
        else if (how->kind == AT_EXPRESSION)
            *value = hs_u64(p, evaluate(p, how->expression, cpu, base));
        else if (how->kind != UNCHANGED)
            *value = how->kind == LOST ? 0 : value_of(cpu, (uint64_t)how->number);
    }
    caller.registers[HS_RSP] = base;
    if (hs_ok(p))
        *cpu = caller;
    return hs_ok(p);
}

bool hs_is_signal_return(hs_probe *p, uint64_t pc) {
    /* mov $15, %rax; syscall */
    static const uint8_t CODE[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    uint64_t found[] = {hs_peek_word(p, pc), hs_peek_word(p, pc + HS_WORD)};
    return memcmp(found, CODE, sizeof CODE) == 0;
}

hs_cpu hs_cpu_from_signal_context(hs_probe *p, uint64_t context) {
    static const int PLACES[HS_REGISTERS] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                             REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                             REG_R12, REG_R13, REG_R14, REG_R15};
    uint64_t saved[NGREG];
    hs_read(p, context + offsetof(ucontext_t, uc_mcontext.gregs), saved, sizeof saved);
    hs_cpu cpu = {.pc = saved[REG_RIP]};
    for (size_t i = 0; i < HS_REGISTERS; i++)
        cpu.registers[i] = saved[PLACES[i]];
    return cpu;
}

hs_cpu hs_cpu_from_registers(const struct user_regs_struct *r) {
    return (hs_cpu){r->rip,
                    {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi, r->r8, r->r9,
                     r->r10, r->r11, r->r12, r->r13, r->r14, r->r15}};
}
