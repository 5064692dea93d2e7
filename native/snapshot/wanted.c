#include "snapshot/wanted.h"

#include <elf.h>

#include "base/text.h"
#include "gc/collector.h"
#include "heap/roots.h"
#include "snapshot/plan.h"
#include "vm/classes.h"
#include "vm/flags.h"

enum {
    PAGEMAP_AT_ONCE = 4096,
    RED_ZONE = 128,
    DEEPEST_STACK = 8 << 20,
    LARGEST_WHOLE_FILE = 64 << 20,
    LARGEST_SHARED_FILE = 2 << 20,
    FOREIGN_BYTES = 64 << 20, /* are taken in any case, with this share of the used heap: */
    FOREIGN_SHARE = 8,
    SURROUNDINGS = 2 << 20, /* of a page that was read, which count as the VM's too */
    NEGLIGIBLE_SHARE = 16,
    SLACK_SHARE = 16, /* of a region, which is taken so that its extent joins the next one's */
};
/* In an entry of /proc/PID/pagemap: the page is in memory or in swap. */
static const uint64_t PAGE_EXISTS = UINT64_C(3) << 62;

typedef struct {
    hs_probe *p;
    int pagemap;
    hs_page_run heap;
    hs_page_runs whole;
    hs_page_runs touched; /* of these, only the pages that exist */
    hs_copy_extents holes;
} lister;

static bool is_z_heap(const hs_file_mapping *file) {
    return file && file->is_shared &&
           (hs_starts_with(file->path, "/memfd:java_heap") ||
            hs_starts_with(hs_base_name(file->path), "java_heap."));
}

/* Empty under ZGC. */
static hs_page_run heap_reservation(hs_probe *p) {
    HS_EACH (file, &p->target->files)
        if (is_z_heap(file))
            return (hs_page_run){0};
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(p->session);
    hs_ref heap = hs_collected_heap(&own, "CollectedHeap");
    uint64_t start = hs_get(&own, heap, "_reserved._start");
    uint64_t size = hs_get(&own, heap, "_reserved._word_size") * sizeof(uint64_t);
    return hs_ok(&own) && start + size > start ? (hs_page_run){start, start + size}
                                               : (hs_page_run){0};
}

static lister begin_list(hs_probe *p) {
    return (lister){p, hs_open_proc(p, "pagemap"), heap_reservation(p)};
}

static void end_list(lister *l) { hs_close_at(&l->pagemap); }
#define AUTO_LISTER HS_CLEANUP(end_list)

static void add(lister *l, hs_page_runs *runs, uint64_t start, uint64_t end) {
    hs_add_page_run(&l->p->arena, runs, start, end, &l->p->error);
}

/* It has a file's name, or had one, but no disk stands behind it. */
static bool is_shared_memory(const hs_file_mapping *file) {
    return file && file->is_shared &&
           (hs_starts_with(file->path, "/memfd:") || hs_starts_with(file->path, "/SYSV") ||
            hs_equal(file->path, "/dev/zero") || hs_equal(file->path, "/anon_hugepage"));
}

/* The kernel joins the heap's mapping with a neighbour that is like it. */
static void add_beside_heap(lister *l, hs_page_runs *runs, const hs_segment *segment) {
    add(l, runs, segment->start, hs_min(segment->end, l->heap.start));
    add(l, runs, hs_max(segment->start, l->heap.end), segment->end);
}

static void add_hole(lister *l, uint64_t start, uint64_t end, hs_extent_kind kind) {
    hs_copy_extent *last = l->holes.count ? &l->holes.items[l->holes.count - 1] : NULL;
    if (last && last->end == start && last->kind == kind)
        last->end = end;
    else
        HS_PUSH(l->p, &l->holes, (hs_copy_extent){start, end, kind});
}

