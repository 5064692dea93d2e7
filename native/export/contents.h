/* What a dump will hold. It is settled before any record is written, so that each id in the file
 * has a record that defines it. */
#pragma once

#include "export/records.h"

/* Walks the heap once, and marks each object and class in `ids`, whose marks the caller frees as a
 * large array. Clears the id of each class that is left out, as a dead one is after a trace. */
void hs_choose_contents(hs_probe *p, bool only_live, hs_dumped_class *classes, hs_numbering *ids);
