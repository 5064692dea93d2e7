/* Enumerated values, such as GC causes. The VM writes their names only to a chunk on disk, so they
 * are read from libjvm: they change between updates and vendors.
 * Mirrors GCCauseConstant (jfr/recorder/checkpoint/types/jfrType.cpp) and the other serializers
 * there. */
#include "base/limits.h"
#include "base/text.h"
#include "jfr/constants.h"
#include "jfr/locate.h"
#include "jfr/switches.h"
#include "nmt/tags.h"
#include "vm/collections.h"
#include "vm/flags.h"

enum { MOST_NAMES = 4096, MOST_CODE_HEAPS = 8 };

typedef struct {
    hs_probe *p;
    hs_jfr_pools *pools;
    const hs_jfr_type *type;
} naming;

static void define(const naming *n, uint64_t id, const char *name) {
    hs_jfr_out value = {0};
    if (name)
        hs_jfr_put_text(n->p, &value, name);
    hs_jfr_define(n->pools, n->type, id, hs_jfr_written(&value));
}

static void define_all(const naming *n, hs_strings names) {
    for (size_t i = 0; i < names.count; i++)
        define(n, i, names.items[i]);
}

static const char *text_at(hs_probe *p, uint64_t slot) {
    uint64_t text = hs_u64(p, slot);
    return text ? hs_c_string(p, text, HS_LONGEST_VM_NAME) : NULL;
}

static void define_array(const naming *n, uint64_t first, uint64_t count) {
    for (uint64_t i = 0; i < hs_min(count, MOST_NAMES) && hs_ok(n->p); i++)
        define(n, i, text_at(n->p, first + i * HS_WORD));
}

static void from_table(const naming *n, const char *symbol) {
    hs_symbol table;
    if (hs_jvm_symbol(n->p, symbol, &table))
        define_array(n, table.address, table.size / HS_WORD);
}

static void from_jump_table(const naming *n, const char *function) {
    define_all(n, hs_jfr_switch_cases(n->p, function, NULL));
}

static hs_strings split(hs_probe *p, const char *list) {
    hs_strings names = {0};
    for (size_t length; *list; list += length + (list[length] == '|'))
        HS_PUSH(p, &names, hs_format(p, "%.*s", (int)(length = strcspn(list, "|")), list));
    return names;
}

/* "function:a|b|c", where the names are all that any release has, in their order. */
static void from_switch(const naming *n, const char *source) {
    const char *colon = strchr(source, ':');
    hs_strings order = split(n->p, colon + 1);
    define_all(n, hs_jfr_switch_cases(n->p, hs_format(n->p, "%.*s", (int)(colon - source), source),
                                      &order));
}

static void from_list(const naming *n, const char *list) { define_all(n, split(n->p, list)); }

static void from_thread_states(const naming *n, const char *unused) {
    static const struct {
        uint64_t id; /* JVM TI's bits */
        const char *name;
    } STATES[] = {
        {0, "NEW"},         {0x2, "TERMINATED"},       {0x5, "RUNNABLE"},
        {0xe1, "SLEEPING"}, {0x191, "IN_OBJECT_WAIT"}, {0x1a1, "IN_OBJECT_WAIT_TIMED"},
        {0x291, "PARKED"},  {0x2a1, "PARKED_TIMED"},   {0x401, "BLOCKED_ON_MONITOR_ENTER"}};
    for (size_t i = 0; i < HS_COUNT(STATES); i++)
        define(n, STATES[i].id, hs_format(n->p, "STATE_%s", STATES[i].name));
}

static void from_constant(const naming *n, const char *name) {
    define(n, (uint64_t)hs_constant(n->p, name), name);
}

static void from_deoptimization_reasons(const naming *n, const char *symbol) {
    from_table(n, symbol);
    define(n, UINT64_MAX, "many");
}

static void from_nmt_tags(const naming *n, const char *unused) {
    hs_nmt nmt = hs_nmt_open(n->p);
    for (size_t i = 0; i < nmt.tags.count; i++)
        define(n, i, nmt.tags.items[i].name);
}

/* The compilers register their phases in a list. C2 has a larger table of the same name. */
static void from_phase_list(const naming *n, const char *name) {
    const hs_module *libjvm = n->p->session->libjvm;
    hs_symbols *symbols = hs_module_symbols(n->p->target, n->p->session->libjvm);
    hs_symbol symbol;
    for (size_t at = 0; hs_symbols_next(symbols, &at, &symbol);)
        if (symbol.size == HS_WORD && hs_equal(symbol.name, name)) {
            hs_growable list = hs_growable_at(n->p, hs_u64(n->p, libjvm->bias + symbol.address));
            define_array(n, list.data, list.length);
            return;
        }
}

