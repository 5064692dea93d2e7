#pragma once

#include "layout/probe.h"

/* Find the JVM in a target and read its VMStructs. Takes the target over, on failure too. */
hs_session *hs_session_open(hs_target *target, hs_error *error);
void hs_session_close(hs_session *session);

/* Hold a live process still for some work. Pauses nest. */
bool hs_session_pause(hs_session *session, hs_error *error);
void hs_session_resume(hs_session *session);
