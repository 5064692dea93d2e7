/* Linked in front of the target's readers, to list what a command reads. */
#include <stdatomic.h>

#include "layout/session.h"
#include "layout/sources.h"

#define EXPORTED __attribute__((visibility("default")))

enum { CAPACITY = 1 << 23 };

EXPORTED bool hs_tracing;
EXPORTED atomic_size_t hs_traced_count;
EXPORTED uint64_t hs_traced[CAPACITY][2]; /* address and size */

EXPORTED hs_session *hs_last_session;

/* Forget what the session read from the target, but keep its symbols and parsed profiles. */
EXPORTED void hs_refresh_session(hs_session *session) {
    hs_drop_caches(session);
    HS_EACH (fit, &session->layout->fits)
        (*fit)->valid = false;
}

static void record(uint64_t address, size_t size) {
    size_t slot = hs_tracing ? hs_traced_count++ : CAPACITY;
    if (slot < CAPACITY) {
        hs_traced[slot][0] = address;
        hs_traced[slot][1] = size;
    }
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
__typeof__(hs_target_read) __real_hs_target_read;
__typeof__(hs_target_peek) __real_hs_target_peek;
__typeof__(hs_target_view) __real_hs_target_view;
__typeof__(hs_session_open) __real_hs_session_open;

hs_session *__wrap_hs_session_open(hs_target *target, hs_error *error) {
    return hs_last_session = __real_hs_session_open(target, error);
}

bool __wrap_hs_target_read(hs_target *target, uint64_t address, void *buffer, size_t size,
                           hs_error *error) {
    record(address, size);
    return __real_hs_target_read(target, address, buffer, size, error);
}

const void *__wrap_hs_target_peek(hs_target *target, uint64_t address, size_t size) {
    record(address, size);
    return __real_hs_target_peek(target, address, size);
}

const void *__wrap_hs_target_view(hs_target *target, uint64_t address, size_t size, void *scratch,
                                  hs_error *error) {
    record(address, size);
    return __real_hs_target_view(target, address, size, scratch, error);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
