/* The bytes of one process: a core file, a live process, or whatever a debugger can read. */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "base/map.h"
#include "cpu/registers.h"
#include "target/siginfo.h"

/* Divides every page size, so an aligned block of it is either readable or not. It is also the unit
 * and the bound wherever no real page is meant. A target has its own `page_size`. */
enum { HS_READ_GRANULE = 4096 };

/* For our own mappings, and for /proc/PID/pagemap. */
uint64_t hs_host_page_size(void);

typedef enum { HS_CORE, HS_PROCESS, HS_REMOTE } hs_target_kind;

typedef struct hs_module hs_module;
typedef struct hs_copy hs_copy;

/* A range of the address space. Sorted by start in each list. */
typedef struct {
    uint64_t start, end;
    uint32_t permissions;       /* PF_R, PF_W, PF_X */
    uint64_t stored;            /* in a core: the bytes that its writer meant to store */
    uint64_t present;           /* those that truncation left */
    const unsigned char *bytes; /* where they are */
} hs_segment;

typedef struct {
    uint64_t start, end, file_offset;
    const char *path;
    hs_module *module;
    uint64_t inode; /* this and the next are known of a live process only */
    bool is_shared;
} hs_file_mapping;

typedef struct {
    int tid; /* as the process itself knows it, should it be in a pid namespace */
    hs_thread_registers registers;
    int host_tid; /* of a live thread, as this machine knows it */
} hs_os_thread;

typedef struct {
    uint64_t start, end;
    unsigned segment_shift;
} hs_rebuilt_code_heap;

/* Stands in for the VM's records of its code cache, where those were cut from a core. */
typedef struct {
    bool is_used;
    HS_VEC(hs_rebuilt_code_heap) heaps;
    hs_words blobs;                                                               /* by address */
    uint64_t interpreter_start, interpreter_end, codelet_count, call_stub_return; /* 0 if lost */
} hs_rebuilt_code;

/* Stands in for libjvm's data where that was cut from a core. See salvage/salvage.h. */
typedef struct {
    uint64_t start, size;
    unsigned char *bytes, *known; /* a byte may be read only where `known` is set */
    uint64_t heap_start, heap_size;
    const char *obstacle; /* why the Java heap cannot be walked, or NULL */
    bool lacks_threads;   /* the VM's list of them was not found */
    hs_rebuilt_code code;
} hs_rebuilt;

/* The pauses of a live process since this was last cleared, in nanoseconds. */
typedef struct {
    uint64_t limit; /* of their total, or 0. A pause that reaches it ends, and later reads fail */
    uint64_t count, total, longest;
    bool reached_limit;
} hs_pause_log;

typedef struct hs_target hs_target;

typedef struct {
    /* Read all of [address, address + size) or fail. */
    bool (*read)(hs_target *target, uint64_t address, void *buffer, size_t size, hs_error *error);
    /* Optional: the bytes in place, or NULL. */
    const void *(*peek)(hs_target *target, uint64_t address, size_t size);
    /* Optional: hold the process still and refresh the target's lists; let it go again. */
    bool (*pause)(hs_target *target, hs_error *error);
    void (*resume)(hs_target *target);
    /* Optional: false, with the cause, if what was read so far cannot be trusted. */
    bool (*is_intact)(hs_target *target, hs_error *error);
    void (*close)(hs_target *target);
    /* Optional: list the mappings anew without a pause, and the threads as well as can be. */
    bool (*refresh)(hs_target *target, hs_error *error);
} hs_target_ops;

