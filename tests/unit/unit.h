// Tests that need no driver. Each TEST registers itself; main prints one line for each.
#pragma once

#include "vkrun/arena.h"

void register_test(const char *name, void (*body)(Arena *));
#define TEST(name)                                                                                           \
    static void test_##name(Arena *arena);                                                                   \
    __attribute__((constructor)) static void register_##name(void) {                                         \
        register_test(#name, test_##name);                                                                   \
    }                                                                                                        \
    static void test_##name(__attribute__((unused)) Arena *arena)

void check_at(bool holds, const char *file, int line, const char *what);
#define CHECK(condition) check_at(condition, __FILE__, __LINE__, #condition)
// Names the row of a table that does not hold.
#define CHECK_ROW(condition, row) check_at(condition, __FILE__, __LINE__, row)
