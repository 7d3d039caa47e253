#include "vkrun/thread.h"
#include "vkrun/platform.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_THREADS = 8 };
#define STACK_SIZE (8 * MIB)

struct Task {
    void (*body)(void *);
    void *context;
    pthread_t thread;
    sem_t finished, released;
    bool joined, succeeded;
    Failure failure;
};

static int start_thread(pthread_t *thread, void *(*body)(void *), void *context) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = pthread_create(thread, &attributes, body, context);
    pthread_attr_destroy(&attributes);
    return error;
}

static void await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) {
    }
}

// The thread lives on until its arena ends, because NVIDIA's driver takes 12 ms to let one go.
static void *run_task(void *argument) {
    Task *task = argument;
    task->succeeded = attempt(task->body, task->context, &task->failure);
    sem_post(&task->finished);
    await(&task->released);
    return NULL;
}

static void end_task(void *argument) {
    Task *task = argument;
    sem_post(&task->released);
    pthread_join(task->thread, NULL);
}

Task *task_start(Arena *arena, void (*body)(void *), void *context) {
    Task *task = NEW(arena, Task);
    task->body = body;
    task->context = context;
    sem_init(&task->finished, 0, 0);
    sem_init(&task->released, 0, 0);
    int error = start_thread(&task->thread, run_task, task);
    if (error)
        fail(STATUS_RUN, NOWHERE, "cannot start a thread: %s", strerror(error));
    arena_defer(arena, end_task, task);
    return task;
}

const Failure *task_join(Task *task) {
    if (!task->joined)
        await(&task->finished);
    task->joined = true;
    return task->succeeded ? NULL : &task->failure;
}

typedef struct {
    void (*body)(void *, uint64_t, uint64_t);
    void *context;
    uint64_t count, grain;
    _Atomic uint64_t next;
} Loop;

typedef struct {
    Loop *loop;
    uint64_t first; // of the piece in hand
    bool failed;
    Failure failure;
} Share;

static void take_pieces(void *context) {
    Share *share = context;
    Loop *loop = share->loop;
    while ((share->first = atomic_fetch_add(&loop->next, loop->grain)) < loop->count)
        loop->body(loop->context, share->first, MIN(loop->grain, loop->count - share->first));
}

static void *run_share(void *argument) {
    Share *share = argument;
    share->failed = !attempt(take_pieces, share, &share->failure);
    if (share->failed)
        atomic_store(&share->loop->next, share->loop->count);
    return NULL;
}

void parallel_for(uint64_t count, uint64_t grain, void (*body)(void *, uint64_t, uint64_t), void *context) {
    if (count <= grain) {
        if (count)
            body(context, 0, count);
        return;
    }
    Loop loop = {body, context, count, grain, 0};
    Share shares[MOST_THREADS];
    pthread_t threads[MOST_THREADS];
    uint64_t wanted = MIN(ceil_div(count, grain), MIN(platform_cores(), MOST_THREADS));
    size_t started = 1;
    for (; started < wanted; started++) {
        shares[started].loop = &loop;
        if (start_thread(&threads[started], run_share, &shares[started]) != 0)
            break;
    }
    shares[0].loop = &loop;
    run_share(&shares[0]);
    const Share *earliest = NULL;
    for (size_t index = 0; index < started; index++) {
        if (index)
            pthread_join(threads[index], NULL);
        if (shares[index].failed && (!earliest || shares[index].first < earliest->first))
            earliest = &shares[index];
    }
    if (earliest)
        fail_again(&earliest->failure);
}
