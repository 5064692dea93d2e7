/* One spelling for the libdwarf of 20210528 and for 0.11 to 2.x. */
#pragma once

#include <dwarf.h>
#include <libdwarf.h>
#include <stddef.h>

/* Without a Dwarf_Error to fill, libdwarf calls this, and with neither it may abort. */
static inline void hs_dwarf_ignore(Dwarf_Error error, Dwarf_Ptr context) {
    (void)error;
    (void)context;
}

static inline int hs_dwarf_open(int fd, Dwarf_Debug *debug) {
#ifdef DW_LIBDWARF_VERSION_MAJOR
    return dwarf_init_b(fd, DW_GROUPNUMBER_ANY, hs_dwarf_ignore, NULL, debug, NULL);
#else
    return dwarf_init_b(fd, DW_DLC_READ, DW_GROUPNUMBER_ANY, hs_dwarf_ignore, NULL, debug, NULL);
#endif
}

static inline void hs_dwarf_close(Dwarf_Debug debug) {
#ifdef DW_LIBDWARF_VERSION_MAJOR
    dwarf_finish(debug);
#else
    dwarf_finish(debug, NULL);
#endif
}
