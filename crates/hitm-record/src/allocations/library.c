// Preloaded by `hitm record --allocations`. It keeps the size and the caller of each live
// allocation in a table, which the recorder reads from outside (live/heap/table.rs).
//
// Which objects share a line must not change. So every call is passed on as it came, and the
// library takes nothing from the heap and has no thread-local storage, which would.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unwind.h>

#define CALLER ((uintptr_t)__builtin_return_address(0))
#define INLINE static inline __attribute__((always_inline))
#define COLD static __attribute__((cold, noinline))

// ---- The table

enum { SLOTS = 1 << 22, TRACES = 1 << 15, FRAMES = 8, LEVELS = 5, SPARE_LEVEL = 4 };
enum { KEYS = 1 << 12, TRACES_PER_KEY = 16 };
static const uint64_t ADDRESS = (1ULL << 48) - 1;
static const uint64_t GOLDEN = 0x9e3779b97f4a7c15;

// The start, and the caller or the number of a trace. Each has half of the size above it.
// Being one vector, it is stored at once.
typedef uint64_t entry __attribute__((vector_size(16)));

struct table {
  entry slots[SLOTS];
  uint64_t traces[TRACES][FRAMES];
  uint8_t traces_by_key[KEYS];
  uint32_t trace_count;
};

// The recorder looks for the mark, whose last character is the table's version.
static struct {
  char mark[16];
  struct table *table;
} anchor __attribute__((used)) = {"hitm allocation1", NULL};

// An object's level follows from its size, so that few of a level's slots can hold an address.
// The last level takes the small objects whose own slot is taken.
static const unsigned SHIFTS[LEVELS] = {5, 9, 16, 24, 3};

// Neighbours get neighbouring slots, so threads meet in the table only where they do in the heap.
INLINE entry *slot(struct table *table, uint64_t start, unsigned level) {
  uint64_t cell = start >> SHIFTS[level];
  uint64_t area = cell >> 16 << 3 | level;
  return &table->slots[(cell + (area * GOLDEN >> 40)) % SLOTS];
}

INLINE bool is_taken(const entry *place, uint64_t start) {
  uint64_t tenant = (*place)[0] & ADDRESS;
  return tenant != 0 && tenant != start;
}

