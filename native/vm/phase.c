/* Reads JvmtiEnvBase::_phase (prims/jvmtiEnvBase.hpp), which is kept with or without an agent. */
#include "vm/phase.h"

#include "base/text.h"
#include "layout/lookup.h"

/* From the JVMTI specification. */
enum { PHASE_ONLOAD = 1, PHASE_PRIMORDIAL = 2, PHASE_START = 6, PHASE_DEAD = 8 };

typedef struct {
    bool starting, exiting;
} vm_phase;

/* For a stripped libjvm. The counters are opened to tools as the last step of the start. */
static bool seems_to_be_starting(hs_probe *p) {
    if (!hs_static_value(p, "Universe::_collectedHeap"))
        return hs_ok(p);
    uint64_t prologue = hs_static_value(p, "PerfMemory::_prologue");
    return prologue && !hs_get(p, hs_at(prologue, "PerfDataPrologue"), "accessible") && hs_ok(p);
}

/* Not hs_jvm_symbol, whose index would lengthen the commands that need no other symbol. */
static uint64_t address_of_phase(hs_probe *p) {
    hs_module *libjvm = p->session->libjvm;
    const hs_symbols *symbols = hs_module_symbols(p->target, libjvm);
    hs_symbol symbol;
    for (size_t at = 0; hs_symbols_next(symbols, &at, &symbol);)
        if (symbol.size == sizeof(uint32_t) && hs_equal(symbol.name, "_ZN12JvmtiEnvBase6_phaseE"))
            return libjvm->bias + symbol.address;
    return 0;
}

static void read_phase(hs_probe *p, void *block) {
    vm_phase *out = block;
    uint64_t address = address_of_phase(p);
    if (address) {
        uint32_t phase = hs_u32(p, address);
        out->starting = phase == PHASE_ONLOAD || phase == PHASE_PRIMORDIAL || phase == PHASE_START;
        out->exiting = phase == PHASE_DEAD;
    } else {
        out->starting = seems_to_be_starting(p);
    }
    p->error.status = HS_OK; /* a phase that cannot be read explains nothing */
}

/* Memory that the process had and the core lacks has a cause of its own. */
static bool is_absent(hs_target *target, uint64_t address) {
    char byte;
    hs_error ignored = {0};
    return (hs_target_segment(target, address) || hs_target_file(target, address)) &&
           !hs_target_read(target, address, &byte, sizeof byte, &ignored);
}

static const char *explanation(hs_probe *p, const vm_phase *phase, const char *cause) {
    if (phase->exiting)
        return hs_format(p, "%s, perhaps because the JVM was exiting", cause);
    return p->target->kind == HS_CORE
               ? "the JVM was still starting when it was dumped. `bt` shows how far it had come"
               : "the JVM is still starting. Let it run further, and ask again";
}

void hs_explain_by_phase(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(vm_phase), read_phase};
    hs_error error = p->error;
    bool damaged = error.status == HS_UNREADABLE || error.status == HS_CORRUPT;
    bool refused = error.status == HS_BAD_LAYOUT || error.status == HS_UNAVAILABLE;
    if (error.status != HS_OK && !damaged && !refused)
        return;
    p->error.status = HS_OK;
    const vm_phase *phase = hs_cached(p, &CACHE);
    if (!phase)
        return;
    bool explains = phase->starting || (phase->exiting && damaged);
    if (error.status != HS_OK) {
        if (explains && !is_absent(p->target, error.address))
            hs_fail(p, HS_UNAVAILABLE, "%s", explanation(p, phase, error.message));
        else
            p->error = error;
    } else if (phase->starting) {
        const char *cause = explanation(p, phase, "");
        HS_EACH (problem, &p->problems)
            if (!is_absent(p->target, problem->address))
                problem->cause = cause;
        hs_add_problem(p, "what the JVM sets up later", cause, 0);
    }
}
