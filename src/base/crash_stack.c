// A crash can be reported only on a stack that still works, and only by a thread that does not block its
// signal. Drivers start threads of their own, on which they overflow the stack or run code that they have
// miscompiled. So this program's pthread_create takes the place of the C library's, and prepares every
// thread.
#include "vkrun/signals.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

enum { CRASH_STACK_SIZE = 64 * 1024 };

typedef struct {
    void *(*body)(void *);
    void *argument;
    stack_t before;
    char stack[CRASH_STACK_SIZE];
} ThreadStart;

static void prepare_thread(ThreadStart *start) {
    sigaltstack(&(stack_t){.ss_sp = start->stack, .ss_size = sizeof start->stack}, &start->before);
    sigset_t faults;
    sigemptyset(&faults);
    for (const int *fault = (const int[]){SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, 0}; *fault; fault++)
        sigaddset(&faults, *fault);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
}

void crash_stack_for_main_thread(void) {
    static ThreadStart start;
    prepare_thread(&start);
}

static void leave_thread(void *argument) {
    ThreadStart *start = argument;
    sigaltstack(&start->before, NULL);
    munmap(start, sizeof *start);
}

static void *run_thread(void *argument) {
    ThreadStart *start = argument;
    void *volatile result = NULL;
    prepare_thread(start);
    pthread_cleanup_push(leave_thread, start);
    result = start->body(start->argument);
    pthread_cleanup_pop(true);
    return result;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *argument) {
#ifdef VKRUN_SANITIZE
    // The sanitiser has to learn of each thread, and may be linked into this program too.
    void *next = dlsym(RTLD_DEFAULT, "__interceptor_pthread_create");
#else
    void *next = dlsym(RTLD_NEXT, "pthread_create");
#endif
    __typeof__(pthread_create) *create = (__typeof__(pthread_create) *)next;
    ThreadStart *start =
        mmap(NULL, sizeof *start, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return EAGAIN;
    start->body = body;
    start->argument = argument;
    int error = create(thread, attributes, run_thread, start);
    if (error)
        munmap(start, sizeof *start);
    return error;
}
