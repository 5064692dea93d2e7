#include "vm/flags.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "layout/lookup.h"

enum { LONGEST_VALUE = 1 << 20, ORIGIN_MASK = 15 };

typedef enum { BOOLEAN, SIGNED, UNSIGNED, REAL, TEXT } value_kind;

/* In the order of JVMFlag::FlagType, which VMStructs does not export. */
static const struct flag_type {
    const char *name;
    value_kind kind;
    size_t size;
} TYPES[] = {{"bool", BOOLEAN, 1},    {"int", SIGNED, 4},     {"uint", UNSIGNED, 4},
             {"intx", SIGNED, 8},     {"uintx", UNSIGNED, 8}, {"uint64_t", UNSIGNED, 8},
             {"size_t", UNSIGNED, 8}, {"double", REAL, 8},    {"ccstr", TEXT, 8},
             {"ccstrlist", TEXT, 8}};

static const char *const ORIGINS[] = {"default",     "command line", "environment",
                                      "config file", "management",   "ergonomic",
                                      "attach",      "internal",     "jimage"};

static const struct flag_type *type_of(hs_probe *p, hs_ref flag, hs_ref type) {
    uint64_t value = hs_value(p, type);
    const char *name = type.pointers ? hs_c_string(p, value, HS_LONGEST_VM_NAME) : NULL;
    for (size_t i = 0; i < HS_COUNT(TYPES); i++)
        if (name ? hs_equal(name, TYPES[i].name) : value == i)
            return &TYPES[i];
    hs_corrupt(p, flag.address, "the flag's type is unknown");
    return &TYPES[0];
}

static void read_value(hs_probe *p, const struct flag_type *type, uint64_t address, hs_flag *flag) {
    uint64_t bits = hs_uint(p, address, type->size);
    flag->bits = bits;
    if (type->kind == BOOLEAN) {
        flag->text = bits ? "true" : "false";
    } else if (type->kind == SIGNED) {
        flag->text = hs_format(p, "%" PRId64, type->size == 4 ? (int32_t)bits : (int64_t)bits);
    } else if (type->kind == UNSIGNED) {
        flag->text = hs_format(p, "%" PRIu64, bits);
    } else if (type->kind == REAL) {
        /* In hex it is exact, whatever the host's locale does to decimals. */
        flag->text = hs_format(p, "%016" PRIx64, bits);
    } else if (bits) {
        flag->text = hs_c_string(p, bits, LONGEST_VALUE);
    }
}

static hs_ref within(hs_ref owner, hs_ref member) {
    member.address += owner.address;
    return member;
}

void hs_read_flags(hs_probe *p, hs_flags *out) {
    /* libjvm's file would give the constant ones, and pass for a VM with no flag set. */
    if (p->target->rebuilt && p->target->rebuilt->lacks_threads)
        hs_fail(p, HS_UNREADABLE, "the VM's flags lay in the part that was cut from this core");
    const char *owner = hs_spelling(p, "JVMFlag");
    hs_ref first = hs_deref(p, hs_static(p, hs_format(p, "%s::flags", owner)));
    uint64_t count = hs_bounded(p, hs_static_value(p, hs_format(p, "%s::numFlags", owner)),
                                HS_MAX_FLAGS, "the number of flags");
    uint64_t address_at = hs_offset(p, "JVMFlag", "_addr");
    hs_ref start = hs_at(0, first.type), type_at = hs_member(p, start, "_type");
    hs_ref flags_at = hs_member(p, start, "_flags"), name_at = hs_member(p, start, "_name");
    /* The last entry only ends the table. */
    for (uint64_t i = 0; i + 1 < count && hs_ok(p); i++) {
        hs_ref entry = hs_element(p, first, i);
        const struct flag_type *type = type_of(p, entry, within(entry, type_at));
        uint64_t origin = hs_value(p, within(entry, flags_at)) & ORIGIN_MASK;
        uint64_t address = hs_u64(p, entry.address + address_at);
        uint64_t name = hs_value(p, within(entry, name_at));
        hs_flag flag = {.name = hs_c_string(p, name, HS_LONGEST_VM_NAME),
                        .type = type->name,
                        .origin = origin < HS_COUNT(ORIGINS) ? ORIGINS[origin] : "unknown"};
        if (address) {
            read_value(p, type, address, &flag);
            HS_PUSH(p, &out->flags, flag);
        }
        hs_recover(p, "flag %s", flag.name[0] ? flag.name : hs_format(p, "number %" PRIu64, i));
    }
}

typedef struct {
    hs_flags all;
    bool complete;
} flag_cache;

static void fill_cache(hs_probe *p, void *block) {
    flag_cache *cache = block;
    hs_read_flags(p, &cache->all);
    /* A damaged flag concerns only those who ask for it. */
    cache->complete = p->problems.count == 0;
    p->problems.count = 0;
}

static const hs_cache CACHE = {sizeof(flag_cache), fill_cache, NULL};

void hs_read_named_flags(hs_probe *p, const char *names, hs_flags *out) {
    const flag_cache *cache = hs_cached(p, &CACHE);
    hs_flags all = {0};
    if (cache && cache->complete)
        all = cache->all;
    else if (cache)
        hs_read_flags(p, &all); /* for its problems */
    for (const char *name = names; *name; name += strlen(name) + 1)
        HS_EACH (flag, &all.flags)
            if (hs_equal(flag->name, name))
                HS_PUSH(p, &out->flags, *flag);
}

uint64_t hs_flag_value(hs_probe *p, const char *name, uint64_t absent) {
    const flag_cache *cache = hs_cached(p, &CACHE);
    if (!cache)
        return absent;
    HS_EACH (flag, &cache->all.flags)
        if (hs_equal(flag->name, name))
            return flag->bits;
    /* Each flag is a global of the same name, so the symbols can show that it never existed. */
    if (cache->complete || (!hs_has_static(p, name) && p->session->libjvm->has_symtab))
        return absent;
    if (p->target->rebuilt)
        hs_fail(p, HS_UNREADABLE, "the flag %s lay in the part that was cut from this core", name);
    else
        hs_corrupt(p, 0, "the flag table is damaged, so %s is unknown", name);
    return absent;
}
