#include "graph/holders.h"

#include "base/large.h"
#include "base/text.h"
#include "graph/graph_roots.h"
#include "vm/jdk_classes.h"

static const char TASK[] = "Naming holders";

typedef struct {
    const char *name;
    uint32_t number; /* from 1 */
    bool is_root;
    uint64_t count;
} label;

typedef enum { NOT_KNOWN, HAS_NAMED_FIELDS, IS_PASSED_OVER, IS_COLLECTION } class_role;

typedef struct {
    HS_VEC(label *) labels; /* the fields come first */
    size_t field_count;
    uint32_t *of_node; /* the label of the last step of its path, or 0 */
    uint8_t *roles;    /* by class */
} labelling;

typedef struct {
    hs_probe *probe;
    const hs_graph *graph;
    labelling *out;
    hs_names by_name;
    hs_map by_field;
    hs_node holder;
    bool is_collection;
} labeller;

/* Without what differs between two runs: a hidden class's address and a lambda's number. */
static const char *lasting_name(hs_probe *p, uint64_t klass) {
    const char *name = hs_class_name(p, klass), *lambda = strstr(name, "$$Lambda");
    size_t length = lambda ? (size_t)(lambda - name) + strlen("$$Lambda") : strcspn(name, "/");
    return hs_format(p, "%.*s", (int)length, name);
}

static label *label_named(labeller *l, const char *name, bool is_root) {
    hs_probe *p = l->probe;
    label *known = hs_names_get(&l->by_name, name);
    if (known || !hs_ok(p) || !(known = hs_alloc(p, 1, sizeof *known)))
        return known;
    *known = (label){name, (uint32_t)l->out->labels.count + 1, is_root};
    HS_PUSH(p, &l->out->labels, known);
    return hs_ok(p) && hs_names_put(&l->by_name, known, &p->error) ? known : NULL;
}

static void attach(const labeller *l, hs_node node, label *own) {
    if (own) {
        l->out->of_node[node] = own->number;
        own->count++;
    }
}

static bool is_inner_field(const labeller *l, const hs_java_field *field) {
    /* A program's subclass of a collection has fields of its own. */
    return l->is_collection && !hs_class_loader(l->probe, field->holder);
}

static void visit_edge(void *context, const hs_edge *edge) {
    labeller *l = context;
    hs_probe *p = l->probe;
    bool is_named = edge->kind == HS_EDGE_FIELD || edge->kind == HS_EDGE_STATIC;
    hs_node node = is_named ? hs_node_at(l->graph, edge->target) : 0;
    if (!node || l->out->of_node[node] || hs_path_previous(l->graph, node) != l->holder ||
        is_inner_field(l, edge->field))
        return;
    void **known = hs_map_place(&l->by_field, (uintptr_t)edge->field, &p->error);
    if (known && !*known)
        *known = label_named(
            l, hs_format(p, "%s.%s", lasting_name(p, edge->field->holder), edge->field->name),
            false);
    attach(l, node, known ? *known : NULL);
}

static class_role role_of(hs_probe *p, uint64_t klass) {
    if (!hs_is_instance_class(p, klass))
        return IS_PASSED_OVER;
    const hs_jdk_class *known = hs_jdk_class_of(p, klass);
    return hs_is_collection_class(known) ? IS_COLLECTION
           : hs_is_node_class(known) || known->form == HS_FORM_STRING ||
                   known->form == HS_FORM_BUILDER ||
                   hs_starts_with(hs_class_name(p, klass), "java.util.concurrent.atomic.")
               ? IS_PASSED_OVER
               : HAS_NAMED_FIELDS;
}