struct trace {
  uint64_t *frames;
  uintptr_t caller;
  unsigned length;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument) {
  struct trace *trace = argument;
  uintptr_t address = _Unwind_GetIP(context);
  if (trace->length > 0 || address == trace->caller) trace->frames[trace->length++] = address;
  return trace->length < FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// The number of a new trace of the stack, or else the caller.
COLD uint64_t take_trace(struct table *table, uint8_t *taken, uintptr_t caller) {
  __atomic_store_n(taken, __atomic_load_n(taken, __ATOMIC_RELAXED) + 1, __ATOMIC_RELAXED);
  uint32_t number = __atomic_fetch_add(&table->trace_count, 1, __ATOMIC_RELAXED);
  if (number >= TRACES) return caller;
  struct trace trace = {table->traces[number], caller, 0};
  _Unwind_Backtrace(add_frame, &trace);
  return trace.length > 0 ? number : caller;
}

// Older unwinders take the loader's lock, which a child of fork may never get.
#if defined(DLFO_STRUCT_HAS_EH_DBASE) && (__GNUC__ >= 12 || defined(__clang__))
enum { MAY_UNWIND = true };
#else
enum { MAY_UNWIND = false };
#endif

INLINE void *remember(void *object, size_t size, uintptr_t caller) {
  struct table *table = anchor.table;
  if (!table || !object || size - 1 >= UINT32_MAX) return object;
  uint64_t start = (uintptr_t)object & ADDRESS, site = caller;
  unsigned level = (size >> SHIFTS[1] > 0) + (size >> SHIFTS[2] > 0) + (size >> SHIFTS[3] > 0);
  entry *place = slot(table, start, level);
  // Of two objects for one slot the older stays, as those that are fought over live long.
  if (__builtin_expect(is_taken(place, start), false)) {
    place = slot(table, start, SPARE_LEVEL);
    if (level > 0 || is_taken(place, start)) return object;
  }
  // The caller may be a library's wrapper. Going beyond it is slow, so only its first calls do.
  uint8_t *taken = &table->traces_by_key[((caller + __builtin_clzl(size)) * GOLDEN >> 40) % KEYS];
  if (MAY_UNWIND && __atomic_load_n(taken, __ATOMIC_RELAXED) < TRACES_PER_KEY)
    site = take_trace(table, taken, caller);
  *place = (entry){start | (uint64_t)size << 48, (site & ADDRESS) | (uint64_t)size >> 16 << 48};
  return object;
}

INLINE entry *find(const void *object) {
  struct table *table = anchor.table;
  uint64_t start = (uintptr_t)object & ADDRESS;
  if (!table || !object) return NULL;
#pragma GCC unroll 5
  for (unsigned level = 0; level < LEVELS; level++) {
    entry *place = slot(table, start, level);
    if (((*place)[0] & ADDRESS) == start) return place;
  }
  return NULL;
}

// This comes before the memory is given back, after which another thread may get it.
INLINE void forget(const void *object) {
  // If both the slot and the allocator's header miss the cache, they do so together.
  __builtin_prefetch((const char *)object - sizeof(size_t));
  entry *place = find(object);
  if (place) *place = (entry){0, 0};
}

// ---- The functions that the program would have called

#define C_FUNCTIONS(F) \
  F(malloc) F(calloc) F(realloc) F(free) F(posix_memalign) F(aligned_alloc) F(memalign)

// Each of C++'s operators: its symbol, its parameters and arguments, and for `new` its alignment.
#define NEWS(F) \
  F(_Znwm, (size_t size), (size), 0) \
  F(_Znam, (size_t size), (size), 0) \
  F(_ZnwmRKSt9nothrow_t, (size_t size, void *tag), (size, tag), 0) \
  F(_ZnamRKSt9nothrow_t, (size_t size, void *tag), (size, tag), 0) \
  F(_ZnwmSt11align_val_t, (size_t size, size_t align), (size, align), align) \
  F(_ZnamSt11align_val_t, (size_t size, size_t align), (size, align), align) \
  F(_ZnwmSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, void *tag), \
    (size, align, tag), align) \
  F(_ZnamSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, void *tag), \
    (size, align, tag), align)
#define DELETES(F) \
  F(_ZdlPv, (void *object), (object)) \
  F(_ZdaPv, (void *object), (object)) \
  F(_ZdlPvm, (void *object, size_t size), (object, size)) \
  F(_ZdaPvm, (void *object, size_t size), (object, size)) \
  F(_ZdlPvSt11align_val_t, (void *object, size_t align), (object, align)) \
  F(_ZdaPvSt11align_val_t, (void *object, size_t align), (object, align)) \
  F(_ZdlPvmSt11align_val_t, (void *object, size_t size, size_t align), (object, size, align)) \
  F(_ZdaPvmSt11align_val_t, (void *object, size_t size, size_t align), (object, size, align))

#define DECLARE(name) __typeof__(name) *name;
#define DECLARE_NEW(name, parameters, ...) void *(*name) parameters;
#define DECLARE_DELETE(name, parameters, ...) void (*name) parameters;
static struct {
  C_FUNCTIONS(DECLARE) NEWS(DECLARE_NEW) DELETES(DECLARE_DELETE)
} next;

// Looking them up allocates, and gets its memory here.
static _Alignas(16) char scratch[32 << 10];
static size_t scratch_used;
static enum { NEW, STARTING, STARTED } state;

INLINE bool is_scratch(const void *object) {
  return (uintptr_t)object - (uintptr_t)scratch < sizeof scratch;
}

COLD void *from_scratch(size_t size) {
  if (size >= sizeof scratch - scratch_used) return NULL;
  void *object = scratch + scratch_used;
  scratch_used += (size | 15) + 1;
  return object;
}

// Whether the operators are known to do nothing but call `malloc` and `free`. Doing that here
// spares a second visit to the table.
static bool are_operators_plain;

// Whether this library stands directly between the program and a function, and, if `is_operator`,
// that is the standard library's.
static bool is_plain(const char *name, void *function, bool is_operator) {
  Dl_info own, first, real;
  if (!dladdr(&anchor, &own) || !dladdr(dlsym(RTLD_DEFAULT, name), &first)) return false;
  if (first.dli_fbase != own.dli_fbase || !dladdr(function, &real)) return false;
  return !is_operator || strstr(real.dli_fname, "/libstdc++.") || strstr(real.dli_fname, "/libc++");
}

