#include "search/search.h"

#include "base/text.h"
#include "frames/cfi.h"
#include "gc/collector.h"
#include "heap/edges.h"
#include "heap/walk.h"
#include "search/pieces.h"
#include "target/copy.h"
#include "threads/position.h"

/* The numbers from `first` to `first + reach`, as they are stored. */
typedef struct {
    uint64_t first, reach;
    unsigned width;
    const char *form;
    uint64_t base; /* what is stored, shifted and added to this, is the value */
    unsigned shift;
} number;

typedef HS_VEC(hs_hit) hits;

typedef struct {
    hs_probe *p;
    const hs_search_request *request;
    number numbers[2];
    size_t number_count;
    hits hits[HS_AREAS];
    uint64_t counts[HS_AREAS], bytes;
    hs_edge_reader *edges;
} searcher;

/* False if the hit is only counted. */
static bool count_hit(searcher *s, hs_search_area area) {
    return s->counts[area]++ < s->request->limit;
}

static void add_hit(searcher *s, hs_search_area area, hs_hit hit) {
    hit.area = HS_AREA_NAMES[area];
    hit.os_id = hit.register_name ? hit.os_id : HS_UNKNOWN;
    HS_PUSH(s->p, &s->hits[area], hit);
}

static void test_at(searcher *s, const hs_piece *piece, size_t at, const number *n) {
    if (at + n->width > piece->available)
        return;
    uint64_t bits =
        n->width == HS_WORD ? hs_load64(piece->bytes + at) : hs_load32(piece->bytes + at);
    if (bits - n->first <= n->reach && count_hit(s, piece->area))
        add_hit(s, piece->area,
                (hs_hit){piece->address + at, NULL, n->form, n->base + (bits << n->shift)});
}

enum { BLOCK = 256 };

/* Tests halves of words with no branch, which the compiler turns into vector instructions. */
static bool block_may_match(const unsigned char *bytes, uint32_t first, uint32_t reach) {
    uint32_t any = 0;
    for (size_t at = 0; at < BLOCK; at += sizeof(uint32_t))
        any |= -(uint32_t)(hs_load32(bytes + at) - first <= reach);
    return any;
}

static void find_numbers(searcher *s, const hs_piece *piece) {
    /* An instruction's operand may lie at any address. */
    const hs_segment *segment = hs_target_segment(s->p->target, piece->address);
    bool is_code = piece->area == HS_AREA_CODE ||
                   (piece->area == HS_AREA_FILES && (!segment || segment->permissions & PF_X));
    for (size_t block = 0; block < piece->size; block += BLOCK) {
        size_t end = hs_min(block + BLOCK, piece->size);
        bool may_match = is_code || end - block < BLOCK || piece->address % sizeof(uint32_t);
        for (const number *n = s->numbers; !may_match && n < s->numbers + s->number_count; n++)
            may_match = block_may_match(piece->bytes + block, (uint32_t)n->first,
                                        (uint32_t)hs_min(n->reach, UINT32_MAX));
        for (size_t at = block; may_match && at < end; at++)
            for (const number *n = s->numbers; n < s->numbers + s->number_count; n++)
                if (is_code || !((piece->address + at) & (n->width - 1)))
                    test_at(s, piece, at, n);
    }
}

static bool is_printable(hs_probe *p, uint64_t address, unsigned unit, char *letter) {
    uint16_t bits = 0;
    hs_target_read(p->target, address, &bits, unit, &(hs_error){0});
    *letter = (char)bits;
    return bits >= ' ' && bits <= '~';
}

static void surround(hs_probe *p, hs_hit *hit, size_t size, unsigned unit) {
    enum { MOST = 32 };
    char before[MOST + 1] = {0}, after[MOST + 1] = {0}, letter;
    size_t start = MOST, end = 0;
    while (start && is_printable(p, hit->address - (MOST - start + 1) * unit, unit, &letter))
        before[--start] = letter;
    while (end < MOST && is_printable(p, hit->address + size + end * unit, unit, &letter))
        after[end++] = letter;
    hit->before = hs_format(p, "%s%s", start ? "" : "...", before + start);
    hit->after = hs_format(p, "%s%s", after, end < MOST ? "" : "...");
}

static void find_texts(searcher *s, const hs_piece *piece) {
    const hs_search_request *request = s->request;
    for (const hs_text_form *text = request->texts; text < request->texts + request->text_count;
         text++) {
        size_t size = text->pattern.size, end = hs_min(piece->available, piece->size + size - 1);
        unsigned unit = hs_equal(text->form, "UTF-16") ? 2 : 1;
        for (size_t at = 0; at < end; at++) {
            const unsigned char *match =
                memmem(piece->bytes + at, end - at, text->pattern.bytes, size);
            if (!match)
                break;
            at = (size_t)(match - piece->bytes);
            hs_hit hit = {piece->address + at, NULL, text->form, HS_UNKNOWN};
            if (hit.address % unit || !count_hit(s, piece->area))
                continue;
            surround(s->p, &hit, size, unit);
            add_hit(s, piece->area, hit);
        }
    }
}

static void search_piece(void *context, const hs_piece *piece) {
    searcher *s = context;
    s->bytes += piece->size;
    if (s->number_count)
        find_numbers(s, piece);
    else
        find_texts(s, piece);
}

