#include "vm/classes.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "layout/lookup.h"
#include "target/copy.h"

const char *hs_symbol_text(hs_probe *p, uint64_t symbol) {
    hs_ref at = hs_at(symbol, "Symbol");
    uint64_t length = hs_bounded(p, hs_get(p, at, "_length"), UINT16_MAX, "a symbol's length");
    const char *text = hs_bytes(p, hs_member(p, at, "_body[0]").address, length);
    return text ? text : "";
}

/* A hidden class is "Name+0x…" inside the VM and "Name/0x…" to Java. */
static void restore_hidden_suffix(char *name) {
    char *plus = strrchr(name, '+');
    if (plus && hs_starts_with(plus, "+0x") && strspn(plus + 3, "0123456789abcdef") >= 8)
        *plus = '/';
}

/* What came before hidden classes. The VM adds their address to the name when it is asked. */
static bool is_anonymous(hs_probe *p, uint64_t klass) {
    static const char FLAG[] = "InstanceKlass::_misc_is_anonymous";
    return hs_has_constant(p, FLAG) && hs_is_instance_class(p, klass) &&
           hs_get(p, hs_at(klass, "InstanceKlass"), "_misc_flags") & (uint64_t)hs_constant(p, FLAG);
}

const char *hs_class_name(hs_probe *p, uint64_t klass) {
    char *name = (char *)hs_symbol_text(p, hs_get(p, hs_at(klass, "Klass"), "_name"));
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    restore_hidden_suffix(name);
    return is_anonymous(p, klass) ? hs_format(p, "%s/0x%016" PRIx64, name, klass) : name;
}

uint64_t hs_superclass(hs_probe *p, uint64_t klass) {
    return hs_get(p, hs_at(klass, "Klass"), "_super");
}

bool hs_is_subclass(hs_probe *p, uint64_t klass, uint64_t base) {
    for (uint64_t depth = 1; klass && klass != base; depth++) {
        hs_bounded(p, depth, HS_MAX_HIERARCHY_DEPTH, "the number of superclasses");
        klass = hs_superclass(p, klass);
    }
    return klass != 0;
}

bool hs_is_instance_class(hs_probe *p, uint64_t klass) {
    return hs_get_signed(p, hs_at(klass, "Klass"), "_layout_helper") > 0;
}

typedef struct {
    hs_words loaded, not_loaded;
} class_lists;

/* Mirrors the filter of ClassLoaderData::loaded_classes_do. A loader lists a class from the moment
 * it is parsed until the VM frees it, whether or not it is ever defined. */
static bool has_been_loaded(hs_probe *p, uint64_t klass) {
    if (hs_get_signed(p, hs_at(klass, "Klass"), "_layout_helper") < 0)
        return true; /* an array class */
    return hs_get(p, hs_at(klass, "InstanceKlass"), "_init_state") !=
           (uint64_t)hs_constant(p, "InstanceKlass::allocated");
}

static void list_by_loader(hs_probe *p, class_lists *lists) {
    HS_AUTO_MAP hs_map seen = {0};
    hs_words loaders = {0};
    for (hs_ref loader = hs_deref(p, hs_static(p, "ClassLoaderDataGraph::_head"));
         hs_visit(p, &seen, loader.address); loader = hs_follow(p, loader, "_next"))
        HS_PUSH(p, &loaders, loader.address);
    if (loaders.count)
        hs_recover(p, "the classes of the older loaders");
    /* The bootstrap loader is the last in that list. */
    for (size_t i = loaders.count; i-- > 0 && hs_ok(p);) {
        for (hs_ref klass = hs_follow(p, hs_at(loaders.items[i], "ClassLoaderData"), "_klasses");
             hs_visit(p, &seen, klass.address); klass = hs_follow(p, klass, "_next_link")) {
            hs_words *list =
                has_been_loaded(p, klass.address) ? &lists->loaded : &lists->not_loaded;
            HS_PUSH(p, list, klass.address);
        }
        hs_recover(p, "some classes of the loader at 0x%" PRIx64, loaders.items[i]);
    }
}

