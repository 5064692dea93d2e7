#include "target/process.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#include "cpu/architecture.h"
#include "target/living_thread.h"
#include "target/thread_status.h"
#include "target/tracer.h"

typedef struct {
    hs_tracer tracer;
    uint64_t start_time;
    bool in_namespace;
    hs_map own_ids;  /* of its threads, by ours, as found just before a pause */
    atomic_int loss; /* that a read met; kept for is_intact, as some readers pass over failures */
} process;

enum { HELD, LET_GO, OVERDUE, KILLED };

static bool explain_loss(int pid, int loss, hs_error *error) {
    if (loss == OVERDUE)
        return hs_explain_pause_limit(error);
    return loss == LET_GO ? hs_explain_suspension(pid, error)
                          : hs_error_set(error, HS_BAD_INPUT,
                                         "process %d was killed while it was paused. `dmesg` says "
                                         "so if that was for lack of memory",
                                         pid);
}

static bool read_memory(hs_target *target, uint64_t address, void *buffer, size_t size,
                        hs_error *error) {
    int tid = target->living_tid;
    for (size_t done = 0; done < size;) {
        uint64_t at = address + done;
        struct iovec local = {(char *)buffer + done, size - done};
        struct iovec remote = {(void *)at, size - done};
        ssize_t count = process_vm_readv(tid, &local, 1, &remote, 1, 0);
        int reason = count < 0 ? errno : 0;
        int other = reason == ESRCH ? hs_living_thread(target->pid) : 0;
        if (other && other != tid) {
            tid = other;
            continue;
        }
        if (reason == EPERM || reason == ESRCH)
            return hs_explain_denial(target->pid, reason, error);
        if (count <= 0)
            return hs_error_at(error, HS_UNREADABLE, at, "0x%" PRIx64 " is not mapped", at);
        done += (size_t)count;
    }
    return true;
}

static bool read_process(hs_target *target, uint64_t address, void *buffer, size_t size,
                         hs_error *error) {
    process *self = target->backend;
    hs_error failure = {0};
    bool read = read_memory(target, address, buffer, size, &failure);
    int loss = self->tracer.was_let_go ? (self->tracer.reached_limit ? OVERDUE : LET_GO)
               : !read && failure.status != HS_UNREADABLE && self->tracer.owner ? KILLED
                                                                                : HELD;
    if (loss != HELD) {
        self->loss = loss;
        return explain_loss(target->pid, loss, error);
    }
    return read || hs_error_at(error, failure.status, failure.address, "%s", failure.message);
}

size_t hs_read_scattered(const hs_target *target, struct iovec into, const struct iovec *ranges,
                         size_t count) {
    ssize_t read = process_vm_readv(target->living_tid, &into, 1, ranges, count, 0);
    return read < 0 ? 0 : (size_t)read;
}

bool hs_was_let_go(const hs_target *target) {
    return ((const process *)target->backend)->tracer.was_let_go;
}

bool hs_expect_held(hs_target *target, hs_error *error) {
    hs_error failure = {0};
    return read_process(target, 0, &(char){0}, 1, &failure) || failure.status == HS_UNREADABLE ||
           hs_error_set(error, failure.status, "%s", failure.message);
}

static bool is_intact(hs_target *target, hs_error *error) {
    int loss = atomic_exchange(&((process *)target->backend)->loss, HELD);
    return loss == HELD || explain_loss(target->pid, loss, error);
}

static void add_mapping(hs_target *target, char *line, hs_error *error) {
    hs_file_mapping mapping = {0};
    char modes[5];
    int path_at = 0;
    line[strcspn(line, "\n")] = 0;
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n", &mapping.start,
               &mapping.end, modes, &mapping.file_offset, &mapping.inode, &path_at) != 5)
        return;
    uint32_t permissions =
        (modes[0] == 'r' ? PF_R : 0) | (modes[1] == 'w' ? PF_W : 0) | (modes[2] == 'x' ? PF_X : 0);
    HS_VEC_PUSH(
        &target->list_arena, error, &target->segments,
        (hs_segment){.start = mapping.start, .end = mapping.end, .permissions = permissions});
    mapping.path = line + path_at;
    mapping.is_shared = modes[3] == 's';
    if (mapping.path[0] == '/')
        hs_target_add_file(target, mapping, error);
}

static bool read_mappings(hs_target *target, hs_error *error) {
    char path[64];
    if (!(target->living_tid = hs_living_thread(target->pid)))
        return hs_error_set(error, HS_BAD_INPUT,
                            "process %d has ended and its memory is gone, or it is the kernel's "
                            "own. If it left a core, give that with --core",
                            target->pid);
    snprintf(target->own_root, sizeof target->own_root, "/proc/%d/root", target->living_tid);
    snprintf(path, sizeof path, "/proc/%d/maps", target->living_tid);
    FILE *maps = fopen(path, "re");
    if (!maps)
        return hs_explain_denial(target->pid, errno, error);
    hs_target_clear_lists(target);
    HS_AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;)
        add_mapping(target, line, error);
    fclose(maps);
    hs_target_sort_lists(target);
    return error->status == HS_OK;
}

static bool is_same_process(const hs_target *target, hs_error *error) {
    uint64_t start_time = hs_start_time(target->pid);
    return !start_time || start_time == ((const process *)target->backend)->start_time ||
           hs_error_set(error, HS_BAD_INPUT,
                        "the JVM has ended, and another process now has its id %d. `jcmd -l` "
                        "lists the running JVMs",
                        target->pid);
}

