/* Where the VM holds objects from outside the heap.
 * Mirrors OopStorageSet (gc/shared/oopStorageSet.hpp), JNIHandleBlock (runtime/jniHandles.hpp)
 * and the handles of ClassLoaderData (classfile/classLoaderData.hpp). */
#pragma once

#include "layout/probe.h"

typedef enum {
    HS_ROOT_CLASS, /* of a loader that is never unloaded */
    HS_ROOT_FRAME,
    HS_ROOT_JNI_LOCAL,
    HS_ROOT_THREAD,
    HS_ROOT_JNI_GLOBAL,
    HS_ROOT_VM,
    HS_ROOT_WEAK,
    HS_ROOT_CODE, /* from hs_read_code_roots only */
} hs_root_kind;

typedef struct {
    uint64_t object;
    hs_root_kind kind;
    uint64_t thread;   /* the JavaThread, for the kinds that have one */
    uint32_t depth;    /* of the frame */
    bool is_guess;     /* in a frame stopped between safepoints, and so perhaps stale */
    const char *store; /* the VM's name for the table that holds it, or NULL */
    bool is_constant;  /* of compiled code, which for HS_ROOT_FRAME is the frame's */
} hs_root;

typedef HS_VEC(hs_root) hs_roots;

/* The most telling kinds come first. Those that cannot be read are problems. */
hs_roots hs_read_roots(hs_probe *p, bool with_weak);
hs_roots hs_read_weak_roots(hs_probe *p);
/* The constants of the compiled methods in use, running or not. A collector that unloads classes
 * drops the code rather than keep them, so they explain only what no other root does. */
hs_roots hs_read_code_roots(hs_probe *p);
/* Whether the class's loader is one that is never unloaded. */
bool hs_is_permanent_class(hs_probe *p, uint64_t klass);
const char *hs_root_kind_name(hs_root_kind kind);
/* The thread and frame, the compiled method or the VM's table. NULL if it has none. */
const char *hs_root_detail(hs_probe *p, const hs_root *root);

/* A path begins at a later rank only if there is none from an earlier one. A field outlasts a
 * local, and so says more about why an object stays; a guessed root may be stale. */
typedef enum { HS_RANK_GLOBAL, HS_RANK_LOCAL, HS_RANK_GUESS, HS_RANK_CODE, HS_RANKS } hs_root_rank;

static inline hs_root_rank hs_rank_of_root(const hs_root *root) {
    bool is_local = root->kind == HS_ROOT_FRAME || root->kind == HS_ROOT_JNI_LOCAL;
    return root->is_constant ? HS_RANK_CODE
           : root->is_guess  ? HS_RANK_GUESS
           : is_local        ? HS_RANK_LOCAL
                             : HS_RANK_GLOBAL;
}
