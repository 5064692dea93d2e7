/* A session is one open JVM. A probe is one piece of work on it.
 *
 * A probe's error is sticky. After a failed read every read gives 0, so loops end, and HS_PUSH
 * drops its value, so nothing that rests on the failure is reported. The work as a whole then
 * fails, unless the walker calls hs_recover at a point where it has discarded what was affected. */
#pragma once

#include "base/map.h"
#include "target/module.h"

/* For a number that this VM does not record. */
#define HS_UNKNOWN UINT64_MAX

typedef struct hs_layout hs_layout;
typedef struct hs_fit hs_fit;
typedef struct hs_probe hs_probe;

typedef struct {
    hs_target *target;
    hs_module *libjvm;
    hs_layout *layout;

    /* The collector's read barrier: from the value in a reference slot to the object's present
     * address. `thread` is the one whose frame holds the slot, or 0. gc/ installs it, so that vm/
     * need not know the collectors. */
    uint64_t (*resolve_reference)(hs_probe *p, uint64_t reference, uint64_t thread);

    /* Facts that hold until the process runs again. */
    hs_map caches;
    hs_arena cache_arena;

    hs_names boot_classes; /* where a rehearsal found them; see hs_find_class */

    uint64_t reads; /* through hs_read, since it was opened */
} hs_session;

typedef struct {
    const char *what, *cause;
    uint64_t address;
} hs_problem;

typedef HS_VEC(hs_problem) hs_problems;

/* Called now and then, on the thread that began the work. False stops it. */
typedef bool (*hs_watcher)(void *context, const char *task, uint64_t done, uint64_t total);

struct hs_probe {
    hs_session *session;
    hs_target *target;
    hs_fit *fit; /* see layout/fit.h */
    hs_error error;
    hs_arena arena; /* holds the result */
    hs_problems problems;
    size_t racing_problems; /* see HS_RACING_PROBLEMS: the first one's index plus 1, or 0 */

    hs_watcher watcher;
    void *watcher_context;
    uint64_t last_watched;
    unsigned ticks;
};

hs_probe hs_probe_begin(hs_session *session);
void hs_probe_end(hs_probe *p);
#define HS_AUTO_PROBE HS_CLEANUP(hs_probe_end)

static inline bool hs_ok(const hs_probe *p) { return p->error.status == HS_OK; }

/* Each is false, for `return`. */
#define hs_fail(p, status, ...) hs_error_set(&(p)->error, (status), __VA_ARGS__)
#define hs_corrupt(p, address, ...) hs_error_at(&(p)->error, HS_CORRUPT, (address), __VA_ARGS__)

/* If the error is damage (HS_UNREADABLE or HS_CORRUPT), clear it and list it as a problem: the
 * result is partial, and `what` names the missing part. True if it did so. Other errors stay. */
HS_PRINTF(2, 3) bool hs_recover(hs_probe *p, const char *what, ...);
/* The same, but an unknown layout or a missing feature is a problem too: for optional parts. */
HS_PRINTF(2, 3) bool hs_recover_part(hs_probe *p, const char *what, ...);
/* List a problem that no error stands behind. */
void hs_add_problem(hs_probe *p, const char *what, const char *cause, uint64_t address);
/* To the end of the block, several threads may add problems. They are then put in the order of
 * their addresses, and where there are too many the lowest stay, whichever thread was first. */
hs_probe *hs_begin_racing_problems(hs_probe *p);
void hs_end_racing_problems(hs_probe *const *outermost);
#define HS_RACING_PROBLEMS(p)                                                                      \
    HS_CLEANUP(hs_end_racing_problems)                                                             \
    __attribute__((unused)) hs_probe *racing_ = hs_begin_racing_problems(p)
/* Clear damage without a trace, after reading something that was only a guess. True if it did. */
bool hs_forget(hs_probe *p);

/* Report progress, cheaply. False, with HS_INTERRUPTED set, when the user wants to stop. */
bool hs_progress(hs_probe *p, const char *task, uint64_t done, uint64_t total);
/* For loops of unknown length. False after any error. */
bool hs_tick(hs_probe *p);

/* In the probe's arena. When memory runs out they set the error and give NULL or "". */
void *hs_alloc(hs_probe *p, size_t count, size_t size);
HS_PRINTF(2, 3) const char *hs_format(hs_probe *p, const char *format, ...);
#define HS_PUSH(p, vec, ...) HS_VEC_PUSH(&(p)->arena, &(p)->error, (vec), __VA_ARGS__)

/* A zeroed block that `fill` completes once, kept until the process runs again. Whatever `fill`
 * allocates from its probe is kept with it, and its problems are reported to each user.
 * NULL if it failed. */
typedef struct {
    size_t size;
    void (*fill)(hs_probe *p, void *block);
    void (*release)(void *block); /* optional: frees what is not in the arena */
} hs_cache;
void *hs_cached(hs_probe *p, const hs_cache *cache);
void hs_drop_caches(hs_session *session);

/* A failed read zeroes the buffer. */
bool hs_read(hs_probe *p, uint64_t address, void *buffer, size_t size);
/* An unsigned integer of 1, 2, 4 or 8 bytes. */
uint64_t hs_uint(hs_probe *p, uint64_t address, size_t size);
static inline uint8_t hs_u8(hs_probe *p, uint64_t at) { return (uint8_t)hs_uint(p, at, 1); }
static inline uint16_t hs_u16(hs_probe *p, uint64_t at) { return (uint16_t)hs_uint(p, at, 2); }
static inline uint32_t hs_u32(hs_probe *p, uint64_t at) { return (uint32_t)hs_uint(p, at, 4); }
static inline uint64_t hs_u64(hs_probe *p, uint64_t at) { return hs_uint(p, at, 8); }
/* A copy in the probe's arena, with a NUL after it. NULL on failure. */
void *hs_bytes(hs_probe *p, uint64_t address, size_t size);
/* A C string of at most `limit` bytes; "" on failure. */
const char *hs_c_string(hs_probe *p, uint64_t address, size_t limit);
/* `count` if it is at most `limit`. Otherwise 0, with HS_CORRUPT set. */
uint64_t hs_bounded(hs_probe *p, uint64_t count, uint64_t limit, const char *what);

/* Guards a walk over linked nodes:
 *     HS_AUTO_MAP hs_map seen = {0};
 *     for (uint64_t node = head; hs_visit(p, &seen, node); node = next_of(node))
 * False at a null node and after any error. A cycle or an absurd length is HS_CORRUPT. */
bool hs_visit(hs_probe *p, hs_map *seen, uint64_t node);
