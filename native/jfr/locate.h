/* Finds a field that has moved, by what it must hold. For use inside a fit. */
#pragma once

#include "layout/fit.h"

/* Whether the field can lie at that offset. Damage that it runs into counts as "no". */
typedef bool (*hs_jfr_field_test)(hs_probe *p, uint64_t offset, const void *samples);

/* Give the field the offset nearest to the profile's, within `reach` bytes, that passes the test.
 * If none does, the profile is a misfit. */
void hs_jfr_locate(hs_probe *p, const char *type, const char *name, uint64_t reach,
                   hs_jfr_field_test test, const void *samples);

/* Whether nearly all of the objects have a small number of their own, `shift` bits up in the word
 * at that offset, as JFR's ids are. */
bool hs_jfr_are_ids(hs_probe *p, const hs_words *objects, uint64_t offset, unsigned shift);
