#include "vm/info.h"

#include <inttypes.h>
#include <signal.h>

#include "layout/lookup.h"
#include "vm/flags.h"

enum { LONGEST_TEXT = 4 << 20, MAX_ARGUMENTS = 100000, NO_THREAD = -1 };

static const char *static_text(hs_probe *p, const char *name) {
    uint64_t address = hs_static_value(p, name);
    return address ? hs_c_string(p, address, LONGEST_TEXT) : NULL;
}

uint32_t hs_java_release(hs_probe *p) {
    /* HotSpot had a numbering of its own until the JDK's versions gained a security part. */
    if (hs_has_static(p, "Abstract_VM_Version::_vm_security_version"))
        return (uint32_t)hs_static_value(p, "Abstract_VM_Version::_vm_major_version");
    return (uint32_t)hs_get(p, hs_static(p, "JDK_Version::_current"), "_major");
}

const char *hs_vm_version(hs_probe *p) {
    return static_text(p, "Abstract_VM_Version::_s_vm_release");
}

static const char *describe_signal(hs_probe *p, uint32_t number) {
    static const char *const NAMES[] = {
        [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT",
        [SIGBUS] = "SIGBUS", [SIGFPE] = "SIGFPE",   [SIGSEGV] = "SIGSEGV"};
    const char *text = number < HS_COUNT(NAMES) && NAMES[number] ? NAMES[number] : "a signal";
    if (!hs_has_static(p, "VMError::_pc"))
        return text;
    hs_location at = hs_locate(p->target, hs_static_value(p, "VMError::_pc"), &p->arena);
    text = hs_format(p, "%s at pc 0x%" PRIx64, text, at.address);
    if (at.function)
        text = hs_format(p, "%s, %s", text, at.function);
    return at.module ? hs_format(p, "%s in %s", text, at.module) : text;
}

bool hs_has_failed(hs_probe *p) {
    return hs_has_static(p, "VMError::_first_error_tid") &&
           (int64_t)hs_static_value(p, "VMError::_first_error_tid") != NO_THREAD;
}

static const char *describe_crash(hs_probe *p) {
    if (!hs_has_failed(p))
        return NULL;
    if (!hs_has_static(p, "VMError::_id"))
        return "a fatal error, described in the hs_err file";
    /* A signal's number, or a large code for an error that the VM raised itself. */
    uint32_t id = (uint32_t)hs_static_value(p, "VMError::_id");
    if (id < NSIG)
        return describe_signal(p, id);
    const char *message = static_text(p, "VMError::_message");
    const char *file = static_text(p, "VMError::_filename");
    hs_ref detail = hs_static(p, "VMError::_detail_msg");
    return hs_format(p, "%s: %s (%s:%" PRIu64 ")", message ? message : "fatal error",
                     hs_c_string(p, detail.address, detail.size), file ? file : "?",
                     hs_static_value(p, "VMError::_lineno"));
}

static void read_arguments(hs_probe *p, hs_strings *arguments) {
    uint64_t array = hs_static_value(p, "Arguments::_jvm_args_array");
    uint64_t count = hs_bounded(p, hs_static_value(p, "Arguments::_num_jvm_args"), MAX_ARGUMENTS,
                                "the number of arguments");
    for (uint64_t i = 0; i < count && hs_ok(p); i++)
        HS_PUSH(p, arguments, hs_c_string(p, hs_u64(p, array + i * sizeof array), LONGEST_TEXT));
}

void hs_read_vm_info(hs_probe *p, hs_vm_info *out) {
    out->description = static_text(p, "Abstract_VM_Version::_s_internal_vm_info_string");
    out->java_threads = hs_static_value(p, "Threads::_number_of_threads");
    out->compressed_oops = hs_flag_value(p, "UseCompressedOops", false);
    out->compressed_class_pointers = hs_flag_value(p, "UseCompressedClassPointers", true);
    out->compact_headers = hs_flag_value(p, "UseCompactObjectHeaders", false);
    if (!hs_ok(p))
        return;
    out->command = static_text(p, "Arguments::_java_command");
    if (hs_recover(p, "the Java command"))
        out->command = NULL;
    read_arguments(p, &out->arguments);
    hs_recover(p, "the VM's arguments");
    out->crash = describe_crash(p);
    if (hs_recover_part(p, "the cause of the crash"))
        out->crash = NULL;
}

uint64_t hs_code_cache_bounds(hs_probe *p, uint64_t *end) {
    if (hs_has_static(p, "CodeCache::_low_bound")) {
        *end = hs_static_value(p, "CodeCache::_high_bound");
        return hs_static_value(p, "CodeCache::_low_bound");
    }
    hs_ref memory = hs_member(p, hs_deref(p, hs_static(p, "CodeCache::_heap")), "_memory");
    *end = hs_get(p, memory, "_high_boundary");
    return hs_get(p, memory, "_low_boundary");
}