/* Reading a page that does not exist would cost the process page tables, or the page. */
static void split_by_pagemap(lister *l, hs_page_run run, hs_extent_kind hole, hs_page_runs *found) {
    uint64_t page = hs_host_page_size(), entries[PAGEMAP_AT_ONCE];
    for (uint64_t at = run.start; at < run.end && hs_ok(l->p); at += PAGEMAP_AT_ONCE * page) {
        size_t count = hs_min(PAGEMAP_AT_ONCE, (run.end - at) / page), size = count * sizeof at;
        if (pread(l->pagemap, entries, size, (off_t)(at / page * sizeof at)) != (ssize_t)size)
            memset(entries, 0xff, size); /* some sandboxes have no pagemap */
        for (size_t from = 0, to; from < count; from = to) {
            bool exists = entries[from] & PAGE_EXISTS;
            for (to = from; to < count && (bool)(entries[to] & PAGE_EXISTS) == exists;)
                to++;
            if (exists)
                add(l, found, at + from * page, at + to * page);
            else
                add_hole(l, at + from * page, at + to * page, hole);
        }
    }
}

static uint64_t size_of_runs(const hs_page_runs *runs) {
    uint64_t size = 0;
    HS_EACH (run, runs)
        size += run->end - run->start;
    return size;
}

static uint64_t existing_bytes(lister *l, const hs_page_runs *runs) {
    hs_page_runs found = {0};
    HS_EACH (run, runs)
        split_by_pagemap(l, *run, HS_EXTENT_ZEROS, &found);
    return size_of_runs(&found);
}

/* The parts of joined runs that lie in one readable mapping each, and not in `but`. */
static hs_page_runs readable_parts(lister *l, const hs_page_runs *runs, const hs_page_runs *but) {
    const hs_target *target = l->p->target;
    hs_page_runs parts = {0};
    size_t next = 0, skip = 0;
    HS_EACH (run, runs)
        for (uint64_t at = run->start, end; at < run->end; at = end) {
            while (next < target->segments.count && target->segments.items[next].end <= at)
                next++;
            while (skip < but->count && but->items[skip].end <= at)
                skip++;
            if (next == target->segments.count)
                return parts;
            const hs_segment *segment = &target->segments.items[next];
            hs_page_run other = skip < but->count ? but->items[skip] : (hs_page_run){~0ULL, ~0ULL};
            end = hs_min(hs_min(run->end, segment->end), other.start);
            if (at < segment->start)
                end = segment->start;
            else if (other.start <= at)
                end = other.end;
            else if (segment->permissions & PF_R)
                HS_PUSH(l->p, &parts, (hs_page_run){at, end});
        }
    return parts;
}

/* A thread's frames are elsewhere each time. */
static void want_stacks(lister *l) {
    const hs_target *target = l->p->target;
    HS_EACH (thread, &target->threads) {
        uint64_t sp = thread->registers.sp;
        const hs_segment *stack = hs_target_segment(target, sp);
        if (stack)
            add(l, &l->touched, hs_max(stack->start, sp - RED_ZONE),
                hs_min(stack->end, sp + DEEPEST_STACK));
    }
}

static void want_file(lister *l, const hs_segment *segment, const hs_file_mapping *file,
                      unsigned scope) {
    uint64_t size = segment->end - segment->start;
    bool is_written = segment->permissions & PF_W, is_all = scope & HS_NATIVE_MEMORY;
    if (size <= (file->is_shared ? LARGEST_SHARED_FILE : is_written ? LARGEST_WHOLE_FILE : 0))
        add_beside_heap(l, &l->whole, segment);
    else if (is_all && file->is_shared && l->p->target->copy->is_long_work &&
             !is_shared_memory(file))
        add_hole(l, segment->start, segment->end, HS_EXTENT_UNPOPULATED);
    /* A library's constants can be read later, but a copy of all should outlast the process. */
    else if (file->is_shared ? (is_written || is_shared_memory(file)) && is_all
                             : is_written || is_all)
        add_beside_heap(l, &l->touched, segment);
}

