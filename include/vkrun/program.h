// A kernel decoded for the simulator: its constants specialised, its functions inlined, and each instruction
// lowered to operations on scalars. Nothing changes a Program, so threads may share it.
#pragma once

#include "vkrun/arithmetic.h"
#include "vkrun/backend.h"

enum { MOST_LANES = 1024, MOST_SITES = 1 << 16, MOST_COOPERATIVE_COMPONENTS = 4096 };

// A register holds one scalar for each lane. It is twice the number of its slot, plus 1 if it has 64 bits and
// so takes the next slot too. Register 0 holds zeros.
typedef uint32_t Register;

static inline bool register_is_wide(Register value) {
    return value & 1;
}

// A line of a shader or, in SPIR-V that has no lines, an instruction. Each exists once in a program.
typedef struct {
    const char *file;
    uint32_t line;           // 0 if it is not known
    const char *instruction; // then this says which: "OpStore at word 112"
    uint32_t inline_line;    // where the file is the job: the line within its source; else 0
    const char *text;        // of the line, or null
    bool is_generated;       // by vkrun, around the statements of an `each`
    uint32_t index;          // in Program.lines
} Line;

// The storage classes that barriers tell apart come first.
typedef enum { STORAGE_BUFFER, STORAGE_SHARED, STORAGE_IMAGE, STORAGE_LOCAL, STORAGE_CONSTANT } StorageClass;
enum { ORDERED_CLASSES = STORAGE_IMAGE + 1 };

// Vulkan's scopes, from the narrowest. That of a queue family counts as the device's.
typedef enum { SCOPE_INVOCATION, SCOPE_SUBGROUP, SCOPE_WORKGROUP, SCOPE_DEVICE } MemoryScope;

typedef enum { ACCESS_READ, ACCESS_WRITE, ACCESS_ATOMIC_READ, ACCESS_ATOMIC_WRITE, ACCESS_KINDS } AccessKind;
enum { WRITING_KINDS = 1 << ACCESS_WRITE | 1 << ACCESS_ATOMIC_WRITE };

static inline bool access_writes(AccessKind kind) {
    return WRITING_KINDS >> kind & 1;
}

typedef struct {
    const char *name; // empty for a block whose members are named without it
    const Type *type; // of one element, in an array of descriptors
    StorageClass storage;
    uint32_t first_region, regions; // none if it is kept in registers
    bool is_descriptor, is_array, is_push_constant;
    uint32_t set, binding;
    // Shared blocks with an explicit layout all lie at the start of one memory.
    bool is_aliased, is_zeroed;
    const uint8_t *contents; // of a constant table
    unsigned access_kinds;   // a bit for each AccessKind
    unsigned write_sizes;    // the bitwise or of the sizes of all writes
} Variable;

// A pointer is a region and an offset in it. Region 0 is that of the null pointer.
typedef struct {
    const Variable *variable;
    uint32_t element;
} Region;

// An instruction that reads or writes memory.
typedef struct {
    const Line *line;
    uint32_t index; // in Program.sites
    StorageClass storage;
    MemoryScope coherence; // how far its writes are made available, or from how far writes are visible to it
    bool is_private;       // then no barrier orders it
} Site;

typedef struct {
    unsigned classes; // a bit for each StorageClass
    MemoryScope scope;
    bool releases, acquires;
} Semantics;

typedef enum {
    BUILT_IN_LOCAL_ID,
    BUILT_IN_WORKGROUP_ID = BUILT_IN_LOCAL_ID + 3,
    BUILT_IN_WORKGROUPS = BUILT_IN_WORKGROUP_ID + 3,
    BUILT_IN_LOCAL_INDEX = BUILT_IN_WORKGROUPS + 3,
} BuiltIn;

// The operands of OP_SAMPLE, in order. Those that it lacks are register 0. The fourth coordinate is the
// layer.
enum {
    SAMPLE_IMAGE,
    SAMPLE_SAMPLER,
    SAMPLE_COORDINATE,
    SAMPLE_OFFSET = SAMPLE_COORDINATE + 4,
    SAMPLE_LOD = SAMPLE_OFFSET + 3,
    SAMPLE_MIN_LOD,
    SAMPLE_REFERENCE,
    SAMPLE_DX,
    SAMPLE_DY = SAMPLE_DX + 3,
    SAMPLE_OPERANDS = SAMPLE_DY + 3,
};

// After each kind: its results, then its operands.
typedef enum {
    OP_ARITHMETIC,     // result; a, b, c
    OP_COPY,           // result; value
    OP_MOVE,           // variable; value. The only one that leaves the result of inactive lanes as it was.
    OP_BUILT_IN,       // result
    OP_UNINITIALIZED,  // result
    OP_UNDEFINED_IF,   // result; value, condition, the operand to show
    OP_INDEX,          // offset; offset, index
    OP_RESOLVE,        // region, offset; address
    OP_ARRAY_LENGTH,   // length; region
    OP_LOAD,           // value; region, offset
    OP_STORE,          // ; region, offset, value
    OP_ATOMIC,         // old value; region, offset, value, comparator
    OP_FORGET,         // makes a local variable in memory uninitialised
    OP_FENCE,          //
    OP_BARRIER,        //
    OP_SCAN,           // result; value, identity
    OP_SHUFFLE,        // result; value, lane in the subgroup
    OP_MATRIX_PRODUCT, // each lane's components; those of the left factor, those of the right one
    OP_TEXEL_OFFSET,   // offset; region, x, y, z or layer, level
    OP_TEXEL_LOAD,     // four channels; region, offset
    OP_TEXEL_STORE,    // ; region, offset, four channels
    OP_IMAGE_SIZE,     // width, height, depth or layers, levels; region, level
    OP_SAMPLE,         // four channels; see SAMPLE_IMAGE
    OP_PRINTF,         // ; the scalars of the arguments
    OP_BRANCH,         // ; condition. With one target it has no condition.
    OP_SWITCH,         // ; selector
    OP_UNREACHABLE,    //
    OP_TRACE,          // ; region, offset, the scalars of the values
    OP_KINDS,
} OpKind;

