/* How much memory can be taken without bringing the kernel's OOM killer on anybody. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A process that must not be starved. */
typedef struct {
    int pid;
    uint64_t growth; /* how much more it may take by itself */
    uint64_t cost;   /* what our work makes the kernel charge to it */
} hs_neighbour;

/* The least that the machine, our memory cgroup and its ancestors have left, less a margin, and
 * less the neighbour's growth where it shares the limit. 0 if its own cgroups cannot bear the cost.
 * `root` is "", or a folder that stands for "/". */
uint64_t hs_room_beside(const char *root, hs_neighbour neighbour);
bool hs_can_bear_cost(const char *root, hs_neighbour neighbour);
