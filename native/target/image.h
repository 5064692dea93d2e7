/* A file on this machine, mapped read-only, and what libelf finds in it. */
#pragma once

#include <gelf.h>

#include "base/arena.h"

typedef struct hs_image {
    const char *path;
    const unsigned char *bytes;
    size_t size;
    Elf *elf; /* NULL unless it is a 64-bit ELF file */
    struct hs_image *next_open;
    volatile bool shrank; /* a page was gone when it was read */
} hs_image;

enum { HS_BUILD_ID_TEXT = 2 * 64 + 1 };

/* Opens regular files only: a path from a core may name a device or a pipe. -1 on failure. */
int hs_open_regular(const char *path, hs_error *error);
hs_image *hs_image_open(const char *path, hs_error *error);
/* The same for a file that is open already, and stays the caller's. `name` is for messages. */
hs_image *hs_image_of(int fd, const char *name, hs_error *error);
void hs_image_close(hs_image *image);

static inline void hs_image_close_at(hs_image **image) { hs_image_close(*image); }
#define HS_AUTO_IMAGE HS_CLEANUP(hs_image_close_at)

/* Reading a mapped file that has shrunk raises SIGBUS, which would end the host debugger. Within
 * the guard such a read gives zeros and marks the image, so that the work can be thrown away. */
int hs_guard_images(void);
void hs_unguard_images(const int *guard);
#define HS_GUARD_IMAGES                                                                            \
    HS_CLEANUP(hs_unguard_images) __attribute__((unused)) int image_guard_ = hs_guard_images()
/* True for NULL. */
bool hs_image_is_intact(const hs_image *image, hs_error *error);
/* For image.c: tell the guard of an image, or that it is gone. */
void hs_watch_image(hs_image *image);
void hs_unwatch_image(const hs_image *image);

Elf_Scn *hs_image_section(const hs_image *image, const char *name);
/* In hex; empty when the file has none. */
void hs_image_build_id(const hs_image *image, char text[HS_BUILD_ID_TEXT]);

typedef struct {
    uint32_t type;
    const char *owner;
    const unsigned char *bytes;
    size_t size;
} hs_note;

/* Take the next whole note from bytes that a core or a process holds. */
bool hs_next_note(const unsigned char **cursor, const unsigned char *end, hs_note *note);
/* Leaves `text` alone unless the note is a build id. */
void hs_note_build_id(const hs_note *note, char text[HS_BUILD_ID_TEXT]);
