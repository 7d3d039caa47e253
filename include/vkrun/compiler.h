// One run of the built-in compiler, as plain data, so that it can take place in another process.
#pragma once

#include "vkrun/file.h"

typedef struct {
    const char *name, *value;
} Define;
typedef LIST(Define) Defines;

// HLSL counts its b, t, u and s registers separately. Where they are separated, each gets a range of its own.
enum {
    COMPILE_HLSL = 1,
    COMPILE_SEPARATES_REGISTERS = 2,
    COMPILE_WITH_DEBUG_INFO = 4,
    COMPILE_OPTIMIZED = 8,
    COMPILE_ONLY_PREPROCESSES = 16
};

typedef struct {
    SourceText source;
    const char *entry;
    Defines defines;
    uint32_t vulkan_minor, flags;
} CompilerInput;

typedef struct {
    bool succeeded;
    const char *messages;
    Blob bytes; // SPIR-V, or preprocessed text
} CompilerOutput;

typedef struct {
    const char *name, *from;
    bool is_quoted;
    size_t depth;
} Include;

typedef struct {
    // Text without a name says why the include cannot be had.
    SourceText (*find)(void *context, const Include *include);
    void *context;
} Includer;

// Threads may share one. Its first run takes some twenty times as long as a small shader, since glslang then
// parses its built-in functions.
typedef struct Compiler Compiler;
Compiler *compiler_new(Arena *arena);
CompilerOutput compiler_run(const Compiler *compiler, Arena *arena, const CompilerInput *input,
                            Includer includer);

// Does the same with a compiler that is kept elsewhere. False if that has not answered.
typedef bool CompileElsewhere(void *context, Arena *arena, const CompilerInput *input, Includer includer,
                              CompilerOutput *output);
