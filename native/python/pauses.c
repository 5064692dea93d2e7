/* The steps of target/copy.h, for hsprobe/pauses.py. */
#include "python/binding.h"

#include "base/limits.h"
#include "layout/fit.h"
#include "snapshot/taking.h"
#include "snapshot/wanted.h"

static const char RECORDS[] = "hsprobe.pauses";

static double seconds_of(uint64_t nanos) { return (double)nanos / HS_NANOS_PER_SECOND; }

typedef struct {
    uint64_t count;
    double seconds, longest_seconds;
    bool reached_limit;
} logged_pauses;

HS_RECORD(LOG, logged_pauses, RECORDS, "Log", HS_VALUE(logged_pauses, count),
          HS_VALUE(logged_pauses, seconds), HS_VALUE(logged_pauses, longest_seconds),
          HS_VALUE(logged_pauses, reached_limit));

static void start_log(hs_probe *p, const void *request, void *result) {
    p->target->pause_log = (hs_pause_log){.limit = *(const uint64_t *)request};
}

static PyObject *start_pause_log(PyObject *module, PyObject *arguments) {
    PyObject *session;
    uint64_t limit;
    return PyArg_ParseTuple(arguments, "Ok", &session, &limit)
               ? hs_py_run_unpaused(session, start_log, &limit, NULL)
               : NULL;
}

static void read_log(hs_probe *p, const void *request, void *result) {
    const hs_pause_log *log = &p->target->pause_log;
    *(logged_pauses *)result = (logged_pauses){log->count, seconds_of(log->total),
                                               seconds_of(log->longest), log->reached_limit};
}

static PyObject *pause_log(PyObject *module, PyObject *session) {
    return hs_py_run_unpaused(session, read_log, NULL, &LOG);
}

/* What was made of the target's memory must not outlast the state in which it was read. */
static void rest(hs_probe *p) {
    const hs_copy *copy = p->target->copy;
    hs_settle_fits(p->session, !copy || !(hs_is_rehearsal(p->target) || copy->has_missed));
    hs_drop_caches(p->session);
    if (copy)
        hs_copy_rest(p->target, &p->error);
}

static void rehearse(hs_probe *p, const void *request, void *result) {
    rest(p);
    hs_begin_rehearsal(p->target, hs_rehearsal_budget(p), &p->error);
}

static PyObject *begin_rehearsal(PyObject *module, PyObject *session) {
    return hs_py_run_unpaused(session, rehearse, NULL, NULL);
}

typedef struct {
    uint32_t needs, fresh_places, pauses;
    bool is_cut_short;
    double seconds;
} lesson;

HS_RECORD(LESSON, lesson, RECORDS, "Lesson", HS_VALUE(lesson, needs),
          HS_VALUE(lesson, fresh_places), HS_VALUE(lesson, pauses), HS_VALUE(lesson, is_cut_short),
          HS_VALUE(lesson, seconds));

static void learn(hs_probe *p, const void *request, void *result) {
    lesson *out = result;
    const hs_copy *copy = p->target->copy;
    if (!copy)
        return;
    uint64_t nanos = copy->last_pause - hs_min(copy->last_pause, copy->first_pause);
    *out = (lesson){copy->needs, 0, copy->pauses_asked, copy->has_missed, seconds_of(nanos)};
    rest(p);
    if (copy->fresh.count)
        out->fresh_places = hs_places_of(p, &copy->fresh);
    hs_drop_caches(p->session);
}

static PyObject *end_run(PyObject *module, PyObject *session) {
    return hs_py_run_unpaused(session, learn, NULL, &LESSON);
}

static void forget(hs_probe *p, const void *request, void *result) {
    rest(p);
    hs_copy_free(p->target);
}

static PyObject *forget_copy(PyObject *module, PyObject *session) {
    return hs_py_run_unpaused(session, forget, NULL, NULL);
}

typedef struct {
    unsigned scope;
    int is_long_work, is_final;
} copy_request;

HS_RECORD(PLAN, hs_copy_plan, RECORDS, "Plan", HS_VALUE(hs_copy_plan, bytes),
          HS_VALUE(hs_copy_plan, room), HS_VALUE(hs_copy_plan, seconds),
          HS_VALUE(hs_copy_plan, fits), HS_VALUE(hs_copy_plan, fits_file));

static void plan(hs_probe *p, const void *request, void *result) {
    const copy_request *wanted = request;
    rehearse(p, NULL, NULL);
    if (!hs_ok(p))
        return;
    hs_copy *copy = p->target->copy;
    copy->is_long_work = wanted->is_long_work;
    copy->is_final = wanted->is_final;
    unsigned needs = copy->needs;
    hs_plan_copy(p, wanted->scope, result);
    copy->needs = needs;
    hs_map_free(&copy->pages); /* the work itself may not read these */
    rest(p);
}

static PyObject *plan_copy(PyObject *module, PyObject *arguments) {
    PyObject *session;
    copy_request request;
    return PyArg_ParseTuple(arguments, "OIpp", &session, &request.scope, &request.is_long_work,
                            &request.is_final)
               ? hs_py_run_unpaused(session, plan, &request, &PLAN)
               : NULL;
}

static bool is_planned(hs_probe *p) {
    return (p->target->copy && !hs_copy_stands_in(p->target)) ||
           hs_fail(p, HS_BAD_INPUT, "no copy is planned");
}

static void prepare(hs_probe *p, const void *request, void *result) {
    if (is_planned(p))
        hs_prepare_copy(p, request);
}

static PyObject *prepare_copy(PyObject *module, PyObject *arguments) {
    PyObject *session;
    hs_copy_plan request = {0};
    int fits;
    if (!PyArg_ParseTuple(arguments, "Okkp", &session, &request.bytes, &request.room, &fits))
        return NULL;
    request.fits = fits;
    return hs_py_run_unpaused(session, prepare, &request, NULL);
}

typedef struct {
    unsigned held_for;
    uint64_t *copied;
} take_request;

/* The caller has paused the process. */
static void take(hs_probe *p, const void *request, void *result) {
    bool is_taken = is_planned(p) && hs_take_copy(p);
    const take_request *wanted = request;
    if (is_taken && wanted->held_for) {
        p->target->copy->pauses_left = wanted->held_for;
    } else {
        hs_target_let_go(p->target);
        hs_drop_caches(p->session);
        if (is_taken)
            hs_trim_copy(p->target);
    }
    *wanted->copied = is_taken ? p->target->copy->copied : HS_UNKNOWN;
}

static PyObject *take_copy(PyObject *module, PyObject *arguments) {
    PyObject *session;
    uint64_t copied = HS_UNKNOWN;
    take_request request = {.copied = &copied};
    if (!PyArg_ParseTuple(arguments, "OI", &session, &request.held_for))
        return NULL;
    HS_AUTO_PY PyObject *done = hs_py_run_unpaused(session, take, &request, NULL);
    return !done                  ? NULL
           : copied == HS_UNKNOWN ? hs_py_text(NULL)
                                  : PyLong_FromUnsignedLongLong(copied);
}

HS_PY_FUNCTIONS({"start_pause_log", start_pause_log, METH_VARARGS, NULL},
                {"pause_log", pause_log, METH_O, NULL},
                {"begin_rehearsal", begin_rehearsal, METH_O, NULL},
                {"end_run", end_run, METH_O, NULL}, {"forget_copy", forget_copy, METH_O, NULL},
                {"plan_copy", plan_copy, METH_VARARGS, NULL},
                {"prepare_copy", prepare_copy, METH_VARARGS, NULL},
                {"take_copy", take_copy, METH_VARARGS, NULL})
