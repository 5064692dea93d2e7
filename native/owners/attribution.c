#include "owners/attribution.h"

#include "base/large.h"
#include "owners/java_holders.h"
#include "owners/roots.h"
#include "target/copy.h"

/* Queues the blocks whose best offer lies between these ranks. */
static void accept_offers(hs_marking *m, hs_rank lowest, hs_rank highest) {
    for (size_t i = 0; i < m->blocks->count; i++) {
        hs_block_mark mark = m->result->marks[i];
        if (mark.is_settled || mark.rank < lowest || mark.rank > highest)
            continue;
        const hs_block *block = &m->blocks->items[i];
        bool is_jvms = mark.rank == HS_UNCERTAIN_FROM_JVM &&
                       (hs_is_jvms(m, block) || hs_chunk_end(&m->contents, block));
        mark.is_uncertain = mark.rank < HS_REACHED && !is_jvms;
        mark.is_direct = mark.rank > HS_REACHED;
        hs_settle(m, block, mark, m->result->sources[i].address);
    }
}

/* The VM reads its own parts before Java's are, since a library's buffers are seldom cleared and
 * may point anywhere. It cannot take a block that a Java object holds. */
static void mark_from_vm_and_java(hs_marking *m) {
    size_t queued = m->tail;
    accept_offers(m, HS_DEAD_HOLDER, HS_LIVE_HOLDER_OF_ALL);
    m->tail = queued;
    hs_mark_from_vm(m);
    for (size_t i = 0; i < m->blocks->count; i++)
        if (m->result->marks[i].rank >= HS_DEAD_HOLDER && m->result->marks[i].rank < HS_KNOWN)
            m->queue[m->tail++] = (uint32_t)i;
    hs_spread(m);
}

static bool is_unreached(const hs_marking *m, size_t index) {
    return !m->result->marks[index].is_settled && hs_block_is_in_use(&m->blocks->items[index]);
}

static void note_referenced(void *context, hs_pointer pointer) {
    hs_marking *m = context;
    hs_block_mark *mark = hs_mark_of(m, pointer.block);
    if (!mark->is_settled && hs_aim_of(m, pointer) == HS_TO_START)
        mark->rank = HS_REACHED;
}

static void mark_leak(hs_marking *m, hs_map *holdings, const hs_block *block) {
    hs_probe *p = m->probe;
    const hs_look *look = hs_look_of(&m->contents, block);
    hs_block_owner *owner = hs_map_get(holdings, (uintptr_t)look);
    if (!owner) {
        owner = hs_owner_named(m, (hs_block_owner){hs_format(p, "leaked: %s", look->description),
                                                   HS_OWNER_LEAKED, .library = look->library});
        hs_map_put(holdings, (uintptr_t)look, owner, &p->error);
    }
    hs_settle(m, block, (hs_block_mark){owner->holding, HS_REACHED, .is_direct = true},
              block->address);
}

/* A leak is named after the block that no other points at, and a cycle after its first. */
static void mark_leaks(hs_marking *m) {
    HS_AUTO_MAP hs_map holdings = {0};
    HS_EACH (block, m->blocks)
        if (is_unreached(m, hs_index_of(m, block)) && hs_tick(m->probe))
            hs_each_pointer(&m->reader, block->address, block->address + block->size,
                            note_referenced, m);
    for (int in_cycles = 0; in_cycles < 2; in_cycles++) {
        HS_EACH (block, m->blocks) {
            if (!is_unreached(m, hs_index_of(m, block)) || !hs_tick(m->probe) ||
                (!in_cycles && hs_mark_of(m, block)->rank == HS_REACHED))
                continue;
            mark_leak(m, &holdings, block);
            if (in_cycles)
                hs_spread(m);
        }
        hs_spread(m);
    }
}

static void add_up(hs_attribution *all) {
    HS_EACH (block, all->blocks) {
        hs_block_mark mark = all->marks[block - all->blocks->items];
        if (!mark.is_settled)
            continue;
        hs_holding *holding = &all->holdings.items[mark.holding];
        hs_block_owner *owner = holding->owner;
        holding->blocks++;
        holding->bytes += block->size;
        holding->holders += mark.is_direct;
        owner->blocks++;
        owner->bytes += block->size;
        owner->holders += mark.is_direct;
        owner->shared_bytes += mark.is_shared ? block->size : 0;
        owner->uncertain_bytes += mark.is_uncertain ? block->size : 0;
        if (!owner->largest || block->size > owner->largest->size)
            owner->largest = block;
    }
}

static int largest_owner_first(const void *left, const void *right) {
    const hs_block_owner *a = *(hs_block_owner *const *)left, *b = *(hs_block_owner *const *)right;
    return a->bytes != b->bytes ? hs_compare(b->bytes, a->bytes) : strcmp(a->name, b->name);
}

static int largest_holding_first(const void *left, const void *right) {
    const hs_holding *a = *(hs_holding *const *)left, *b = *(hs_holding *const *)right;
    return a->bytes != b->bytes ? hs_compare(b->bytes, a->bytes) : (a > b) - (a < b);
}

