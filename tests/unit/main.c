#include "unit.h"
#include "vkrun/failure.h"

#include <stdio.h>

typedef struct {
    const char *name;
    void (*body)(Arena *);
    Arena *arena;
} Test;

static Test tests[256];
static size_t test_count;

void register_test(const char *name, void (*body)(Arena *)) {
    tests[test_count++] = (Test){name, body, NULL};
}

void check_at(bool holds, const char *file, int line, const char *what) {
    if (!holds)
        fail(STATUS_MISMATCH, NOWHERE, "%s:%d: %s", file, line, what);
}

static void run(void *argument) {
    const Test *test = argument;
    test->body(test->arena);
}

int main(void) {
    for (Test *test = tests; test < tests + test_count; test++) {
        Failure failure;
        test->arena = arena_new(NULL);
        bool passed = attempt(run, test, &failure);
        printf("%s %s\n", passed ? "ok" : "FAIL", test->name);
        fputs(passed ? "" : failure.message, stderr);
        arena_free(test->arena);
    }
    return 0;
}
