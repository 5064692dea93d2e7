/* Every thread with its stack and locks: what a thread dump shows.
 * Mirrors print_on (runtime/threads.cpp). */
#pragma once

#include "frames/trace.h"
#include "heap/compaction.h"
#include "jit/compilers.h"
#include "threads/backtrace.h"

/* What a thread does with an object. */
typedef enum {
    HS_LOCKED,
    HS_ELIMINATED,
    HS_WAITING_TO_LOCK,
    HS_WAITING_ON,
    HS_WAITING_TO_RELOCK,
    HS_PARKING,
    HS_AWAITING_CLASS,
    HS_OWNS,
} hs_lock_use;

typedef struct {
    hs_lock_use use;
    const char *action; /* the use, in a thread dump's words */
    uint32_t depth;     /* of the frame */
    uint64_t object;    /* 0 if it was never allocated */
    const char *class_name;
    uint64_t owner; /* a JavaThread, if the VM names one for what is waited for */
    uint64_t monitor;
} hs_lock_note;

typedef HS_VEC(hs_lock_note) hs_lock_notes;

typedef struct {
    const char *name;
    uint64_t id;      /* Thread.getId() */
    uint64_t address; /* the JavaThread; 0 for a virtual thread */
    uint64_t host;    /* the JavaThread that runs it at present, or 0 */
    uint64_t object;
    uint64_t os_id, priority, last_sp;
    bool is_virtual, is_daemon, is_crashed, is_compiler;
    const char *state, *detail; /* "WAITING", "parking" */
    const char *activity;       /* "waiting on condition" */
    uint64_t carrier, carrying; /* the ids of other threads, or HS_UNKNOWN */
    const char *pinned;         /* why it holds on to its carrier while it waits, or NULL */
    const hs_trace *frames;
    const char *broken;
    hs_lock_notes locks, synchronizers;
    const hs_compile_task *compiling;
    hs_strings missing; /* what could not be read: "name", "state", "locks" and the like */
} hs_thread_report;

typedef struct {
    uint64_t index, id; /* `index` is in the dump's threads */
    const char *name;
    uint64_t os_id;
} hs_thread_name;

typedef HS_VEC(const hs_thread_name *) hs_thread_names;

/* A thread that holds a lock and is not in the dump. */
typedef struct {
    const char *name;
    uint64_t id;
    bool has_ended;
} hs_absent_thread;

typedef struct {
    const hs_java_frame *frame;
    uint64_t threads;
} hs_wait_place;

typedef struct {
    const char *kind; /* "monitor", "synchronizer", "class initialization" or "park blocker" */
    uint64_t object, monitor;
    const char *class_name;
    const hs_thread_name *owner;
    hs_thread_names blocked, waiting; /* to take it; to be notified or unparked */
    const char *role, *state;         /* "semaphore", "0 free permits" */
    hs_thread_names readers;
    const hs_absent_thread *absent_owner;
    bool is_owner_unknown;
    const hs_thread_name *joined; /* whose end is waited for */
    const hs_java_frame *owner_place;
    HS_VEC(hs_wait_place) places;
    const hs_thread_name *first_queued; /* for a read-write lock that has readers */
    uint64_t number;                    /* in the order of finding */
} hs_lock;

typedef struct {
    const hs_thread_name *thread;
    const hs_lock *wants;
    const hs_thread_name *holder; /* the next thread of the cycle */
    /* It is the lock's "owner", a "reader" of it, ahead in its "queue", or the one to "join". */
    const char *relation;
} hs_deadlock_step;

typedef struct {
    HS_VEC(hs_deadlock_step) steps;
} hs_deadlock;

/* One lock line of a group. */
typedef struct {
    const char *action;
    uint32_t depth;
    uint64_t object; /* 0 if there are several */
    const char *class_name;
    uint64_t threads, objects;
    uint64_t last_member;
} hs_group_note;

typedef struct {
    hs_words indices, ids;
    HS_VEC(hs_group_note *) locks;
    uint64_t incomplete; /* threads that have something missing */
} hs_thread_group;

typedef struct {
    const char *name;
    uint64_t address, os_id;
    bool is_crashed;
} hs_vm_thread;

typedef HS_VEC(hs_vm_thread) hs_vm_threads;

typedef struct {
    const char *vm;
    HS_VEC(hs_thread_report) threads;
    hs_vm_threads vm_threads;
    HS_VEC(hs_lock *) locks; /* most waiters first */
    HS_VEC(hs_deadlock) deadlocks;
    HS_VEC(hs_thread_group *) groups; /* of the threads with one state and the same lines */
    bool searched_heap;
    const hs_garbage_collection *collection;
    /* In a truncated core: the threads whose Java frames, if they have any, cannot be found. */
    HS_VEC(hs_backtrace) native_stacks;
} hs_thread_dump;

typedef struct {
    bool search_heap; /* for unmounted virtual threads, and synchronizers that nobody waits for */
    bool group;
} hs_dump_options;

void hs_dump_threads(hs_probe *p, hs_dump_options options, hs_thread_dump *out);
/* False if the search would take long, and could find no virtual thread. True when in doubt. */
bool hs_is_heap_search_worthwhile(hs_probe *p);
/* Those that are no JavaThread. A failure is a problem. */
hs_vm_threads hs_read_vm_threads(hs_probe *p);
