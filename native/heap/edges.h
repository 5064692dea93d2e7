/* The references that each object holds. For one thread, as it uses the probe.
 * Mirrors oop_oop_iterate (oops/instanceKlass.inline.hpp) and its forms for arrays, mirrors,
 * loaders and references. */
#pragma once

#include "frames/frame.h"
#include "vm/shapes.h"

typedef enum {
    HS_EDGE_FIELD,
    HS_EDGE_REFERENT,
    HS_EDGE_DISCOVERED, /* the collector's own link between references */
    HS_EDGE_STATIC,
    HS_EDGE_ELEMENT,
    HS_EDGE_FRAME,     /* in a stack chunk */
    HS_EDGE_CLASS,     /* from an object to its class's mirror */
    HS_EDGE_CONSTANTS, /* from a mirror to its class's resolved constants */
    HS_EDGE_SUPERTYPE, /* from a mirror to those of its superclass and interfaces */
    HS_EDGE_DEFINED,   /* from a loader that can be unloaded to its classes' mirrors */
} hs_edge_kind;

typedef struct {
    hs_edge_kind kind;
    uint64_t target; /* never 0 */
    uint64_t slot;   /* 0 if it is not in the object */
    const hs_java_field *field;
    uint64_t index; /* of an element */
} hs_edge;

typedef struct hs_class_edges hs_class_edges;

typedef struct {
    hs_probe *probe;
    hs_reader *reader;
    bool has_barrier; /* references may lead to old copies */
    uint64_t reference_class, loader_class;
    hs_class_edges *classes;
    hs_frames *frames; /* made for the first stack chunk */
} hs_edge_reader;

/* Check the probe's error before use. */
hs_edge_reader hs_edge_reader_open(hs_probe *p);
void hs_edge_reader_close(hs_edge_reader *edges);
#define HS_AUTO_EDGE_READER HS_CLEANUP(hs_edge_reader_close)

/* The reference in a slot of the heap. */
static inline uint64_t hs_load_slot(hs_edge_reader *edges, uint64_t slot) {
    hs_probe *p = edges->probe;
    const hs_object_model *model = &edges->reader->model;
    uint64_t bits = hs_window_uint(&edges->reader->window, slot, model->reference_size, &p->error);
    if (bits && model->compressed_oops)
        bits = model->oop_base + (bits << model->oop_shift);
    return bits && edges->has_barrier ? p->session->resolve_reference(p, bits, 0) : bits;
}

typedef void (*hs_edge_visitor)(void *context, const hs_edge *edge);

/* An object's edge to its class is given for the first object of that class alone, which
 * is enough for marking. heap/scanner.h has it for each. */
void hs_each_edge(hs_edge_reader *edges, const hs_object *object, hs_edge_visitor visit,
                  void *context);
const char *hs_edge_kind_name(hs_edge_kind kind);
/* ".name", "[3]" and the like. */
const char *hs_edge_text(hs_probe *p, const hs_edge *edge);

/* The array of a class's resolved strings and call sites, or 0. */
uint64_t hs_resolved_constants(hs_probe *p, uint64_t klass);
