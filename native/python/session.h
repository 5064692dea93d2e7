#pragma once

#include "python/binding.h"

/* A Session that owns `session`, on failure too. `read_remote` is NULL unless it is remote. */
PyObject *hs_py_session(hs_session *session, hs_problems caveats, PyObject *read_remote);
