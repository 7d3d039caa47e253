// Debug information changes nothing that a module computes, so it must never get one refused. This works on
// words that nothing has validated, because a validator may be older than the compiler that made them.
#include "vkrun/spirv.h"

#include <string.h>

// From SPV_KHR_relaxed_extended_instruction, and from NonSemantic.Shader.DebugInfo.100.
enum { OP_EXT_INST_WITH_FORWARD_REFS = 4433, DEBUG_SOURCE = 35, DEBUG_LINE = 103, DEBUG_NO_LINE = 104 };

typedef struct {
    Arena *arena;
    DebugInfo dropped;
    Map gone;    // ids: instruction sets that go, and their instructions
    Map numbers; // ids: the values of constants, and the file names of DebugSource
    bool keeps_non_semantic;
    Text *out;
} Stripper;

static bool text_starts(Instruction in, uint32_t word, const char *prefix) {
    return word < word_count(in) && 4 * (size_t)(word_count(in) - word) > strlen(prefix) &&
           memcmp(in + word, prefix, strlen(prefix)) == 0;
}

static bool is_gone(const Stripper *stripper, uint32_t id) {
    return map_get(&stripper->gone, &id, sizeof id) != NULL;
}

static bool is_extended(Instruction in) {
    return (opcode(in) == SpvOpExtInst || (int)opcode(in) == OP_EXT_INST_WITH_FORWARD_REFS) &&
           word_count(in) >= 5;
}

static void set_id(Stripper *stripper, Map *map, uint32_t id, const uint32_t *value) {
    *map_slot(stripper->arena, map, &id, sizeof id) = (void *)value;
}

static void survey(Stripper *stripper, Instruction in) {
    if (opcode(in) == SpvOpExtInstImport) {
        bool prints = text_starts(in, 2, "NonSemantic.DebugPrintf");
        stripper->keeps_non_semantic |= prints;
        if (!prints && (text_starts(in, 2, "NonSemantic.") || text_starts(in, 2, "OpenCL.DebugInfo") ||
                        text_starts(in, 2, "DebugInfo")))
            set_id(stripper, &stripper->gone, in[1], in);
    } else if (is_extended(in) && is_gone(stripper, in[3])) {
        set_id(stripper, &stripper->gone, in[2], in);
        if (in[4] == DEBUG_SOURCE && word_count(in) > 5)
            set_id(stripper, &stripper->numbers, in[2], in + 5);
    } else if (opcode(in) == SpvOpConstant && word_count(in) == 4) {
        set_id(stripper, &stripper->numbers, in[2], in + 3);
    }
}

// Lines are worth keeping, so they become the OpLine that every tool knows.
static void convert_line(const Stripper *stripper, Instruction in) {
    if (stripper->dropped >= DEBUG_LINES ||
        !text_starts(map_get(&stripper->gone, in + 3, sizeof *in), 2, "NonSemantic.Shader.DebugInfo"))
        return;
    if (in[4] == DEBUG_NO_LINE)
        text_append(stripper->out, &(uint32_t){1U << SpvWordCountShift | SpvOpNoLine}, sizeof *in);
    if (in[4] != DEBUG_LINE || word_count(in) < 7)
        return;
    const uint32_t *file = map_get(&stripper->numbers, in + 5, sizeof *in);
    const uint32_t *line = map_get(&stripper->numbers, in + 6, sizeof *in);
    if (file && line)
        text_append(stripper->out, (uint32_t[]){4U << SpvWordCountShift | SpvOpLine, *file, *line, 0},
                    4 * sizeof *in);
}

static bool is_for_reflection(uint32_t decoration) {
    return decoration == SpvDecorationCounterBuffer || decoration == SpvDecorationUserSemantic ||
           decoration == SpvDecorationUserTypeGOOGLE;
}

static bool is_dropped(const Stripper *stripper, Instruction in) {
    uint32_t first = word_count(in) > 1 ? in[1] : 0;
    switch (opcode(in)) {
    case SpvOpExtension:
        return text_starts(in, 1, "SPV_GOOGLE_hlsl_functionality1") ||
               text_starts(in, 1, "SPV_GOOGLE_user_type") ||
               text_starts(in, 1, "SPV_GOOGLE_decorate_string") ||
               text_starts(in, 1, "SPV_KHR_relaxed_extended_instruction") ||
               (text_starts(in, 1, "SPV_KHR_non_semantic_info") && !stripper->keeps_non_semantic);
    case SpvOpExtInstImport: return is_gone(stripper, first);
    case SpvOpDecorateId:
    case SpvOpDecorateString: return word_count(in) > 2 && is_for_reflection(in[2]);
    case SpvOpMemberDecorateString: return word_count(in) > 3 && is_for_reflection(in[3]);
    case SpvOpSource:
    case SpvOpSourceContinued:
    case SpvOpSourceExtension:
    case SpvOpModuleProcessed:
    case SpvOpLine:
    case SpvOpNoLine: return stripper->dropped >= DEBUG_LINES;
    case SpvOpName:
    case SpvOpMemberName: return stripper->dropped >= DEBUG_NAMES || is_gone(stripper, first);
    default: return false;
    }
}

Blob spirv_without_debug_info(Arena *arena, Blob code, DebugInfo dropped) {
    Stripper stripper = {.arena = arena, .dropped = dropped, .out = text_new(arena)};
    const uint32_t *words = (const uint32_t *)code.data;
    size_t count = code.size / sizeof *words;
    EACH_INSTRUCTION (in, words, count) {
        if (word_count(in) == 0 || word_count(in) > (size_t)(words + count - in))
            return code;
        survey(&stripper, in);
    }
    text_append(stripper.out, words, HEADER_WORDS * sizeof *words);
    EACH_INSTRUCTION (in, words, count) {
        size_t start = stripper.out->size;
        if (is_extended(in) && is_gone(&stripper, in[3]))
            convert_line(&stripper, in);
        else if (!is_dropped(&stripper, in))
            text_append(stripper.out, in, word_count(in) * sizeof *in);
        // Each new compiler gets a number of its own, which older validators and drivers refuse.
        if (stripper.out->size > start && opcode(in) == SpvOpSource && word_count(in) > 1 &&
            in[1] > SpvSourceLanguageHLSL)
            ((uint32_t *)(stripper.out->data + start))[1] = SpvSourceLanguageUnknown;
    }
    return (Blob){.data = (const uint8_t *)stripper.out->data, .size = stripper.out->size};
}