static hs_words code_heaps(hs_probe *p) {
    hs_growable list = hs_growable_at(p, hs_static_value(p, "CodeCache::_heaps"));
    hs_words heaps = {0};
    for (uint64_t i = 0; i < hs_min(list.length, MOST_CODE_HEAPS); i++)
        HS_PUSH(p, &heaps, hs_u64(p, list.data + i * HS_WORD));
    return heaps;
}

static void fit_code_heaps(hs_probe *p) {
    hs_derive_from_neighbours(p, "CodeHeap", "_name");
    hs_derive_from_neighbours(p, "CodeHeap", "_code_blob_type");
    hs_words heaps = code_heaps(p);
    HS_EACH (each, &heaps) {
        hs_ref heap = hs_at(*each, "CodeHeap");
        const char *name = text_at(p, hs_member(p, heap, "_name").address);
        if (!name || !hs_starts_with(name, "Code") ||
            hs_get(p, heap, "_code_blob_type") >= MOST_CODE_HEAPS)
            hs_misfit(p, "a code heap has no name or no type");
    }
}

/* A cache that is not segmented takes every type of code. */
static void from_code_heaps(const naming *n, const char *only_name) {
    static const hs_topic TOPIC = {"the names of the code heaps", fit_code_heaps};
    bool is_segmented = hs_flag_value(n->p, "SegmentedCodeCache", false);
    if (is_segmented) {
        HS_WITH_FIT(n->p, &TOPIC);
        hs_words heaps = code_heaps(n->p);
        HS_EACH (each, &heaps) {
            hs_ref heap = hs_at(*each, "CodeHeap");
            define(n, hs_get(n->p, heap, "_code_blob_type"),
                   text_at(n->p, hs_member(n->p, heap, "_name").address));
        }
    }
    for (uint64_t id = 0; id < MOST_CODE_HEAPS; id++)
        define(n, id, is_segmented ? "Unused" : only_name);
}

/* `kind` is "Counter" or "Sampler". The older ZGC's begin with X where a VM has both. */
static hs_ref first_statistic(hs_probe *p, const char *kind) {
    char prefix = hs_flag_value(p, "ZGenerational", true) ? 'Z' : 'X';
    const char *head =
        hs_format(p, "_ZN18%cStatIterableValueI12%cStat%sE6_firstE", prefix, prefix, kind);
    return hs_at(hs_static_value(p, head), "ZStatIterableValue<ZStatCounter>");
}

static void fit_statistics(hs_probe *p) {
    hs_ref counter = first_statistic(p, "Counter");
    if (!text_at(p, hs_member(p, counter, "_name").address) ||
        hs_get(p, counter, "_id") > MOST_NAMES)
        hs_misfit(p, "the first counter has no name or no id");
}

static void from_statistics(const naming *n, const char *kind) {
    static const hs_topic TOPIC = {"ZGC's statistics", fit_statistics};
    HS_WITH_FIT(n->p, &TOPIC);
    HS_AUTO_MAP hs_map seen = {0};
    for (hs_ref value = first_statistic(n->p, kind); hs_visit(n->p, &seen, value.address);
         value.address = hs_get(n->p, value, "_next"))
        define(n, hs_get(n->p, value, "_id"),
               text_at(n->p, hs_member(n->p, value, "_name").address));
}

#define SERIALIZER(length, name) "_ZN" #length #name "9serializeER19JfrCheckpointWriter"