static void want_all_but_heap(lister *l, unsigned scope) {
    const hs_target *target = l->p->target;
    hs_page_runs anonymous = {0};
    HS_EACH (segment, &target->segments) {
        const hs_file_mapping *file = hs_target_file(target, segment->start);
        if (!(segment->permissions & PF_R) || is_z_heap(file))
            continue;
        if (!hs_is_anonymous(file))
            want_file(l, segment, file, scope);
        /* The kernel fills [vdso] on demand, so its pages need not exist to hold something. */
        else if (!(segment->permissions & PF_W) && segment->permissions & PF_X &&
                 segment->end - segment->start <= LARGEST_SHARED_FILE)
            add_beside_heap(l, &l->whole, segment);
        else
            add_beside_heap(l, scope & HS_NATIVE_MEMORY ? &l->touched : &anonymous, segment);
    }
    hs_page_runs parts = readable_parts(l, &anonymous, &target->copy->left_out);
    HS_EACH (part, &parts)
        add(l, &l->touched, part->start, part->end);
}

/* ZGC has no one reservation. Of the views of its heap, this takes the one that its regions name.
 */
static hs_page_runs heap_mappings(lister *l) {
    const hs_target *target = l->p->target;
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(l->p->session);
    const hs_heap *heap = hs_read_heap(&own);
    hs_page_runs runs = {0};
    HS_EACH (file, &target->files)
        if (is_z_heap(file) && (!heap->size || file->start - heap->start < heap->size))
            add(l, &runs, file->start, file->end);
    if (!runs.count)
        add(l, &runs, l->heap.start, l->heap.end);
    return readable_parts(l, &runs, &(hs_page_runs){0});
}

static void want_all_of_heap(lister *l) {
    hs_page_runs parts = heap_mappings(l);
    HS_EACH (part, &parts)
        add(l, hs_is_anonymous(hs_target_file(l->p->target, part->start)) ? &l->touched : &l->whole,
            part->start, part->end);
}

/* False if the regions do not tell where all objects are. */
static bool want_used_heap(lister *l) {
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(l->p->session);
    const hs_heap *heap = hs_read_heap(&own);
    HS_EACH (region, &heap->regions) {
        uint64_t size = region->end - region->start, used = hs_min(region->used, size);
        add(l, &l->whole, region->start,
            region->start + (size - used <= size / SLACK_SHARE ? size : used));
    }
    /* A collection fills regions before it moves their tops. */
    return hs_ok(&own) && !own.problems.count && !heap->collecting;
}

/* Where the heap is mapped several times, its regions tell of one view alone. */
static bool has_one_view(hs_probe *p) {
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(p->session);
    const hs_heap *heap = hs_read_heap(&own);
    const hs_collector *collector = hs_current_collector(&own);
    return hs_ok(&own) && !(collector->other_views && collector->other_views(&own, heap).count) &&
           hs_ok(&own);
}

hs_copy_extents hs_list_free_heap(hs_probe *p, uint64_t *collections) {
    AUTO_LISTER lister l = begin_list(p);
    hs_copy_extents unused = {0};
    if (!has_one_view(p) || !want_used_heap(&l))
        return unused;
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(p->session);
    *collections = hs_read_heap(&own)->collections;
    hs_join_page_runs(&l.whole);
    hs_page_runs all = heap_mappings(&l), parts = readable_parts(&l, &all, &l.whole);
    HS_EACH (part, &parts)
        HS_PUSH(p, &unused, (hs_copy_extent){part->start, part->end});
    return unused;
}

static void want_core_content(lister *l) {
    if (has_one_view(l->p))
        want_used_heap(l); /* which spares asking for each of its pages */
    const struct hs_core_content *content = l->p->target->copy->core_content;
    HS_EACH (mapping, &content->plan)
        if (!mapping->first_view && (mapping->populated || mapping->keeping == HS_KEEP_ALL))
            add(l, mapping->keeping == HS_KEEP_ALL ? &l->whole : &l->touched, mapping->start,
                mapping->start + mapping->stored);
}

