#include "layout/probe.h"

#include <inttypes.h>
#include <time.h>

#include "base/text.h"

enum {
    MAX_PROBLEMS = 100,
    MAX_NODES = 200000000,
    WATCH_MILLISECONDS = 50,
    TICKS_PER_LOOK = 4096,
};

hs_probe hs_probe_begin(hs_session *session) {
    return (hs_probe){.session = session, .target = session ? session->target : NULL};
}

void hs_probe_end(hs_probe *p) { hs_arena_free(&p->arena); }

static bool is_damage(const hs_probe *p) {
    return p->error.status == HS_UNREADABLE || p->error.status == HS_CORRUPT;
}

static int by_address(const void *left, const void *right) {
    const hs_problem *a = left, *b = right;
    int order = hs_compare(a->address, b->address);
    order = order ? order : strcmp(a->what, b->what);
    return order ? order : strcmp(a->cause, b->cause);
}

static void sort_racing_problems(hs_probe *p) {
    size_t first = p->racing_problems - 1, end = hs_min(p->problems.count, MAX_PROBLEMS);
    if (p->racing_problems && first < end)
        qsort(p->problems.items + first, end - first, sizeof(hs_problem), by_address);
}

hs_probe *hs_begin_racing_problems(hs_probe *p) {
    if (p->racing_problems)
        return NULL;
    p->racing_problems = p->problems.count + 1;
    return p;
}

void hs_end_racing_problems(hs_probe *const *outermost) {
    if (!*outermost)
        return;
    sort_racing_problems(*outermost);
    (*outermost)->racing_problems = 0;
}

/* In a full list, which is sorted. */
static bool displaces_last(const hs_probe *p, hs_problem problem) {
    return p->racing_problems && p->racing_problems <= MAX_PROBLEMS &&
           by_address(&problem, &p->problems.items[MAX_PROBLEMS - 1]) < 0;
}

void hs_add_problem(hs_probe *p, const char *what, const char *cause, uint64_t address) {
    hs_problem problem = {what, cause, address};
    if (p->problems.count > MAX_PROBLEMS && !displaces_last(p, problem))
        return;
    HS_EACH (known, &p->problems)
        if (hs_equal(known->what, what) && hs_equal(known->cause, cause))
            return;
    hs_problem kept = {hs_format(p, "%s", what), hs_format(p, "%s", cause), address};
    if (p->problems.count < MAX_PROBLEMS) {
        HS_PUSH(p, &p->problems, kept);
        return;
    }
    if (p->problems.count == MAX_PROBLEMS) {
        HS_PUSH(p, &p->problems, (hs_problem){"more", "further problems are not listed", 0});
        sort_racing_problems(p);
    }
    if (displaces_last(p, problem)) {
        p->problems.items[MAX_PROBLEMS - 1] = kept;
        sort_racing_problems(p);
    }
}

HS_PRINTF(2, 0) static void list_error(hs_probe *p, const char *format, va_list arguments) {
    hs_error error = p->error;
    p->error.status = HS_OK;
    HS_AUTO_ARENA hs_arena scratch = {0};
    const char *what = hs_arena_vformat(&scratch, format, arguments);
    if (what)
        hs_add_problem(p, what, error.message, error.address);
    else
        hs_error_no_memory(&p->error);
}

bool hs_recover(hs_probe *p, const char *what, ...) {
    if (!is_damage(p))
        return false;
    va_list arguments;
    va_start(arguments, what);
    list_error(p, what, arguments);
    va_end(arguments);
    return true;
}

bool hs_recover_part(hs_probe *p, const char *what, ...) {
    if (!is_damage(p) && p->error.status != HS_BAD_LAYOUT && p->error.status != HS_UNAVAILABLE)
        return false;
    va_list arguments;
    va_start(arguments, what);
    list_error(p, what, arguments);
    va_end(arguments);
    return true;
}

bool hs_forget(hs_probe *p) {
    bool damaged = is_damage(p);
    if (damaged)
        p->error.status = HS_OK;
    return damaged;
}

bool hs_progress(hs_probe *p, const char *task, uint64_t done, uint64_t total) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    uint64_t now = (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000;
    if (!p->last_watched)
        p->last_watched = now;
    if (!p->watcher || now - p->last_watched < WATCH_MILLISECONDS)
        return p->error.status != HS_INTERRUPTED;
    p->last_watched = now;
    if (p->watcher(p->watcher_context, task, done, total))
        return true;
    p->error.status = HS_OK;
    return hs_fail(p, HS_INTERRUPTED, "interrupted");
}

bool hs_tick(hs_probe *p) {
    return hs_ok(p) && (++p->ticks % TICKS_PER_LOOK != 0 || hs_progress(p, NULL, 0, 0));
}

void *hs_alloc(hs_probe *p, size_t count, size_t size) {
    void *bytes = hs_arena_alloc(&p->arena, count, size);
    if (!bytes)
        hs_error_no_memory(&p->error);
    return bytes;
}

const char *hs_format(hs_probe *p, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = hs_arena_vformat(&p->arena, format, arguments);
    va_end(arguments);
    return text || hs_error_no_memory(&p->error) ? text : "";
}

typedef struct {
    const hs_cache *cache;
    void *block;
    hs_problems problems;
} cache_entry;

static cache_entry *fill_cache(hs_probe *p, const hs_cache *cache) {
    HS_AUTO_PROBE hs_probe filler = hs_probe_begin(p->session);
    filler.watcher = p->watcher;
    filler.watcher_context = p->watcher_context;
    cache_entry *entry = hs_alloc(&filler, 1, sizeof *entry);
    void *block = hs_alloc(&filler, 1, cache->size);
    if (entry && block) {
        cache->fill(&filler, block);
        *entry = (cache_entry){cache, block, filler.problems};
    }
    if (hs_ok(&filler) && hs_map_put(&p->session->caches, (uintptr_t)cache, entry, &filler.error)) {
        hs_arena_adopt(&p->session->cache_arena, &filler.arena);
        return entry;
    }
    if (block && cache->release)
        cache->release(block);
    p->error = filler.error;
    return NULL;
}

void *hs_cached(hs_probe *p, const hs_cache *cache) {
    if (!hs_ok(p))
        return NULL;
    cache_entry *entry = hs_map_get(&p->session->caches, (uintptr_t)cache);
    if (!entry && !(entry = fill_cache(p, cache)))
        return NULL;
    HS_EACH (problem, &entry->problems)
        hs_add_problem(p, problem->what, problem->cause, problem->address);
    return entry->block;
}

void hs_drop_caches(hs_session *session) {
    for (size_t i = 0; i < session->caches.capacity; i++) {
        const cache_entry *entry = session->caches.slots[i].value;
        if (entry && entry->cache->release)
            entry->cache->release(entry->block);
    }
    hs_map_free(&session->caches);
    hs_arena_free(&session->cache_arena);
}

uint64_t hs_bounded(hs_probe *p, uint64_t count, uint64_t limit, const char *what) {
    if (count <= limit)
        return count;
    hs_corrupt(p, 0, "%s is %" PRIu64 ", past the limit of %" PRIu64, what, count, limit);
    return 0;
}

bool hs_visit(hs_probe *p, hs_map *seen, uint64_t node) {
    void **mark = node && hs_tick(p) ? hs_map_place(seen, node, &p->error) : NULL;
    if (!mark)
        return false;
    if (*mark)
        return hs_corrupt(p, node, "the links loop back to 0x%" PRIx64, node);
    *mark = seen;
    return hs_bounded(p, seen->count, MAX_NODES, "the number of linked nodes") != 0;
}
