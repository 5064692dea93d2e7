/* libFuzzer's entry point, which each fuzz_*.c defines. */
#pragma once

#include <stddef.h>

#include "layout/probe.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())
