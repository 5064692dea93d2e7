/* A program that is not `java` and has a JVM in it. Usage: embedder OPTIONS... -cp PATH CLASS */
#include <jni.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, STRIDE = 16 * PAGE };

/* As a profiler or a hot patcher would, by changing the rights of single pages. */
static int split_libjvm(struct dl_phdr_info *library, size_t size, void *unused) {
    for (int i = 0; strstr(library->dlpi_name, "libjvm.so") && i < library->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &library->dlpi_phdr[i];
        size_t start = (library->dlpi_addr + segment->p_vaddr) / PAGE * PAGE;
        for (size_t at = PAGE; segment->p_type == PT_LOAD && at < segment->p_filesz; at += STRIDE)
            mprotect((void *)(start + at), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    }
    return 0;
}

int main(int count, char **words) {
    char class_path[4096];
    JavaVMOption options[64];
    int used = 0;
    for (; used < 63 && strcmp(words[used + 1], "-cp") != 0; used++)
        options[used].optionString = words[used + 1];
    snprintf(class_path, sizeof class_path, "-Djava.class.path=%s", words[used + 2]);
    options[used].optionString = class_path;

    dl_iterate_phdr(split_libjvm, NULL);
    JavaVM *vm;
    JNIEnv *env;
    JavaVMInitArgs settings = {JNI_VERSION_1_8, used + 1, options, JNI_FALSE};
    if (JNI_CreateJavaVM(&vm, (void **)&env, &settings) != JNI_OK)
        return 1;
    jclass program = (*env)->FindClass(env, words[count - 1]);
    jmethodID entry = (*env)->GetStaticMethodID(env, program, "main", "([Ljava/lang/String;)V");
    (*env)->CallStaticVoidMethod(env, program, entry, NULL);
    return 0;
}
