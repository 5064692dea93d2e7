/* The JNI half of Hoard.java, which needs none of JNI's types. */
#include <stdlib.h>
#include <string.h>

void Java_Hoard_allocate(void *env, void *class, int count, int size, int keep_every) {
    void **blocks = calloc((size_t)count, sizeof *blocks);
    for (int i = 0; i < count; i++)
        blocks[i] = memset(malloc((size_t)size), 1, (size_t)size);
    for (int i = 0; i < count; i++)
        if ((i + 1) % keep_every)
            free(blocks[i]);
    free(blocks);
}
