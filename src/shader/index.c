#include "spirv.h"

// The header of SPIRV-Tools 2023.1 defines this constant for every C file that includes it.
#define kDefaultMaxIdBound max_id_bound_of_index
#include <spirv-tools/libspirv.h>

typedef struct {
    Arena *arena;
    Spirv *spirv;
    Id *function; // the one being read
} Indexer;

static void add_note(Indexer *indexer, uint32_t id, int64_t member, int64_t decoration,
                     const uint32_t *operands) {
    Note *note = NEW(indexer->arena, Note);
    *note = (Note){member, decoration, operands, indexer->spirv->ids[id].notes};
    indexer->spirv->ids[id].notes = note;
}

static void apply_group(Indexer *indexer, Instruction instruction) {
    bool to_members = opcode(instruction) == SpvOpGroupMemberDecorate;
    for (uint32_t word = 2; word < word_count(instruction); word += to_members ? 2 : 1)
        for (const Note *note = indexer->spirv->ids[instruction[1]].notes; note; note = note->next)
            if (note->decoration != NOTE_NAME)
                add_note(indexer, instruction[word], to_members ? (int64_t)instruction[word + 1] : WHOLE,
                         note->decoration, note->operands);
}

static void index_global(Indexer *indexer, Instruction in) {
    Spirv *spirv = indexer->spirv;
    switch (opcode(in)) {
    case SpvOpName: add_note(indexer, in[1], WHOLE, NOTE_NAME, in + 2); break;
    case SpvOpMemberName: add_note(indexer, in[1], in[2], NOTE_NAME, in + 3); break;
    case SpvOpDecorate: add_note(indexer, in[1], WHOLE, in[2], in + 3); break;
    case SpvOpMemberDecorate: add_note(indexer, in[1], in[2], in[3], in + 4); break;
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

static void index_mentions(Indexer *indexer, const spv_parsed_instruction_t *parsed) {
    Spirv *spirv = indexer->spirv;
    for (uint16_t index = 0; index < parsed->num_operands; index++) {
        if (parsed->operands[index].type != SPV_OPERAND_TYPE_ID)
            continue;
        uint32_t id = parsed->words[parsed->operands[index].offset];
        Instruction definition = spirv_definition(spirv, id);
        bool is_callee = parsed->opcode == SpvOpFunctionCall && parsed->operands[index].offset == 3;
        if (is_callee ||
            (definition && opcode(definition) == SpvOpVariable && definition[3] != SpvStorageClassFunction))
            *APPEND(indexer->arena, spirv->mentions) =
                (Mention){id, (uint32_t)(indexer->function - spirv->ids), parsed->words};
    }
    indexer->function->end_mention = spirv->mentions.count;
}

// The words of a module in this machine's byte order are handed over in place, so pointers to them last.
static spv_result_t index_instruction(void *context, const spv_parsed_instruction_t *parsed) {
    Indexer *indexer = context;
    Id *result = &indexer->spirv->ids[parsed->result_id];
    if (parsed->result_id) {
        result->definition = parsed->words;
        result->type = parsed->type_id;
    }
    if (parsed->opcode == SpvOpFunction) {
        indexer->function = result;
        result->first_mention = indexer->spirv->mentions.count;
    }
    if (indexer->function)
        index_mentions(indexer, parsed);
    else
        index_global(indexer, parsed->words);
    return SPV_SUCCESS;
}

Spirv *spirv_index(Arena *arena, const uint32_t *code, size_t words, const char *name) {
    Spirv *spirv = NEW(arena, Spirv);
    *spirv = (Spirv){.name = name, .code = code, .words = words, .ids = NEW_ARRAY(arena, Id, code[3])};
    spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
    spv_result_t result = spvBinaryParse(context, &(Indexer){.arena = arena, .spirv = spirv}, code, words,
                                         NULL, index_instruction, NULL);
    spvContextDestroy(context);
    if (result != SPV_SUCCESS)
        refuse(NOWHERE, "%s is not valid SPIR-V", name);
    return spirv;
}

void spirv_mark_used(Arena *arena, Spirv *spirv) {
    LIST(uint32_t) reached = {0};
    *APPEND(arena, reached) = spirv->entry[2];
    spirv->ids[spirv->entry[2]].used = true;
    for (size_t next = 0; next < reached.count; next++) {
        const Id *function = &spirv->ids[reached.items[next]];
        for (size_t index = function->first_mention; index < function->end_mention; index++) {
            uint32_t id = spirv->mentions.items[index].id;
            if (!spirv->ids[id].used)
                *APPEND(arena, reached) = id;
            spirv->ids[id].used = true;
        }
    }
}

const uint32_t *spirv_note(const Spirv *spirv, uint32_t id, int64_t member, int64_t decoration) {
    for (const Note *note = spirv->ids[id].notes; note; note = note->next)
        if (note->member == member && note->decoration == decoration)
            return note->operands;
    return NULL;
}

uint32_t spirv_note_value(const Spirv *spirv, uint32_t id, int64_t member, SpvDecoration decoration) {
    const uint32_t *operands = spirv_note(spirv, id, member, decoration);
    return operands ? *operands : 0;
}

const char *spirv_name(Arena *arena, const Spirv *spirv, uint32_t id, int64_t member) {
    const char *stored = (const char *)spirv_note(spirv, id, member, NOTE_NAME);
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

bool spirv_scalar(const Spirv *spirv, uint32_t type, Scalar *scalar) {
    Instruction definition = spirv_definition(spirv, type);
    *scalar = SCALAR_BOOL;
    if (opcode(definition) == SpvOpTypeInt)
        return scalar_of(definition[3] ? 'i' : 'u', definition[2] / 8, scalar);
    // A float with a further operand has another encoding, such as bfloat16.
    if (opcode(definition) == SpvOpTypeFloat)
        return word_count(definition) == 3 && scalar_of('f', definition[2] / 8, scalar);
    return opcode(definition) == SpvOpTypeBool;
}
