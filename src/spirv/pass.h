// The builder with which every pass changes a module. A pass reads the old module through its index, and
// says what to add and what to replace. It belongs to one thread.
#pragma once

#include "vkrun/spirv.h"

typedef struct {
    Arena *arena;
    const Spirv *spirv;
    uint32_t next_id;
    Text *decorations, *globals, *functions; // what is added to each section
    Text *code;                              // where EMIT and VALUE go
    Map declared, replacements;
    LIST(uint32_t) interface; // variables that the entry point must list
    uint32_t wrapper;         // a new function to take the entry point's place, or 0
} Pass;

// `entry` may be null for a pass that adds no variable. Code goes to new functions at the module's end.
Pass *pass_begin(Arena *arena, Blob code, const char *entry);
// From now on, code takes the place of this instruction. If none follows, the instruction is removed.
void pass_replace(Pass *pass, Instruction instruction);
Blob pass_end(Pass *pass);

static inline uint32_t pass_id(Pass *pass) {
    return pass->next_id++;
}

typedef struct {
    const uint32_t *words;
    size_t count;
} Operands;
#define OPERANDS(...) ((Operands){(const uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}) / 4})

void pass_emit(Text *section, SpvOp op, Operands operands);
#define EMIT(pass, op, ...) pass_emit((pass)->code, SpvOp##op, OPERANDS(__VA_ARGS__))
#define DECORATE(pass, ...) pass_emit((pass)->decorations, SpvOpDecorate, OPERANDS(__VA_ARGS__))

// An instruction with a new result, whose id it gives.
uint32_t pass_value(Pass *pass, SpvOp op, uint32_t type, Operands operands);
#define VALUE(pass, op, type, ...) pass_value(pass, SpvOp##op, type, OPERANDS(__VA_ARGS__))
// A copy of an instruction that has a result, with a new id for it.
uint32_t pass_repeat(Pass *pass, Instruction instruction);

// These give the module's own type or constant if it has one, as SPIR-V allows no second of most types.
uint32_t pass_type(Pass *pass, SpvOp op, Operands operands);
#define TYPE(pass, name, ...) pass_type(pass, SpvOpType##name, OPERANDS(__VA_ARGS__))
uint32_t pass_bool_type(Pass *pass);
uint32_t pass_uint_type(Pass *pass);
uint32_t pass_uint(Pass *pass, uint32_t value);

// The Input variable for a built-in, which is declared with `type` if the module has none.
uint32_t pass_built_in(Pass *pass, SpvBuiltIn built_in, uint32_t *type);

// A buffer in set 0 that holds an array of 32-bit words or of vectors of them.
typedef struct {
    uint32_t variable, item_type, item_pointer;
} PassBuffer;
PassBuffer pass_buffer(Pass *pass, bool is_uniform, uint32_t binding, uint32_t item_type, uint32_t stride,
                       uint32_t count);
// Gives a pointer to an item.
uint32_t pass_item(Pass *pass, const PassBuffer *buffer, uint32_t index);

// Code between these two runs only if the condition holds. The first gives the label that the second takes.
uint32_t pass_if(Pass *pass, uint32_t condition);
void pass_end_if(Pass *pass, uint32_t merge);
