/* ELF core files, from the kernel or from gcore. */
#pragma once

#include "target/target.h"

hs_target *hs_open_core(const char *path, hs_error *error);

/* Take the pid, signal, threads and mapped files from one PT_NOTE segment. */
void hs_read_core_notes(hs_target *target, const unsigned char *bytes, size_t size,
                        hs_error *error);
