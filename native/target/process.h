/* A live process on this machine. */
#pragma once

#include "target/target.h"

/* With `held`, a debugger keeps the process stopped for the target's whole life. Otherwise it runs
 * except between hs_target_pause and hs_target_resume. */
hs_target *hs_open_process(int pid, bool held, hs_error *error);
