// Building types and asking about their structure.
#include "vkrun/scalar.h"

#include <inttypes.h>

// Up to so many members, comparing their names is quicker than hashing one.
enum { FEW_MEMBERS = 12 };

static bool same_leaf(Leaf a, Leaf b) {
    return a.scalar == b.scalar && a.size == b.size && a.shift == b.shift && a.bits == b.bits &&
           a.swapped == b.swapped;
}

Type *type_scalar(Arena *arena, Leaf leaf) {
    Type *type = NEW(arena, Type);
    *type = (Type){.leaf = leaf,
                   .dense = !leaf.bits,
                   .has_address = leaf.scalar == SCALAR_ADDRESS,
                   .size = leaf.size,
                   .scalars = 1};
    return type;
}

Type *type_list(Arena *arena, Role role, const Type *element, uint64_t count, uint64_t stride) {
    Type *type = NEW(arena, Type);
    *type = (Type){.role = role,
                   .leaf = element->leaf,
                   .has_struct = element->has_struct,
                   .has_address = element->has_address,
                   .count = count,
                   .stride = stride,
                   .element = element};
    type->dense = element->dense && element->offset == 0 && stride == element->scalars * element->leaf.size;
    type->scalars = saturating_mul(count, element->scalars);
    type->size = count ? saturating_add(saturating_mul(count - 1, stride), type_extent(element)) : 0;
    // An array's last element has its padding too, as a shader's length() assumes.
    if (role == ROLE_ARRAY)
        type->size = MAX(type->size, saturating_mul(count, stride));
    return type;
}

Type *type_runtime_array(Arena *arena, const Type *element, uint64_t stride) {
    Type *type = type_list(arena, ROLE_ARRAY, element, 0, stride);
    type->runtime = true;
    return type;
}

static const Map *index_positions(Arena *arena, const Type *members, uint64_t count) {
    Map *positions = NEW(arena, Map);
    for (uint64_t index = count; index-- > 0;)
        if (members[index].name)
            map_set(arena, positions, members[index].name, arena_copy(arena, &index, sizeof index));
    return positions;
}

Type *type_compound(Arena *arena, Role role, Type *members, uint64_t count) {
    Type *type = NEW(arena, Type);
    *type = (Type){.role = role,
                   .leaf = members->leaf,
                   .dense = true,
                   .has_struct = role == ROLE_STRUCT,
                   .count = count,
                   .members = members,
                   .positions = count > FEW_MEMBERS ? index_positions(arena, members, count) : NULL};
    for (Type *member = members; member < members + count; member++) {
        type->dense = type->dense && member->dense && same_leaf(member->leaf, type->leaf) &&
                      member->offset == type->scalars * type->leaf.size;
        type->has_address |= member->has_address;
        member->first = type->scalars;
        type->scalars = saturating_add(type->scalars, member->scalars);
        type->size = MAX(type->size, type_extent(member));
    }
    return type;
}

const Type *type_unwrap(const Type *block) {
    return block->role == ROLE_STRUCT && block->count == 1 ? block->members : block;
}

const Type *type_tail(const Type *type) {
    const Type *last = type->role == ROLE_STRUCT ? &type->members[type->count - 1] : type;
    return last->role == ROLE_ARRAY ? last : NULL;
}

bool type_is_open(const Type *type) {
    return type_tail(type) && type_tail(type)->runtime;
}

uint64_t type_tail_start(const Type *type) {
    return type->offset + (type->role == ROLE_STRUCT ? type_tail(type)->offset : 0);
}

uint64_t type_count(const Type *type) {
    return type_tail(type) ? type_tail(type)->count : 1;
}

const Type *type_element(const Type *type) {
    return type_tail(type) ? type_tail(type)->element : type;
}

uint64_t type_extent(const Type *type) {
    return saturating_add(type->offset, type->size);
}

static Type *in_place_of(Type *type, const Type *old) {
    type->name = old->name;
    type->type_name = old->type_name;
    type->offset = old->offset;
    type->runtime = old->runtime;
    return type;
}

