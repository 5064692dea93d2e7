/* Following each reference at once would read the heap in random order, at a cache miss and a TLB
 * miss for each object. So an object far from its referrer is only marked, and its card dirtied,
 * and the workers then sweep the dirty cards granule by granule. While few cards are dirty, as
 * along a linked list, one thread follows references wherever they lead. */
#include "heap/mark.h"

#include <inttypes.h>

#include "base/limits.h"

enum {
    WORDS_PER_CARD = 64,
    STACK_DEPTH = 4096,
    BATCH = 64,
    FEWEST_TO_SWEEP = 1024,
    OBJECTS_PER_POLL = 1 << 12,
};

typedef struct {
    hs_scan *scan;
    uint64_t *edge_counts;
    uint64_t *scanned;   /* like the marks. A granule's are written by one worker at a time */
    atomic_uchar *cards; /* set where an object may be marked and not scanned */
    uint64_t cards_per_granule;
    uint64_t worth_a_sweep; /* a round looks at every card, so it should have work in proportion */
    bool is_sweep;
    atomic_size_t next_granule;
    atomic_uint_fast64_t left; /* objects that this round has left for later */
} team;

typedef struct {
    team *team;
    hs_scanner *scanner;
    hs_numbering numbering;
    uint64_t first_bit, bit_count; /* of the part of the heap that it scans at once */
    uint64_t source;               /* the object at hand */
    uint64_t granule, edges;       /* those not yet counted */
    uint64_t left, objects, bytes;
    size_t depth, far_count;
    uint64_t far[BATCH];         /* bits whose words are on their way into the cache */
    uint64_t stack[STACK_DEPTH]; /* of bits */
} marker;

static void report_stray(const marker *m, uint64_t target) {
    hs_job *job = m->team->scan->job;
    hs_probe *p = hs_job_lock(job);
    if (m->source)
        hs_corrupt(p, m->source,
                   "the object at 0x%" PRIx64 " refers to 0x%" PRIx64 ", where no object can be",
                   m->source, target);
    else
        hs_corrupt(p, target, "a root refers to 0x%" PRIx64 ", where no object can be", target);
    hs_recover(p, "what a damaged reference held");
    hs_job_unlock(job);
}

/* True if it was not marked before. */
static inline bool set_mark(const marker *m, uint64_t bit) {
    uint64_t *word = &m->numbering.marks[bit / HS_WORD_BITS], mask = UINT64_C(1)
                                                                     << bit % HS_WORD_BITS;
    if (__atomic_load_n(word, __ATOMIC_RELAXED) & mask)
        return false;
    if (m->team->is_sweep)
        __atomic_fetch_or(word, mask, __ATOMIC_SEQ_CST);
    else
        *word |= mask;
    return true;
}

static void mark_far_objects(marker *m) {
    for (size_t i = 0; i < m->far_count; i++)
        if (set_mark(m, m->far[i])) {
            atomic_uchar *card = &m->team->cards[m->far[i] / HS_WORD_BITS / WORDS_PER_CARD];
            if (!*card)
                *card = true;
            m->left++;
        }
    m->far_count = 0;
}

HS_ALWAYS_INLINE void mark(void *context, uint64_t target, bool is_weak) {
    marker *m = context;
    uint64_t bit = hs_bit_of(&m->numbering, target);
    m->edges++;
    if (__builtin_expect(bit == HS_UNKNOWN, 0)) {
        report_stray(m, target);
    } else if (bit - m->first_bit < m->bit_count && m->depth < STACK_DEPTH) {
        if (set_mark(m, bit))
            m->stack[m->depth++] = bit;
    } else {
        if (m->far_count == BATCH)
            mark_far_objects(m);
        __builtin_prefetch(&m->numbering.marks[bit / HS_WORD_BITS], 1);
        m->far[m->far_count++] = bit;
    }
}

