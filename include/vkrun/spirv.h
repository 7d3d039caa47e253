// An index over a valid SPIR-V module. Once it is made and marked, threads may share it.
#pragma once

#include "vkrun/failure.h"
#include "vkrun/scalar.h"

#include <spirv/unified1/spirv.h>

// WHOLE stands in for a member's position where an id itself is meant. A name is looked up like a decoration.
enum { HEADER_WORDS = 5, WHOLE = -1, DECORATION_NAME = -1 };

// An instruction is a pointer to its first word.
typedef const uint32_t *Instruction;

static inline SpvOp opcode(Instruction instruction) {
    return (SpvOp)(instruction[0] & SpvOpCodeMask);
}

static inline uint32_t word_count(Instruction instruction) {
    return instruction[0] >> SpvWordCountShift;
}

#define EACH_INSTRUCTION(instruction, code, words)                                                           \
    for (Instruction instruction = (code) + HEADER_WORDS; (instruction) < (code) + (words);                  \
         (instruction) += word_count(instruction))

// A decoration or a name.
typedef struct Decoration {
    int64_t kind; // an SpvDecoration, or DECORATION_NAME
    const uint32_t *operands;
    const struct Decoration *next;
} Decoration;

// A global variable or a function, as an operand inside a function.
typedef struct {
    uint32_t id, function;
    Instruction instruction;
} StaticUse;

typedef struct {
    Instruction definition;
    uint32_t type;
    bool used; // by the entry point
    const Decoration *decorations;
    size_t first_use, end_use; // of a function: its part of Spirv.static_uses
} Id;

typedef struct Spirv {
    const char *name; // for messages
    const uint32_t *code;
    size_t words;
    Id *ids;
    Map member_decorations;
    LIST(StaticUse) static_uses;
    LIST(Instruction) globals, entry_points, modes, spec_constants;
    Instruction entry;    // the OpEntryPoint, which the caller chooses
    uint32_t axis_ids[3]; // constants for the workgroup size, or 0 where it is a literal
    uint32_t axis_literals[3];
} Spirv;

// The index points into `code`.
Spirv *spirv_index(Arena *arena, const uint32_t *code, size_t words, const char *name);
// The compute entry point of that name, or null.
Instruction spirv_entry_named(const Spirv *spirv, const char *name);
// Sets the entry point, marks what it reaches, and finds its workgroup size.
void spirv_choose_entry(Arena *arena, Spirv *spirv, Instruction entry);

// The decoration's operands, or null if it is not there.
const uint32_t *spirv_decoration(const Spirv *spirv, uint32_t id, int64_t member, int64_t kind);
// Its first operand, or 0.
uint32_t spirv_decoration_value(const Spirv *spirv, uint32_t id, int64_t member, SpvDecoration kind);
// A name fit for a job's keys, or null.
const char *spirv_name(Arena *arena, const Spirv *spirv, uint32_t id, int64_t member);
static inline Instruction spirv_definition(const Spirv *spirv, uint32_t id) {
    return spirv->ids[id].definition;
}
// The type that a variable or other pointer points to.
uint32_t spirv_pointee(const Spirv *spirv, uint32_t pointer);
// False for a type that is not a scalar.
bool spirv_scalar(const Spirv *spirv, uint32_t type, Scalar *scalar);