static void add_new(hs_probe *p, hs_map *seen, hs_words *classes, uint64_t klass) {
    if (klass && !hs_map_get(seen, klass) && hs_visit(p, seen, klass))
        HS_PUSH(p, classes, klass);
}

/* Where VMStructs lacks the loaders' lists, every loaded class is still somewhere below Object, or
 * is an array of one that is. */
static void list_by_hierarchy(hs_probe *p, hs_words *classes) {
    HS_AUTO_MAP hs_map seen = {0};
    add_new(p, &seen, classes,
            hs_superclass(p, hs_static_value(p, "Universe::_byteArrayKlassObj")));
    for (size_t i = 0; i < classes->count && hs_ok(p); i++) {
        uint64_t klass = classes->items[i];
        add_new(p, &seen, classes, hs_get(p, hs_at(klass, "Klass"), "_subklass"));
        add_new(p, &seen, classes, hs_get(p, hs_at(klass, "Klass"), "_next_sibling"));
        add_new(p, &seen, classes,
                hs_is_instance_class(p, klass)
                    ? hs_get(p, hs_at(klass, "InstanceKlass"), "_array_klasses")
                    : hs_get(p, hs_at(klass, "ArrayKlass"), "_higher_dimension"));
        hs_recover(p, "the classes that the one at 0x%" PRIx64 " leads to", klass);
    }
}

static void fill_classes(hs_probe *p, void *block) {
    if (hs_exports(p, "ClassLoaderData", "_klasses"))
        list_by_loader(p, block);
    else
        list_by_hierarchy(p, &((class_lists *)block)->loaded);
}

static const class_lists *lists_of(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(class_lists), fill_classes, NULL};
    static const class_lists NONE;
    const class_lists *lists = hs_cached(p, &CACHE);
    return lists ? lists : &NONE;
}

const hs_words *hs_classes(hs_probe *p) { return &lists_of(p)->loaded; }

const hs_words *hs_classes_not_loaded(hs_probe *p) { return &lists_of(p)->not_loaded; }

typedef struct {
    const char *name;
    hs_words classes;
} namesakes;

static void fill_names(hs_probe *p, void *block) {
    const hs_words *classes = hs_classes(p);
    for (size_t i = 0; i < classes->count && hs_tick(p); i++) {
        const char *name = hs_class_name(p, classes->items[i]);
        if (hs_recover(p, "the name of the class at 0x%" PRIx64, classes->items[i]))
            continue;
        namesakes *entry = hs_names_get(block, name);
        if (!entry && (entry = hs_alloc(p, 1, sizeof *entry))) {
            entry->name = name;
            hs_names_put(block, entry, &p->error);
        }
        if (entry)
            HS_PUSH(p, &entry->classes, classes->items[i]);
    }
}

static void release_names(void *block) { hs_names_free(block); }

hs_words hs_classes_named(hs_probe *p, const char *name) {
    static const hs_cache CACHE = {sizeof(hs_names), fill_names, release_names};
    const hs_names *names = hs_cached(p, &CACHE);
    const namesakes *entry = names ? hs_names_get(names, name) : NULL;
    return entry ? entry->classes : (hs_words){0};
}

/* A VM loads these as it starts, most of them from classfile/vmClassMacros.hpp. One that came in a
 * later release is known by another class that came with it. */
