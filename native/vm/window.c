#include "vm/window.h"

enum { SMALL_READ = 256 };

static bool show_in_place(hs_window *window, uint64_t address, size_t size) {
    const hs_segment *segment = hs_target_segment(window->target, address);
    if (!segment || address - segment->start + size > segment->present)
        return false;
    window->bytes = hs_target_peek(window->target, segment->start, segment->present);
    window->start = segment->start;
    window->size = window->bytes ? segment->present : 0;
    return window->bytes != NULL;
}

static bool show_copy(hs_window *window, uint64_t address, size_t size, hs_error *error) {
    bool read = hs_target_read(window->target, address, window->copy, size, error);
    window->bytes = window->copy;
    window->start = address;
    window->size = read ? size : 0;
    return read;
}

const unsigned char *hs_window_move(hs_window *window, uint64_t address, size_t size,
                                    hs_error *error) {
    if (show_in_place(window, address, size))
        return window->bytes + (address - window->start);
    if (size > HS_WINDOW_BYTES || (!window->copy && !(window->copy = malloc(HS_WINDOW_BYTES)))) {
        hs_error_no_memory(error);
        return NULL;
    }
    size_t ahead = window->ahead_to > address ? hs_min(window->ahead_to - address, HS_WINDOW_BYTES)
                                              : hs_min(SMALL_READ, HS_PAGE - address % HS_PAGE);
    hs_error ignored = {0};
    if (ahead > size && show_copy(window, address, ahead, &ignored))
        return window->copy;
    window->ahead_to = ahead > size ? 0 : window->ahead_to; /* something ahead is absent */
    return show_copy(window, address, size, error) ? window->copy : NULL;
}

void hs_window_free(hs_window *window) {
    free(window->copy);
    *window = (hs_window){.target = window->target};
}
