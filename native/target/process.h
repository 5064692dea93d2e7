/* A live process on this machine. */
#pragma once

#include <sys/uio.h>

#include "target/target.h"

/* With `held`, a debugger keeps the process stopped for the target's whole life. Otherwise it runs
 * except between hs_target_pause and hs_target_resume. */
hs_target *hs_open_process(int pid, bool held, hs_error *error);

/* List a thread by the id that this machine has for it. A debugger supplies those that it holds. */
void hs_add_live_thread(hs_target *target, int tid, const hs_gregset *gregset, hs_error *error);

/* Many ranges in one system call, into `into` one after the other. Gives how many bytes it read;
 * a plain read then tells why it stopped. */
size_t hs_read_scattered(const hs_target *target, struct iovec into, const struct iovec *ranges,
                         size_t count);
/* Whether the present pause has ended early. */
bool hs_was_let_go(const hs_target *target);
/* False, with the cause, if it has or if the process was killed. */
bool hs_expect_held(hs_target *target, hs_error *error);

/* False where a debugger's server is the tracer. */
bool hs_read_floating_registers(const hs_target *target, const hs_os_thread *thread,
                                hs_fpregset *out);
