// What the files of the decoder share. Until registers are allocated, a Register numbers a value instead of a
// slot, and a Target a label instead of a block.
#pragma once

#include "vkrun/program.h"
#include "vkrun/spirv.h"

enum { MOST_COMPONENTS = 4, MOST_MATRIX_SCALARS = 16 };

// These opcodes are newer than the SPIR-V headers of some systems.
enum {
    OP_TYPE_COOPERATIVE_MATRIX = 4456,
    OP_COOPERATIVE_MATRIX_LOAD,
    OP_COOPERATIVE_MATRIX_STORE,
    OP_COOPERATIVE_MATRIX_MUL_ADD,
    OP_COOPERATIVE_MATRIX_LENGTH,
    OP_CONSTANT_REPLICATE,
    OP_SPEC_CONSTANT_REPLICATE,
    OP_CONSTRUCT_REPLICATE,
};

typedef enum { VALUE_COMPUTED, VALUE_CONSTANT, VALUE_VARIABLE } ValueKind;

// What is known of one scalar value, or of one scalar of a variable that is kept in registers.
typedef struct {
    ValueKind kind;
    uint32_t block;   // that computes it; of a variable, the one in which `current` holds
    uint64_t bits;    // of a constant
    Register current; // a variable's value so far in the block
    bool is_assigned; // in that block
    bool may_be_uninitialized;
} ScalarInfo;

// A variable while its module is decoded.
typedef struct {
    Variable variable;
    uint32_t id;
    Register *registers; // null if it lies in memory
    // glslang passes each argument in a variable of its own, which has a name only while the call runs.
    bool is_argument, is_passed;
    // The blocks, counted from 1, that declare it and that store a constant in it whole.
    size_t declared_in, filled_in;
} DeclaredVariable;

// How a variable in a function is used, which one pass finds out for the next.
typedef struct {
    bool is_indexed;   // by a value that is no constant, so it cannot be kept in registers
    bool is_changed;   // by anything but a store of `constant`, or it may be read before that store
    uint32_t constant; // the id of the value that is stored in it whole, or 0
} VariableUse;

// What is known of a pointer before it runs.
typedef struct {
    DeclaredVariable *declared; // null for an address or a variable pointer
    const Type *type;           // of what it points to, as that is laid out there
    uint32_t type_id;
    SpvStorageClass storage;
    uint64_t first; // scalar, in a variable that is kept in registers
    bool is_coherent, is_descriptor_array;
    const char *label; // "tile[].x"
} Pointer;

// The value of an id. A logical pointer's scalars are its region and its offset.
typedef struct {
    uint32_t type, count;
    Register *scalars;
    const Pointer *pointer; // or null
} Value;

// Stands for a block that may still be to come.
typedef struct {
    uint32_t block;
    bool is_reached;
} Label;

typedef struct Call Call;

typedef struct {
    Arena *arena, *scratch; // the program's memory, and that of this pass
    const DeviceKernel *kernel;
    const DecodeOptions *options;
    Span span;
    const Spirv *spirv;
    Program *program;

    VariableUse *uses; // by id; it lasts from pass to pass
    unsigned pass;
    bool needs_another_pass;

    Value *values;                // by id; a function's are replaced each time that it is inlined
    Register **phi_variables;     // by id
    DeclaredVariable **variables; // by id
    const Type **types[2];        // by whether the layout is explicit, and id
    uint32_t *label_of;           // by id
    LIST(ScalarInfo) scalars;
    LIST(Register) assigned; // variables, in the current block
    LIST(Label) labels;
    Map constants, lines, sources, orders, sites;
    Text *continued; // the source that was read last
    uint64_t work;   // so far, against a limit

    Call *call;
    Instruction instruction;
    uint32_t position; // of the instruction, in words
    const Line *line;  // or null
    bool has_vulkan_memory_model, has_shared_blocks, has_coherent;
    MemoryScope made_available, made_visible; // the widest that any barrier or atomic asks for
} Decoder;

// ---- emit.c

