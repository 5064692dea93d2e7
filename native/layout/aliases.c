/* Everything that HotSpot has renamed, by its present name. */
#include "base/text.h"
#include "layout/sources.h"

typedef struct {
    const char *type, *name, *former;
} renaming;

static const renaming TYPES[] = {
    {NULL, "G1HeapRegion", "HeapRegion"},
    {NULL, "G1HeapRegionManager", "HeapRegionManager"},
    {NULL, "G1HeapRegionType", "HeapRegionType"},
    {NULL, "JVMFlag", "Flag"},
    {NULL, "VMATree::TNode", "VMATree::TreapNode"},
};

/* A row with no type is for a static, a constant, or a field of any type. */
static const renaming MEMBERS[] = {
    {NULL, "VMError::_first_error_tid", "VMError::first_error_tid"},

    /* The object model */
    {NULL, "CompressedKlassPointers::_base", "CompressedKlassPointers::_narrow_klass._base"},
    {NULL, "CompressedKlassPointers::_base", "Universe::_narrow_klass._base"},
    {NULL, "CompressedKlassPointers::_shift", "CompressedKlassPointers::_narrow_klass._shift"},
    {NULL, "CompressedKlassPointers::_shift", "Universe::_narrow_klass._shift"},
    {NULL, "CompressedOops::_base", "CompressedOops::_narrow_oop._base"},
    {NULL, "CompressedOops::_base", "Universe::_narrow_oop._base"},
    {NULL, "CompressedOops::_shift", "CompressedOops::_narrow_oop._shift"},
    {NULL, "CompressedOops::_shift", "Universe::_narrow_oop._shift"},
    {"Symbol", "_body[0]", "_body"},
    {"oopDesc", "_compressed_klass", "_metadata._compressed_klass"},
    {NULL, "Symbol::_vm_symbols[0]", "vmSymbols::_symbols[0]"},
    {"FileMapHeader", "_regions[0]", "_space[0]"},

    /* Collectors */
    {"CollectedHeap", "_is_stw_gc_active", "_is_gc_active"},

    /* References and barriers */

    /* JFR */

    /* Threads, frames and code */

    /* NMT */
    {NULL, "_mem_tag", "_flag"},
    {"MallocSite", "_c", "e"},
    {NULL, "_num_nodes", "_node_count"},
    {"VMATree::IntervalState", "_reserved_stack", "sidx"},
    {NULL, "ClassLoaderDataGraph::_num_instance_classes",
     "InstanceKlass::_total_instanceKlass_count"},
};

static const char *former(const renaming *rows, size_t count, const char *type, const char *name,
                          size_t n) {
    for (const renaming *row = rows; row < rows + count; row++)
        if (hs_equal(row->name, name) && (!row->type || hs_equal(row->type, type)) && n-- == 0)
            return row->former;
    return NULL;
}

const char *hs_former_type(const char *type, size_t n) {
    return former(TYPES, HS_COUNT(TYPES), NULL, type, n);
}

const char *hs_former_member(const char *type, const char *name, size_t n) {
    return former(MEMBERS, HS_COUNT(MEMBERS), type, name, n);
}