/* Of several rows for one type, the first that this VM has holds. */
static const struct {
    const char *type;
    void (*read)(const naming *n, const char *source);
    const char *source;
} SOURCES[] = {
    {"Bytecode", from_table, "Bytecodes::_name"},
    {"CodeBlobType", from_code_heaps, "CodeCache"},
    {"CompilerPhaseType", from_phase_list, "_ZL11phase_names"},
    {"CompilerPhaseType", from_switch,
     SERIALIZER(25, CompilerPhaseTypeConstant) ":Before StringOpts|After StringOpts|"
                                               "Before RemoveUseless|After Parsing|Iter GVN "
                                               "1|PhaseIdealLoop before EA|Iter GVN after EA|"
                                               "Iter GVN after eliminating allocations and "
                                               "locks|PhaseIdealLoop 1|PhaseIdealLoop 2|"
                                               "PhaseIdealLoop 3|PhaseCPP 1|Iter GVN "
                                               "2|PhaseIdealLoop iterations|Optimize finished|"
                                               "Global code motion|Final Code|After Escape "
                                               "Analysis|Before CountedLoop|After CountedLoop|"
                                               "Before beautify loops|After beautify loops|Before "
                                               "Matching|Incremental Inline|"
                                               "Incremental Boxing Inline|End|Failure"},
    {"CompilerType", from_table, "compilertype2name_tab"},
    {"DeoptimizationAction", from_table, "Deoptimization::_trap_action_name"},
    {"DeoptimizationReason", from_deoptimization_reasons, "Deoptimization::_trap_reason_name"},
    {"FlagValueOrigin", from_switch,
     SERIALIZER(23, FlagValueOriginConstant) ":Default|Command line|Environment variable|"
                                             "Config file|Management|Ergonomic|Attach on "
                                             "demand|Internal|JImage resource"},
    {"FrameType", from_list, "Interpreted|JIT compiled|Inlined|Native"},
    {"G1HeapRegionType", from_switch,
     SERIALIZER(
         24, G1HeapRegionTypeConstant) ":Free|Eden|Survivor|Starts Humongous|"
                                       "Continues Humongous|Old|Pinned|OpenArchive|ClosedArchive"},
    {"G1YCType", from_table, "_ZZN16G1CollectorState9to_stringENS_5PauseEE13pause_strings"},
    {"G1YCType", from_table, "_ZZN19G1GCPauseTypeHelper9to_stringE13G1GCPauseTypeE13pause_strings"},
    {"G1YCType", from_switch,
     SERIALIZER(16, G1YCTypeConstant) ":Normal|Initial Mark|During Mark|Mixed"},
    {"GCCause", from_jump_table, "_ZN7GCCause9to_stringENS_5CauseE"},
    {"GCName", from_switch,
     SERIALIZER(14, GCNameConstant) ":ParallelOld|SerialOld|PSMarkSweep|ParallelScavenge|DefNew|"
                                    "ParNew|G1New|ConcurrentMarkSweep|G1Old|G1Full|ZGC Minor|ZGC "
                                    "Major|Z|Shenandoah|"
                                    "Shenandoah Young|Shenandoah Old|N/A"},
    {"GCThresholdUpdater", from_list, "compute_new_size|expand_and_allocate"},
    {"GCWhen", from_list, "Before GC|After GC"},
    {"InflateCause", from_jump_table,
     "_ZN18ObjectSynchronizer18inflate_cause_nameENS_12InflateCauseE"},
    {"MetadataType", from_list, "Class|Metadata"},
    {"MetaspaceObjectType", from_switch,
     SERIALIZER(27, MetaspaceObjectTypeConstant) ":Unknown|Class|Symbol|TypeArrayU1|TypeArrayU2|"
                                                 "TypeArrayU4|TypeArrayU8|TypeArrayOther|Method|"
                                                 "ConstMethod|MethodData|ConstantPool|"
                                                 "ConstantPoolCache|Annotation|Annotations|"
                                                 "MethodCounters|Deallocated|SharedClassPathEntry|"
                                                 "RecordComponent"},
    {"NMTType", from_nmt_tags, NULL},
    {"NarrowOopMode", from_switch,
     "_ZN14CompressedOops14mode_to_stringENS_4ModeE:32-bit|Zero based|Non-zero disjoint base|"
     "Non-zero based"},
    {"NarrowOopMode", from_switch,
     "_ZN8Universe25narrow_oop_mode_to_stringENS_15NARROW_OOP_MODEE:32-bit|Zero based|"
     "Non-zero disjoint base|Non-zero based"},
    {"ReferenceType", from_switch,
     SERIALIZER(21, ReferenceTypeConstant) ":None reference|Other reference|Soft reference|"
                                           "Weak reference|Final reference|Phantom reference"},
    {"ShenandoahHeapRegionState", from_jump_table,
     SERIALIZER(33, ShenandoahHeapRegionStateConstant)},
    {"ThreadState", from_thread_states, NULL},
    {"VMOperationType", from_table, "VM_Operation::_names"},
    {"VMThreadState", from_constant, "_thread_in_Java"},
    {"ZPageTypeType", from_list, "Small|Medium|Large"},
    {"ZStatisticsCounterType", from_statistics, "Counter"},
    {"ZStatisticsSamplerType", from_statistics, "Sampler"},
};

HS_JFR_FINDER(hs_jfr_find_enumerated) {
    static const char PACKAGE[] = "jdk.types.";
    if (!type->is_simple || type->fields.items[0].type->kind != HS_JFR_STRING ||
        !hs_starts_with(type->name, PACKAGE))
        return;
    for (size_t i = 0; i < HS_COUNT(SOURCES) && !hs_jfr_constant_of(pools, type, id); i++)
        if (hs_equal(SOURCES[i].type, type->name + strlen(PACKAGE)))
            SOURCES[i].read(&(naming){p, pools, type}, SOURCES[i].source);
}
