/* Layout profiles. What parses must be written so that it parses again. */
#include "fuzz.h"
#include "layout/profile.h"

static const char *rewritten(const char *text, hs_arena *arena) {
    hs_error error = {0};
    HS_CLEANUP(hs_table_free) hs_table table = {0};
    bool parsed = hs_profile_parse(text, "fuzzed", &table, &error);
    REQUIRE(parsed || error.message[0]);
    return parsed ? hs_profile_format(&table, "fuzzed", arena, &error) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    HS_AUTO_ARENA hs_arena arena = {0};
    const char *text = rewritten(hs_arena_text(&arena, (const char *)bytes, size), &arena);
    REQUIRE(!text || rewritten(text, &arena));
    return 0;
}
