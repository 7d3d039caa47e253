// Every call that only Linux has.
#include "vkrun/platform.h"
#include "vkrun/file.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)

unsigned platform_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : 1;
}

uint64_t platform_memory_bytes(void) {
    static _Atomic uint64_t bytes;
    if (!bytes)
        bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return bytes;
}

// Faulting in fresh memory 4 KiB at a time costs more than filling it.
void platform_prefer_huge_pages(void *memory, size_t size) {
    if (size < 2 * HUGE_PAGE)
        return;
    size_t skipped = round_up((uintptr_t)memory, HUGE_PAGE) - (uintptr_t)memory;
    madvise((char *)memory + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

// Setting one of these stops glibc from adapting either, so both are set to the most that it would reach.
static void keep_freed_memory(void) {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, (int)(32 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)(64 * MIB));
#endif
}

void platform_prepare_heap(size_t size) {
    // The block has to come from the heap, and stay part of it when it is freed.
    keep_freed_memory();
    void *block = malloc(size);
    if (block)
        platform_prefer_huge_pages(block, size);
    free(block);
}

// malloc_trim leaves the top of any heap but the main thread's. That shrinks only when a large block is
// freed.
void platform_trim_heap(void) {
#ifdef __GLIBC__
    keep_freed_memory();
    mallopt(M_TRIM_THRESHOLD, 0);
    void *volatile block = malloc(64 * KIB);
    free(block);
    keep_freed_memory();
    malloc_trim(0);
#endif
}

void platform_end_with_parent(void) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

void platform_widen_pipe(int fd) {
    fcntl(fd, F_SETPIPE_SZ, (int)MIB);
}

const char *platform_memory_file(Arena *arena, const char *content) {
    int fd = memfd_create("vkrun", MFD_CLOEXEC);
    if (fd < 0 || !write_fully(fd, content, strlen(content)))
        fail(STATUS_RUN, NOWHERE, "cannot make a file in memory: %s", strerror(errno));
    return arena_printf(arena, "/proc/self/fd/%d", fd);
}

typedef struct {
    const char *const *parts;
    Hash hash;
} Identity;

static void add_file(Identity *identity, const char *path) {
    struct stat status = {0};
    stat(path, &status);
    uint64_t facts[] = {identity->hash.low, identity->hash.high, (uint64_t)status.st_size,
                        (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
    identity->hash = hash_bytes(facts, sizeof facts);
}

static int add_library(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    Identity *identity = context;
    for (const char *const *part = identity->parts; *part; part++)
        if (strstr(library->dlpi_name, *part))
            add_file(identity, library->dlpi_name);
    return 0;
}

Hash platform_code_identity(const char *const *parts) {
    Identity identity = {.parts = parts};
    add_file(&identity, "/proc/self/exe");
    dl_iterate_phdr(add_library, &identity);
    return identity.hash;
}
