#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/room.h"
#include "units.h"

enum { JVM = 7 };
#define MB(count) ((uint64_t)(count) << 20)

static char root[64];

static void put(const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* A machine with 16 GB available. */
static void begin(const char *ours, const char *theirs) {
    snprintf(root, sizeof root, "/tmp/hsprobe-room-XXXXXX");
    ck_assert(mkdtemp(root));
    put("proc/meminfo", "MemFree: 1 kB\nMemAvailable:   16777216 kB\n");
    put("proc/self/cgroup", ours);
    put("proc/7/cgroup", theirs);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    return remove(path);
}

static void end(void) { nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

static uint64_t room(uint64_t growth, uint64_t cost) {
    return hs_room_beside(root, (hs_neighbour){JVM, growth, cost});
}

START_TEST(the_machine_keeps_a_margin_and_the_growth) {
    begin("0::/\n", "0::/\n");
    put("sys/fs/cgroup/memory.max", "max\n");
    ck_assert_uint_eq(room(MB(1024), 0), MB(14 * 1024));
    ck_assert_uint_eq(room(MB(100 * 1024), 0), MB(7 * 1024));
    end();
}
END_TEST

/* Of the 1024 MB in use, 256 are clean cache. ZGC's heap shows as `file` and `shmem`. */
START_TEST(an_ancestor_that_both_share_keeps_the_growth) {
    begin("0::/pod/tools\n", "0::/pod/java\n");
    put("sys/fs/cgroup/pod/tools/memory.max", "max\n");
    put("sys/fs/cgroup/pod/memory.max", "2147483648\n");
    put("sys/fs/cgroup/pod/memory.current", "1073741824\n");
    put("sys/fs/cgroup/pod/memory.stat", "anon 1\nfile 1000000000\nshmem 600000000\n"
                                         "file_dirty 1048576\ninactive_file 268435456\n"
                                         "active_file 1048576\n");
    ck_assert_uint_eq(room(MB(500), 0), MB(2048 - 768 - 128 - 500));
    ck_assert_uint_eq(room(MB(2000), 0), 0);
    put("proc/7/cgroup", "0::/pod2\n");
    ck_assert_uint_eq(room(MB(500), 0), MB(2048 - 768 - 128));
    put("sys/fs/cgroup/pod/memory.high", "1073741824\n");
    ck_assert_uint_eq(room(0, 0), MB(1024 - 768 - 64));
    end();
}
END_TEST

/* Docker mounts the container's own group as the top. */
START_TEST(v1_without_a_namespace) {
    static const char GROUPS[] = "5:cpu,cpuacct:/x\n4:hugetlb,memory:/docker/1\n0::/\n";
    begin(GROUPS, GROUPS);
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n");
    put("sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", "9223372036854771712\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "536870912\n");
    ck_assert_uint_eq(room(MB(100), MB(1)), MB(512 - 64 - 101));
    put("sys/fs/cgroup/memory/docker/1/memory.limit_in_bytes", "16777216\n");
    put("sys/fs/cgroup/memory/docker/1/memory.usage_in_bytes", "0\n");
    ck_assert_uint_eq(room(0, 0), MB(15));
    end();
}
END_TEST

START_TEST(the_jvms_own_group_must_bear_its_page_tables) {
    begin("0::/user\n", "0::/java\n");
    put("sys/fs/cgroup/java/memory.max", "1073741824\n");
    put("sys/fs/cgroup/java/memory.current", "1071644672\n");
    ck_assert_uint_gt(room(0, MB(1)), MB(1024));
    ck_assert_uint_eq(room(0, MB(3)), 0);
    end();
}
END_TEST

SUITE(room, the_machine_keeps_a_margin_and_the_growth, an_ancestor_that_both_share_keeps_the_growth,
      v1_without_a_namespace, the_jvms_own_group_must_bear_its_page_tables)
