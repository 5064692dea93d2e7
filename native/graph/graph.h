/* The reference graph of the reachable objects, with its dominator tree and retained sizes.
 *
 *     const hs_graph *graph = hs_reference_graph(p);
 *     hs_node node = graph ? hs_node_at(graph, address) : 0;
 *     if (node)
 *         ... hs_retained(graph, node), hs_node_address(graph, hs_dominator(graph, node)) ...
 *
 * A node is an object's place in the dominator tree's preorder. Node 0 stands for all the roots
 * together and is no object. So the objects that n retains are the nodes from n up to
 * hs_subtree_end(n), and HS_EACH_CHILD gives those that it dominates directly.
 *
 * The edges are those of Eclipse MAT: referents count, each object refers to its class, and a
 * thread's locals are edges from its Thread object. docs/leaks.md has the rest.
 *
 * The functions that take no probe take constant time, but for hs_node_address, and any thread may
 * call them. graph/referrers.h gives the edges into a node. */
#pragma once

#include "graph/dominators.h"
#include "heap/numbering.h"

typedef uint32_t hs_node;
typedef HS_VEC(hs_node) hs_nodes;

enum {
    HS_CLASS_BITS = 24,
    HS_NO_CLASS = (1 << HS_CLASS_BITS) - 1, /* of node 0, and of a damaged object */
};

typedef struct {
    uint32_t count;  /* of nodes, with node 0 */
    bool is_partial; /* something could not be read, so any size may be wrong: say so */

    hs_numbering numbering; /* an object's number is its vertex */
    hs_dominator_tree tree;
    uint32_t *previous; /* by vertex: see graph/breadth_first.h */
    /* For each node and one more: the words of all the nodes before it, above its class. */
    uint64_t *sums;
    struct hs_image *stored; /* if the arrays lie in a file of the cache */
} hs_graph;

/* Computed on all cores when it is first asked for, with progress and Ctrl-C, and kept until the
 * process runs again. Each call adds the problems met while building it to the probe. NULL after an
 * error. */
const hs_graph *hs_reference_graph(hs_probe *p);

/* 0 if no reachable object starts there. The address is past the read barrier. */
static inline hs_node hs_node_at(const hs_graph *graph, uint64_t address) {
    return graph->tree.nodes[hs_number_of(&graph->numbering, address)];
}

/* 0 for node 0. */
static inline uint64_t hs_node_address(const hs_graph *graph, hs_node node) {
    return node ? hs_address_of_number(&graph->numbering, graph->tree.vertices[node]) : 0;
}

/* The index in hs_classes, or HS_NO_CLASS. */
static inline uint32_t hs_node_class(const hs_graph *graph, hs_node node) {
    return graph->sums[node] & HS_NO_CLASS;
}

/* 0 if no single object keeps this one alive. */
static inline hs_node hs_dominator(const hs_graph *graph, hs_node node) {
    return graph->tree.dominators[node];
}

static inline hs_node hs_subtree_end(const hs_graph *graph, hs_node node) {
    return graph->tree.ends[node];
}

// NOLINTBEGIN(bugprone-macro-parentheses): `child` is a name that the loop declares
#define HS_EACH_CHILD(child, graph, node)                                                          \
    for (hs_node child = (node) + 1; child < hs_subtree_end(graph, node);                          \
         child = hs_subtree_end(graph, child))
// NOLINTEND(bugprone-macro-parentheses)

static inline uint64_t hs_bytes_between(const hs_graph *graph, hs_node first, hs_node end) {
    return ((graph->sums[end] >> HS_CLASS_BITS) - (graph->sums[first] >> HS_CLASS_BITS)) *
           sizeof(uint64_t);
}

static inline uint64_t hs_shallow(const hs_graph *graph, hs_node node) {
    return hs_bytes_between(graph, node, node + 1);
}

/* The bytes that would be freed with the object. For node 0, all that is reachable. */
static inline uint64_t hs_retained(const hs_graph *graph, hs_node node) {
    return hs_bytes_between(graph, node, hs_subtree_end(graph, node));
}

/* The node before this one on its path from a root; 0 if it is a root. The path is a shortest one
 * of the best kind that exists: from a global root, from a local, from a guessed local, from
 * compiled code, and last through referents. A local comes after its Thread. */
static inline hs_node hs_path_previous(const hs_graph *graph, hs_node node) {
    return graph->tree.nodes[graph->previous[graph->tree.vertices[node]] & HS_ROW_TARGET];
}

/* False if every path to it passes a referent. */
static inline bool hs_is_strongly_held(const hs_graph *graph, hs_node node) {
    return !(graph->previous[graph->tree.vertices[node]] & HS_ROW_WEAK);
}
