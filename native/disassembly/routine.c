/* Mirrors nmethod (code/nmethod.hpp) and InterpreterCodelet (interpreter/interpreter.hpp). */
#include "disassembly/routine.h"

#include <elf.h>
#include <inttypes.h>

#include "base/text.h"
#include "code/blocks.h"
#include "frames/describe.h"
#include "frames/eh_frame.h"
#include "target/permissions.h"
#include "vm/flags.h"

enum { LARGEST_ROUTINE = 16 << 20, UNBOUNDED_BYTES = 256, MOST_NAMESAKES = 64 };

static bool holds(const hs_routine *routine, uint64_t address) {
    return address >= routine->start && address < routine->end;
}

static void add_entry(hs_probe *p, hs_routine *routine, uint64_t address, const char *label) {
    if (!holds(routine, address))
        return;
    HS_PUSH(p, &routine->entries, address);
    HS_EACH (known, &routine->labels)
        label = known->address == address ? NULL : label;
    if (label)
        HS_PUSH(p, &routine->labels, (hs_label){address, label});
}

static void add_entry_points(hs_probe *p, hs_routine *routine) {
    const hs_blob *blob = routine->blob;
    hs_ref at = hs_at(blob->address, "nmethod");
    if (blob->osr_bci >= 0) {
        add_entry(p, routine, hs_get(p, at, "_osr_entry_point"), "OSR entry point");
    } else {
        add_entry(p, routine, blob->verified_entry, "verified entry point");
        add_entry(p, routine,
                  hs_exports(p, at.type, "_entry_point")
                      ? hs_get(p, at, "_entry_point")
                      : blob->code_start + hs_get(p, at, "_entry_offset"),
                  "entry point");
    }
    add_entry(p, routine, blob->frame_complete, NULL);
    if (blob->method->is_native)
        return;
    add_entry(p, routine, at.address + (uint64_t)hs_get_signed(p, at, "_exception_offset"),
              "exception handler");
    add_entry(p, routine, blob->deopt_handlers[0], "deopt handler");
    add_entry(p, routine, blob->deopt_handlers[1], "deopt handler for method handles");
    add_entry(p, routine, blob->stubs_start, "stub code");
}

static void add_recorded_pcs(hs_probe *p, hs_routine *routine) {
    const hs_blob *blob = routine->blob;
    uint64_t stride = hs_max(hs_sizeof(p, "PcDesc"), 1);
    uint64_t pc_at = hs_offset(p, "PcDesc", "_pc_offset");
    uint64_t scope_at = hs_offset(p, "PcDesc", "_scope_decode_offset");
    uint64_t size =
        hs_bounded(p, blob->pc_descs_end - blob->pc_descs, LARGEST_ROUTINE, "the size of PcDescs");
    for (uint64_t at = blob->pc_descs; at + stride <= blob->pc_descs + size && hs_ok(p);
         at += stride) {
        uint64_t pc = blob->code_start + (uint64_t)(int32_t)hs_u32(p, at + pc_at);
        if (hs_u32(p, at + scope_at)) {
            HS_PUSH(p, &routine->recorded_pcs, pc);
            add_entry(p, routine, pc, NULL);
        }
    }
}

static void add_relocations(hs_frames *cx, hs_routine *routine) {
    hs_relocations all = hs_open_relocations(cx, routine->blob);
    for (hs_relocation each; hs_next_relocation(&all, &each);)
        if (holds(routine, each.address) && hs_is_instruction_relocation(each.type)) {
            HS_PUSH(cx->p, &routine->relocations, each);
            add_entry(cx->p, routine, each.address, NULL);
        }
}

