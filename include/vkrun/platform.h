// What only Linux offers. Any thread may call these.
#pragma once

#include "vkrun/arena.h"

// Compiles a function a second time with AVX2, and has the loader pick the one that the processor can run.
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(VKRUN_SANITIZE)
#define VECTORISED __attribute__((target_clones("default", "arch=x86-64-v3")))
#else
#define VECTORISED
#endif

unsigned platform_cores(void);
uint64_t platform_memory_bytes(void);
void platform_prefer_huge_pages(void *memory, size_t size);
// Has about so many bytes of small allocations that are to come, under 32 MiB, served from huge pages.
void platform_prepare_heap(size_t size);
// Gives back to the system what the calling thread has freed.
void platform_trim_heap(void);
void platform_end_with_parent(void);
void platform_widen_pipe(int fd);
// A path under which this process can read `content`; nothing is left on disk.
const char *platform_memory_file(Arena *arena, const char *content);
// Changes whenever this program, or a loaded library whose path holds one of `parts`, is replaced.
Hash platform_code_identity(const char *const *parts);