static void label_fields(labeller *l) {
    hs_probe *p = l->probe;
    const hs_words *classes = hs_classes(p);
    HS_AUTO_EDGE_READER hs_edge_reader edges = hs_edge_reader_open(p);
    /* By vertex, which is by address. */
    for (uint32_t vertex = 1; vertex < l->graph->count && hs_ok(p); vertex++) {
        l->holder = l->graph->tree.nodes[vertex];
        uint32_t index = hs_node_class(l->graph, l->holder);
        if (!l->holder || index >= classes->count)
            continue;
        uint8_t *role = &l->out->roles[index];
        *role = *role ? *role : (uint8_t)role_of(p, classes->items[index]);
        l->is_collection = *role == IS_COLLECTION;
        hs_object object;
        if (*role != IS_PASSED_OVER && hs_progress(p, TASK, vertex, l->graph->count) &&
            hs_read_object(edges.reader, hs_node_address(l->graph, l->holder), &object))
            hs_each_edge(&edges, &object, visit_edge, l);
        hs_reader_report(edges.reader, p);
        hs_recover(p, "the fields of some objects");
    }
}

static void label_roots(labeller *l, const hs_graph_roots *roots) {
    hs_probe *p = l->probe;
    const hs_words *classes = hs_classes(p);
    HS_AUTO_MAP hs_map by_kind = {0};
    for (const hs_graph_root *each = roots->items; each < roots->items + roots->count && hs_tick(p);
         each++) {
        hs_node node = hs_node_at(l->graph, each->root.object);
        uint32_t index = hs_node_class(l->graph, node);
        if (!node || index >= classes->count || l->out->of_node[node] ||
            hs_path_previous(l->graph, node) != hs_node_at(l->graph, each->holder))
            continue;
        uint64_t key = (uint64_t)(each->root.kind + 1) << HS_CLASS_BITS | index;
        void **known = hs_map_place(&by_kind, key, &p->error);
        if (known && !*known)
            *known = label_named(l,
                                 hs_format(p, "%s: %s", hs_root_kind_name(each->root.kind),
                                           lasting_name(p, classes->items[index])),
                                 true);
        attach(l, node, known ? *known : NULL);
        hs_recover(p, "the names of some roots");
    }
}

static void fill_labelling(hs_probe *p, void *block) {
    labeller l = {p, hs_reference_graph(p), block};
    if (!l.graph)
        return;
    l.out->roles = hs_alloc(p, hs_classes(p)->count + 1, sizeof *l.out->roles);
    l.out->of_node =
        hs_large_new(l.graph->count, sizeof(uint32_t), hs_large_budget(&p->error), &p->error);
    label_fields(&l);
    l.out->field_count = l.out->labels.count;
    label_roots(&l, hs_roots_of_graph(p));
    label_named(&l, "other roots", true);
    hs_names_free(&l.by_name);
    hs_map_free(&l.by_field);
}

static void release_labelling(void *block) { hs_large_free(&((labelling *)block)->of_node); }

static const hs_cache LABELLING = {sizeof(labelling), fill_labelling, release_labelling};

void hs_list_path_fields(hs_probe *p, hs_path_fields *out) {
    const labelling *all = hs_cached(p, &LABELLING);
    for (size_t i = 0; all && i < all->field_count; i++)
        HS_PUSH(p, &out->fields,
                (hs_path_field){all->labels.items[i]->name, all->labels.items[i]->count});
}

typedef struct {
    const hs_graph *graph;
    const labelling *all;
    const uint8_t *chosen;
    /* By node, the nearest on its path that a chosen field or a root holds: it may be itself. */
    hs_node *tops;
    hs_node *order;    /* each node after the one before it on its path */
    uint32_t *weights; /* by node: the words that count for the same top by way of it */
} sharing;

static bool is_top(const sharing *s, hs_node node) {
    uint32_t number = s->all->of_node[node];
    return !hs_path_previous(s->graph, node) || number > s->all->field_count ||
           (number && s->chosen[number - 1]);
}

