#include "fuzz.h"

void fuzz(Arena *arena, Blob input) {
    // A picture with another signature would go to the library that reads that.
    if (input.size > 2 && memcmp(input.data + 1, "#?", 2) == 0)
        fuzz_file(arena, input, "hdr");
}
