// A C program that loads C++ code, whose operators it does not have itself.
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

int main(void) {
  printf("%d %s\n", errno, dlerror() ? "an error" : "no error");
  void *library = dlopen("./objects.so", RTLD_NOW);
  void (*run)(void) = library ? dlsym(library, "ask_for_too_much") : NULL;
  if (run) run();
  return !run;
}
