// From a shader's text or SPIR-V to a Module: valid code, and all that a job needs to know about it.
#pragma once

#include "vkrun/compiler.h"
#include "vkrun/file.h"
#include "vkrun/findings.h"
#include "vkrun/json.h"
#include "vkrun/type.h"

#define SHADER_MAX_BYTES (64 * MIB)
enum {
    SHADER_MAX_INCLUDE_DEPTH = 64,
    SHADER_MAX_INCLUDES = 10000,
    OLDEST_VULKAN_MINOR = 1,
    DEFAULT_VULKAN_MINOR = 2
};

typedef struct {
    const char *path;     // or else
    const Json *source;   // inline GLSL: a string or a list of lines, of which generated ones have no place
    const char *folder;   // where inline source's includes start, and where `compiler` runs
    const char *language; // null to go by the file's name
    Strings compiler;     // a program and its arguments, in place of the built-in compiler
    const char *entry;    // null for main, or the only one
    Defines defines;
    Strings include_dirs;
    uint32_t vulkan_minor;
    bool optimize, debug_info;
    Span span;
} ShaderRequest;

// The minor version in "vulkan1.3", or the default for null.
uint32_t vulkan_minor_of(const Json *target);

typedef enum {
    DESCRIPTOR_STORAGE_BUFFER,
    DESCRIPTOR_UNIFORM_BUFFER,
    DESCRIPTOR_STORAGE_TEXELS,
    DESCRIPTOR_UNIFORM_TEXELS,
    DESCRIPTOR_STORAGE_IMAGE,
    DESCRIPTOR_SAMPLED_IMAGE,
    DESCRIPTOR_COMBINED_SAMPLER,
    DESCRIPTOR_SAMPLER,
    DESCRIPTOR_KINDS,
} DescriptorKind;
const char *descriptor_kind_name(DescriptorKind kind);

static inline bool descriptor_is_block(DescriptorKind kind) {
    return kind <= DESCRIPTOR_UNIFORM_BUFFER;
}

static inline bool descriptor_is_buffer(DescriptorKind kind) {
    return kind <= DESCRIPTOR_UNIFORM_TEXELS;
}

typedef enum { DIM_1D, DIM_2D, DIM_3D, DIM_CUBE } Dimensionality;

typedef struct {
    Dimensionality dim;
    bool arrayed;
} ImageShape;
// As GLSL spells it after "image": `2DArray`.
const char *image_shape_name(ImageShape shape);

// Member positions from a block down to something that the shader reads.
typedef LIST(uint32_t) MemberPath;

enum { NAME_INSTANCE, NAME_BLOCK, NAME_MEMBER, BINDING_NAMES };

// A descriptor, or the push constant block.
typedef struct {
    const char *names[BINDING_NAMES]; // each may be null
    const char *label;                // the best of them, or the numbers
    uint32_t variable;                // its id in the SPIR-V
    uint32_t set, binding;
    DescriptorKind kind;
    bool used, may_write, may_read;
    bool is_array;
    uint32_t length_id; // of an array of descriptors; 0 if the job decides

    const Type *block; // with every constant at its default
    bool specialised;  // whether constants change that
    uint32_t block_id;
    LIST(MemberPath) reads;

    ImageShape shape;
    uint32_t spirv_format;
    char texel_kind; // i, u or f
    bool reads_without_format, writes_without_format;
} Binding;

static inline bool binding_shares_slot(const Binding *a, const Binding *b) {
    return a->set == b->set && a->binding == b->binding;
}

typedef struct {
    const char *name; // may be null
    uint32_t id;
    Scalar scalar;
    Number value;
    bool must_be_set; // the module holds several defaults for the id, and this is the one that is meant
} Constant;

#define ANY_ELEMENT UINT32_MAX
typedef struct {
    uint32_t variable, index; // the index is ANY_ELEMENT unless it is a constant
} DescriptorElement;

// NORMALIZED stands for all that a sampler with unnormalized coordinates cannot do, such as offsets.
enum { SAMPLING_COMPARES = 1, SAMPLING_NORMALIZED = 2 };
// An image and a sampler that the shader uses together. Of a combined descriptor, both are the same.
typedef struct {
    DescriptorElement image, sampler;
    uint32_t how;
} Sampling;

typedef struct {
    const char *name; // for messages
    const char *entry;
    const uint32_t *code; // what the device runs
    size_t words;
    Hash hash;
    LIST(Binding) bindings; // by set and binding; blocks may share both
    const Binding *push;    // or null
    LIST(Sampling) samplings;
    LIST(Constant) constants;
    const Constant *axis_constants[3]; // null for a fixed axis

    uint32_t vulkan_minor; // the oldest version that takes this SPIR-V
    LIST(uint32_t) capabilities;
    Strings spirv_extensions;
    Strings features; // and true-or-false properties, beyond what the capabilities tell
    bool has_loops, prints, follows_addresses, has_variable_pointers;
    const struct Spirv *spirv;
} Module;

bool module_uses_subgroups(const Module *module);
// `source` is that of a request, and may be null.
InlineLines inline_lines_of(Arena *arena, const Json *source);

// Keeps the compiler, the modules that were loaded lately, and the files that the current job has read.
// It belongs to one thread at a time; threads may share a Module.
typedef struct Shaders Shaders;
Shaders *shaders_new(Arena *arena);
// Has `compile` tried first, until it once gives no answer. It may be null.
void shaders_compile_elsewhere(Shaders *shaders, CompileElsewhere *compile, void *context);
// Call between jobs: files are read anew after it, and it may end the life of every Module.
void shaders_trim(Shaders *shaders);
// Why the built-in compiler cannot serve a shader that requires this GLSL extension; null if it can.
const char *shaders_lack_extension(Shaders *shaders, Arena *scratch, const char *extension);
const Module *shader_load(Shaders *shaders, Arena *scratch, const ShaderRequest *request);
// Tells requests apart. `content` stands for the text of the shader.
Hash shader_request_key(Arena *arena, const ShaderRequest *request, Hash content);
// Checks and reflects SPIR-V without touching any cache.
const Module *module_of_spirv(Arena *arena, Blob spirv, const ShaderRequest *request);

// How many instructions may write to the global variable of that name.
size_t module_assignments(Arena *arena, const Module *module, const char *global);

// Gives the values that a job sets. Only constants that an answer depends on are asked for.
typedef struct {
    bool (*value_of)(void *context, const Constant *constant, Number *value);
    void *context;
    Span span;
} Specialisation;

const Type *module_block_type(Arena *arena, const Module *module, const Binding *binding,
                              const Specialisation *constants);
uint64_t module_array_length(Arena *arena, const Module *module, const Binding *binding,
                             const Specialisation *constants);
void module_local_size(Arena *arena, const Module *module, const Specialisation *constants, uint64_t size[3]);
uint64_t module_shared_bytes(Arena *arena, const Module *module, const Specialisation *constants);
