#pragma once

#include "python/binding.h"

/* hsprobe.heap.records.View, for an hs_view. */
extern const hs_py_record hs_py_view;
