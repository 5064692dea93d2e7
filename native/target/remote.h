/* Memory that only a debugger can reach. The caller adds the mapped files. */
#pragma once

#include "target/target.h"

/* HS_OK, HS_UNREADABLE or HS_INTERRUPTED. */
typedef hs_status (*hs_remote_read)(void *context, uint64_t address, void *buffer, size_t size);

hs_target *hs_open_remote(int pid, hs_remote_read read, void *context, hs_error *error);