const Type *type_with_count(Arena *arena, const Type *type, uint64_t count) {
    if (type->role == ROLE_ARRAY)
        return in_place_of(type_list(arena, ROLE_ARRAY, type->element, count, type->stride), type);
    Type *members = arena_copy(arena, type->members, type->count * sizeof(Type));
    members[type->count - 1] = *type_with_count(arena, type_tail(type), count);
    return in_place_of(type_compound(arena, ROLE_STRUCT, members, type->count), type);
}

const Type *type_shaped(Arena *arena, const Type *array, const Shape *shape) {
    if (shape->rank < 2 || array->role != ROLE_ARRAY)
        return array;
    Type *type = type_list(arena, ROLE_ARRAY, array->element, shape->dims[shape->rank - 1], array->stride);
    for (size_t axis = shape->rank - 1; axis-- > 0;)
        type = type_list(arena, ROLE_ARRAY, type, shape->dims[axis], type->count * type->stride);
    return in_place_of(type, array);
}

const Type *type_packed(Arena *arena, const Type *type) {
    if (type->role == ROLE_SCALAR)
        return type_scalar(arena, leaf_of(type->leaf.scalar));
    if (type->role != ROLE_STRUCT) {
        const Type *element = type_packed(arena, type_child(type, 0));
        return type_list(arena, type->role, element, type->count, element->size);
    }
    Type *members = NEW_ARRAY(arena, Type, type->count);
    for (uint64_t index = 0; index < type->count; index++) {
        members[index] = *type_packed(arena, &type->members[index]);
        members[index].name = type->members[index].name;
        members[index].offset = index ? type_extent(&members[index - 1]) : 0;
    }
    return type_compound(arena, ROLE_STRUCT, members, type->count);
}

const Type *type_dims(const Type *type, Shape *shape) {
    for (; type->role != ROLE_SCALAR && type->role != ROLE_STRUCT; type = type_child(type, 0)) {
        if (shape->rank == MAX_RANK)
            refuse(NOWHERE, "an array has more than the limit of %d dimensions", MAX_RANK);
        shape->dims[shape->rank++] = type->count;
    }
    return type;
}

const Type *type_member(const Type *type, const char *name) {
    if (type->positions) {
        const uint64_t *position = map_find(type->positions, name);
        return position ? &type->members[*position] : NULL;
    }
    for (uint64_t index = 0; type->role == ROLE_STRUCT && index < type->count; index++)
        if (same_string(type->members[index].name, name))
            return &type->members[index];
    return NULL;
}

bool type_has_only(const Type *type, bool (*holds)(Leaf)) {
    if (!type->members)
        return type->element ? type_has_only(type->element, holds) : holds(type->leaf);
    for (uint64_t index = 0; index < type->count; index++)
        if (!type_has_only(&type->members[index], holds))
            return false;
    return true;
}

static bool is_float(Leaf leaf) {
    return scalar_is_float(leaf.scalar);
}

bool type_has_only_floats(const Type *type) {
    return type_has_only(type, is_float);
}

static uint64_t value_bytes(const Type *type) {
    if (!type->members)
        return type->element ? saturating_mul(type->count, value_bytes(type->element)) : type->size;
    uint64_t bytes = 0;
    for (uint64_t index = 0; index < type->count; index++)
        bytes = saturating_add(bytes, value_bytes(&type->members[index]));
    return bytes;
}

bool type_is_gapless(const Type *type) {
    return value_bytes(type) == type_extent(type);
}

static bool same_places(const Type *a, const Type *b, uint64_t a_base, uint64_t b_base) {
    if (a->scalars != b->scalars)
        return false;
    if (a->dense && b->dense)
        return same_leaf(a->leaf, b->leaf) && a_base + a->offset == b_base + b->offset;
    if (a->role != ROLE_SCALAR && a->count == b->count) {
        // Two elements of an array settle both its stride and its content.
        uint64_t telling = a->members || b->members ? a->count : MIN(a->count, 2);
        for (uint64_t index = 0; index < telling; index++)
            if (!same_places(type_child(a, index), type_child(b, index), type_child_base(a, a_base, index),
                             type_child_base(b, b_base, index)))
                return false;
        return true;
    }
    for (uint64_t index = 0; index < a->scalars; index++) {
        Place p = type_place(a, index);
        Place q = type_place(b, index);
        if (!same_leaf(p.leaf, q.leaf) || a_base + p.offset != b_base + q.offset)
            return false;
    }
    return true;
}

