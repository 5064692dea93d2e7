#include <fcntl.h>
#include <sys/mman.h>
#include <zlib.h>

#include "export/records.h"
#include "units.h"

START_TEST(blocks_are_big_endian_and_gzip_members) {
    static const unsigned char WANTED[] = {1, 2, 3, 4, 5, 6, 7, 0, 0, 0, 0, 0, 0, 0, 9};
    hs_error error = {0};
    hs_sink sink = hs_sink_for(memfd_create("dump", 0), true, &(hs_error){0});
    hs_block block;
    ck_assert(hs_block_open(&block, &sink, &error));
    hs_put(&block, 0xff01, 1);
    hs_put(&block, 0x0203, 2);
    hs_put(&block, 0x04050607, 4);
    hs_block_flush(&block, &error);
    hs_put(&block, 9, 8);
    hs_block_flush(&block, &error);
    hs_block_close(&block);
    lseek(sink.fd, 0, SEEK_SET);
    gzFile file = gzdopen(sink.fd, "r");
    unsigned char bytes[2 * sizeof WANTED];
    ck_assert_int_eq(gzread(file, bytes, sizeof bytes), sizeof WANTED);
    ck_assert(!gzdirect(file));
    gzclose(file);
    ck_assert_mem_eq(bytes, WANTED, sizeof WANTED);
}
END_TEST

START_TEST(a_full_disk_outranks_damage) {
    hs_error error = {.status = HS_CORRUPT};
    HS_AUTO_CLOSE int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    hs_sink sink = hs_sink_for(full, false, &(hs_error){0});
    hs_block block;
    ck_assert(hs_block_open(&block, &sink, &error));
    hs_put(&block, 1, 8);
    hs_block_flush(&block, &error);
    hs_block_close(&block);
    ck_assert_int_eq(error.status, HS_BAD_INPUT);
    ck_assert_ptr_nonnull(strstr(error.message, "No space left"));
}
END_TEST

SUITE(stream, blocks_are_big_endian_and_gzip_members, a_full_disk_outranks_damage)
