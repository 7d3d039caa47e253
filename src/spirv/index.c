#include "vkrun/spirv.h"

#include <string.h>

// The header of SPIRV-Tools 2023.1 defines this constant for every C file that includes it.
#define kDefaultMaxIdBound max_id_bound_of_index
#include <spirv-tools/libspirv.h>

typedef struct {
    Arena *arena;
    Spirv *spirv;
    Id *function; // the one being read
    const spv_parsed_instruction_t *parsed;
    Failure failure;
} Indexer;

// A struct may have thousands of members, so theirs are kept in a map, and an id's own few in a list.
static void add_decoration(Indexer *indexer, uint32_t id, int64_t member, int64_t kind,
                           const uint32_t *operands) {
    Spirv *spirv = indexer->spirv;
    if (member != WHOLE) {
        int64_t key[] = {id, member, kind};
        *map_slot(indexer->arena, &spirv->member_decorations, key, sizeof key) = (void *)operands;
        return;
    }
    Decoration *decoration = NEW(indexer->arena, Decoration);
    *decoration = (Decoration){kind, operands, spirv->ids[id].decorations};
    spirv->ids[id].decorations = decoration;
}

static void apply_group(Indexer *indexer, Instruction instruction) {
    bool to_members = opcode(instruction) == SpvOpGroupMemberDecorate;
    for (uint32_t word = 2; word < word_count(instruction); word += to_members ? 2 : 1)
        for (const Decoration *one = indexer->spirv->ids[instruction[1]].decorations; one; one = one->next)
            if (one->kind != DECORATION_NAME)
                add_decoration(indexer, instruction[word],
                               to_members ? (int64_t)instruction[word + 1] : WHOLE, one->kind, one->operands);
}

static void index_global(Indexer *indexer, Instruction in) {
    Spirv *spirv = indexer->spirv;
    switch (opcode(in)) {
    case SpvOpName: add_decoration(indexer, in[1], WHOLE, DECORATION_NAME, in + 2); break;
    case SpvOpMemberName: add_decoration(indexer, in[1], in[2], DECORATION_NAME, in + 3); break;
    case SpvOpDecorate: add_decoration(indexer, in[1], WHOLE, in[2], in + 3); break;
    case SpvOpMemberDecorate: add_decoration(indexer, in[1], in[2], in[3], in + 4); break;
    case SpvOpGroupDecorate:
    case SpvOpGroupMemberDecorate: apply_group(indexer, in); break;
    case SpvOpEntryPoint: *APPEND(indexer->arena, spirv->entry_points) = in; break;
    case SpvOpExecutionMode:
    case SpvOpExecutionModeId: *APPEND(indexer->arena, spirv->modes) = in; break;
    case SpvOpVariable: *APPEND(indexer->arena, spirv->globals) = in; break;
    case SpvOpSpecConstant:
    case SpvOpSpecConstantTrue:
    case SpvOpSpecConstantFalse: *APPEND(indexer->arena, spirv->spec_constants) = in; break;
    default: break;
    }
}

static void index_static_uses(Indexer *indexer, const spv_parsed_instruction_t *parsed) {
    Spirv *spirv = indexer->spirv;
    for (uint16_t index = 0; index < parsed->num_operands; index++) {
        if (parsed->operands[index].type != SPV_OPERAND_TYPE_ID)
            continue;
        uint32_t id = parsed->words[parsed->operands[index].offset];
        Instruction definition = spirv_definition(spirv, id);
        bool is_callee = parsed->opcode == SpvOpFunctionCall && parsed->operands[index].offset == 3;
        if (is_callee ||
            (definition && opcode(definition) == SpvOpVariable && definition[3] != SpvStorageClassFunction))
            *APPEND(indexer->arena, spirv->static_uses) =
                (StaticUse){id, (uint32_t)(indexer->function - spirv->ids), parsed->words};
    }
    indexer->function->end_use = spirv->static_uses.count;
}

// The words of a module in this machine's byte order are handed over in place, so pointers to them last.
static void index_instruction(void *context) {
    Indexer *indexer = context;
    const spv_parsed_instruction_t *parsed = indexer->parsed;
    Id *result = &indexer->spirv->ids[parsed->result_id];
    if (parsed->result_id) {
        result->definition = parsed->words;
        result->type = parsed->type_id;
    }
    if (parsed->opcode == SpvOpFunction) {
        indexer->function = result;
        result->first_use = indexer->spirv->static_uses.count;
    }
    if (indexer->function)
        index_static_uses(indexer, parsed);
    else
        index_global(indexer, parsed->words);
}

// A failure must not jump through the parser's C++ frames.
static spv_result_t on_instruction(void *context, const spv_parsed_instruction_t *parsed) {
    Indexer *indexer = context;
    indexer->parsed = parsed;
    return attempt(index_instruction, indexer, &indexer->failure) ? SPV_SUCCESS : SPV_REQUESTED_TERMINATION;
}

Spirv *spirv_index(Arena *arena, const uint32_t *code, size_t words, const char *name) {
    Spirv *spirv = NEW(arena, Spirv);
    *spirv = (Spirv){.name = name, .code = code, .words = words, .ids = NEW_ARRAY(arena, Id, code[3])};
    spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
    Indexer indexer = {.arena = arena, .spirv = spirv};
    spv_result_t result = spvBinaryParse(context, &indexer, code, words, NULL, on_instruction, NULL);
    spvContextDestroy(context);
    if (result == SPV_REQUESTED_TERMINATION)
        fail_again(&indexer.failure);
    if (result != SPV_SUCCESS)
        refuse(NOWHERE, "%s is not valid SPIR-V", name);
    return spirv;
}