static void each_thread(hs_target *target, void (*visit)(hs_target *target, int tid)) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", target->pid);
    DIR *tasks = opendir(path);
    for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
        int tid = (int)strtol(entry->d_name, NULL, 10);
        if (tid > 0)
            visit(target, tid);
    }
    if (tasks)
        closedir(tasks);
}

/* A file for each thread would take longer than all the rest of a short pause. */
static void note_own_id(hs_target *target, int tid) {
    hs_map_put(&((process *)target->backend)->own_ids, (uint64_t)tid,
               (void *)(intptr_t)hs_status_of(tid).own_id, &(hs_error){0});
}

static int own_id(const process *self, int tid) {
    int known = (int)(intptr_t)hs_map_get(&self->own_ids, (uint64_t)tid);
    return known ? known : self->in_namespace ? hs_status_of(tid).own_id : tid;
}

void hs_add_live_thread(hs_target *target, int tid, const hs_gregset *gregset, hs_error *error) {
    hs_os_thread thread = {tid, target->architecture->kernel.thread_registers(gregset), tid};
    if (target->kind == HS_PROCESS)
        thread.tid = own_id(target->backend, tid);
    HS_VEC_PUSH(&target->list_arena, error, &target->threads, thread);
}

/* /proc shows where a blocked thread stands. That is enough for a rehearsal to unwind it. */
static void guess_thread(hs_target *target, int tid) {
    const hs_linux_facts *kernel = &target->architecture->kernel;
    hs_blocked_thread blocked;
    if (!hs_read_blocked_thread(target->pid, tid, &blocked))
        return;
    /* Reading a gregset that holds its own indices shows where each register goes. */
    hs_gregset gregset = {0}, indices;
    for (size_t i = 0; i < HS_MAX_GREGSET_WORDS; i++)
        indices.words[i] = i;
    hs_cpu places = kernel->cpu_from_gregset(&indices);
    for (size_t i = 0; i < HS_BLOCKED_ARGUMENTS; i++)
        gregset.words[places.registers[kernel->system_call_arguments[i]]] = blocked.arguments[i];
    gregset.words[kernel->thread_registers(&indices).sp] = blocked.sp;
    gregset.words[places.pc] = blocked.pc;
    hs_error error = {0};
    hs_add_live_thread(target, tid, &gregset, &error);
    if (error.status != HS_OK)
        return;
    hs_thread_registers *added = &target->threads.items[target->threads.count - 1].registers;
    added->system_call = blocked.system_call;
    added->repeats_system_call = blocked.system_call >= 0;
}

static bool refresh_lists(hs_target *target, hs_error *error) {
    if (!is_same_process(target, error) || !read_mappings(target, error))
        return false;
    each_thread(target, guess_thread);
    return true;
}

bool hs_read_floating_registers(const hs_target *target, const hs_os_thread *thread,
                                hs_fpregset *out) {
    const hs_tracer *tracer = &((const process *)target->backend)->tracer;
    /* Without a tracer of our own, the debugger that runs us is it. */
    if (!tracer->owner)
        return hs_read_regset(thread->host_tid, NT_FPREGSET, out, sizeof *out);
    /* The threads are in the tracees' order, less those that ended. */
    for (size_t i = (size_t)(thread - target->threads.items); i < tracer->tracees.count; i++)
        if (tracer->tracees.items[i].tid == thread->host_tid) {
            *out = tracer->tracees.items[i].fpregset;
            return true;
        }
    return false;
}

static void resume_process(hs_target *target) {
    hs_tracer_release(&((process *)target->backend)->tracer);
}

static bool pause_process(hs_target *target, hs_error *error) {
    process *self = target->backend;
    hs_tracer *tracer = &self->tracer;
    if (!is_same_process(target, error))
        return false;
    if (self->in_namespace)
        each_thread(target, note_own_id);
    if (hs_tracer_hold(tracer, target->pid, &target->pause_log, error))
        read_mappings(target, error);
    HS_EACH (tracee, &tracer->tracees)
        if (tracee->has_registers)
            hs_add_live_thread(target, tracee->tid, &tracee->gregset, error);
    hs_map_free(&self->own_ids);
    if (error->status != HS_OK)
        resume_process(target);
    return error->status == HS_OK;
}

hs_target *hs_open_process(int pid, bool held, hs_error *error) {
    static const hs_target_ops held_ops = {.read = read_process};
    static const hs_target_ops running_ops = {.read = read_process,
                                              .pause = pause_process,
                                              .resume = resume_process,
                                              .is_intact = is_intact,
                                              .refresh = refresh_lists};
    hs_target *target =
        hs_target_new(HS_PROCESS, held ? &held_ops : &running_ops, sizeof(process), error);
    if (!target)
        return NULL;
    target->pid = pid;
    target->page_size = hs_host_page_size();
    hs_thread_status status = hs_status_of(pid);
    target->own_pid = status.own_id;
    process *self = target->backend;
    self->in_namespace = status.in_namespace;
    self->start_time = hs_start_time(pid);
    HS_VEC_PUSH(&target->arena, error, &target->roots, target->own_root);
    if (read_mappings(target, error))
        return target;
    hs_target_close(target);
    return NULL;
}