static hs_routine compiled_method(hs_frames *cx, const hs_blob *blob) {
    hs_probe *p = cx->p;
    const hs_method *method = blob->method;
    hs_routine routine = {
        "compiled method",
        hs_format(p, "%s.%s%s", method->class_name, method->name, method->signature),
        .start = blob->code_start, .end = blob->code_end, .blob = blob};
    add_entry_points(p, &routine);
    add_recorded_pcs(p, &routine);
    add_relocations(cx, &routine);
    hs_recover(p, "some of what the VM records of the code at 0x%" PRIx64, routine.start);
    HS_SORT(&routine.labels, hs_by_first_word);
    HS_SORT(&routine.recorded_pcs, hs_by_first_word);
    return routine;
}

static uint64_t codelet_code(hs_probe *p, const hs_codelet *codelet) {
    enum { USUAL_ALIGNMENT = 32 }; /* the flag is a constant in older builds */
    uint64_t alignment = hs_flag_value(p, "CodeEntryAlignment", USUAL_ALIGNMENT);
    return hs_align_up(codelet->start + hs_sizeof(p, "InterpreterCodelet"), alignment);
}

static hs_routine generated_code(hs_frames *cx, uint64_t address) {
    hs_probe *p = cx->p;
    const hs_codelet *codelet = hs_in_interpreter(cx, address) ? hs_codelet_at(cx, address) : NULL;
    if (codelet)
        return (hs_routine){"interpreter", codelet->name, .start = codelet_code(p, codelet),
                            .end = codelet->end};
    const hs_blob *blob = hs_blob_at(cx, address);
    if (!blob || blob == hs_blob_at(cx, cx->interpreter_start)) {
        hs_fail(p, HS_BAD_INPUT, "0x%" PRIx64 " is in an unused part of the code cache", address);
        return (hs_routine){0};
    }
    if (blob->method)
        return compiled_method(cx, blob);
    hs_stub_routine stub = hs_stub_routine_at(cx, address);
    if (stub.name)
        return (hs_routine){"stub", stub.name, .start = stub.begin, .end = stub.end};
    hs_routine routine = {"stub", blob->name, .start = blob->code_start, .end = blob->code_end};
    /* Between two routines lie tables, and code that has no name. */
    hs_stub_routines all = hs_list_stub_routines(cx);
    HS_EACH (other, &all)
        if (other->end <= address)
            routine.start = hs_max(routine.start, other->end);
        else if (other->begin > routine.start)
            routine.end = hs_min(routine.end, other->begin);
    return routine;
}

static hs_routine native_code(hs_probe *p, uint64_t address) {
    hs_target *target = p->target;
    hs_location place = hs_locate(target, address, &p->arena);
    hs_routine routine = {"function", place.function, place.module};
    hs_fde fde;
    hs_symbol symbol;
    hs_module *module = place.function ? hs_target_file(target, address)->module : NULL;
    if (module &&
        hs_symbols_at(hs_module_symbols(target, module), address - module->bias, &symbol) &&
        symbol.size && !hs_is_not_executable(target, address)) {
        routine.start = module->bias + symbol.address;
        routine.end = routine.start + symbol.size;
    } else if (hs_find_fde(p, address, &fde)) {
        routine.start = fde.initial_location;
        routine.end = routine.start + fde.address_range;
    } else {
        hs_forget(p);
        const hs_segment *segment = hs_target_segment(target, address);
        routine.kind = "memory";
        routine.name = NULL;
        routine.start = address;
        routine.end = address + hs_min(UNBOUNDED_BYTES, (segment ? segment->end : 0) - address);
    }
    return routine;
}

hs_routine hs_routine_at(hs_frames *cx, uint64_t address) {
    hs_routine routine =
        hs_code_heap_of(cx, address) ? generated_code(cx, address) : native_code(cx->p, address);
    hs_bounded(cx->p, routine.end - routine.start, LARGEST_ROUTINE, "the size of the code");
    if (!hs_ok(cx->p))
        return (hs_routine){0};
    HS_PUSH(cx->p, &routine.entries, routine.start);
    return routine;
}

/* JDK 26 spells call_stub "Stub Generator call_stub_stub". */
static bool is_stub_named(hs_probe *p, const char *stub, const char *name) {
    return hs_equal(stub, name) || hs_ends_with(stub, hs_format(p, " %s_stub", name));
}

