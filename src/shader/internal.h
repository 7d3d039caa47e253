// What the files of this folder share. All of it belongs to one thread at a time.
#pragma once

#include "vkrun/shader.h"
#include "vkrun/spirv.h"

// ---- Files

// Shaders and includes as they were first read. A pipe can be read only once, and a job that is planned again
// must not see a later edit.
typedef struct {
    Arena *arena;
    Map by_path;
} ShaderFiles;

typedef struct {
    const char *path;
    int error; // why it could not be read, or 0
    Blob bytes;
    Hash content;
} ShaderFile;
const ShaderFile *shader_file(ShaderFiles *files, const char *path);
// Whether a search for an include goes on past this file.
bool shader_file_is_absent(const ShaderFile *file);
// Why the file cannot serve, or null.
const char *shader_file_problem(Arena *arena, const ShaderFile *file, bool must_be_text);

// ---- Languages

typedef struct {
    const char *path;
    bool exists;
    Hash content;
} FileDependency;

// What compiling gives, and the cache keeps.
typedef struct {
    Blob reflected; // never optimised, so that it has its names and bindings
    Blob optimized; // empty unless asked for
    bool scalar_layout;
    LIST(FileDependency) dependencies;
} Compiled;

// The name that inline source has in the compiler's messages.
#define INLINE_NAME "<source>"

typedef struct {
    CompileElsewhere *elsewhere; // or null
    void *context;
    Arena *arena;
    const Compiler *own; // null until it is needed
} Compilers;

// One shader on its way to SPIR-V.
typedef struct {
    Arena *arena;
    const ShaderRequest *request;
    const SourceText *source;
    const SourceText *glslang_source; // what the compiler gets of it; errors point into `source`
    Compilers *compilers;
    ShaderFiles *files;
    Compiled compiled;
    bool has_unknown_dependencies; // so the result serves this job only
    const char *advice;            // ends the message if the source does not compile; may be null
} Translation;

typedef struct {
    const char *name;
    const char *extension; // null for the language of every other file
    bool is_text;
    // Fills in `compiled` with valid code, or fails.
    void (*translate)(Translation *translation);
} Language;

void translate_glsl(Translation *translation);
void translate_hlsl(Translation *translation);
void translate_assembly(Translation *translation);
void translate_binary(Translation *translation);
void translate_with_program(Translation *translation);
// Changes when the request's program does, or the folder that it runs in.
Hash program_identity(Arena *arena, const ShaderRequest *request);
// Adds what a make rule depends on. Its paths start in `folder`.
void depfile_read(Arena *arena, const char *text, const char *folder, Strings *paths);
// The source as glslang takes it, with every character at its old place.
const SourceText *without_godot_sections(Arena *arena, const SourceText *source);

// A "compiler" that suits the request's file, as a job has it.
const char *compiler_advice(Arena *arena, const ShaderRequest *request, const char *language);
// What to do about something that is newer than the built-in tools; "" if they are the newest on offer.
extern const char toolchain_advice[];

// Refuses invalid code, and notes whether it needs the scalar block layout.
void validate_translation(Translation *translation);
// Turns the compiler's messages into a failure that points into the file concerned.
_Noreturn void refuse_compilation(const Translation *translation, const char *messages);
const char *request_name(const ShaderRequest *request);
uint32_t spirv_vulkan_minor(const uint32_t *code);

// ---- Includes

typedef struct {
    Translation *translation;
    Map dependencies, prepared; // by path
    Map once;                   // by identity: the macro that stands for a file's #pragma once
    Map seen;                   // the macros of those that this run of the compiler has met
    const SourceText *behind_guard;
    const struct Prepared *unreadable;
    uint64_t count, bytes;    // in this run
    Defines *hidden_literals; // for HLSL that is preprocessed; else null
} Includes;

// Call before each run of the compiler. Gives the text to compile.
SourceText includes_begin(Includes *includes);
// Serves an Includer, whose context is the Includes.
SourceText includes_find(void *context, const Include *include);

// ---- The built-in compiler

typedef struct {
    Translation *translation;
    CompilerInput input; // but for its source, which is the translation's glslang_source
    Includes includes;
} Compilation;
Compilation begin_compilation(Translation *translation, uint32_t newest_minor, uint32_t flags);
// One run, with these flags too. Refuses what does not compile.
Blob run_compilation(Compilation *compilation, uint32_t flags);
// Does nothing unless the request asks for it.
void add_optimized(Compilation *compilation);

// ---- Reflection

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

const Module *reflect(Arena *arena, const ShaderRequest *request, const Compiled *compiled);
void reflect_descriptor_uses(Arena *arena, Module *module);
void reflect_needs(Arena *arena, Module *module);

// A line of an inline source as it stands in the job, with its escapes. It has no size if it stands nowhere.
typedef struct {
    Span span;
    size_t size;
} SourceLine;
typedef LIST(SourceLine) SourceLines;
SourceLines inline_source_lines(Arena *arena, const Json *source);
