#include "vm/cds.h"

#include "base/text.h"
#include "layout/lookup.h"

/* The VM keeps a copy of the header and writes mapping addresses into it. What comes before those
 * is unchanged: the magic number, checksums and version, and the first region's checksum. */
static void vouch(hs_probe *p) {
    hs_ref header =
        hs_follow(p, hs_deref(p, hs_static(p, "FileMapInfo::_current_info")), "_header");
    hs_ref region = hs_member(p, header, "_regions[0]");
    hs_ref base = hs_member(p, region, "_mapped_base");
    uint64_t size = hs_member(p, region, "_used").address + sizeof(uint64_t) - header.address;
    const hs_file_mapping *mapping = hs_target_file(p->target, hs_value(p, base));
    const void *head = hs_bytes(p, header.address, hs_bounded(p, size, HS_PAGE, "a header's size"));
    if (head && mapping)
        hs_module_vouch(p->target, mapping->module, head, size);
}

void hs_vouch_for_cds(hs_probe *p) {
    if (p->target->kind != HS_CORE || !hs_exports(p, "FileMapInfo", "_header"))
        return;
    HS_AUTO_PROBE hs_probe attempt = hs_probe_begin(p->session);
    vouch(&attempt);
}
