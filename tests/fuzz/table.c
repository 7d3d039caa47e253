#include "fuzz.h"

// The last byte chooses among the formats that are text.
void fuzz(Arena *arena, Blob input) {
    if (input.size)
        fuzz_file(arena, blob_slice(input, 0, input.size - 1), FORMAT_JSON + input.data[input.size - 1] % 4);
}
