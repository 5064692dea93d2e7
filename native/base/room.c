/* See the kernel's admin-guide/cgroup-v2 and admin-guide/cgroup-v1/memory. */
#include "base/room.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/arena.h"
#include "base/text.h"

enum { MARGIN_SHARE = 16, LONGEST_GROUP = PATH_MAX / 2 };
/* v1 writes "no limit" as a number just below 2^63. */
static const uint64_t NO_LIMIT = UINT64_C(1) << 60;

typedef struct {
    const char *mount, *controller, *limits[2], *usage, *cached[2], *dirty;
} hierarchy;

static const hierarchy HIERARCHIES[] = {
    {"/sys/fs/cgroup",
     "",
     {"memory.max", "memory.high"},
     "memory.current",
     {"active_file ", "inactive_file "},
     "file_dirty "},
    {"/sys/fs/cgroup/memory",
     "memory",
     {"memory.limit_in_bytes", "memory.memsw.limit_in_bytes"},
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "},
     "total_dirty "},
};

static uint64_t less(uint64_t from, uint64_t amount) { return from - hs_min(from, amount); }

/* The number after `key` at the start of a line. */
static uint64_t number_in(const char *folder, const char *name, const char *key,
                          uint64_t otherwise) {
    char text[PATH_MAX + 64];
    snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    while (file && fgets(text, sizeof text, file))
        if (hs_starts_with(text, key)) {
            char *end;
            uint64_t number = strtoull(text + strlen(key), &end, 10);
            otherwise = end > text + strlen(key) ? number : otherwise;
            break;
        }
    if (file)
        fclose(file);
    return otherwise;
}

static bool lists(const char *controllers, const char *wanted) {
    for (const char *at = controllers;; at++) {
        size_t length = strcspn(at, ",:");
        if (length == strlen(wanted) && strncmp(at, wanted, length) == 0)
            return true;
        if (*(at += length) != ',')
            return false;
    }
}

/* As "/a/b", or "" for the top. `pid` is 0 for ourselves. */
static void find_group(const char *root, int pid, const hierarchy *kind,
                       char group[LONGEST_GROUP]) {
    char line[PATH_MAX];
    if (pid)
        snprintf(line, sizeof line, "%s/proc/%d/cgroup", root, pid);
    else
        snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    group[0] = 0;
    while (file && fgets(line, sizeof line, file)) {
        const char *controllers = strchr(line, ':');
        const char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (path && lists(controllers, kind->controller) && !hs_equal(++path, "/\n"))
            snprintf(group, LONGEST_GROUP, "%.*s", (int)strcspn(path, "\n"), path);
    }
    if (file)
        fclose(file);
}

static bool go_up(char *group) {
    char *last = strrchr(group, '/');
    if (last)
        *last = 0;
    return last != NULL;
}

static bool is_within(const char *group, const char *ancestor) {
    size_t length = strlen(ancestor);
    return strncmp(group, ancestor, length) == 0 && (!group[length] || group[length] == '/') &&
           !hs_starts_with(group + length, "/..");
}

/* Clean cached files do not count as used, since the kernel drops them when it must. Shared memory,
 * such as ZGC's heap, is not among them. */
static uint64_t left_in(const char *root, const hierarchy *kind, const char *group,
                        uint64_t *margin) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", root, kind->mount, group);
    uint64_t limit = hs_min(number_in(folder, kind->limits[0], "", UINT64_MAX),
                            number_in(folder, kind->limits[1], "", UINT64_MAX));
    *margin = limit / MARGIN_SHARE;
    if (limit >= NO_LIMIT)
        return UINT64_MAX;
    uint64_t cached = number_in(folder, "memory.stat", kind->cached[0], 0) +
                      number_in(folder, "memory.stat", kind->cached[1], 0);
    cached = less(cached, number_in(folder, "memory.stat", kind->dirty, 0));
    return less(limit, less(number_in(folder, kind->usage, "", limit), cached));
}

/* A container without a cgroup namespace has its own group mounted as the top, and no folder by the
 * name that /proc gives. Going up finds that too. */
static uint64_t room_in(const char *root, const hierarchy *kind, hs_neighbour neighbour) {
    char ours[LONGEST_GROUP], theirs[LONGEST_GROUP];
    find_group(root, 0, kind, ours);
    find_group(root, neighbour.pid, kind, theirs);
    uint64_t room = UINT64_MAX, margin;
    do {
        uint64_t left = left_in(root, kind, ours, &margin);
        if (is_within(theirs, ours))
            margin += neighbour.growth + neighbour.cost;
        room = hs_min(room, less(left, margin));
    } while (go_up(ours));
    return room;
}

bool hs_can_bear_cost(const char *root, hs_neighbour neighbour) {
    for (size_t i = 0; neighbour.cost && i < sizeof HIERARCHIES / sizeof *HIERARCHIES; i++) {
        char theirs[LONGEST_GROUP];
        uint64_t margin;
        find_group(root, neighbour.pid, &HIERARCHIES[i], theirs);
        do {
            if (is_within(theirs, "") &&
                left_in(root, &HIERARCHIES[i], theirs, &margin) < neighbour.cost)
                return false;
        } while (go_up(theirs));
    }
    return true;
}

uint64_t hs_room_beside(const char *root, hs_neighbour neighbour) {
    uint64_t available = number_in(root, "proc/meminfo", "MemAvailable:", UINT32_MAX) * 1024;
    /* On a machine of its own, a JVM is often allowed a heap that it could never have. */
    uint64_t room = less(available, available / MARGIN_SHARE + neighbour.cost +
                                        hs_min(neighbour.growth, available / 2));
    for (size_t i = 0; i < sizeof HIERARCHIES / sizeof *HIERARCHIES; i++)
        room = hs_min(room, room_in(root, &HIERARCHIES[i], neighbour));
    return hs_can_bear_cost(root, neighbour) ? room : 0;
}