typedef enum { ATOMIC_LOAD, ATOMIC_STORE, ATOMIC_EXCHANGE, ATOMIC_COMPARE, ATOMIC_COMBINE } AtomicKind;
typedef enum { SCAN_REDUCE, SCAN_INCLUSIVE, SCAN_EXCLUSIVE } ScanKind;
typedef enum {
    TRACE_LINE,
    TRACE_ASSIGN,
    TRACE_READ,
    TRACE_SAMPLE,
    TRACE_ATOMIC,
    TRACE_CALL,
    TRACE_RETURN
} TraceKind;

// An argument of printf, or a value in a trace.
typedef struct {
    const char *name;
    const Type *type;
} Argument;
typedef LIST(Argument) Arguments;

typedef struct {
    uint64_t literal;
    uint32_t block;
} Target;
typedef LIST(Target) Targets;

// Its components are doubles, or integers of 64 bits.
typedef struct {
    uint32_t rows, depth, columns;
    bool is_float;
} MatrixProduct;

typedef struct {
    OpKind kind;
    uint32_t result_count, operand_count;
    Register *results, *operands;
    const Line *line;
    uint32_t position; // of its instruction, in words
    bool only_chooses; // of a branch: an undefined condition makes values undefined, and is no use itself
    union {
        const Arithmetic *arithmetic;
        BuiltIn built_in;
        MatrixProduct product;
        struct {
            const Variable *variable; // that is read or forgotten; or null
            uint64_t offset;
        } local;
        struct {
            const char *cause; // "%s" in it stands for the operand
            Scalar shown;
        } undefined;
        struct {
            uint64_t stride, length; // a length of 0 is left to the bound range
            bool is_followed;  // a component past its vector is reported, but reached as devices reach it
            const char *array; // for messages: "shared tile[]"
        } index;
        struct {
            uint32_t alignment;
        } resolve;
        struct {
            uint64_t start, stride;
        } array;
        struct {
            const Site *site;
            uint32_t size;
            bool is_uniform; // all lanes have the same pointer
            bool is_swizzled_away;
            AtomicKind atomic;
            const Arithmetic *combine;
        } access;
        struct {
            Semantics semantics;
            MemoryScope execution;
        } barrier;
        struct {
            const Arithmetic *combine;
            ScanKind kind;
            uint32_t cluster;
        } scan;
        struct {
            const Site *site;
            ImageShape shape;
            bool gathers;
            uint32_t channel; // that is gathered
        } image;
        struct {
            TraceKind kind;
            const char *text; // the format, the function's name, or a pointer's label
            const Variable *variable;
            Arguments arguments;
        } print;
        Targets targets; // a branch has the one for true first, and a switch its default
    };
} Op;

// Blocks are in an order in which a construct's merge block follows all of the construct, and a loop's
// continue target all of its body. Running the earliest block that has lanes waiting thus reconverges them.
// Lanes that leave a block with no branch have finished.
typedef struct {
    LIST(Op) ops;
    LIST(const Line *) lines; // that it runs
    const Line *loop;         // if it is a loop's header
    uint32_t loop_end;        // then the last block of the loop, if it can turn
    bool is_barrier;          // it starts with a barrier for the workgroup
} Block;

typedef struct {
    Register place;
    uint64_t bits;
} ConstantRegister;

typedef struct {
    const char *name;
    uint32_t local_size[3], lanes, subgroup_size;
    LIST(Block) blocks;
    uint32_t slots;
    LIST(ConstantRegister) constants;
    LIST(Region) regions;
    LIST(const Site *) sites;
    LIST(const Line *) lines;
    bool has_atomics;
    // What goes through addresses and variable pointers, and so may reach any descriptor or shared variable.
    Variable addressed, any_descriptor, any_shared;
    // Under GLSL's memory model, a barrier acquires whatever a fence before it has released.
    bool barriers_acquire;
} Program;

typedef struct {
    uint32_t subgroup_size;
    bool has_signed_remainders; // the feature maintenance8, without which negative operands are undefined
    bool traced;                // adds OP_TRACE
} DecodeOptions;

// Fails with STATUS_DEVICE, at `span`, for what the simulator lacks.
const Program *program_decode(Arena *arena, const DeviceKernel *kernel, const DecodeOptions *options,
                              Span span);
// Appends the name of what lies at an offset: `tile[3].x`. With a `part`, the name ends at a value of that
// type.
void variable_path(Text *text, const Region *region, uint64_t offset, const Type *part);
