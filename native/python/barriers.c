/* Barriers. */
#include "python/binding.h"

#include "barriers/state.h"

static const char MODULE[] = "hsprobe.barriers";

HS_RECORD(COUNTER, hs_barrier_counter, MODULE, "Counter", HS_VALUE(hs_barrier_counter, group),
          HS_VALUE(hs_barrier_counter, name), HS_BITS(hs_barrier_counter, value),
          HS_OPTIONAL_ADDRESS(hs_barrier_counter, address), HS_VALUE(hs_barrier_counter, is_mask));
HS_RECORD(SET, hs_queue_set, MODULE, "QueueSet", HS_VALUE(hs_queue_set, name),
          HS_ADDRESS(hs_queue_set, address), HS_BITS(hs_queue_set, recorded),
          HS_VALUE(hs_queue_set, counts_entries), HS_BITS(hs_queue_set, buffers),
          HS_BITS(hs_queue_set, entries), HS_BITS(hs_queue_set, buffer_capacity),
          HS_VALUE(hs_queue_set, active));
HS_RECORD(THREAD, hs_thread_barriers, MODULE, "ThreadState", HS_VALUE(hs_thread_barriers, name),
          HS_ADDRESS(hs_thread_barriers, thread), HS_OPTIONAL_ADDRESS(hs_thread_barriers, address),
          HS_VALUE(hs_thread_barriers, satb_active), HS_VALUE(hs_thread_barriers, satb_entries),
          HS_VALUE(hs_thread_barriers, dirty_cards), HS_VALUE(hs_thread_barriers, card_table_base),
          HS_VALUE(hs_thread_barriers, gc_state), HS_VALUE(hs_thread_barriers, load_bad_mask),
          HS_VALUE(hs_thread_barriers, buffered_stores));
HS_RECORD(BARRIERS, hs_barriers, MODULE, "with_totals", HS_VALUE(hs_barriers, collector),
          HS_STRUCTS(hs_barriers, counters, COUNTER), HS_STRUCTS(hs_barriers, sets, SET),
          HS_STRUCTS(hs_barriers, threads, THREAD), HS_PROBLEMS);

static void read_barriers(hs_probe *p, const void *count_cards, void *result) {
    hs_read_barriers(p, *(const int *)count_cards, result);
    if (hs_ok(p)) {
        hs_read_snippet_counters(p, result);
        hs_recover_part(p, "Graal's counters");
    }
}

static PyObject *barriers(PyObject *module, PyObject *arguments) {
    PyObject *session;
    int count_cards;
    if (!PyArg_ParseTuple(arguments, "Op", &session, &count_cards))
        return NULL;
    return hs_py_run(session, read_barriers, &count_cards, &BARRIERS);
}

HS_PY_FUNCTIONS({"barriers", barriers, METH_VARARGS, NULL})
