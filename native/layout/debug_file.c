#include "layout/debug_file.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <zlib.h>

#include "base/text.h"

static const char SYSTEM_DIRECTORY[] = "/usr/lib/debug";

typedef struct {
    const char *name; /* NULL if the library has no debuglink */
    uint32_t checksum;
} debuglink;

static debuglink debuglink_of(const hs_image *image) {
    debuglink link = {0};
    Elf_Data *data = image ? elf_rawdata(hs_image_section(image, ".gnu_debuglink"), NULL) : NULL;
    if (!data || !data->d_buf)
        return link;
    size_t checksum_at = hs_align_up(strnlen(data->d_buf, data->d_size) + 1, 4);
    if (checksum_at + sizeof link.checksum <= data->d_size) {
        link.name = hs_base_name(data->d_buf);
        memcpy(&link.checksum, (const char *)data->d_buf + checksum_at, sizeof link.checksum);
    }
    return link;
}

static bool has_dwarf(const hs_image *image) {
    return image &&
           (hs_image_section(image, ".debug_info") || hs_image_section(image, ".zdebug_info"));
}

static bool belongs_to(const char *path, hs_library library) {
    hs_error ignored = {0};
    HS_AUTO_IMAGE hs_image *image = hs_image_open(path, &ignored);
    if (!has_dwarf(image))
        return false;
    char build_id[HS_BUILD_ID_TEXT];
    hs_image_build_id(image, build_id);
    if (library.build_id[0])
        return hs_equal(build_id, library.build_id);
    debuglink link = debuglink_of(library.image);
    return link.name && crc32_z(0, image->bytes, image->size) == link.checksum;
}

const char *hs_find_debug_file(hs_probe *p, hs_library library, hs_strings directories) {
    if (has_dwarf(library.image))
        return hs_format(p, "%s", library.image->path);
    const char *id = library.build_id, *link = debuglink_of(library.image).name;
    const char *copy = library.image ? library.image->path : library.path;
    const char *beside = hs_format(p, "%.*s.", (int)(hs_base_name(copy) - copy), copy);
    int mapped_length = (int)(hs_base_name(library.path) - library.path);

    hs_strings roots = {0}, candidates = {0};
    HS_EACH (directory, &directories)
        HS_PUSH(p, &roots, *directory);
    HS_PUSH(p, &roots, beside);
    HS_PUSH(p, &roots, hs_format(p, "%s/.debug", beside));
    HS_PUSH(p, &roots, SYSTEM_DIRECTORY);
    HS_EACH (root, &roots) {
        if (id[0])
            HS_PUSH(p, &candidates, hs_format(p, "%s/.build-id/%.2s/%s.debug", *root, id, id + 2));
        const char *name = link ? link : "libjvm.debuginfo";
        HS_PUSH(p, &candidates, hs_format(p, "%s/%s", *root, name));
        HS_PUSH(p, &candidates,
                hs_format(p, "%s/%.*s%s", *root, mapped_length, library.path, name));
        /* As the JDK's own debug symbols archive unpacks. */
        HS_PUSH(p, &candidates, hs_format(p, "%s/lib/server/%s", *root, name));
    }
    HS_EACH (candidate, &candidates)
        if (belongs_to(*candidate, library))
            return *candidate;
    return NULL;
}

const char *hs_fetch_debug_file(hs_probe *p, hs_library library) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !servers[0] || !library.build_id[0])
        return NULL;
    /* Loaded late and kept: it brings in libcurl, which would double our start-up time. */
    void *client_library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!client_library)
        return NULL;
    void *(*begin)(void);
    int (*find)(void *client, const char *build_id, int length, char **path);
    void (*end)(void *client);
    *(void **)&begin = dlsym(client_library, "debuginfod_begin");
    *(void **)&find = dlsym(client_library, "debuginfod_find_debuginfo");
    *(void **)&end = dlsym(client_library, "debuginfod_end");
    void *client = begin && find && end ? begin() : NULL;
    if (!client)
        return NULL;
    HS_AUTO_FREE char *path = NULL;
    HS_AUTO_CLOSE int fd = find(client, library.build_id, 0, &path); /* length 0: it is in hex */
    end(client);
    return fd >= 0 && belongs_to(path, library) ? hs_format(p, "%s", path) : NULL;
}

const char *hs_build_key(hs_probe *p, hs_library library) {
    if (library.build_id[0] || !library.image)
        return library.build_id;
    uint64_t first_page = hs_hash(library.image->bytes, hs_min(library.image->size, HS_PAGE));
    return hs_format(p, "%016" PRIx64 "-%zx-%08x", first_page, library.image->size,
                     debuglink_of(library.image).checksum);
}
