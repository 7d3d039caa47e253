#include "vkrun/spirv.h"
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
    Blob code = {.data = (const uint8_t *)module->code, .size = 4 * module->words};
    Failure failure;
    require(attempt(load_guarded,
                    &(Guarded){arena, spirv_with_guard(arena, code, module->entry,
                                                       spirv_free_binding(arena, code), input.size % 8)},
                    &failure));
}
