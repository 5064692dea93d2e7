/* C++ names in libjvm's symbol table. */
#include <stdio.h>

#include "base/text.h"
#include "layout/fit.h"
#include "layout/lookup.h"

enum { LONGEST_SYMBOL = 512 };
/* An object points past its vtable's offset-to-top and type info words. */
enum { VTABLE_HEADER = 2 * sizeof(uint64_t) };

static hs_symbols *symbols_of(hs_probe *p) {
    return hs_module_symbols(p->target, p->session->libjvm);
}

/* "A::b" is N1A1bE and "A" is 1A, after the prefix. */
static bool find_mangled(hs_probe *p, const char *prefix, const char *name, hs_symbol *found) {
    char text[LONGEST_SYMBOL];
    bool nested = strstr(name, "::") != NULL;
    size_t used = (size_t)snprintf(text, sizeof text, "%s%s", prefix, nested ? "N" : "");
    for (const char *part = name; *part && used < sizeof text; part += strspn(part, ":")) {
        int length = (int)strcspn(part, ":");
        used += (size_t)snprintf(text + used, sizeof text - used, "%d%.*s%s", length, length, part,
                                 nested && !part[length] ? "E" : "");
        part += length;
    }
    hs_symbols *symbols = symbols_of(p);
    if (hs_symbols_find(symbols, text, found))
        return true;
    bool lacks_index = symbols->count && !symbols->by_name.first;
    return lacks_index && hs_error_no_memory(&p->error);
}

bool hs_jvm_symbol(hs_probe *p, const char *name, hs_symbol *found) {
    if (!hs_symbols_find(symbols_of(p), name, found) &&
        !find_mangled(p, strstr(name, "::") ? "_Z" : "_ZL", name, found))
        return false;
    found->address += p->session->libjvm->bias;
    return true;
}

uint64_t hs_vtable(hs_probe *p, const char *type) {
    hs_symbol symbol;
    if (!find_mangled(p, "_ZTV", hs_spelling(p, type), &symbol))
        return 0;
    return p->session->libjvm->bias + symbol.address + VTABLE_HEADER;
}

const char *hs_dynamic_type(hs_probe *p, uint64_t address) {
    static const char PREFIX[] = "vtable for ";
    uint64_t vtable = hs_u64(p, address) - VTABLE_HEADER - p->session->libjvm->bias;
    hs_symbol symbol;
    if (!hs_ok(p) || !hs_symbols_at(symbols_of(p), vtable, &symbol) || symbol.address != vtable)
        return NULL;
    const char *name = hs_demangle(&p->arena, symbol.name);
    return name && hs_starts_with(name, PREFIX) ? name + strlen(PREFIX) : NULL;
}

bool hs_require_symbols(hs_probe *p) {
    hs_module *libjvm = p->session->libjvm;
    symbols_of(p);
    if (libjvm->has_symtab)
        return true;
    if (libjvm->image && hs_image_section(libjvm->image, ".symtab"))
        return hs_error_no_memory(&p->error); /* it is there, and could not be loaded */
    if (!hs_profiles_supplied(p))
        return false; /* a debug file may turn up, with the table in it */
    if (!libjvm->image)
        return hs_fail(p, HS_BAD_LAYOUT,
                       "this needs the symbols of the JVM's own libjvm.so, but %s",
                       libjvm->refusal);
    return hs_fail(p, HS_BAD_LAYOUT,
                   "this needs the symbols that were stripped from %s. Install the JDK's debug "
                   "package, or give its debug file with --debug-dir DIR",
                   libjvm->path);
}
