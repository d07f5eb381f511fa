// An allocator that is not glibc's, to be preloaded. It takes its memory from the same place, and
// puts a size before each object too.
#include <stdint.h>
#include <string.h>
#include <unistd.h>

static char *next;

void *memalign(size_t align, size_t size) {
  if (!next) next = sbrk(64 << 20);
  size_t room = (size + align + 31) & ~(size_t)15;
  char *first = __atomic_fetch_add(&next, room, __ATOMIC_RELAXED) + 16;
  char *start = first + (-(uintptr_t)first & (align - 1));
  ((size_t *)start)[-1] = room | 1;
  return start;
}

void *aligned_alloc(size_t align, size_t size) { return memalign(align, size); }
void *malloc(size_t size) { return memalign(16, size); }
void *calloc(size_t count, size_t size) { return memalign(16, count * size); }
void free(void *object) { (void)object; }

void *realloc(void *object, size_t size) {
  return object ? memmove(memalign(16, size), object, size) : memalign(16, size);
}
