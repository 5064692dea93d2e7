/* What a dump will hold, so that each id in the file has a record that defines it.
 *
 * The objects are listed before they are written. In a heap that does not stay in memory from one
 * walk to the next, the list runs only a part ahead. A reference beyond it is then written on
 * trust, and if one turns out to lead to no object, the file is written again. */
#pragma once

#include "export/records.h"

typedef struct {
    const hs_dumped_class *classes;
    hs_dump_ids ids;
    bool is_large; /* for memory */
    uint64_t part_bytes;
} hs_dump_contents;

/* Clears the id of each class that is left out, as a dead one is after a trace. With `at_once`, or
 * if the heap is traced, it lists all of it. Free `ids.defined.marks` as a large array. */
void hs_choose_contents(hs_probe *p, bool only_live, bool at_once, hs_dumped_class *classes,
                        hs_dump_contents *out);
/* Lists a further part. Gives the address below which objects can now be written; the last is
 * UINT64_MAX. */
uint64_t hs_list_further(hs_probe *p, hs_dump_contents *contents);
/* At the end: whether each id that was written on trust is defined. */
bool hs_was_trust_right(const hs_dump_contents *contents);