/* Not for each object: the next granule's count, which is another worker's, shares a cache line. */
static void count_edges(marker *m, uint64_t next_granule) {
    if (m->edges)
        m->team->edge_counts[m->granule] += m->edges;
    m->edges = 0;
    m->granule = next_granule;
}

/* False if the job has been stopped. */
static bool drain(marker *m) {
    team *all = m->team;
    while (m->depth) {
        uint64_t bit = m->stack[--m->depth];
        all->scanned[bit / HS_WORD_BITS] |= UINT64_C(1) << bit % HS_WORD_BITS;
        m->source = hs_address_of_bit(&m->numbering, bit);
        if (bit << m->numbering.unit_shift >> HS_GRANULE_SHIFT != m->granule)
            count_edges(m, bit << m->numbering.unit_shift >> HS_GRANULE_SHIFT);
        hs_object object;
        if (!hs_scanner_read(m->scanner, m->source, &object))
            continue;
        hs_scanner_read_ahead(m->scanner, m->source);
        hs_scan_edges(m->scanner, &object, mark, m);
        m->bytes += object.size;
        if (++m->objects % OBJECTS_PER_POLL == 0) {
            if (!hs_job_poll(all->scan->job, m->bytes))
                return false;
            m->bytes = 0;
        }
    }
    return true;
}

static bool clean_card(marker *m, uint64_t card) {
    team *all = m->team;
    if (!all->cards[card] || !atomic_exchange(&all->cards[card], false))
        return true;
    for (uint64_t word = card * WORDS_PER_CARD; word < (card + 1) * WORDS_PER_CARD; word++)
        for (uint64_t bits; (bits = __atomic_load_n(&m->numbering.marks[word], __ATOMIC_SEQ_CST) &
                                    ~all->scanned[word]);) {
            m->stack[m->depth++] = word * HS_WORD_BITS + (uint64_t)__builtin_ctzll(bits);
            if (!drain(m))
                return false;
        }
    return true;
}

static void run_marker(void *context, size_t worker) {
    team *all = context;
    const hs_numbering *numbering = all->scan->numbering;
    marker m = {all, &all->scan->scanners[worker], *numbering, 0, UINT64_MAX};
    bool going = true;
    /* A round that has left enough for a sweep gives way to one. */
    for (size_t i; going && (all->is_sweep || m.left < all->worth_a_sweep) &&
                   (i = all->next_granule++) < numbering->granules.count;) {
        if (all->is_sweep) {
            m.bit_count = numbering->words_per_granule * HS_WORD_BITS;
            m.first_bit = i * m.bit_count;
        }
        for (uint64_t card = 0; going && card < all->cards_per_granule; card++)
            going = clean_card(&m, i * all->cards_per_granule + card);
    }
    mark_far_objects(&m);
    count_edges(&m, 0);
    all->left += m.left;
}

void hs_mark(hs_scan *scan, const hs_words *objects, uint64_t *scanned, uint64_t *edge_counts) {
    const hs_numbering *numbering = scan->numbering;
    uint64_t card_count = numbering->word_count / WORDS_PER_CARD;
    HS_AUTO_LARGE atomic_uchar *cards = hs_job_array(scan->job, card_count, sizeof *cards);
    if (!cards)
        return;
    team all = {scan,
                edge_counts,
                scanned,
                cards,
                numbering->words_per_granule / WORDS_PER_CARD,
                hs_max(FEWEST_TO_SWEEP, card_count / 16)};
    marker first = {&all, &scan->scanners[0], *numbering};
    HS_EACH (object, objects)
        mark(&first, *object, false);
    mark_far_objects(&first);
    for (uint64_t left = first.left; left && hs_job_poll(scan->job, 0); left = all.left) {
        all.is_sweep = left >= all.worth_a_sweep;
        all.next_granule = 0;
        all.left = 0;
        if (all.is_sweep)
            hs_job_run(scan->job, scan->job->workers, run_marker, &all);
        else
            run_marker(&all, 0);
    }
}
