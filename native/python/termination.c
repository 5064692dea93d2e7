/* What ended the process. */
#include "python/stacks.h"

#include "base/text.h"
#include "threads/termination.h"

HS_RECORD(TERMINATION, hs_termination, "hsprobe.stacks.termination", "from_evidence",
          HS_VALUE(hs_termination, ended_by), HS_VALUE(hs_termination, signal),
          HS_VALUE(hs_termination, sender_pid), HS_VALUE(hs_termination, sender_uid),
          HS_BITS(hs_termination, fault_address), HS_BITS(hs_termination, base),
          HS_BITS(hs_termination, preceding_start), HS_BITS(hs_termination, preceding_end),
          HS_BITS(hs_termination, stack_size), HS_VALUE(hs_termination, code),
          HS_VALUE(hs_termination, has_code), HS_VALUE(hs_termination, has_address),
          HS_VALUE(hs_termination, is_canonical), HS_VALUE(hs_termination, access),
          HS_VALUE(hs_termination, instruction), HS_VALUE(hs_termination, base_name),
          HS_VALUE(hs_termination, permissions), HS_VALUE(hs_termination, jni_message),
          HS_VALUE(hs_termination, pending_exception), HS_VALUE(hs_termination, is_fault),
          HS_VALUE(hs_termination, is_mapped), HS_PATH(hs_termination, fault_file),
          HS_BITS(hs_termination, fault_offset),
          HS_POINTER(hs_termination, thread, hs_py_backtrace), HS_BITS(hs_termination, first_frame),
          HS_VALUE(hs_termination, is_stack_overflow), HS_VALUE(hs_termination, is_bad_jump),
          HS_VALUE(hs_termination, abort_message), HS_VALUE(hs_termination, exception_type),
          HS_VALUE(hs_termination, exception_message), HS_PROBLEMS);

static void read_termination(hs_probe *p, hs_termination *out) {
    hs_read_termination(p, out);
    if (!hs_equal(out->ended_by, "itself"))
        out->thread = NULL;
}
HS_PY_QUERY(stacks_termination, read_termination, TERMINATION)

HS_PY_FUNCTIONS({"stacks_termination", stacks_termination, METH_O, NULL})
