#include "vm/stream.h"

enum { MAX_BYTES = 5, HIGH_CODES = 64, BITS_PER_HIGH_CODE = 6 };

uint32_t hs_stream_uint(hs_stream *stream) {
    uint32_t sum = 0;
    for (int i = 0; i < MAX_BYTES; i++) {
        if (stream->next >= stream->end) {
            stream->overrun = true;
            return 0;
        }
        uint32_t byte = *stream->next++;
        sum += (byte - stream->without_zero_bytes) << (i * BITS_PER_HIGH_CODE);
        if (byte < 256 - HIGH_CODES)
            break;
    }
    return sum;
}
