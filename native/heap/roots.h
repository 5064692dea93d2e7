/* Where the VM holds objects from outside the heap. */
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
} hs_root_kind;

typedef struct {
    uint64_t object;
    hs_root_kind kind;
    uint64_t thread;   /* the JavaThread, for the kinds that have one */
    uint32_t depth;    /* of the frame */
    bool is_guess;     /* in a frame stopped between safepoints, and so perhaps stale */
    const char *store; /* the VM's name for the table that holds it, or NULL */
} hs_root;

typedef HS_VEC(hs_root) hs_roots;

/* The most telling kinds come first. Those that cannot be read are problems. */
hs_roots hs_read_roots(hs_probe *p, bool with_weak);
const char *hs_root_kind_name(hs_root_kind kind);
