#include "fuzz.h"
#include "vkrun/report.h"

typedef struct {
    Arena *arena;
    Blob code;
} Guarded;

static void load_guarded(void *argument) {
    const Guarded *guarded = argument;
    module_of_spirv(guarded->arena, guarded->code, &(ShaderRequest){.path = "guarded.spv"});
}

void fuzz(Arena *arena, Blob input) {
    const Module *module = module_of_spirv(arena, input, &(ShaderRequest){.path = "input.spv"});
    reflection_json(arena, text_new(arena), module);
    // Whatever was valid stays valid with the guard around it.
    Failure failure;
    require(attempt(load_guarded,
                    &(Guarded){arena, module_with_guard(arena, module, UINT16_MAX, input.size % 8)},
                    &failure));
}
