#include "layout/session.h"

#include "layout/sources.h"

hs_session *hs_session_open(hs_target *target, hs_error *error) {
    hs_session *session = calloc(1, sizeof *session + sizeof(hs_layout));
    if (!session) {
        hs_error_no_memory(error);
        hs_target_close(target);
        return NULL;
    }
    session->target = target;
    session->layout = (hs_layout *)(session + 1);
    session->libjvm = hs_module_named(target, "libjvm.so");
    HS_AUTO_PROBE hs_probe probe = hs_probe_begin(session);
    /* The tables are constant once the library has started, so a live process can keep running. */
    if (session->libjvm)
        hs_read_vmstructs(&probe, &session->layout->exported);
    else
        hs_fail(&probe, HS_BAD_INPUT, "%s is not a HotSpot JVM: it has no libjvm.so mapped. %s",
                target->kind == HS_CORE ? "the process in this core" : "this process",
                target->kind == HS_CORE ? "Give a core of the java process itself"
                                        : "`jcmd -l` lists the running JVMs");
    if (hs_ok(&probe))
        return session;
    *error = probe.error;
    hs_session_close(session);
    return NULL;
}

void hs_session_close(hs_session *session) {
    if (!session)
        return;
    hs_drop_caches(session);
    hs_layout_free(session->layout);
    hs_target_close(session->target);
    free(session);
}

bool hs_session_pause(hs_session *session, hs_error *error) {
    return hs_target_pause(session->target, error);
}

void hs_session_resume(hs_session *session) {
    if (hs_target_resume(session->target))
        hs_drop_caches(session);
}
