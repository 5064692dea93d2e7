/* Writes a live process as a sparse ELF core, reading only the pages that it has touched. */
#pragma once

#include "layout/probe.h"

/* `fd` is an empty file, and `name` is for messages. The process must be held still. */
void hs_write_snapshot(hs_probe *p, int fd, const char *name);
