// SPIR-V: an index over a valid module, and passes that change one. Threads may share a finished index.
#pragma once

#include "vkrun/file.h"
#include "vkrun/scalar.h"

#include <spirv/unified1/spirv.h>

// WHOLE stands in for a member's position where an id itself is meant. A name is looked up like a decoration.
enum { HEADER_WORDS = 5, WHOLE = -1, DECORATION_NAME = -1 };

// Versions, as the second word of a module has them.
enum { SPIRV_1_3 = 0x10300, SPIRV_1_4 = 0x10400, SPIRV_1_6 = 0x10600 };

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
// Follows access chains and copies back to the variable, parameter or other value that they start from.
uint32_t spirv_origin(const Spirv *spirv, uint32_t id);
// False for a type that is not a scalar.
bool spirv_scalar(const Spirv *spirv, uint32_t type, Scalar *scalar);

// ---- Assembling and validating

Blob spirv_assemble_as(Arena *arena, uint32_t vulkan_minor, const SourceText *source);
// Why the code is not valid for that version of Vulkan, or null.
const char *spirv_objection(Arena *arena, uint32_t vulkan_minor, Blob code, bool scalar_layout);

// ---- Passes. Each takes a valid module and gives a new one.

// The lowest binding in set 0 that no variable has.
uint32_t spirv_free_binding(Arena *arena, Blob code);

// Some drivers end a shader's loops early without saying so. A guarded module reports it in a storage
// buffer of these words, in set 0. The host sets GUARD_TURNS to 2 and the rest to 0.
enum { GUARD_TURNS, GUARD_STARTED, GUARD_FINISHED, GUARD_CUT, GUARD_WORDS };
// Lanes are idle where the workgroup's width is no multiple of the subgroup size.
Blob spirv_with_guard(Arena *arena, Blob code, const char *entry, uint32_t binding, bool has_idle_lanes);

// For a dispatch that runs in pieces. The module adds offsets to these built-ins, and takes them from a
// uniform buffer in set 0 that has four words for each.
enum { SPLIT_WORKGROUP_ID, SPLIT_GLOBAL_ID, SPLIT_WORKGROUP_COUNT, SPLIT_OFFSETS };
Blob spirv_with_offsets(Arena *arena, Blob code, const char *entry, uint32_t binding);

// Leaves a module as it is unless the names could keep a driver from taking it.
Blob spirv_without_struct_names(Arena *arena, Blob code);

// For the validation layer, to which it makes a difference.
Blob spirv_with_line_for_each(Arena *arena, Blob code);

// For what glslang made of HLSL. Refuses what cannot be corrected.
Blob spirv_correct_hlsl(Arena *arena, Blob code, const Strings *byte_address_buffers, Span blame);
// Some arguments of intrinsics, and some right sides of assignments, come multiplied by the bit count of one
// of these, which is 1.
#define HLSL_ARGUMENT_MARK 0x20000000
#define HLSL_ASSIGNED_MARK 0x10000000
// Names what glslang has computed in another type than such a value's; null if there is nothing.
const char *spirv_hlsl_converted_value(Arena *arena, Blob code);
// `sources` leads from a file's name to the SourceText that the module is to hold for it.
Blob spirv_with_sources(Arena *arena, Blob code, SpvSourceLanguage language, const Map *sources);

// Each kind takes those before it along.
typedef enum { DEBUG_NON_SEMANTIC, DEBUG_LINES, DEBUG_NAMES } DebugInfo;
// The module need not be valid, but must have a whole header.
Blob spirv_without_debug_info(Arena *arena, Blob code, DebugInfo dropped);
