#include "target/remote.h"

#include <inttypes.h>

typedef struct {
    hs_remote_read read;
    void *context;
} remote;

static bool read_remote(hs_target *target, uint64_t address, void *buffer, size_t size,
                        hs_error *error) {
    const remote *debugger = target->backend;
    hs_status status = debugger->read(debugger->context, address, buffer, size);
    return status == HS_OK ||
           hs_error_at(error, status, address, "the debugger cannot read 0x%" PRIx64, address);
}

hs_target *hs_open_remote(int pid, hs_remote_read read, void *context, hs_error *error) {
    static const hs_target_ops ops = {.read = read_remote};
    hs_target *target = hs_target_new(HS_REMOTE, &ops, sizeof(remote), error);
    if (target) {
        target->pid = pid;
        *(remote *)target->backend = (remote){read, context};
    }
    return target;
}
