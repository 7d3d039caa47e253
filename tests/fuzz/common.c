#include "fuzz.h"

#include <stdlib.h>

typedef struct {
    Arena *arena;
    Blob input;
} Run;

static void run_target(void *argument) {
    const Run *run = argument;
    fuzz(run->arena, run->input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Run run = {arena_new(NULL), {.data = data, .size = size}};
    Failure failure;
    require(attempt(run_target, &run, &failure) || strstr(failure.message, ": "));
    arena_free(run.arena);
    return 0;
}

void require(bool holds) {
    if (!holds)
        abort();
}

static const Type *struct_of(Arena *arena, const Type *first, const Type *second) {
    Type *members = NEW_ARRAY(arena, Type, 2);
    members[0] = *first;
    members[1] = *second;
    members[0].name = "a";
    members[1].name = "b";
    members[1].offset = 16;
    return type_compound(arena, ROLE_STRUCT, members, 2);
}

static const Type *chosen_type(Arena *arena, uint8_t choice) {
    static const char *const names[] = {"float", "uint8", "vec3", "int64", "f16mat2", "double"};
    const Type *element = type_builtin(arena, names[choice % COUNT_OF(names)]);
    if (choice & 0x40)
        element = struct_of(arena, type_builtin(arena, "ivec2"), element);
    const Type *array = type_runtime_array(arena, element, round_up(element->size, 8));
    return choice & 0x80 ? struct_of(arena, type_builtin(arena, "uint"), array) : array;
}

static Location location_in(Arena *arena, const char *format) {
    return source_location(arena, arena_printf(arena, "%s:input", format), "", NOWHERE);
}

void fuzz_file(Arena *arena, Blob input, const char *format) {
    if (input.size < 1)
        return;
    Layout layout = {.name = "v", .type = chosen_type(arena, input.data[0])};
    Source source =
        source_of_file(arena, location_in(arena, format), blob_slice(input, 1, input.size - 1), "v");
    uint64_t count = 0;
    if (!source_measure(arena, &source, &layout, false, &count) || count > MIB)
        return;
    layout.type = type_with_count(arena, layout.type, count);
    layout.bytes = type_extent(layout.type);
    uint8_t *bytes = arena_alloc(arena, layout.bytes);
    source_store(arena, &source, &layout, NULL, bytes, NULL);
    Location written = location_in(arena, WORDS("npy", "json", "text", "csv")[input.data[0] % 4]);
    if (count)
        output_write(arena, sink_into_text(arena, text_new(arena)), written.format, &layout, bytes, false);
}
