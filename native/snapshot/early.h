/* What a free part of the heap holds is garbage, and stays as it is until that part is used again.
 * So it is copied before the pause. If it is still free then, and no collection has come between,
 * those bytes are the moment's own. */
#pragma once

#include "snapshot/wanted.h"

/* Set the copy's `early` to the free heap among the extents, with no bytes yet. */
void hs_choose_early_extents(hs_probe *p, const hs_copy_extents *extents);
/* In the pause: the extents again, with bytes for those parts that need not be copied. */
hs_copy_extents hs_use_early_extents(hs_probe *p, const hs_copy_extents *extents);
