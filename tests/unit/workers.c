#include "../../src/suite/pool.h"
#include "unit.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void fail_late(void *unused) {
    (void)unused;
    fail(STATUS_DEVICE, NOWHERE, "out of memory between two requests");
}

// Answers with its process id. Given "late", it also fails where no request's own attempt can catch that.
static void serve(Service *service) {
    text_printf(service->printed, "%ld", (long)getpid());
    if (same_string((const char *)service->request.data, "late"))
        arena_defer(service->arena, fail_late, NULL);
}

static Reply ask(Pool *pool, const char *request) {
    Reply reply;
    pool_submit(pool, 0, (Blob){.data = (const uint8_t *)request, .size = strlen(request)});
    while (pool_wait(pool, -1, &reply) != POOL_REPLY) {
    }
    return reply;
}

// If the worker jumped into this test's own attempt, it would print a line of FAIL and run the other tests.
TEST(a_failure_outside_any_request_ends_only_its_worker) {
    fflush(stdout);
    signal(SIGPIPE, SIG_IGN);
    Pool *pool = pool_new(
        arena, arena_copy(arena, &(SuiteOptions){.gpu = {.backend = &vulkan_backend}}, sizeof(SuiteOptions)),
        1, serve);
    const char *first = arena_strdup(arena, ask(pool, "late").printed);
    Reply reply = ask(pool, "");
    CHECK(reply.status == STATUS_RUN && strstr(reply.message, "between two requests"));
    reply = ask(pool, "");
    CHECK(reply.status == STATUS_OK && !same_string(reply.printed, first));
}
