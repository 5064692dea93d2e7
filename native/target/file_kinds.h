/* Tells a core from the other files that people collect after a crash. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* Whether the file is an ELF core, of whatever machine. */
bool hs_is_core(const void *head, size_t size);
/* True for a core that we read. Otherwise the error says what the file is and what reads it. */
bool hs_expect_core(const void *head, size_t size, const char *name, hs_error *error);