static hs_copy_extents resolve(lister *l) {
    hs_probe *p = l->p;
    hs_join_page_runs(&l->whole);
    hs_join_page_runs(&l->touched);
    hs_page_runs taken = readable_parts(l, &l->whole, &(hs_page_runs){0});
    /* The holes so far are whole files, of which a rehearsal may have read something. */
    hs_page_runs files = {0};
    HS_EACH (hole, &l->holes)
        add(l, &files, hole->start, hole->end);
    l->holes.count = 0;
    hs_page_runs parts = readable_parts(l, &l->touched, &l->whole), covered = {0};
    HS_EACH (part, &parts) {
        bool is_file = hs_target_file(p->target, part->start) != NULL;
        split_by_pagemap(l, *part, is_file ? HS_EXTENT_UNPOPULATED : HS_EXTENT_ZEROS, &taken);
        add(l, &covered, part->start, part->end);
    }
    HS_EACH (run, &l->whole)
        add(l, &covered, run->start, run->end);
    hs_join_page_runs(&covered);
    parts = readable_parts(l, &files, &covered);
    HS_EACH (part, &parts)
        add_hole(l, part->start, part->end, HS_EXTENT_UNPOPULATED);
    hs_join_page_runs(&taken);
    hs_copy_extents extents = l->holes;
    HS_EACH (run, &taken)
        HS_PUSH(p, &extents, (hs_copy_extent){run->start, run->end, HS_EXTENT_BYTES});
    HS_SORT(&extents, hs_by_first_word);
    return extents;
}

hs_copy_extents hs_list_extents(hs_probe *p, unsigned scope) {
    const hs_copy *copy = p->target->copy;
    AUTO_LISTER lister l = begin_list(p);
    HS_EACH (run, &copy->read)
        add(&l, &l.whole, run->start, run->end);
    HS_EACH (run, &copy->asked)
        add(&l, &l.touched, run->start, run->end);
    want_stacks(&l);
    if (scope & HS_VM_DATA)
        want_all_but_heap(&l, scope);
    if ((scope & HS_USED_HEAP && !want_used_heap(&l)) || scope & HS_FREE_HEAP)
        want_all_of_heap(&l);
    if (scope & HS_CORE_CONTENT && copy->core_content)
        want_core_content(&l);
    return resolve(&l);
}

typedef struct {
    uint64_t size; /* of its pages that exist */
    hs_page_run stretch;
} candidate;

static uint64_t foreign_allowance(hs_probe *p) {
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(p->session);
    const hs_heap *heap = hs_read_heap(&own);
    uint64_t used = 0;
    HS_EACH (region, &heap->regions)
        used += region->used;
    return FOREIGN_BYTES + used / FOREIGN_SHARE;
}

/* The rehearsal did not go into a walk of the heap, so read what one starts from. */
static hs_page_runs pages_of_walks(lister *l) {
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(l->p->session);
    hs_page_runs pages = {0};
    const hs_heap *heap = hs_read_heap(&own);
    HS_EACH (region, &heap->regions)
        if (region->marked_below > region->start) {
            uint64_t bit = (region->start - heap->marks.covered) >> heap->marks.log_unit;
            add(l, &pages, heap->marks.bits + bit / 8, heap->marks.bits + bit / 8 + 1);
        }
    const hs_words *classes = hs_classes(&own);
    HS_EACH (klass, classes) {
        hs_class_name(&own, *klass);
        hs_declared_fields(&own, *klass);
        hs_forget(&own);
    }
    own.error.status = HS_OK;
    hs_read_roots(&own, true);
    own.error.status = HS_OK;
    hs_read_code_roots(&own);
    const hs_copy *copy = l->p->target->copy;
    for (size_t i = 0; i < copy->pages.capacity; i++)
        if (copy->pages.slots[i].value)
            add(l, &pages, copy->pages.slots[i].key - 1, copy->pages.slots[i].key);
    hs_join_page_runs(&pages);
    return pages;
}

