#include "target/thread_status.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in_proc(int tid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
    return fopen(path, "re");
}

hs_thread_status hs_status_of(int tid) {
    hs_thread_status status = {.own_id = tid};
    FILE *file = open_in_proc(tid, "status");
    if (!file)
        return status;
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (strncmp(line, "State:\t", 7) == 0)
            status.state = line[7];
        if (strncmp(line, "TracerPid:", 10) == 0)
            status.tracer = (int)strtol(line + 10, NULL, 10);
        if (strncmp(line, "NSpid:\t", 7) == 0) {
            const char *innermost = strrchr(line, '\t');
            status.own_id = (int)strtol(innermost, NULL, 10);
            status.in_namespace = innermost != strchr(line, '\t');
        }
    }
    fclose(file);
    return status;
}

bool hs_has_ended(int tid) {
    char state = hs_status_of(tid).state;
    return state == 0 || state == 'Z' || state == 'X';
}

uint64_t hs_start_time(int pid) {
    enum { NAME_FIELD = 2, START_TIME_FIELD = 22 };
    char text[1024] = "";
    FILE *file = open_in_proc(pid, "stat");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    const char *at = strrchr(text, ')'); /* the name may hold spaces and brackets */
    for (int field = NAME_FIELD; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

bool hs_read_blocked_thread(int pid, int tid, hs_blocked_thread *out) {
    char name[32], text[256] = "", *at = text;
    snprintf(name, sizeof name, "task/%d/syscall", tid);
    FILE *file = open_in_proc(pid, name);
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    *out = (hs_blocked_thread){.system_call = strtoll(at, &at, 10)};
    for (size_t i = 0; i < HS_BLOCKED_ARGUMENTS && out->system_call >= 0; i++)
        out->arguments[i] = strtoull(at, &at, 16);
    out->sp = strtoull(at, &at, 16);
    out->pc = strtoull(at, &at, 16);
    return out->sp != 0;
}

bool hs_explain_denial(int pid, int errno_value, hs_error *error) {
    if (errno_value == ENOENT || errno_value == ESRCH)
        return hs_error_set(error, HS_BAD_INPUT,
                            "there is no process %d. `jcmd -l` lists the running JVMs", pid);
    int tracer = hs_status_of(pid).tracer;
    if (tracer)
        return hs_error_set(error, HS_BAD_INPUT,
                            "process %d is already traced by process %d. Use the `jvm` command in "
                            "that debugger, or detach it",
                            pid, tracer);
    return hs_error_set(error, HS_BAD_INPUT,
                        "no permission to trace process %d (%s). Run as root, or as the JVM's user "
                        "where kernel.yama.ptrace_scope is 0; a container needs CAP_SYS_PTRACE",
                        pid, strerror(errno_value));
}
