// Numbers, and the type tree that says where each scalar of a value lies in memory.
// Scalars are counted in the order in which a job writes them, whatever their order in memory.
// A type does not change once it is built, so threads may share it.
#pragma once

#include "vkrun/failure.h"

#include <string.h>

__extension__ typedef __int128 Integer;

// An exact integer, wider than any that a shader has, or a double.
typedef struct {
    uint64_t bits;
    int64_t high; // the integer's upper half, or NUMBER_REAL
} Number;
#define NUMBER_REAL INT64_MIN

static inline Number number_real(double value) {
    Number number = {0, NUMBER_REAL};
    memcpy(&number.bits, &value, sizeof value);
    return number;
}

static inline Number number_integer(Integer value) {
    return (Number){(uint64_t)value, (int64_t)(value >> 64)};
}

static inline bool number_is_real(Number number) {
    return number.high == NUMBER_REAL;
}

static inline bool number_is_small_integer(Number number) {
    return number.high == (int64_t)number.bits >> 63;
}

static inline Integer integer_of(Number number) {
    return (Integer)number.high * ((Integer)1 << 64) + number.bits;
}

static inline double real_of(Number number) {
    double value = 0;
    memcpy(&value, &number.bits, sizeof value);
    if (number_is_real(number))
        return value;
    return number_is_small_integer(number) ? (double)(int64_t)number.bits : (double)integer_of(number);
}

// False for a fraction, NaN or infinity.
bool number_whole(Number number, Integer *whole);
// Negative, zero or positive, exactly, even between an integer and a double; NUMBERS_UNORDERED with a NaN.
int number_compare(Number a, Number b);
enum { NUMBERS_UNORDERED = 2 };

typedef enum {
    SCALAR_I8,
    SCALAR_I16,
    SCALAR_I32,
    SCALAR_I64,
    SCALAR_U8,
    SCALAR_U16,
    SCALAR_U32,
    SCALAR_U64,
    SCALAR_BOOL, // 32 bits, as a specialisation constant has
    SCALAR_ADDRESS,
    SCALAR_F16,
    SCALAR_F32,
    SCALAR_F64,
    SCALAR_LONG_DOUBLE, // only npy files hold it
    SCALAR_BF16,
    SCALAR_E4M3, // of 8 bits, with no infinity and one NaN of each sign
    SCALAR_E5M2,
} Scalar;

static inline bool scalar_is_float(Scalar scalar) {
    return scalar >= SCALAR_F16;
}

static inline bool scalar_is_signed(Scalar scalar) {
    return scalar <= SCALAR_I64;
}

// The floats that NumPy does not have.
static inline bool scalar_is_opaque_to_numpy(Scalar scalar) {
    return scalar >= SCALAR_BF16;
}

// `kind` is NumPy's letter: i, u or f. False if there is no such scalar.
bool scalar_of(char kind, uint64_t size, Scalar *scalar);
const char *scalar_name(Scalar scalar);

// Reads a number, rounding it once if `target` is a float. Gives null, or the end of a sentence on it.
const char *number_parse(const char *text, size_t size, Scalar target, Number *number);
enum { NUMBER_TEXT_SIZE = 48 };
// The fewest digits that read back as the same `scalar`; no terminator. Gives the length.
size_t number_format(Number number, Scalar scalar, char *text);
typedef struct {
    char text[NUMBER_TEXT_SIZE];
} NumberText;
NumberText number_text(Number number, Scalar scalar);

// How one scalar is stored. Aligned to a word, because copying it in pieces stalls the loops that pass it on.
typedef struct {
    _Alignas(uint64_t) uint8_t scalar; // a Scalar
    uint8_t size;
    uint8_t shift, bits;  // if `bits` is set, a field of a packed texel; as a float, it has no sign
    bool shared_exponent; // of E5B9G9R9
    bool normalized;      // the largest integer stands for 1.0
    bool opaque;          // in an npy file, bytes that take the type of their receiver
    bool swapped;         // big-endian
} Leaf;

Leaf leaf_of(Scalar scalar);
Number leaf_load(Leaf leaf, const uint8_t *place);
// False if the value does not fit.
bool leaf_store(Leaf leaf, Number value, uint8_t *place);
// Stores a whole E5B9G9R9 texel, where leaf_store would round the other channels again. Gives the first
// channel that does not fit, or 3.
unsigned shared_exponent_store(const double channels[3], uint8_t *place);
// The quick way for plain numbers in bulk. Stores the one that the text starts with, and gives its length;
// or gives 0, and leaves it to number_parse to say whether anything is wrong.
size_t number_read_into(const char *text, size_t size, Leaf leaf, uint8_t *place);
Integer leaf_highest(Leaf leaf);
// Numbers a type's values in order, so that neighbours differ by one; 0 and -0 are both 0.
Integer leaf_ordinal(Leaf leaf, Number value);
Number leaf_from_ordinal(Leaf leaf, Integer ordinal);
// Why a value was not stored, as the end of a sentence that starts with the value.
const char *leaf_misfit(Arena *arena, Leaf leaf);

typedef enum { ROLE_SCALAR, ROLE_VECTOR, ROLE_MATRIX, ROLE_ARRAY, ROLE_STRUCT } Role;