static bool must_be_loaded(hs_probe *p, const char *name) {
    static const struct {
        const char *name, *if_loaded;
    } CLASSES[] = {
        {"java.lang.Object"},
        {"java.lang.Class"},
        {"java.lang.ClassLoader"},
        {"java.lang.String"},
        {"java.lang.System"},
        {"java.lang.Thread"},
        {"java.lang.ref.Reference"},
        {"java.lang.ref.SoftReference"},
        {"java.lang.ref.WeakReference"},
        {"java.lang.ref.FinalReference"},
        {"java.lang.ref.PhantomReference"},
        {"java.lang.ref.Finalizer"},
        {"java.lang.ref.ReferenceQueue"},
        {"java.lang.VirtualThread", "java.lang.BaseVirtualThread"},
        {"jdk.internal.vm.Continuation", "java.lang.BaseVirtualThread"},
        {"jdk.internal.vm.StackChunk", "java.lang.BaseVirtualThread"},
        {"java.util.concurrent.locks.AbstractOwnableSynchronizer",
         "java.util.concurrent.locks.AbstractQueuedSynchronizer"},
        {"jdk.jfr.FlightRecorder", "jdk.jfr.internal.PlatformRecording"},
        {"jdk.jfr.internal.TypeLibrary", "jdk.jfr.internal.PlatformRecording"},
    };
    for (size_t i = 0; i < HS_COUNT(CLASSES); i++)
        if (hs_equal(CLASSES[i].name, name))
            return !CLASSES[i].if_loaded || hs_classes_named(p, CLASSES[i].if_loaded).count;
    return false;
}

typedef struct {
    const char *name;
    uint64_t klass;
} boot_class;

/* Object's loader is the bootstrap loader, which has one class of a name and never unloads it. */
static bool is_boot_class(hs_probe *p, uint64_t klass, const char *name) {
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(p->session);
    uint64_t object = hs_superclass(&own, klass);
    for (int depth = 0; depth < HS_MAX_HIERARCHY_DEPTH && object && hs_superclass(&own, object);
         depth++)
        object = hs_superclass(&own, object);
    return hs_get(&own, hs_at(klass, "Klass"), "_class_loader_data") ==
               hs_get(&own, hs_at(object ? object : klass, "Klass"), "_class_loader_data") &&
           has_been_loaded(&own, klass) && hs_equal(hs_class_name(&own, klass), name) &&
           hs_ok(&own);
}

static void remember_class(hs_probe *p, uint64_t klass, const char *name) {
    boot_class *entry = hs_names_get(&p->session->boot_classes, name);
    if (!entry && (entry = hs_arena_alloc(&p->target->arena, 1, sizeof *entry)) &&
        (entry->name = hs_arena_text(&p->target->arena, name, strlen(name))))
        hs_names_put(&p->session->boot_classes, entry, &p->error);
    if (entry)
        entry->klass = klass;
}

uint64_t hs_find_class(hs_probe *p, const char *name) {
    /* Naming every class would take most of a short pause. */
    const boot_class *seen = hs_names_get(&p->session->boot_classes, name);
    if (seen && hs_ok(p) && is_boot_class(p, seen->klass, name))
        return seen->klass;
    hs_words found = hs_classes_named(p, name);
    if (found.count && hs_is_rehearsal(p->target))
        remember_class(p, found.items[0], name);
    if (!found.count && hs_ok(p) && must_be_loaded(p, name))
        hs_add_problem(p, hs_format(p, "whatever depends on the class %s", name),
                       "it is not among the loaded classes. The VM was still starting, or its "
                       "metadata is damaged",
                       0);
    return found.count ? found.items[0] : 0;
}

const hs_java_field *hs_find_field(hs_probe *p, uint64_t klass, const char *name) {
    for (uint64_t depth = 1; klass; klass = hs_superclass(p, klass), depth++) {
        const hs_java_fields *fields = hs_declared_fields(p, klass);
        HS_EACH (field, fields)
            if (hs_equal(field->name, name))
                return field;
        hs_bounded(p, depth, HS_MAX_HIERARCHY_DEPTH, "the number of superclasses");
    }
    return NULL;
}

hs_field_list hs_instance_fields(hs_probe *p, uint64_t klass) {
    hs_words chain = {0};
    for (; klass &&
           hs_bounded(p, chain.count + 1, HS_MAX_HIERARCHY_DEPTH, "the number of superclasses");
         klass = hs_superclass(p, klass))
        HS_PUSH(p, &chain, klass);
    hs_field_list all = {0};
    for (size_t i = chain.count; i-- > 0;) {
        const hs_java_fields *fields = hs_declared_fields(p, chain.items[i]);
        HS_EACH (field, fields)
            if (!field->is_static)
                HS_PUSH(p, &all, field);
    }
    return all;
}