static void search_registers(searcher *s) {
    const hs_register_facts *facts = &s->p->target->architecture->registers;
    /* The crashed thread's own are by now those of the code that reports the fault. */
    size_t known_problems = s->p->problems.count;
    hs_position fault = hs_position_of(s->p, &(hs_backtrace_options){0});
    bool has_fault = fault.thread && fault.thread->is_crashed && fault.has_registers;
    s->p->problems.count = known_problems;
    if (s->p->error.status == HS_BAD_INPUT) /* none has crashed, and main has ended */
        s->p->error.status = HS_OK;
    hs_recover_part(s->p, "the registers at the fault");
    HS_EACH (thread, &s->p->target->threads) {
        hs_cpu cpu = has_fault && fault.thread->os_id == (uint64_t)thread->tid
                         ? fault.cpu
                         : hs_cpu_of_thread(s->p, thread);
        for (unsigned i = 0; i <= facts->count; i++)
            for (const number *n = s->numbers; n < s->numbers + s->number_count; n++) {
                uint64_t bits = i < facts->count ? cpu.registers[i] : cpu.pc;
                if (bits - n->first > n->reach || !count_hit(s, HS_AREA_REGISTERS))
                    continue;
                add_hit(
                    s, HS_AREA_REGISTERS,
                    (hs_hit){.form = n->form,
                             .value = n->base + (bits << n->shift),
                             .register_name = i < facts->count ? facts->names[i] : facts->pc_name,
                             .os_id = (uint64_t)thread->tid});
            }
    }
}

static void test_edge(void *context, const hs_edge *edge) {
    searcher *s = context;
    const hs_search_request *request = s->request;
    if (!edge->slot || edge->target - request->value >= request->span)
        return;
    uint64_t bits = hs_uint(s->p, edge->slot, s->edges->reader->model.reference_size);
    for (const number *n = s->numbers; n < s->numbers + s->number_count; n++)
        if (bits - n->first <= n->reach)
            return;
    if (count_hit(s, HS_AREA_HEAP))
        add_hit(s, HS_AREA_HEAP, (hs_hit){edge->slot, NULL, "reference", edge->target});
}

static void test_object(void *context, hs_reader *reader, const hs_object *object) {
    searcher *s = context;
    hs_each_edge(s->edges, object, test_edge, s);
    hs_recover(s->p, "the references of some objects");
}

/* A reference may have a colour, or lead to an old copy. Only the read barrier tells. */
static void search_past_barrier(searcher *s) {
    hs_probe *p = s->p;
    HS_AUTO_EDGE_READER hs_edge_reader edges = hs_edge_reader_open(p);
    s->edges = &edges;
    if (hs_ok(p))
        hs_walk_heap(p, &(hs_walk){"Searching references", test_object, {s}, 1});
    s->edges = NULL;
}

/* The compressed oops that stand for the values, unless those are their own. */
static void add_compressed_form(searcher *s) {
    const hs_object_model *model = hs_model(s->p);
    uint64_t offset = s->request->value - model->oop_base;
    uint64_t first = hs_align_up(offset, UINT64_C(1) << model->oop_shift) >> model->oop_shift;
    uint64_t last = hs_min((offset + s->request->span - 1) >> model->oop_shift, UINT32_MAX);
    if (!model->compressed_oops || !first || first > last || !hs_ok(s->p))
        return;
    /* An unscaled one is also the lower half of the pointer, which must not count twice. */
    if (!model->oop_base && !model->oop_shift)
        s->number_count = 0;
    s->numbers[s->number_count] = (number){first,
                                           last - first,
                                           sizeof(uint32_t),
                                           s->number_count ? "compressed oop" : "pointer",
                                           model->oop_base,
                                           model->oop_shift};
    s->number_count++;
}

void hs_search(hs_probe *p, const hs_search_request *request, hs_search_result *out) {
    searcher s = {p, request};
    if (request->areas >> HS_AREA_HEAP & 1 && !hs_target_need(p->target, HS_ALL_MEMORY, &p->error))
        return;
    hs_area_ranges areas = hs_list_areas(p);
    size_t longest = HS_WORD;
    for (size_t i = 0; i < request->text_count; i++)
        longest = hs_max(longest, request->texts[i].pattern.size);
    bool is_in_heap = !request->text_count && request->width == HS_WORD &&
                      hs_area_from(p, &areas, request->value).area == HS_AREA_HEAP;
    if (!request->text_count) {
        bool is_pointer = request->width == HS_WORD && hs_target_segment(p->target, request->value);
        s.numbers[s.number_count++] = (number){request->value, request->span - 1, request->width,
                                               is_pointer ? "pointer" : "number"};
    }
    if (is_in_heap)
        add_compressed_form(&s);
    hs_recover_part(p, "a search for compressed oops");
    if (request->areas >> HS_AREA_REGISTERS & 1)
        search_registers(&s);
    hs_each_piece(p, &areas, request->areas, longest - 1, search_piece, &s);
    if (is_in_heap && request->areas >> HS_AREA_HEAP & 1 && hs_current_collector(p)->must_trace)
        search_past_barrier(&s);
    hs_recover_part(p, "a search for references with a colour or to an old copy");
    for (unsigned area = 0; area < HS_AREAS; area++) {
        if (area != HS_AREA_REGISTERS)
            HS_SORT(&s.hits[area], hs_by_first_word);
        HS_EACH (hit, &s.hits[area])
            HS_PUSH(p, &out->hits, *hit);
        if (request->areas >> area & 1)
            HS_PUSH(p, &out->counts, (hs_area_count){HS_AREA_NAMES[area], s.counts[area]});
    }
    out->bytes = s.bytes;
}