Instruction spirv_entry_named(const Spirv *spirv, const char *name) {
    EACH (entry, spirv->entry_points)
        if ((*entry)[1] == SpvExecutionModelGLCompute && same_string((const char *)(*entry + 3), name))
            return *entry;
    return NULL;
}

static void mark_used(Arena *arena, Spirv *spirv) {
    LIST(uint32_t) reached = {0};
    *APPEND(arena, reached) = spirv->entry[2];
    spirv->ids[spirv->entry[2]].used = true;
    for (size_t next = 0; next < reached.count; next++) {
        const Id *function = &spirv->ids[reached.items[next]];
        for (size_t index = function->first_use; index < function->end_use; index++) {
            uint32_t id = spirv->static_uses.items[index].id;
            if (!spirv->ids[id].used)
                *APPEND(arena, reached) = id;
            spirv->ids[id].used = true;
        }
    }
}

static void find_workgroup_size(Spirv *spirv) {
    EACH (mode, spirv->modes) {
        bool is_literal = (*mode)[2] == SpvExecutionModeLocalSize;
        if ((*mode)[1] == spirv->entry[2] && (is_literal || (*mode)[2] == SpvExecutionModeLocalSizeId))
            memcpy(is_literal ? spirv->axis_literals : spirv->axis_ids, *mode + 3, sizeof spirv->axis_ids);
    }
    // A constant that is the built-in WorkgroupSize outranks the modes.
    EACH_INSTRUCTION (in, spirv->code, spirv->words)
        if ((opcode(in) == SpvOpConstantComposite || opcode(in) == SpvOpSpecConstantComposite) &&
            word_count(in) == 6 &&
            spirv_decoration_value(spirv, in[2], WHOLE, SpvDecorationBuiltIn) == SpvBuiltInWorkgroupSize)
            memcpy(spirv->axis_ids, in + 3, sizeof spirv->axis_ids);
}

void spirv_choose_entry(Arena *arena, Spirv *spirv, Instruction entry) {
    spirv->entry = entry;
    mark_used(arena, spirv);
    find_workgroup_size(spirv);
}

const uint32_t *spirv_decoration(const Spirv *spirv, uint32_t id, int64_t member, int64_t kind) {
    int64_t key[] = {id, member, kind};
    if (member != WHOLE)
        return map_get(&spirv->member_decorations, key, sizeof key);
    for (const Decoration *decoration = spirv->ids[id].decorations; decoration; decoration = decoration->next)
        if (decoration->kind == kind)
            return decoration->operands;
    return NULL;
}

uint32_t spirv_decoration_value(const Spirv *spirv, uint32_t id, int64_t member, SpvDecoration kind) {
    const uint32_t *operands = spirv_decoration(spirv, id, member, kind);
    return operands ? *operands : 0;
}

const char *spirv_name(Arena *arena, const Spirv *spirv, uint32_t id, int64_t member) {
    const char *stored = (const char *)spirv_decoration(spirv, id, member, DECORATION_NAME);
    if (!stored || !*stored)
        return NULL;
    char *name = arena_strdup(arena, stored);
    for (char *c = name; *c; c++)
        *c = (char)(is_word_character(*c) ? *c : '_');
    return name;
}

uint32_t spirv_pointee(const Spirv *spirv, uint32_t pointer) {
    Instruction type = spirv_definition(spirv, spirv->ids[pointer].type);
    if (opcode(type) != SpvOpTypePointer)
        refuse(NOWHERE, "%s has untyped pointers, from which no layout can be read", spirv->name);
    return type[3];
}

uint32_t spirv_origin(const Spirv *spirv, uint32_t id) {
    Instruction in = spirv_definition(spirv, id);
    while (opcode(in) == SpvOpAccessChain || opcode(in) == SpvOpInBoundsAccessChain ||
           opcode(in) == SpvOpCopyObject) {
        id = in[3];
        in = spirv_definition(spirv, id);
    }
    return id;
}

// The numbers are those of SPIR-V's FP Encoding, which older headers lack.
static bool scalar_of_encoding(uint32_t encoding, Scalar *scalar) {
    enum { BFLOAT16 = 0, FLOAT8_E4M3 = 4214, FLOAT8_E5M2 = 4215 };
    *scalar = encoding == FLOAT8_E4M3 ? SCALAR_E4M3 : SCALAR_BF16;
    *scalar = encoding == FLOAT8_E5M2 ? SCALAR_E5M2 : *scalar;
    return encoding == BFLOAT16 || encoding == FLOAT8_E4M3 || encoding == FLOAT8_E5M2;
}

bool spirv_scalar(const Spirv *spirv, uint32_t type, Scalar *scalar) {
    Instruction definition = spirv_definition(spirv, type);
    *scalar = SCALAR_BOOL;
    if (opcode(definition) == SpvOpTypeInt)
        return scalar_of(definition[3] ? 'i' : 'u', definition[2] / 8, scalar);
    if (opcode(definition) == SpvOpTypeFloat)
        return word_count(definition) == 3 ? scalar_of('f', definition[2] / 8, scalar)
                                           : scalar_of_encoding(definition[3], scalar);
    return opcode(definition) == SpvOpTypeBool;
}
