/* The VM's compressed integers, against an encoder written from the format's definition. */
#include <string.h>

#include "fuzz.h"
#include "vm/stream.h"

enum { MAX_BYTES = 5, HIGH_CODES = 64 };

static size_t encode(uint32_t value, unsigned excluded, unsigned char *out) {
    unsigned low_codes = 256 - HIGH_CODES - excluded;
    size_t size = 0;
    for (; value >= low_codes && size < MAX_BYTES - 1; value = (value - low_codes) / HIGH_CODES)
        out[size++] = (unsigned char)(excluded + low_codes + (value - low_codes) % HIGH_CODES);
    out[size] = (unsigned char)(excluded + value);
    return size + 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    for (unsigned excluded = 0; excluded < 2; excluded++)
        for (hs_stream in = {bytes, bytes + size, excluded}; !in.overrun;) {
            unsigned char encoded[MAX_BYTES];
            uint32_t value = hs_stream_uint(&in);
            REQUIRE(in.next <= in.end && (!in.overrun || value == 0));
            hs_stream again = {encoded, encoded + encode(value, excluded, encoded), excluded};
            REQUIRE(hs_stream_uint(&again) == value && again.next == again.end && !again.overrun);
        }
    return 0;
}