static void find_tops(hs_probe *p, const sharing *s) {
    uint32_t done = 1, count = s->graph->count;
    for (hs_node node = 1; node < count && hs_progress(p, TASK, node, count); node++) {
        /* The part of its path that is new waits at the free end of `order`. */
        uint32_t waiting = count;
        for (hs_node each = node; each && !s->tops[each] && waiting > done;
             each = hs_path_previous(s->graph, each))
            s->order[--waiting] = each;
        while (waiting < count) {
            hs_node each = s->order[done++] = s->order[waiting++];
            s->tops[each] = is_top(s, each) ? each : s->tops[hs_path_previous(s->graph, each)];
        }
    }
}

static size_t holder_index(const sharing *s, hs_node node) {
    uint32_t number = s->all->of_node[s->tops[node]];
    return (number ? number : s->all->labels.count) - 1;
}

/* `examples` is by holder. */
static void weigh(const sharing *s, hs_holder *holders, hs_node *examples) {
    for (uint32_t i = s->graph->count; i-- > 1;) {
        hs_node node = s->order[i];
        size_t index = holder_index(s, node);
        uint64_t bytes = hs_shallow(s->graph, node);
        holders[index].objects++;
        holders[index].bytes += bytes;
        s->weights[node] = (uint32_t)hs_min(s->weights[node] + bytes / HS_WORD, UINT32_MAX);
        hs_node before = hs_path_previous(s->graph, node);
        if (s->tops[node] != node)
            s->weights[before] =
                (uint32_t)hs_min((uint64_t)s->weights[before] + s->weights[node], UINT32_MAX);
        else if (!examples[index] || s->weights[node] > s->weights[examples[index]])
            examples[index] = node;
    }
}

/* Moves each example down to the last collection or field that has most of its bytes. */
static void deepen(const sharing *s, size_t class_count, hs_node *examples) {
    for (uint32_t i = 1; i < s->graph->count; i++) {
        hs_node node = s->order[i], top = s->tops[node],
                *example = &examples[holder_index(s, node)];
        if (s->weights[node] <= s->weights[top] / 2 || s->tops[*example] != top)
            continue;
        uint32_t index = hs_node_class(s->graph, node), number = s->all->of_node[node];
        bool is_collection = index < class_count && s->all->roles[index] == IS_COLLECTION;
        bool is_inside = hs_path_previous(s->graph, node) == *example && !number;
        bool is_link = index == hs_node_class(s->graph, *example);
        if ((is_collection && !is_inside) || (number && !is_link && !is_inside))
            *example = node;
    }
}

void hs_read_holders(hs_probe *p, const uint8_t *chosen, size_t count, hs_holders *out) {
    const hs_graph *graph = hs_reference_graph(p);
    const labelling *all = graph ? hs_cached(p, &LABELLING) : NULL;
    if (all && count != all->field_count)
        hs_fail(p, HS_BAD_INPUT, "the process has run since its fields were listed");
    if (!all || !hs_ok(p))
        return;
    uint64_t budget = hs_large_budget(&p->error);
    HS_AUTO_LARGE hs_node *tops = hs_large_new(graph->count, sizeof *tops, budget, &p->error);
    HS_AUTO_LARGE hs_node *order = hs_large_new(graph->count, sizeof *order, budget, &p->error);
    HS_AUTO_LARGE uint32_t *weights =
        hs_large_new(graph->count, sizeof *weights, budget, &p->error);
    hs_holder *holders = hs_alloc(p, all->labels.count, sizeof *holders);
    hs_node *examples = hs_alloc(p, all->labels.count, sizeof *examples);
    sharing s = {graph, all, chosen, tops, order, weights};
    if (hs_ok(p))
        find_tops(p, &s);
    if (!hs_ok(p))
        return;
    weigh(&s, holders, examples);
    deepen(&s, hs_classes(p)->count, examples);
    out->partial = graph->is_partial;
    for (size_t i = 0; i < all->labels.count; i++)
        if (holders[i].objects)
            HS_PUSH(p, &out->holders,
                    (hs_holder){all->labels.items[i]->name, all->labels.items[i]->is_root,
                                holders[i].objects, holders[i].bytes,
                                hs_node_address(graph, examples[i])});
}
