#include "base/error.h"

#include <stdio.h>

void hs_error_vset(hs_error *error, hs_status status, uint64_t address, const char *format,
                   va_list arguments) {
    if (error->status != HS_OK)
        return;
    error->status = status;
    error->address = address;
    vsnprintf(error->message, sizeof error->message, format, arguments);
}

bool hs_error_set(hs_error *error, hs_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    hs_error_vset(error, status, 0, format, arguments);
    va_end(arguments);
    return false;
}

bool hs_error_at(hs_error *error, hs_status status, uint64_t address, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    hs_error_vset(error, status, address, format, arguments);
    va_end(arguments);
    return false;
}

bool hs_error_no_memory(hs_error *error) {
    return hs_error_set(error, HS_NO_MEMORY, "hsprobe ran out of memory");
}
