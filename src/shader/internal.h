// What the files of this folder share.
#pragma once

#include "vkrun/shader.h"
#include "vkrun/spirv.h"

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