// Exit 3 for something that the simulator lacks: "the simulator cannot run a.comp: it uses ...".
_Noreturn PRINTF_LIKE(2) void lacks(const Decoder *decoder, const char *format, ...);
_Noreturn void refuse_instruction(const Decoder *decoder);
// For what the validator lets through, although SPIR-V forbids it.
static inline void require(const Decoder *decoder, bool holds) {
    if (!holds)
        refuse_instruction(decoder);
}
void count_work(Decoder *decoder, uint64_t amount);
ScalarInfo *scalar_info(const Decoder *decoder, Register value);
Register new_register(Decoder *decoder, ValueKind kind, bool is_wide);
Register constant(Decoder *decoder, bool is_wide, uint64_t bits);
// A constant of the width of `like`.
Register integer_like(Decoder *decoder, Register like, uint64_t bits);
Register float_like(Decoder *decoder, Register like, double value);
bool is_constant(const Decoder *decoder, Register value, uint64_t *bits);
// The op lasts until the next one is added. Its results are new narrow values.
Op *emit(Decoder *decoder, OpKind kind, uint32_t results, const Register *operands, uint32_t operand_count);
#define OPERANDS(...) (Register[]){__VA_ARGS__}, (uint32_t)COUNT_OF(((Register[]){__VA_ARGS__}))
// Makes the op's only result wide if asked, and gives it.
Register result_of(Op *op, bool is_wide);
Register compute3(Decoder *decoder, Operator name, Register a, Register b, Register c);
Register compute2(Decoder *decoder, Operator name, Register a, Register b);
Register compute1(Decoder *decoder, Operator name, Register a);
// The second operand is an integer constant.
Register compute_with(Decoder *decoder, Operator name, Register a, uint64_t b);
Register choose(Decoder *decoder, Register condition, Register if_true, Register if_false);
Register negation(Decoder *decoder, Register condition);
// The value, undefined in the lanes where the condition holds. "%s" in `cause` stands for `shown`.
Register undefined_if(Decoder *decoder, Register value, Register condition, const char *cause, Register shown,
                      Scalar type);
// `declared` is null for a variable that the decoder has made up. Else this is its scalar at `offset`.
Register read_variable(Decoder *decoder, Register variable, const Variable *declared, uint64_t offset);
void assign_variable(Decoder *decoder, Register variable, Register value);
uint32_t new_label(Decoder *decoder);
void begin_block(Decoder *decoder, uint32_t label);
Block *current_block(const Decoder *decoder);
// Stores what the block has assigned. Its branch comes before this.
void end_block(Decoder *decoder);
void end_with_jump(Decoder *decoder, uint32_t label);

// ---- types.c

// Explicit layouts are those that decorations give. Any other value is laid out as the simulator likes.
const Type *type_of(Decoder *decoder, uint32_t id, bool is_explicit);
// That of an array in a layout which is not explicit.
uint64_t natural_stride(const Type *element);
bool storage_is_explicit(const Decoder *decoder, SpvStorageClass storage);
// The type of the first scalar of a type.
Scalar component_type(Decoder *decoder, uint32_t type);

// ---- values.c

// The word of the current instruction, or a refusal if it is too short.
uint32_t word(const Decoder *decoder, uint32_t position);
const Value *id_value(const Decoder *decoder, uint32_t id);
// The value of the id at that word of the current instruction.
const Value *operand(const Decoder *decoder, uint32_t position);
// A scalar counts as a vector of any length.
Register component(const Decoder *decoder, const Value *value, uint32_t index);
Scalar type_of_value(Decoder *decoder, const Value *value);
// The value of an id that must be a constant.
uint64_t constant_of(const Decoder *decoder, uint32_t id);
// A value of that type, with scalars that are still to be set.
Value new_value(Decoder *decoder, uint32_t type);
// The same, as the result of the current instruction.
Value *new_result(Decoder *decoder);
void set_result(Decoder *decoder, const Register *scalars, uint32_t count);
Value uninitialized_value(Decoder *decoder, uint32_t type);
bool decode_constant(Decoder *decoder);
bool decode_composite(Decoder *decoder);

// ---- convert.c

// A narrow type lies in the low bits of its register, and is computed in 32 bits.
Register widen(Decoder *decoder, Register value, Scalar type, bool is_signed);
Register narrow(Decoder *decoder, Register value, Scalar type);
// An integer at another width of register.
Register resize(Decoder *decoder, Register value, bool is_wide, bool is_signed);
// One component of an operand, widened.
Register widened(Decoder *decoder, uint32_t position, uint32_t index, bool is_signed);
Register float_to_integer(Decoder *decoder, Register value, Scalar type, bool is_signed);
// The same bits, in scalars of another size.
void repack(Decoder *decoder, const Register *from, uint32_t count, unsigned from_size, Register *to,
            unsigned to_size);
bool decode_conversion(Decoder *decoder);

// ---- The other families of instructions. Each function gives false for an instruction that is not its own.

