#include "layout/session.h"

#include "base/limits.h"
#include "base/text.h"
#include "cpu/architecture.h"
#include "layout/sources.h"
#include "target/core.h"
#include "target/registers.h"

enum { SEARCHED_FOR_NATIVE_IMAGE = 256 << 20 };

static bool has_file(const hs_target *target, const char *prefix) {
    HS_EACH (module, &target->modules)
        if (hs_starts_with(hs_base_name((*module)->path), prefix))
            return true;
    return false;
}

/* HotSpot may be linked into its launcher, and package managers rename a library as they go. */
static hs_module *find_libjvm(hs_target *target) {
    hs_module *named = hs_module_named(target, "libjvm.so");
    for (size_t i = 0; !named && i < target->modules.count; i++) {
        hs_error ignored = {0};
        if (hs_module_export(target, target->modules.items[i], "gHotSpotVMStructs", &ignored))
            named = target->modules.items[i];
    }
    return named;
}

/* Its program has a section for the image heap, which also holds the runtime's class names. */
static bool is_native_image(hs_target *target) {
    static const char PACKAGE[] = "com.oracle.svm.core.";
    hs_module *program = target->files.count ? target->files.items[0].module : NULL;
    const hs_image *image = program ? hs_module_image(target, program) : NULL;
    if (image)
        return hs_image_section(image, ".svm_heap") != NULL;
    uint64_t budget = SEARCHED_FOR_NATIVE_IMAGE;
    HS_EACH (segment, &target->segments) {
        const hs_file_mapping *file = hs_target_file(target, segment->start);
        uint64_t size = file && hs_equal(file->path, program ? program->path : NULL)
                            ? hs_min(segment->present, budget)
                            : 0;
        if (size && memmem(segment->bytes, size, PACKAGE, strlen(PACKAGE)))
            return true;
        budget -= size;
    }
    return false;
}

/* A core has named its own. A process runs on our CPU, and ptrace gives that one's registers. */
static bool choose_architecture(hs_probe *p, const hs_module *libjvm, const char *subject) {
    hs_target *target = p->target;
    Elf64_Ehdr file;
    if (!hs_read_own(target, libjvm->start, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
        return true;
    if (file.e_ident[EI_CLASS] == ELFCLASS32)
        return hs_fail(p, HS_BAD_INPUT, "%s is a 32-bit JVM. hsprobe reads %s only", subject,
                       HS_ARCHITECTURE_NAMES);
    if (target->kind == HS_CORE)
        return true;
    const hs_architecture *found = hs_architecture_of(file.e_machine);
    if (!found)
        return hs_fail(p, HS_BAD_INPUT,
                       "%s is a JVM for %s (ELF machine %u). hsprobe reads %s only: try that JDK's "
                       "own `jhsdb`",
                       subject, hs_machine_name(file.e_machine), file.e_machine,
                       HS_ARCHITECTURE_NAMES);
    if (target->kind == HS_PROCESS && found != hs_host_architecture())
        return hs_fail(p, HS_BAD_INPUT,
                       "%s is a JVM for %s that runs in an emulator. Give a core of it", subject,
                       found->name);
    target->architecture = found;
    return true;
}

static bool expect_hotspot(hs_probe *p) {
    hs_target *target = p->target;
    const hs_module *libjvm = p->session->libjvm;
    const char *subject = target->kind == HS_CORE ? "the process in this core" : "this process";
    if (has_file(target, "libj9vm"))
        return hs_fail(p, HS_BAD_INPUT, "%s is an OpenJ9 JVM, not HotSpot. Use its `jdmpview`",
                       subject);
    if (libjvm)
        return choose_architecture(p, libjvm, subject);
    if (has_file(target, "libjli.so") && !target->lost_notes)
        return hs_fail(p, HS_UNAVAILABLE, "%s",
                       target->kind == HS_CORE
                           ? "the JVM was still starting when it was dumped: the launcher had not "
                             "loaded libjvm.so. Use plain gdb"
                           : "the JVM is still starting: the launcher has not loaded libjvm.so. "
                             "Let it run further, and ask again");
    if (is_native_image(target))
        return hs_fail(p, HS_BAD_INPUT,
                       "%s is a GraalVM native image, which has no HotSpot in it. Use plain gdb",
                       subject);
    if (target->lost_notes)
        return hs_fail(
            p, HS_UNREADABLE,
            "this core lacks its list of mapped files, and no libjvm.so is in the rest%s",
            target->missing_bytes ? ""
                                  : ". If it is a JVM's, dump it with bit 4 (ELF headers) set in "
                                    "/proc/PID/coredump_filter, or use `snapshot`");
    return hs_fail(p, HS_BAD_INPUT, "%s is not a HotSpot JVM: it has no libjvm.so mapped. %s",
                   subject,
                   target->kind == HS_CORE ? "Give a core of the java process itself"
                                           : "`jcmd -l` lists the running JVMs");
}

static void explain_by_truncation(hs_probe *p) {
    const char *loss = hs_describe_loss(p->target, &p->arena);
    hs_error cause = p->error;
    if (!loss || cause.status != HS_UNREADABLE)
        return;
    p->error.status = HS_OK;
    hs_fail(p, cause.status, "%s. The core is truncated: %s. Copy or dump it again", cause.message,
            loss);
}

static void name_build(hs_session *session) {
    HS_AUTO_PROBE hs_probe p = hs_probe_begin(session);
    uint64_t text = hs_static_value(&p, "Abstract_VM_Version::_s_internal_vm_info_string");
    session->libjvm->build_name =
        hs_arena_format(&session->target->arena, "%s", hs_c_string(&p, text, HS_LONGEST_VM_NAME));
}

hs_session *hs_session_open(hs_target *target, hs_error *error) {
    hs_session *session = calloc(1, sizeof *session + sizeof(hs_layout));
    if (!session) {
        hs_error_no_memory(error);
        hs_target_close(target);
        return NULL;
    }
    session->target = target;
    session->layout = (hs_layout *)(session + 1);
    session->libjvm = find_libjvm(target);
    HS_AUTO_PROBE hs_probe probe = hs_probe_begin(session);
    /* The tables are constant once the library has started, so a live process can keep running. */
    if (expect_hotspot(&probe))
        hs_read_vmstructs(&probe, &session->layout->exported);
    explain_by_truncation(&probe);
    if (hs_ok(&probe)) {
        name_build(session);
        hs_complete_registers(target);
        return session;
    }
    *error = probe.error;
    hs_session_close(session);
    return NULL;
}

void hs_session_close(hs_session *session) {
    if (!session)
        return;
    hs_drop_caches(session);
    hs_names_free(&session->boot_classes);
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
