/* Finds objects by their class. */
#pragma once

#include "layout/probe.h"

typedef struct {
    hs_words classes;
    bool with_subclasses, only_live, without_guesses;
} hs_instance_query;

/* By address. Dead objects are among them as hs_walk_heap describes. */
hs_words hs_find_instances(hs_probe *p, hs_instance_query query);
/* Of one class and its subclasses; none if `klass` is 0. */
hs_words hs_instances_of(hs_probe *p, uint64_t klass);
