/* What `jvm break` and `jvm catch` ask while the process runs under a debugger. Their session
 * outlives many stops, so each query first forgets what the last one read. */
#include "python/stacks.h"

#include <fnmatch.h>

#include "cpu/architecture.h"
#include "jit/entries.h"
#include "layout/fit.h"
#include "vm/objects.h"

static const char RECORDS[] = "hsprobe.jit.entries";

static void forget(hs_probe *p) {
    hs_target_forget_pages(p->target);
    hs_drop_caches(p->session);
}

HS_RECORD(ENTRY, hs_method_entry, RECORDS, "MethodEntry",
          HS_POINTER(hs_method_entry, method, hs_py_method),
          HS_BITS(hs_method_entry, first_bytecode), HS_BITS(hs_method_entry, function),
          HS_BITS(hs_method_entry, nmethod), HS_BITS(hs_method_entry, compiled_entry),
          HS_VALUE(hs_method_entry, tier), HS_VALUE(hs_method_entry, is_entrant));
HS_RECORD(ENTRIES, hs_method_entries, RECORDS, "MethodEntries",
          HS_STRUCTS(hs_method_entries, methods, ENTRY), HS_PROBLEMS);

static void read_method_entries(hs_probe *p, const void *request, void *result) {
    forget(p);
    hs_read_method_entries(p, request, result);
}

static PyObject *method_entries(PyObject *module, PyObject *arguments) {
    PyObject *session;
    hs_entry_query query;
    if (!PyArg_ParseTuple(arguments, "O(sss)kkk", &session, &query.method.class_name,
                          &query.method.name, &query.method.signature, &query.klass, &query.address,
                          &query.nmethod))
        return NULL;
    return hs_py_run(session, read_method_entries, &query, &ENTRIES);
}

HS_RECORD(INTERPRETER, hs_interpreter_entries, RECORDS, "InterpreterEntries",
          HS_ADDRESSES(hs_interpreter_entries, addresses), HS_PROBLEMS);

static void read_interpreter_entries(hs_probe *p, hs_interpreter_entries *out) {
    forget(p);
    hs_read_interpreter_entries(p, out);
}
HS_PY_QUERY(interpreter_entries, read_interpreter_entries, INTERPRETER)

typedef struct {
    uint64_t address;
    hs_strings classes;
} lineage;

HS_RECORD(LINEAGE, lineage, RECORDS, "Lineage", HS_ADDRESS(lineage, address),
          HS_VALUES(lineage, classes), HS_PROBLEMS);

static void read_lineage(hs_probe *p, uint64_t handle, lineage *out) {
    forget(p);
    out->address = hs_u64(p, handle);
    HS_AUTO_MAP hs_map seen = {0};
    for (uint64_t klass = hs_class_of(p, out->address); hs_visit(p, &seen, klass);
         klass = hs_superclass(p, klass))
        HS_PUSH(p, &out->classes, hs_class_name(p, klass));
}
HS_PY_ADDRESS_QUERY(handle_lineage, read_lineage, LINEAGE)

typedef struct {
    const char *text;
} symbol_name;

HS_RECORD(SYMBOL, symbol_name, RECORDS, "Symbol", HS_VALUE(symbol_name, text), HS_PROBLEMS);

static void read_symbol(hs_probe *p, uint64_t address, symbol_name *out) {
    forget(p);
    out->text = hs_symbol_text(p, address);
}
HS_PY_ADDRESS_QUERY(symbol_at, read_symbol, SYMBOL)

typedef struct {
    hs_words addresses;
} function_list;

HS_RECORD(FUNCTIONS, function_list, RECORDS, "Functions", HS_ADDRESSES(function_list, addresses),
          HS_PROBLEMS);

/* A name with a dot is a part that the compiler split off, such as `.cold`. */
static void find_functions(hs_probe *p, const void *pattern, void *result) {
    function_list *out = result;
    hs_module *libjvm = p->session->libjvm;
    if (!hs_require_symbols(p))
        return;
    const hs_symbols *symbols = hs_module_symbols(p->target, libjvm);
    hs_symbol symbol;
    for (size_t at = 0; hs_symbols_next(symbols, &at, &symbol);)
        if (fnmatch(pattern, symbol.name, 0) == 0 && !strchr(symbol.name, '.'))
            HS_PUSH(p, &out->addresses, libjvm->bias + symbol.address);
}

static PyObject *jvm_functions(PyObject *module, PyObject *arguments) {
    PyObject *session;
    const char *pattern;
    if (!PyArg_ParseTuple(arguments, "Os", &session, &pattern))
        return NULL;
    return hs_py_run(session, find_functions, pattern, &FUNCTIONS);
}

typedef struct {
    bool is_safe_fetch;
    uint64_t serialize_page;
} fault_facts;

HS_RECORD(FAULT_SITE, fault_facts, RECORDS, "FaultSite", HS_VALUE(fault_facts, is_safe_fetch),
          HS_BITS(fault_facts, serialize_page), HS_PROBLEMS);

static void read_fault_site(hs_probe *p, uint64_t pc, fault_facts *out) {
    forget(p);
    const hs_code_facts *code = &p->target->architecture->code;
    for (size_t i = 0; i < HS_COUNT(code->safe_fetches); i++) {
        hs_pattern fetch = code->safe_fetches[i];
        const void *bytes = hs_bytes(p, pc, fetch.size);
        out->is_safe_fetch |= bytes && memcmp(bytes, fetch.bytes, fetch.size) == 0;
    }
    if (hs_has_static(p, "os::_mem_serialize_page"))
        out->serialize_page = hs_static_value(p, "os::_mem_serialize_page");
}
HS_PY_ADDRESS_QUERY(fault_site, read_fault_site, FAULT_SITE)

HS_PY_FUNCTIONS({"symbol_at", symbol_at, METH_VARARGS, NULL},
                {"fault_site", fault_site, METH_VARARGS, NULL},
                {"method_entries", method_entries, METH_VARARGS, NULL},
                {"interpreter_entries", interpreter_entries, METH_O, NULL},
                {"handle_lineage", handle_lineage, METH_VARARGS, NULL},
                {"jvm_functions", jvm_functions, METH_VARARGS, NULL})