bool type_same_layout(const Type *a, const Type *b) {
    if (type_is_open(a) && type_is_open(b) && a->scalars == b->scalars) {
        const Type *p = type_tail(a);
        const Type *q = type_tail(b);
        if (!p->count &&
            (p->stride != q->stride || !same_places(p->element, q->element, p->offset, q->offset)))
            return false;
    }
    return same_places(a, b, 0, 0);
}

static bool is_longer_array(const Type *longer, const Type *shorter) {
    return longer->role == ROLE_ARRAY && shorter->role == ROLE_ARRAY && !shorter->runtime &&
           (longer->runtime || longer->count > shorter->count) && longer->stride == shorter->stride &&
           same_places(longer->element, shorter->element, longer->offset, shorter->offset);
}

bool type_extends(const Type *longer, const Type *shorter) {
    if (longer->role != ROLE_STRUCT || shorter->role != ROLE_STRUCT || longer->count < shorter->count ||
        type_is_open(shorter))
        return false;
    for (uint64_t index = 0; index < shorter->count; index++)
        if (!type_same_layout(&longer->members[index], &shorter->members[index]))
            return index + 1 == shorter->count &&
                   is_longer_array(&longer->members[index], &shorter->members[index]);
    return longer->count > shorter->count;
}

uint64_t type_child_holding(const Type *type, uint64_t index) {
    if (!type->members)
        return index / type->element->scalars;
    uint64_t low = 0;
    for (uint64_t high = type->count; high - low > 1;) {
        uint64_t middle = (low + high) / 2;
        *(type->members[middle].first <= index ? &low : &high) = middle;
    }
    return low;
}

// Gives the position of the child that holds a scalar, and makes `index` relative to that child.
static uint64_t descend(const Type *type, uint64_t *index) {
    uint64_t child = type_child_holding(type, *index);
    *index -= type_child_first(type, child);
    return child;
}

Place type_place_nested(const Type *type, uint64_t index) {
    uint64_t base = 0;
    while (!type->dense && type->role != ROLE_SCALAR) {
        uint64_t child = descend(type, &index);
        base = type_child_base(type, base, child);
        type = type_child(type, child);
    }
    return (Place){type->leaf, base + type->offset + index * type->leaf.size};
}

void type_path(Text *text, const Type *type, uint64_t index) {
    while (type->role != ROLE_SCALAR) {
        uint64_t child = descend(type, &index);
        if (type->role == ROLE_STRUCT)
            text_printf(text, ".%s", type->members[child].name);
        else if (type->role == ROLE_VECTOR && child < 4)
            text_printf(text, ".%c", "xyzw"[child]);
        else
            text_printf(text, "[%" PRIu64 "]", child);
        type = type_child(type, child);
    }
}

uint64_t shape_product(const Shape *shape) {
    uint64_t product = 1;
    for (size_t axis = 0; axis < shape->rank; axis++)
        product = saturating_mul(product, shape->dims[axis]);
    return product;
}

const char *shape_text(Arena *arena, const Shape *shape) {
    Text *text = text_new(arena);
    for (size_t axis = 0; axis < shape->rank; axis++)
        text_printf(text, "%s%" PRIu64, axis ? ", " : "", shape->dims[axis]);
    return arena_printf(arena, "(%s%s)", text_string(text), shape->rank == 1 ? "," : "");
}

static Shape squeeze(const Shape *shape) {
    Shape squeezed = {0};
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            squeezed.dims[squeezed.rank++] = shape->dims[axis];
    return squeezed;
}

bool shape_same(const Shape *a, const Shape *b) {
    Shape p = squeeze(a);
    Shape q = squeeze(b);
    return memcmp(&p, &q, sizeof p) == 0;
}
