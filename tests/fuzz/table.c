#include "fuzz.h"

// The last byte chooses among the formats that are text.
void fuzz(Arena *arena, Blob input) {
    if (input.size)
        fuzz_file(arena, blob_slice(input, 0, input.size - 1),
                  WORDS("json", "text", "csv", "tsv")[input.data[input.size - 1] % 4]);
}