// No second thread can exist yet, since making one allocates.
__attribute__((constructor, cold, noinline)) static void start(void) {
  if (state != NEW) return;
  int error = errno;
  state = STARTING;
#define LOOK_UP(name, ...) next.name = dlsym(RTLD_NEXT, #name);
  C_FUNCTIONS(LOOK_UP) NEWS(LOOK_UP) DELETES(LOOK_UP)
#define IS_PLAIN(name, ...) && is_plain(#name, next.name, true)
  are_operators_plain = is_plain("malloc", next.malloc, false) &&
                        is_plain("free", next.free, false) NEWS(IS_PLAIN) DELETES(IS_PLAIN);
  // A C program has no operators, and must not be told so by its own first call of this.
  while (dlerror()) {}
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void *table = mmap(NULL, sizeof(struct table), PROT_READ | PROT_WRITE, flags, -1, 0);
  if (table != MAP_FAILED) {
    madvise(table, sizeof(struct table), MADV_NOHUGEPAGE);
    madvise(table, sizeof(struct table), MADV_DONTDUMP);
    anchor.table = table;
  }
  state = STARTED;
  errno = error;
}

INLINE bool has_started(void) {
  if (__builtin_expect(state != STARTED, false)) start();
  return state == STARTED;
}

// ---- C

void *malloc(size_t size) {
  return has_started() ? remember(next.malloc(size), size, CALLER) : from_scratch(size);
}

void *calloc(size_t count, size_t size) {
  if (!has_started()) return from_scratch(count * size);
  return remember(next.calloc(count, size), count * size, CALLER);
}

void free(void *object) {
  if (is_scratch(object) || !has_started()) return;
  forget(object);
  next.free(object);
}

void *realloc(void *object, size_t size) {
  if (is_scratch(object)) {
    size_t left = (size_t)(scratch + sizeof scratch - (char *)object);
    void *moved = malloc(size);
    return moved ? memmove(moved, object, size < left ? size : left) : NULL;
  }
  if (!has_started()) return from_scratch(size);
  forget(object);
  return remember(next.realloc(object, size), size, CALLER);
}

int posix_memalign(void **object, size_t align, size_t size) {
  int error = has_started() ? next.posix_memalign(object, align, size) : ENOMEM;
  if (error == 0) remember(*object, size, CALLER);
  return error;
}

void *aligned_alloc(size_t align, size_t size) {
  return has_started() ? remember(next.aligned_alloc(align, size), size, CALLER) : NULL;
}

void *memalign(size_t align, size_t size) {
  return has_started() ? remember(next.memalign(align, size), size, CALLER) : NULL;
}

// ---- C++
//
// A C program that loads C++ code has the operators where `dlsym` does not look. They then do what
// the standard libraries' do, and turn to those only to throw.

static void *standard_new(size_t size, size_t align) {
  size = size > 0 ? size : 1;
  if (align == 0) return next.malloc(size);
  return size + align > size ? next.aligned_alloc(align, (size + align - 1) & -align) : NULL;
}

COLD void *standard_operator(const char *name) {
  void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
  library = library ? library : dlopen("libc++.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void *function = library ? dlsym(library, name) : NULL;
  if (!function) abort();
  return function;
}

#define DEFINE_NEW(name, parameters, arguments, alignment) \
  void *name parameters { \
    has_started(); \
    __typeof__(next.name) real = next.name; \
    bool is_direct = !real || (are_operators_plain && alignment == 0); \
    void *object = is_direct ? standard_new(size, alignment) : NULL; \
    if (!real && !object) real = standard_operator(#name); \
    return remember(object ? object : real arguments, size, CALLER); \
  }
NEWS(DEFINE_NEW)

#define DEFINE_DELETE(name, parameters, arguments) \
  void name parameters { \
    has_started(); \
    forget(object); \
    next.name && !are_operators_plain ? next.name arguments : next.free(object); \
  }
DELETES(DEFINE_DELETE)