bool decode_arithmetic(Decoder *decoder);
bool decode_matrix(Decoder *decoder);
bool decode_dot_product(Decoder *decoder);
bool decode_access(Decoder *decoder);
bool decode_access_chain(Decoder *decoder);
bool decode_atomic(Decoder *decoder);
bool decode_barrier(Decoder *decoder);
bool decode_subgroup(Decoder *decoder);
bool decode_image(Decoder *decoder);
bool decode_cooperative_matrix(Decoder *decoder);
// The components that each invocation holds of a cooperative matrix.
uint32_t cooperative_length(Decoder *decoder, uint32_t type);
Register subgroup_reduce(Decoder *decoder, Operator name, Register value);
// Of two integers of 64 bits.
Register saturating_sum(Decoder *decoder, Register a, Register b, bool is_signed);
// These three are for GLSL.std.450.
bool decode_glsl_function(Decoder *decoder, uint32_t function);
bool decode_glsl_geometry(Decoder *decoder, uint32_t function);
bool decode_glsl_packing(Decoder *decoder, uint32_t function);
Register dot_product(Decoder *decoder, const Register *a, const Register *b, uint32_t count);
// All components of an operand, widened. Gives their number.
uint32_t widened_all(Decoder *decoder, uint32_t position, Register scalars[MOST_MATRIX_SCALARS]);
void set_narrowed_result(Decoder *decoder, const Register *scalars, uint32_t count);

// ---- variables.c, built_in.c, chain.c and access.c

void decode_variable(Decoder *decoder);
Value built_in_value(Decoder *decoder, SpvBuiltIn which, uint32_t type);
Register subgroup_lane(Decoder *decoder);
// One of the four words of a ballot in which the lanes before `end` are set.
Register lanes_below(Decoder *decoder, Register end, uint32_t part);
// What is known of a pointer value, which is no more than its type unless it comes from a variable.
Pointer pointer_of(Decoder *decoder, const Value *value);
StorageClass storage_class_of(const Pointer *pointer);
Value load_through(Decoder *decoder, const Value *pointer);
void store_through(Decoder *decoder, const Value *pointer, const Value *value);
// The same with the memory operands at that word of the current instruction. Their alignment is that of the
// whole matrix that this is one component of, so it is left out.
Value load_as_stated(Decoder *decoder, const Value *pointer, uint32_t position);
void store_as_stated(Decoder *decoder, const Value *pointer, const Value *value, uint32_t position);
// A pointer's region and offset.
void locate(Decoder *decoder, const Value *pointer, uint32_t alignment, Register where[2]);
// Notes that a variable is changed other than by storing one constant in it.
void note_change(Decoder *decoder, const Pointer *pointer);
// `coherence` is the scope that the instruction itself states, if any.
const Site *site_of(Decoder *decoder, const Pointer *pointer, AccessKind kind, MemoryScope coherence,
                    bool is_non_private, unsigned size);
MemoryScope scope_of(const Decoder *decoder, uint32_t id);
void find_memory_model(Decoder *decoder);

// ---- lines.c and trace.c

// Whether an OpExtInst is from a set whose name starts so.
bool is_from_set(const Decoder *decoder, Instruction in, const char *prefix);
bool states_line(const Decoder *decoder, Instruction in);
void set_line(Decoder *decoder, Instruction in);
// Keeps the text of a file, if the instruction holds one.
void keep_source(Decoder *decoder, Instruction in);
const char *string_of(const Decoder *decoder, uint32_t id);
// The line of the current instruction, or the instruction itself.
const Line *current_line(Decoder *decoder);
// Records that the current block runs the current line.
void note_line(Decoder *decoder);
void trace_line(Decoder *decoder);
const char *opcode_name(Arena *arena, SpvOp code);
void decode_printf(Decoder *decoder);
void trace_access(Decoder *decoder, TraceKind kind, const Pointer *pointer, const Register where[2],
                  const Value *value);
void trace_sample(Decoder *decoder, const char *image, const Value *coordinate, const Value *result);
void trace_call(Decoder *decoder, Instruction function);
void trace_return(Decoder *decoder, const Value *value);

// ---- decode.c, flow.c and order.c

// Any instruction that does not end a block.
void decode_instruction(Decoder *decoder, Instruction instruction);
void set_instruction(Decoder *decoder, Instruction instruction);
void decode_entry_point(Decoder *decoder);
void decode_call(Decoder *decoder);

// A block of a function.
typedef struct {
    Instruction label, merge, terminator; // the second may be null
    Instruction line;                     // the last before it that says where code comes from, or null
    Targets targets;                      // by id
    uint32_t predecessors;
    bool is_visited;
} FunctionBlock;
typedef LIST(FunctionBlock *) FunctionBlocks;
// The function's blocks, in the order of Program.blocks.
const FunctionBlocks *structured_order(Decoder *decoder, Instruction function);

// ---- choice.c

// Whether the block starts a selection that does nothing but choose values.
bool only_chooses(Decoder *decoder, const FunctionBlock *header);
// For each instruction of the block where that ends: a value that was chosen is as undefined as the
// condition.
void follow_choice(Decoder *decoder, Instruction merge, Register condition);

// ---- prune.c and allocate.c

void remove_dead_ops(Decoder *decoder);
void allocate_registers(Decoder *decoder);