typedef struct Type {
    Role role;
    Leaf leaf;    // of the first scalar
    bool dense;   // all scalars are like the first and lie one after another
    bool runtime; // an array whose length the job decides
    bool has_struct, has_address;
    const char *name;      // as a member
    const char *type_name; // of a struct
    uint64_t offset;       // in the parent, or in the buffer
    uint64_t first;        // the index of its first scalar in the parent
    uint64_t size, scalars;
    uint64_t count;             // children
    uint64_t stride;            // with `element`
    const struct Type *element; // every child, or else
    const struct Type *members; // each child: of a struct, or of a texel whose channels are out of order
    const Map *positions;       // of the members of a large struct, by name
    const struct Type *target;  // the block that an address refers to
} Type;

enum { MAX_RANK = 32, MAX_TYPE_DEPTH = 64 };
#define MAX_BYTES ((uint64_t)1 << 48)

typedef struct {
    size_t rank;
    uint64_t dims[MAX_RANK];
} Shape;
uint64_t shape_product(const Shape *shape);
const char *shape_text(Arena *arena, const Shape *shape);
// Whether two shapes agree once their axes of length 1 are left out.
bool shape_same(const Shape *a, const Shape *b);

Type *type_scalar(Arena *arena, Leaf leaf);
Type *type_list(Arena *arena, Role role, const Type *element, uint64_t count, uint64_t stride);
Type *type_runtime_array(Arena *arena, const Type *element, uint64_t stride);
// Takes over `members`, whose names and offsets are set.
Type *type_compound(Arena *arena, Role role, Type *members, uint64_t count);
// `float32`, `uint`, `vec3`, `f16mat2x3`..., without padding; null for any other name.
const Type *type_builtin(Arena *arena, const char *name);
void type_builtin_suggest(Suggestion *suggestion);

// A block with one member stands for that member.
const Type *type_unwrap(const Type *block);
// The type itself if it is an array, else its last member if that is one, else null.
const Type *type_tail(const Type *type);
// Whether the type ends in a runtime array.
bool type_is_open(const Type *type);
// Where the tail, which must exist, starts in the buffer.
uint64_t type_tail_start(const Type *type);
// The same with another length for the tail, which must exist.
const Type *type_with_count(Arena *arena, const Type *type, uint64_t count);
// The tail's length, or 1.
uint64_t type_count(const Type *type);
// What `count` counts: the tail's element, or the type itself.
const Type *type_element(const Type *type);
// The end of the last byte, counted from the start of the buffer.
uint64_t type_extent(const Type *type);
// An array as nested arrays of these lengths.
const Type *type_shaped(Arena *arena, const Type *array, const Shape *shape);
// The same values with no padding, each scalar whole and in order.
const Type *type_packed(Arena *arena, const Type *type);
// The lengths of the nested lists down to the first scalar or struct, which is returned.
const Type *type_dims(const Type *type, Shape *shape);
const Type *type_member(const Type *type, const char *name);
bool type_has_only(const Type *type, bool (*holds)(Leaf));
bool type_has_only_floats(const Type *type);
bool type_is_gapless(const Type *type);

static inline const Type *type_child(const Type *type, uint64_t index) {
    return type->members ? &type->members[index] : type->element;
}

// Where the child's own offset counts from.
static inline uint64_t type_child_base(const Type *type, uint64_t base, uint64_t index) {
    return base + type->offset + (type->members ? 0 : index * type->stride);
}

static inline uint64_t type_child_first(const Type *type, uint64_t index) {
    return type->members ? type->members[index].first : index * type->element->scalars;
}

// The position of the child that holds a scalar.
uint64_t type_child_holding(const Type *type, uint64_t index);

// Whether each scalar of one is stored as, and where, that of the other is.
bool type_same_layout(const Type *a, const Type *b);
// Whether the block `longer` holds all of the block `shorter`, and more.
bool type_extends(const Type *longer, const Type *shorter);
// As GLSL would write it: `vec3[4]`.
const char *type_text(Arena *arena, const Type *type);
// Appends the way to a scalar: `[17].vel.y`.
void type_path(Text *text, const Type *type, uint64_t index);

typedef struct {
    Leaf leaf;
    uint64_t offset;
} Place;
Place type_place_nested(const Type *type, uint64_t index);
// An index past the end of the tail is placed as if the tail went on.
static inline Place type_place(const Type *type, uint64_t index) {
    return type->dense ? (Place){type->leaf, type->offset + index * type->leaf.size}
                       : type_place_nested(type, index);
}

// A good number of scalars to hold on the stack at once, and to give a thread at once.
// Both are multiples of 3 and 4, so that the channels of one packed texel stay together.
enum { VALUE_BLOCK = 768, VALUE_GRAIN = 256 * VALUE_BLOCK };
void values_get(const Type *type, const uint8_t *bytes, uint64_t first, uint64_t count, Number *values);
// Copies the scalars of a type that has only 32-bit floats, and gives the copy.
const uint8_t *values_gather_floats(const Type *type, const uint8_t *bytes, uint64_t first, uint64_t count,
                                    float *floats);
// Gives the position of the first value that does not fit, or `count`.
uint64_t values_put(const Type *type, uint8_t *bytes, uint64_t first, uint64_t count, const Number *values);
// Like values_put, but refuses a value that does not fit, naming `origin` and the scalar of `name`.
typedef struct {
    const char *origin, *name;
    Span span;
} Blame;
void values_store(const Type *type, uint8_t *bytes, uint64_t first, uint64_t count, const Number *values,
                  const Blame *blame);
_Noreturn void refuse_misfit(const Type *type, uint64_t index, const char *value, const Blame *blame);
// Copies every scalar between two layouts that have equally many.
void values_convert(const Type *to, uint8_t *into, const Type *from, const uint8_t *bytes,
                    const Blame *blame);
