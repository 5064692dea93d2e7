/* The roots as the graph counts them. */
#pragma once

#include "heap/scanner.h"

typedef struct {
    hs_root root;
    hs_root_rank rank;
    /* As in Eclipse MAT, what a thread's frames and JNI handles hold is an edge from its Thread
     * object, so that the thread retains it. This is that object, or 0 for a true root. */
    uint64_t holder;
} hs_graph_root;

typedef HS_VEC(hs_graph_root) hs_graph_roots;

/* By rank. Never NULL; empty after an error. */
const hs_graph_roots *hs_roots_of_graph(hs_probe *p);
/* Those of the whole code cache, which take longer to read and come after all the others. */
const hs_graph_roots *hs_code_roots_of_graph(hs_probe *p);
/* The best of the roots that hold the object for that Thread, or as true roots if it is 0. NULL if
 * there is none. It searches them all. */
const hs_root *hs_root_holding(hs_probe *p, uint64_t holder, uint64_t object);
/* Gives a scan the edges from threads to their locals, and takes away those to permanent classes.
 */
void hs_scan_as_graph(hs_scan *scan);
