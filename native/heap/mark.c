/* Following each reference at once would read the heap in random order, at a cache miss and a TLB
 * miss for each object, or a read of the disk. So an object in another granule than its referrer
 * is only noted as wanted, and its card dirtied, and the workers then sweep the dirty cards granule
 * by granule. While few are dirty, as along a linked list, one worker hops wherever they lead. */
#include "heap/mark.h"

#include "heap/marker.h"
#include "heap/slices.h"

enum {
    FEWEST_TO_SWEEP = 1024,
    SWEEPS_OF_WORK = 64, /* after that much, a round shows whether the others can help */
    HOPS_PER_POLL = 1 << 10,
};

typedef struct {
    hs_marking_state shared;
    hs_marker *markers;
    hs_array_chunks chunks; /* this round's */
    uint64_t cards_per_granule;
    uint64_t worth_a_sweep; /* a round looks at every card, so it should have work in proportion */
    atomic_size_t next_chunk, next_granule;
} team;

static void end_team(team *all) {
    for (size_t i = 0; all->markers && i < all->shared.scan->job->workers; i++)
        hs_marker_end(&all->markers[i]);
    hs_large_free(&all->markers);
    hs_large_free(&all->shared.wanted);
    hs_large_free(&all->shared.cards);
}

static bool poll(hs_marker *m) {
    uint64_t bytes = m->bytes;
    m->bytes = 0;
    return hs_job_poll(m->shared->scan->job, bytes);
}

/* Marks and queues the granule's wanted objects. */
static void clean_cards(const team *all, hs_marker *m, size_t granule) {
    uint64_t first = granule * m->numbering.words_per_granule;
    uint64_t *marks = m->numbering.marks + first, *wanted = all->shared.wanted + first;
    atomic_uchar *cards = all->shared.cards + granule * all->cards_per_granule;
    uint32_t *queue = m->queue;
    size_t queued = 0;
    for (uint64_t card = 0; card < all->cards_per_granule; card++) {
        if (!cards[card] || !atomic_exchange(&cards[card], false))
            continue;
        for (uint64_t word = card * HS_WORDS_PER_CARD; word < (card + 1) * HS_WORDS_PER_CARD;
             word++) {
            uint64_t bits = __atomic_load_n(&wanted[word], __ATOMIC_SEQ_CST) & ~marks[word];
            if (bits)
                marks[word] |= bits;
            for (; bits; bits &= bits - 1)
                queue[queued++] = (uint32_t)(word * HS_WORD_BITS) + (uint32_t)__builtin_ctzll(bits);
        }
    }
    m->queued = queued;
}

static void hop(hs_marker *m, uint64_t bit) {
    uint64_t *word = &m->numbering.marks[bit / HS_WORD_BITS];
    unsigned shift = HS_GRANULE_SHIFT - m->numbering.unit_shift;
    if (*word >> bit % HS_WORD_BITS & 1)
        return;
    *word |= UINT64_C(1) << bit % HS_WORD_BITS;
    m->queue[m->queued++] = (uint32_t)(bit & ((UINT64_C(1) << shift) - 1));
    hs_marker_scan_granule(m, bit >> shift);
}

/* It stops being alone once there is enough for a sweep, or work that others could share. */
static bool hop_on(const team *all, hs_marker *m) {
    for (hs_marker_flush(m); m->hops_taken < m->hops_given; hs_marker_flush(m)) {
        if (m->left >= all->worth_a_sweep || (m->objects >= SWEEPS_OF_WORK * all->worth_a_sweep &&
                                              m->hops_given - m->hops_taken > 1))
            m->is_alone = false;
        hop(m, m->hops[m->hops_taken++ % HS_MAX_HOPS]);
        if ((m->hops_taken % HOPS_PER_POLL == 0 || m->bytes > HS_GRANULE) && !poll(m))
            return false;
    }
    return true;
}

static void run_round(void *context, size_t worker) {
    team *all = context;
    hs_marker *m = &all->markers[worker];
    size_t count = m->numbering.granules.count;
    for (size_t i; (i = all->next_chunk++) < all->chunks.count && poll(m);)
        hs_marker_scan_chunk(m, &all->chunks.items[i]);
    bool began_alone = m->is_alone;
    for (size_t granule; hop_on(all, m) && (granule = all->next_granule++) < count;) {
        if (began_alone && !m->is_alone) {
            m->left++; /* the cards that it has not come to */
            break;
        }
        clean_cards(all, m, granule);
        if (!m->queued)
            continue;
        hs_marker_scan_granule(m, granule);
        if (!poll(m))
            break;
    }
}

static void run_rounds(team *all) {
    hs_job *job = all->shared.scan->job;
    while (hs_job_poll(job, 0)) {
        uint64_t left = 0, objects = 0;
        for (hs_marker *m = all->markers; m < all->markers + job->workers; m++) {
            left += m->left;
            objects += m->objects;
            m->left = m->objects = 0;
        }
        if (!left)
            return;
        all->chunks = all->shared.chunks;
        all->shared.chunks = (hs_array_chunks){0};
        all->next_chunk = all->next_granule = 0;
        all->markers->is_alone =
            left < all->worth_a_sweep && objects < SWEEPS_OF_WORK * all->worth_a_sweep;
        if (all->markers->is_alone)
            run_round(all, 0);
        else if (!hs_job_run(job, job->workers, run_round, all))
            return;
    }
}

void hs_mark(hs_scan *scan, const hs_words *objects, hs_mark_findings findings) {
    hs_job *job = scan->job;
    const hs_numbering *numbering = scan->numbering;
    uint64_t card_count = numbering->word_count / HS_WORDS_PER_CARD;
    if (!objects->count)
        return;
    HS_CLEANUP(end_team)
    team all = {{scan, findings, hs_slice_shift(job->probe),
                 hs_job_array(job, numbering->word_count, sizeof(uint64_t)),
                 hs_job_array(job, card_count, sizeof(atomic_uchar))},
                hs_job_array(job, job->workers, sizeof(hs_marker)),
                .cards_per_granule = numbering->words_per_granule / HS_WORDS_PER_CARD,
                .worth_a_sweep = hs_max(FEWEST_TO_SWEEP, card_count / 16)};
    for (size_t i = 0; all.markers && i < job->workers; i++)
        hs_marker_begin(&all.markers[i], &all.shared, i);
    if (!all.markers || !hs_ok(job->probe))
        return;
    HS_RACING_PROBLEMS(job->probe);
    HS_EACH (object, objects)
        hs_marker_add_root(all.markers, *object);
    hs_marker_flush(all.markers);
    run_rounds(&all);
}