static void add_surroundings(lister *l, hs_page_runs *to, const hs_page_runs *runs) {
    HS_EACH (run, runs)
        add(l, to, run->start - hs_min(run->start, SURROUNDINGS), run->end + SURROUNDINGS);
    hs_join_page_runs(to);
}

/* By stretch and not by mapping, since the kernel joins neighbours. */
void hs_leave_out_foreign_memory(hs_probe *p) {
    hs_copy *copy = p->target->copy;
    AUTO_LISTER lister l = begin_list(p);
    hs_page_runs anonymous = {0}, known = {0};
    HS_EACH (segment, &p->target->segments)
        if ((segment->permissions & (PF_W | PF_X)) == PF_W &&
            hs_is_anonymous(hs_target_file(p->target, segment->start)))
            add_beside_heap(&l, &anonymous, segment);
    add_surroundings(&l, &known, &copy->read);
    hs_page_runs stretches = readable_parts(&l, &anonymous, &known);
    uint64_t allowance = foreign_allowance(p);
    copy->left_out.count = 0;
    if (existing_bytes(&l, &stretches) <= allowance)
        return;
    hs_page_runs walked = pages_of_walks(&l);
    add_surroundings(&l, &known, &walked);
    stretches = readable_parts(&l, &anonymous, &known);
    HS_VEC(candidate) candidates = {0};
    HS_EACH (each, &stretches)
        HS_PUSH(p, &candidates, (candidate){existing_bytes(&l, &(hs_page_runs){each, 1}), *each});
    HS_SORT(&candidates, hs_by_first_word);
    HS_EACH (each, &candidates)
        if (each->size <= allowance)
            allowance -= each->size;
        else
            HS_VEC_PUSH(&copy->arena, &p->error, &copy->left_out, each->stretch);
    hs_join_page_runs(&copy->left_out);
}

unsigned hs_places_of(hs_probe *p, const hs_page_runs *runs) {
    hs_page_run heap = heap_reservation(p);
    uint64_t in_heap = 0;
    HS_EACH (run, runs)
        if (run->start - heap.start < heap.end - heap.start ||
            is_z_heap(hs_target_file(p->target, run->start)))
            in_heap += run->end - run->start;
    uint64_t all = size_of_runs(runs);
    return (in_heap > all / NEGLIGIBLE_SHARE ? HS_USED_HEAP : 0) | (all > in_heap ? HS_VM_DATA : 0);
}

uint64_t hs_heap_growth(hs_probe *p) {
    AUTO_LISTER lister l = begin_list(p);
    want_all_of_heap(&l);
    hs_page_runs none = {0}, whole = readable_parts(&l, &l.whole, &none);
    hs_page_runs touched = readable_parts(&l, &l.touched, &none);
    uint64_t taken = size_of_runs(&whole) + existing_bytes(&l, &touched);
    HS_AUTO_PROBE hs_probe own = hs_probe_begin(p->session);
    uint64_t largest = hs_flag_value(&own, "MaxHeapSize", 0);
    largest = largest ? largest : l.heap.end - l.heap.start;
    return largest - hs_min(largest, taken);
}

uint64_t hs_shared_bytes_among(hs_probe *p, const hs_copy_extents *extents) {
    uint64_t total = 0;
    HS_EACH (file, &p->target->files) {
        const hs_copy_extent *last = HS_FLOOR(extents, file->end - 1);
        if (!file->is_shared || is_z_heap(file) || !last)
            continue;
        for (size_t i = (size_t)(last - extents->items) + 1;
             i-- > 0 && extents->items[i].end > file->start;)
            if (extents->items[i].kind == HS_EXTENT_BYTES)
                total += hs_min(extents->items[i].end, file->end) -
                         hs_max(extents->items[i].start, file->start);
    }
    return total;
}
