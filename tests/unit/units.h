/* Check suites for the C core. Each file declares its suite with SUITE. */
#pragma once

#include <check.h>

#include "layout/probe.h"

void register_suite(const char *name, const TTest *const *tests, size_t count);

#define SUITE(name, ...)                                                                           \
    __attribute__((constructor)) static void register_##name(void) {                               \
        const TTest *const tests[] = {__VA_ARGS__};                                                \
        register_suite(#name, tests, HS_COUNT(tests));                                             \
    }

/* A session over synthetic memory, for damage and edge cases. It has no layouts until the test
 * adds them, and is freed when the test ends. */
hs_probe *fake_probe(uint64_t address, void *bytes, size_t size);
/* Make these, in the profile format without its first and last line, the fake VM's VMStructs. */
void fake_vmstructs(hs_probe *p, const char *layouts);
void free_fake(void);

/* Seeded, for property tests. */
uint64_t next_random(uint64_t *seed);