static void find_chains(hs_probe *p, hs_attribution *all, hs_java_search *search) {
    HS_VEC(hs_holding *) held = {0};
    HS_EACH (holding, &all->holdings)
        if (holding->bytes && holding->example)
            HS_PUSH(p, &held, holding);
    HS_SORT(&held, largest_holding_first);
    HS_EACH (holding, &held)
        if ((*holding)->owner->largest_holdings.count < HS_PATHS_PER_OWNER) {
            hs_find_holding_chain(search, *holding);
            HS_PUSH(p, &(*holding)->owner->largest_holdings, *holding);
        }
}

static void mark_all(hs_marking *m) {
    hs_probe *p = m->probe;
    hs_native_threads threads = hs_find_native_threads(m);
    hs_mark_vm_threads(m, &threads);
    HS_CLEANUP(hs_java_search_free) hs_java_search *search = hs_offer_to_java_holders(m);
    if (!hs_ok(p))
        return;
    mark_from_vm_and_java(m);
    hs_mark_from_libraries(m);
    hs_spread(m);
    hs_mark_from_thread_locals(m, &threads);
    hs_spread(m);
    hs_mark_from_stacks(m, &threads);
    hs_spread(m);
    hs_mark_from_mappings(m, &threads);
    hs_spread(m);
    for (hs_rank rank = HS_UNCERTAIN_FROM_JAVA; rank > HS_UNREACHED; rank--) {
        accept_offers(m, rank, rank);
        hs_spread(m);
    }
    hs_report_absent_words(&m->reader);
    hs_spread_sharing(m);
    hs_mark_from_garbage(search);
    hs_spread(m);
    mark_leaks(m);
    add_up(m->result);
    find_chains(p, m->result, search);
}

static void end_marking(hs_marking *m) {
    hs_contents_close(&m->contents);
    hs_word_reader_close(&m->reader);
    hs_names_free(&m->owners);
    hs_map_free(&m->holdings_by_type);
    hs_large_free(&m->queue);
}

static void fill_attribution(hs_probe *p, void *block) {
    hs_attribution *all = block;
    if (!hs_target_need(p->target, HS_ALL_MEMORY, &p->error))
        return;
    const hs_blocks *blocks = all->blocks = hs_malloc_blocks(p);
    if (!blocks)
        return;
    HS_CLEANUP(end_marking) hs_marking m = {p, all, blocks, hs_word_reader_open(p, blocks)};
    m.state = hs_read_malloc(p);
    m.allocator = hs_malloc_replacement(p);
    m.contents = hs_contents_open(&m.reader);
    uint64_t budget = hs_large_budget(&p->error);
    all->marks = hs_large_new(blocks->count + 1, sizeof *all->marks, budget, &p->error);
    all->sources = hs_large_new(blocks->count + 1, sizeof *all->sources, budget, &p->error);
    /* A block that is taken back from the VM comes a second time. */
    m.queue = hs_large_new(2 * blocks->count + 1, sizeof *m.queue, budget, &p->error);
    HS_EACH (each, blocks)
        m.total += hs_block_is_in_use(each);
    /* The first holding is the one that failures give. */
    hs_block_owner *nobody = hs_alloc(p, 1, sizeof *nobody);
    hs_new_holding(&m, nobody);
    if (hs_ok(p))
        mark_all(&m);
    HS_SORT(&all->owners, largest_owner_first);
    while (all->owners.count && !all->owners.items[all->owners.count - 1]->blocks)
        all->owners.count--;
    all->is_partial = p->problems.count > 0;
}

static void release_attribution(void *block) {
    hs_attribution *all = block;
    hs_large_free(&all->marks);
    hs_large_free(&all->sources);
}

const hs_attribution *hs_attribute_blocks(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_attribution), fill_attribution, release_attribution};
    return hs_cached(p, &CACHE);
}

const char *hs_owner_kind_name(hs_owner_kind kind) {
    static const char *const NAMES[] = {[HS_OWNER_JAVA] = "java",
                                        [HS_OWNER_JVM] = "jvm",
                                        [HS_OWNER_COMPILER] = "compiler",
                                        [HS_OWNER_LIBRARY] = "library",
                                        [HS_OWNER_THREAD_LOCAL] = "thread-local",
                                        [HS_OWNER_STACK] = "stack",
                                        [HS_OWNER_MAPPING] = "mapping",
                                        [HS_OWNER_LEAKED] = "leaked"};
    return NAMES[kind];
}

const char *hs_holder_state_name(hs_holder_state state) {
    static const char *const NAMES[] = {[HS_HOLDER_LIVE] = "live",
                                        [HS_HOLDER_WEAK] = "weakly held",
                                        [HS_HOLDER_AWAITS_FINALIZER] = "awaits finalizer",
                                        [HS_HOLDER_AWAITS_CLEANER] = "awaits cleaner",
                                        [HS_HOLDER_UNREACHABLE] = "unreachable"};
    return NAMES[state];
}
