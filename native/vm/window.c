#include "vm/window.h"

enum { SMALL_READ = 256 };

static bool show_in_place(hs_window *window, uint64_t address, size_t size) {
    hs_bytes_in_place piece = hs_target_in_place(window->target, address);
    if (!piece.bytes || address - piece.start + size > piece.size)
        return false;
    window->bytes = piece.bytes;
    window->start = piece.start;
    window->size = piece.size;
    return true;
}

static const unsigned char *show(hs_window *window, const hs_window_copy *copy, uint64_t address) {
    window->bytes = copy->bytes;
    window->start = copy->start;
    window->size = copy->size;
    return copy->bytes + (address - copy->start);
}

static bool fill(hs_window *window, hs_window_copy *copy, uint64_t address, size_t size,
                 hs_error *error) {
    window->size = copy->size = 0;
    if (size > HS_WINDOW_BYTES || (!copy->bytes && !(copy->bytes = malloc(HS_WINDOW_BYTES))))
        return hs_error_no_memory(error);
    if (!hs_target_read(window->target, address, copy->bytes, size, error))
        return false;
    copy->start = address;
    copy->size = size;
    return true;
}

const unsigned char *hs_window_move(hs_window *window, uint64_t address, size_t size,
                                    hs_error *error) {
    if (show_in_place(window, address, size))
        return window->bytes + (address - window->start);
    hs_window_copy *block = &window->block, *small = &window->small;
    if (address - block->start < block->size && size <= block->size - (address - block->start))
        return show(window, block, address);
    hs_error ignored = {0};
    if (window->ahead.start <= address && address < window->ahead.end) {
        size_t ahead = hs_max(size, hs_min(window->ahead.end - address, HS_WINDOW_BYTES));
        if (fill(window, block, address, ahead, &ignored))
            return show(window, block, address);
        window->ahead = (hs_stretch){0}; /* something ahead is absent */
    }
    size_t some = hs_min(SMALL_READ, HS_READ_GRANULE - address % HS_READ_GRANULE);
    bool read = (some > size && fill(window, small, address, some, &ignored)) ||
                fill(window, small, address, size, error);
    return read ? show(window, small, address) : NULL;
}

void hs_window_free(hs_window *window) {
    free(window->block.bytes);
    free(window->small.bytes);
    *window = (hs_window){.target = window->target};
}
