// An index over a valid SPIR-V module, and the stages of this folder that build on it.
#pragma once

#include "vkrun/shader.h"

#include <spirv/unified1/spirv.h>

enum { HEADER_WORDS = 5, WHOLE = -1, NOTE_NAME = -1 };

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

// A decoration or a name, of an id or of one of its members.
typedef struct Note {
    int64_t member;     // or WHOLE
    int64_t decoration; // or NOTE_NAME
    const uint32_t *operands;
    const struct Note *next;
} Note;

// A global variable or a function, as an operand inside a function.
typedef struct {
    uint32_t id, function;
    Instruction instruction;
} Mention;

typedef struct {
    Instruction definition;
    uint32_t type;
    bool used; // by the entry point
    const Note *notes;
    size_t first_mention, end_mention; // of a function
} Id;

typedef struct Spirv {
    const char *name;
    const uint32_t *code;
    size_t words;
    Id *ids;
    LIST(Mention) mentions;
    LIST(Instruction) globals, entry_points, modes, spec_constants;
    Instruction entry;
    uint32_t axis_ids[3]; // constants for the workgroup size, or 0 where it is a literal
    uint32_t axis_literals[3];
} Spirv;

Spirv *spirv_index(Arena *arena, const uint32_t *code, size_t words, const char *name);
// Marks what the entry point reaches.
void spirv_mark_used(Arena *arena, Spirv *spirv);
// The decoration's operands, or null if it is not there.
const uint32_t *spirv_note(const Spirv *spirv, uint32_t id, int64_t member, int64_t decoration);
uint32_t spirv_note_value(const Spirv *spirv, uint32_t id, int64_t member, SpvDecoration decoration);
// A name fit for a job's keys, or null.
const char *spirv_name(Arena *arena, const Spirv *spirv, uint32_t id, int64_t member);
static inline Instruction spirv_definition(const Spirv *spirv, uint32_t id) {
    return spirv->ids[id].definition;
}
// The type that a variable or other pointer points to.
uint32_t spirv_pointee(const Spirv *spirv, uint32_t pointer);
// False for a type that is not a scalar.
bool spirv_scalar(const Spirv *spirv, uint32_t type, Scalar *scalar);

// Evaluates constants under one specialisation.
typedef struct {
    Arena *arena;
    const Module *module;
    const Specialisation *constants; // null for the defaults
    Map known;
    int depth;
    bool specialised; // whether any answer has depended on a specialisation constant
} Evaluator;
Number constant_default(const Spirv *spirv, uint32_t id);
uint64_t array_length(Evaluator *evaluator, uint32_t length_id);
_Noreturn PRINTF_LIKE(2) void refuse_module(const Evaluator *evaluator, const char *format, ...);
const Type *block_type(Evaluator *evaluator, uint32_t id);

// What compiling gives, and the cache keeps.
typedef struct {
    const char *path;
    bool exists;
    Hash content;
} Dependency;

typedef struct {
    Blob reflected; // never optimised, so that it has its names and bindings
    Blob optimized; // empty unless asked for
    bool scalar_layout;
    LIST(Dependency) dependencies;
} Compiled;

typedef enum { LANGUAGE_GLSL, LANGUAGE_HLSL, LANGUAGE_ASSEMBLY, LANGUAGE_BINARY } Language;
// The name that inline source has in the compiler's messages.
#define INLINE_NAME "<source>"
typedef struct Compiler Compiler;
Compiler *compiler_new(Arena *arena);
void compile_source(Compiler *compiler, Arena *arena, const ShaderRequest *request, Language language,
                    const SourceText *source, Compiled *compiled);
// Turns the compiler's messages into a failure that points into the file concerned.
_Noreturn void refuse_compilation(Arena *arena, const ShaderRequest *request, const SourceText *source,
                                  const char *messages);
Blob spirv_assemble(Arena *arena, const ShaderRequest *request, const SourceText *source);
Blob spirv_of_file(Arena *arena, const ShaderRequest *request, Blob file);
// Refuses invalid code. True if it needs the scalar block layout.
bool spirv_validate(Arena *arena, const ShaderRequest *request, Blob code);
uint32_t spirv_vulkan_minor(const uint32_t *code);
const char *request_name(const ShaderRequest *request);
const Module *reflect(Arena *arena, const ShaderRequest *request, const Compiled *compiled);
void reflect_needs(Arena *arena, Module *module);
