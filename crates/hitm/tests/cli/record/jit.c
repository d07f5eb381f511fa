/* A runtime that generates its code: two threads run a copy of `bump` on neighbouring words.
 * With -DVERSION=N it is instead the library of a JVM of that release, whose tables hold no more. */
#include <stdint.h>

#ifdef VERSION

struct entry {
    const char *type, *field;
    uint64_t is_static, offset;
    const void *address;
};

static const int version = VERSION;
static const struct entry entries[] = {
    {"Abstract_VM_Version", "_vm_major_version", 1, 0, &version},
    {0, 0, 0, 0, 0},
};
const struct entry *gHotSpotVMStructs = entries, *gHotSpotVMTypes = entries + 1,
                   *gHotSpotVMIntConstants = entries + 1;

#define EXPORT(name, value) const uint64_t gHotSpotVM##name = value
EXPORT(StructEntryArrayStride, sizeof(struct entry));
EXPORT(StructEntryTypeNameOffset, 0);
EXPORT(StructEntryFieldNameOffset, 8);
EXPORT(StructEntryIsStaticOffset, 16);
EXPORT(StructEntryOffsetOffset, 24);
EXPORT(StructEntryAddressOffset, 32);
EXPORT(TypeEntryArrayStride, 16);
EXPORT(TypeEntryTypeNameOffset, 0);
EXPORT(TypeEntrySizeOffset, 8);
EXPORT(IntConstantEntryArrayStride, 16);
EXPORT(IntConstantEntryNameOffset, 0);
EXPORT(IntConstantEntryValueOffset, 8);

#else

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SIZE = 4096 };

extern const char __start_template[], __stop_template[];
static void (*generated)(volatile long *);
static _Alignas(64) long counts[2];

__attribute__((section("template"), used)) static void bump(volatile long *count) {
    for (int i = 0; i < 1000; i++)
        ++*count;
}

static void *work(void *count) {
    for (;;)
        generated(count);
    return NULL;
}

int main(void) {
    char *code = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        return 1;
    memcpy(code, __start_template, (uintptr_t)__stop_template - (uintptr_t)__start_template);
    mprotect(code, SIZE, PROT_READ | PROT_EXEC);
    __builtin___clear_cache(code, code + SIZE);
    generated = (void (*)(volatile long *))code;
    /* The test makes a JIT map of this. */
    printf("%d\n%lx %x generated_bump\n", getpid(), (unsigned long)code, SIZE);
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, &counts[i]);
    usleep(600000);
    return 0;
}

#endif