static void add_stubs_named(hs_frames *cx, const char *name, hs_words *found) {
    hs_probe *p = cx->p;
    hs_codelet_at(cx, cx->interpreter_start);
    HS_EACH (codelet, &cx->codelets)
        if (hs_equal(codelet->name, name))
            HS_PUSH(p, found, codelet_code(p, codelet));
    hs_stub_routines stubs = hs_list_stub_routines(cx);
    HS_EACH (stub, &stubs)
        if (is_stub_named(p, stub->name, name))
            HS_PUSH(p, found, stub->begin);
    uint64_t name_at = hs_offset(p, "CodeBlob", "_name");
    HS_AUTO_MAP hs_map other_names = {0};
    HS_EACH (heap, &cx->heaps)
        for (hs_code_block block = {heap->start};
             found->count < MOST_NAMESAKES && hs_next_code_block(p, heap, &block);) {
            uint64_t text = block.blob ? hs_u64(p, block.blob + name_at) : 0;
            if (!text || hs_map_get(&other_names, text))
                continue;
            const hs_blob *blob = hs_equal(hs_c_string(p, text, HS_LONGEST_VM_NAME), name)
                                      ? hs_blob_at(cx, block.blob)
                                      : NULL;
            if (blob && !blob->method && !hs_in_interpreter(cx, blob->code_end - 1))
                HS_PUSH(p, found, blob->code_start);
            else
                hs_map_put(&other_names, text, cx, &p->error);
        }
}

/* A C++ function may be named without its parameters. */
static bool is_named(hs_probe *p, const char *symbol, const char *name, const char *last_word) {
    if (!hs_starts_with(symbol, "_Z") || hs_starts_with(name, "_Z"))
        return hs_equal(symbol, name);
    const char *full = strstr(symbol, last_word) ? hs_demangle(&p->arena, symbol) : NULL;
    return full && hs_starts_with(full, name) && strchr("(", full[strlen(name)]) &&
           !strstr(full, "[clone .cold");
}

static void add_functions_named(hs_probe *p, const char *name, hs_words *found) {
    const char *plain = hs_format(p, "%.*s", (int)strcspn(name, "("), name);
    const char *last_word = strrchr(plain, ':') ? strrchr(plain, ':') + 1 : plain;
    HS_EACH (each, &p->target->modules) {
        if (!hs_module_is_elf(p->target, *each))
            continue;
        const hs_symbols *symbols = hs_module_symbols(p->target, *each);
        hs_symbol symbol;
        for (size_t at = 0; hs_symbols_next(symbols, &at, &symbol);) {
            uint64_t address = (*each)->bias + symbol.address;
            bool is_new =
                found->count < MOST_NAMESAKES && is_named(p, symbol.name, name, last_word);
            for (size_t i = 0; is_new && i < found->count; i++)
                is_new = found->items[i] != address;
            if (is_new && !hs_is_not_executable(p->target, address))
                HS_PUSH(p, found, address);
        }
    }
}

hs_words hs_routines_named(hs_frames *cx, const char *name) {
    hs_words found = {0};
    add_stubs_named(cx, name, &found);
    hs_recover(cx->p, "a search of the stubs");
    if (!found.count)
        add_functions_named(cx->p, name, &found);
    return found;
}

const char *hs_stubs_named_like(hs_frames *cx, const char *text) {
    enum { MOST_LISTED = 8 };
    const char *names = NULL;
    size_t count = 0;
    hs_stub_routines stubs = hs_list_stub_routines(cx);
    HS_EACH (stub, &stubs)
        if (strcasestr(stub->name, text) && count++ <= MOST_LISTED)
            names = hs_format(cx->p, "%s%s%s", names ? names : "", names ? ", " : "",
                              count > MOST_LISTED ? "..." : stub->name);
    return names;
}