struct hs_target {
    const hs_target_ops *ops;
    void *backend;
    hs_target_kind kind;                 /* HS_REMOTE can be read from the opening thread only */
    const hs_architecture *architecture; /* by the ELF machine of the core, or else of libjvm */
    uint64_t page_size;                  /* HS_READ_GRANULE where nothing tells it */
    uint64_t signature_bits;             /* of a return address, if a core or the kernel says */
    int pid;
    int living_tid;          /* of an HS_PROCESS: the id to give /proc; see living_thread.h */
    char own_root[32];       /* the first of its `roots`, which goes through that id */
    int own_pid;             /* of an HS_PROCESS, inside its pid namespace */
    int signal;              /* that ended the process; 0 for a live one or an outside dump */
    hs_siginfo siginfo;      /* of that signal, if the core has it */
    bool has_ended;          /* the kernel wrote this core, and not a debugger */
    uint64_t missing_bytes;  /* cut from the end of a core */
    bool lost_notes;         /* with them: the registers and the list of mapped files */
    hs_rebuilt *rebuilt;     /* NULL unless answers are reconstructed */
    hs_module *missing_file; /* optional: its absence makes a sound core look damaged */
    hs_strings roots;        /* folders that stand for the process's "/", tried before our own */
    hs_strings jdks;         /* folders that may hold a copy of its JDK */
    hs_strings debug_dirs;   /* folders like /usr/lib/debug, tried before that */

    /* On a live process these three are rebuilt at each pause. */
    HS_VEC(hs_segment) segments;
    HS_VEC(hs_file_mapping) files;
    HS_VEC(hs_os_thread) threads; /* in a core, the one that took the signal comes first */
    hs_arena list_arena;

    HS_VEC(hs_module *) modules;
    hs_names modules_by_path;
    hs_arena arena;
    pthread_mutex_t lock; /* recursive; guards what reads fill in lazily */
    struct hs_page_cache *pages;
    unsigned pauses;
    bool is_held; /* by `pause`; a pause holds nothing while a copy stands in */
    hs_pause_log pause_log;
    hs_copy *copy; /* see copy.h */
};

/* For backends. */
hs_target *hs_target_new(hs_target_kind kind, const hs_target_ops *ops, size_t backend_size,
                         hs_error *error);
void hs_target_clear_lists(hs_target *target);
void hs_target_add_file(hs_target *target, hs_file_mapping mapping, hs_error *error);
void hs_target_sort_lists(hs_target *target);

void hs_target_close(hs_target *target);
/* Call after some work and before using its result. See hs_guard_images. */
bool hs_target_is_intact(hs_target *target, hs_error *error);

/* Read all of the range or fail with HS_UNREADABLE. Absent memory is never given as zeros.
 * Safe from several threads at once, unless the target is HS_REMOTE. */
bool hs_target_read(hs_target *target, uint64_t address, void *buffer, size_t size,
                    hs_error *error);
/* The same for what never changes once a library is loaded, which no copy needs to hold. */
bool hs_target_read_fixed(hs_target *target, uint64_t address, void *buffer, size_t size,
                          hs_error *error);
/* The bytes without a copy, where the target has them in one piece; otherwise NULL. */
const void *hs_target_peek(hs_target *target, uint64_t address, size_t size);
typedef struct {
    uint64_t start, size;
    const unsigned char *bytes;
} hs_bytes_in_place;
/* The longest such piece that holds the address: of a core, or of a copy. Otherwise it is empty. */
hs_bytes_in_place hs_target_in_place(hs_target *target, uint64_t address);
/* In place if possible, otherwise read into `scratch`. NULL on failure. */
const void *hs_target_view(hs_target *target, uint64_t address, size_t size, void *scratch,
                           hs_error *error);

/* For a process that a debugger has let run. Its lists stay as they were. */
void hs_target_forget_pages(hs_target *target);
/* Pauses nest. Resume from the thread that paused, as ptrace demands. */
bool hs_target_pause(hs_target *target, hs_error *error);
/* True if the process runs again, so that whatever was read from it is stale. */
bool hs_target_resume(hs_target *target);
/* Within a pause, once a copy stands in. False if the process was not held. */
bool hs_target_let_go(hs_target *target);

const hs_segment *hs_target_segment(const hs_target *target, uint64_t address);
const hs_file_mapping *hs_target_file(const hs_target *target, uint64_t address);
