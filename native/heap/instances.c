#include "heap/instances.h"

#include "heap/walk.h"

typedef struct {
    _Alignas(64) const bool *wanted; /* by class index */
    hs_words found;
    hs_arena arena;
} finder;

static void collect(void *context, hs_reader *reader, const hs_object *object) {
    finder *f = context;
    if (f->wanted[object->shape->index])
        HS_VEC_PUSH(&f->arena, &reader->error, &f->found, object->address);
}

static void put_in_order(hs_words *found) {
    size_t ordered = 1;
    while (ordered < found->count && found->items[ordered - 1] < found->items[ordered])
        ordered++;
    if (ordered < found->count)
        HS_SORT(found, hs_by_first_word);
}

/* A scan gives each finder whole regions in turn, so their lists join in long runs. */
static hs_words merge(hs_probe *p, finder *finders, size_t count) {
    size_t total = 0, taken[HS_MAX_WALKERS] = {0};
    for (size_t i = 0; i < count && hs_ok(p); i++) {
        put_in_order(&finders[i].found);
        total += finders[i].found.count;
    }
    hs_words all = {.items = hs_alloc(p, total, sizeof(uint64_t)), .capacity = total};
    while (hs_ok(p) && all.count < total) {
        uint64_t lowest = UINT64_MAX, second = UINT64_MAX;
        size_t chosen = 0;
        for (size_t i = 0; i < count; i++) {
            const hs_words *found = &finders[i].found;
            uint64_t next = taken[i] < found->count ? found->items[taken[i]] : UINT64_MAX;
            second = hs_min(second, hs_max(lowest, next));
            chosen = next < lowest ? i : chosen;
            lowest = hs_min(lowest, next);
        }
        const hs_words *run = &finders[chosen].found;
        while (taken[chosen] < run->count && run->items[taken[chosen]] <= second)
            all.items[all.count++] = run->items[taken[chosen]++];
    }
    return all;
}

hs_words hs_find_instances(hs_probe *p, hs_instance_query query) {
    const hs_words *classes = hs_classes(p);
    bool *wanted = query.classes.count ? hs_alloc(p, classes->count + 1, sizeof *wanted) : NULL;
    if (!wanted)
        return (hs_words){0};
    HS_AUTO_MAP hs_map named = {0};
    HS_EACH (klass, &query.classes)
        hs_map_put(&named, *klass, wanted, &p->error);
    uint64_t super_offset = hs_offset(p, "Klass", "_super");
    for (size_t i = 0; i < classes->count && hs_tick(p); i++) {
        uint64_t klass = classes->items[i];
        for (size_t depth = 0;
             query.with_subclasses && klass && !hs_map_get(&named, klass) && depth < classes->count;
             depth++)
            klass = hs_u64(p, klass + super_offset);
        wanted[i] = klass && hs_map_get(&named, klass);
        hs_recover(p, "the objects of a damaged class");
    }
    finder finders[HS_MAX_WALKERS] = {0};
    hs_walk walk = {"Searching the heap",  collect, {0}, hs_walker_count(p), query.only_live,
                    query.without_guesses, wanted};
    for (size_t i = 0; i < walk.context_count; i++) {
        finders[i].wanted = wanted;
        walk.contexts[i] = &finders[i];
    }
    hs_walk_heap(p, &walk);
    hs_words all = merge(p, finders, walk.context_count);
    for (size_t i = 0; i < walk.context_count; i++)
        hs_arena_free(&finders[i].arena);
    return all;
}

hs_words hs_instances_of(hs_probe *p, uint64_t klass) {
    return hs_find_instances(p, (hs_instance_query){{&klass, klass != 0}, .with_subclasses = true});
}
