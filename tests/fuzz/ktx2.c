#include "fuzz.h"

void fuzz(Arena *arena, Blob input) {
    fuzz_file(arena, input, "ktx2");
}
