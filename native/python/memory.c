/* The memory ledger. */
#include "python/binding.h"

#include "memory/ledger.h"

static const char MODULE[] = "hsprobe.memory";

HS_RECORD(ROW, hs_ledger_row, MODULE, "Row", HS_VALUE(hs_ledger_row, owner),
          HS_BITS(hs_ledger_row, reserved), HS_BITS(hs_ledger_row, committed),
          HS_VALUE(hs_ledger_row, resident));
HS_RECORD(LEDGER, hs_ledger, MODULE, "RawLedger", HS_STRUCTS(hs_ledger, rows, ROW),
          HS_PATH(hs_ledger, allocator), HS_BITS(hs_ledger, arenas), HS_PROBLEMS);
HS_PY_QUERY(memory_ledger, hs_read_ledger, LEDGER)

HS_PY_FUNCTIONS({"memory_ledger", memory_ledger, METH_O, NULL})
