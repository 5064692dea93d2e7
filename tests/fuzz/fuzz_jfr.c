/* A JFR chunk: its header, metadata, constant pools and events, whole or broken off. */
#include "fuzz.h"
#include "jfr/chunk.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    HS_AUTO_PROBE hs_probe probe = hs_probe_begin(NULL);
    HS_AUTO_CHUNK hs_jfr_chunk chunk = {0};
    hs_jfr_span input = {bytes, size};
    hs_jfr_open_chunk(&probe, input, &chunk);
    if (!hs_ok(&probe))
        return 0;
    hs_jfr_filter all = {.since = INT64_MIN, .until = INT64_MAX, .count = UINT64_MAX};
    hs_jfr_matches events = hs_jfr_select(&probe, &chunk, &all);
    HS_EACH (event, &events)
        REQUIRE(event->offset < size);
    hs_jfr_parse_unfinished(hs_jfr_from(input, HS_JFR_HEADER_SIZE), &chunk.pools);
    hs_jfr_out rewritten = {0};
    hs_jfr_put_metadata(&probe, &rewritten, &chunk.metadata);
    return 0;
}
