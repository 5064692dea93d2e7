#include "graph/graph_roots.h"

static void fill_roots(hs_probe *p, void *block) {
    hs_graph_roots *out = block;
    hs_roots roots = hs_read_roots(p, false);
    HS_AUTO_MAP hs_map threads = {0};
    HS_EACH (root, &roots)
        if (root->kind == HS_ROOT_THREAD)
            hs_map_put(&threads, root->thread, (void *)root->object, &p->error);
    for (hs_root_rank rank = 0; rank < HS_RANKS; rank++)
        HS_EACH (root, &roots)
            if (hs_rank_of_root(root) == rank) {
                void *holder = root->thread && root->kind != HS_ROOT_THREAD && !root->is_constant
                                   ? hs_map_get(&threads, root->thread)
                                   : NULL;
                HS_PUSH(p, out, (hs_graph_root){*root, rank, (uintptr_t)holder});
            }
}

static void fill_code_roots(hs_probe *p, void *block) {
    hs_roots constants = hs_read_code_roots(p);
    HS_EACH (root, &constants)
        HS_PUSH(p, (hs_graph_roots *)block, (hs_graph_root){*root, HS_RANK_CODE});
}

static const hs_graph_roots *cached_roots(hs_probe *p, const hs_cache *cache) {
    static const hs_graph_roots NONE;
    const hs_graph_roots *roots = hs_cached(p, cache);
    return roots ? roots : &NONE;
}

const hs_graph_roots *hs_roots_of_graph(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_graph_roots), fill_roots, NULL};
    return cached_roots(p, &CACHE);
}

const hs_graph_roots *hs_code_roots_of_graph(hs_probe *p) {
    static const hs_cache CACHE = {sizeof(hs_graph_roots), fill_code_roots, NULL};
    return cached_roots(p, &CACHE);
}

static const hs_root *find_root(const hs_graph_roots *roots, uint64_t holder, uint64_t object) {
    HS_EACH (each, roots)
        if (each->root.object == object && each->holder == holder)
            return &each->root;
    return NULL;
}

const hs_root *hs_root_holding(hs_probe *p, uint64_t holder, uint64_t object) {
    const hs_root *root = find_root(hs_roots_of_graph(p), holder, object);
    return root || holder ? root : find_root(hs_code_roots_of_graph(p), 0, object);
}

static void add_local(hs_probe *p, hs_map *locals, const hs_graph_root *root) {
    void **place = hs_map_place(locals, root->holder, &p->error);
    if (place && (*place || (*place = hs_alloc(p, 1, sizeof(hs_listed_edges)))))
        HS_PUSH(p, (hs_listed_edges *)*place, (hs_listed_edge){root->root.object, true});
}

void hs_scan_as_graph(hs_scan *scan) {
    hs_probe *p = scan->job->probe;
    scan->is_for_graph = true;
    const hs_graph_roots *roots = hs_roots_of_graph(p);
    HS_EACH (each, roots)
        if (each->holder)
            add_local(p, &scan->locals, each);
        else if (each->root.kind == HS_ROOT_CLASS)
            hs_map_put(&scan->root_mirrors, each->root.object, scan, &p->error);
}
