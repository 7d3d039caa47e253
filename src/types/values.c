// The one walk over a type, and moving scalars in bulk along it.
#include "vkrun/scalar.h"
#include "vkrun/thread.h"

enum { SMALL_ELEMENT = 64, FEW_ELEMENTS = 4 };

// Evenly spaced scalars of one kind, and their evenly spaced positions among the values.
typedef struct {
    Place place;
    uint64_t stride, count;
    uint64_t position, step;
} Run;

typedef struct Walk {
    void (*visit)(struct Walk *, const Run *);
    uint8_t *bytes;
    void *values; // Numbers, or floats
    uint64_t misfit;
} Walk;

static void walk_range(Walk *walk, const Type *type, uint64_t base, uint64_t from, uint64_t to,
                       uint64_t position);

static void walk_children(Walk *walk, const Type *type, uint64_t base, uint64_t from, uint64_t to,
                          uint64_t position) {
    for (uint64_t index = type_child_holding(type, from); index < type->count && from < to; index++) {
        const Type *child = type_child(type, index);
        uint64_t first = type_child_first(type, index);
        uint64_t end = MIN(to, first + child->scalars);
        if (end <= from)
            continue;
        walk_range(walk, child, type_child_base(type, base, index), from - first, end - first, position);
        position += end - from;
        from = end;
    }
}

// Small elements are visited one member at a time, across the array, which makes long runs of them too.
static void walk_range(Walk *walk, const Type *type, uint64_t base, uint64_t from, uint64_t to,
                       uint64_t position) {
    if (type->dense || type->role == ROLE_SCALAR) {
        Place place = {type->leaf, base + type->offset + from * type->leaf.size};
        walk->visit(walk, &(Run){place, type->leaf.size, to - from, position, 1});
        return;
    }
    uint64_t each = type->members ? UINT64_MAX : type->element->scalars;
    if (each > SMALL_ELEMENT || to - from < FEW_ELEMENTS * each) {
        walk_children(walk, type, base, from, to, position);
        return;
    }
    for (uint64_t first = from; first < from + each; first++) {
        Place place = type_place(type->element, first % each);
        place.offset += type_child_base(type, base, first / each);
        walk->visit(walk,
                    &(Run){place, type->stride, ceil_div(to - first, each), position + first - from, each});
    }
}

ALWAYS_INLINE void get_plain(Scalar scalar, const uint8_t *place, Run run, Number *value) {
    for (; run.count--; place += run.stride, value += run.step)
        *value = scalar_load(scalar, place);
}

static void get_run(Walk *walk, const Run *run) {
    const uint8_t *place = walk->bytes + run->place.offset;
    Number *values = (Number *)walk->values + run->position;
    if (!leaf_is_plain(run->place.leaf)) {
        for (uint64_t index = 0; index < run->count; index++)
            values[index * run->step] = leaf_load(run->place.leaf, place + index * run->stride);
        return;
    }
#define GET(scalar) get_plain(scalar, place, *run, values)
    WITH_CONSTANT_SCALAR(run->place.leaf.scalar, GET)
}

// Gives the number of values that were stored.
ALWAYS_INLINE uint64_t put_plain(Scalar scalar, uint8_t *place, Run run, const Number *value) {
    uint64_t index = 0;
    for (; index < run.count && scalar_store(scalar, *value, place); index++, place += run.stride)
        value += run.step;
    return index;
}

static void put_run(Walk *walk, const Run *run) {
    uint8_t *place = walk->bytes + run->place.offset;
    const Number *values = (const Number *)walk->values + run->position;
    uint64_t stored = 0;
    if (leaf_is_plain(run->place.leaf)) {
#define PUT(scalar) stored = put_plain(scalar, place, *run, values)
        WITH_CONSTANT_SCALAR(run->place.leaf.scalar, PUT)
    } else {
        while (stored < run->count &&
               leaf_store(run->place.leaf, values[stored * run->step], place + stored * run->stride))
            stored++;
    }
    if (stored < run->count)
        walk->misfit = MIN(walk->misfit, run->position + stored * run->step);
}

void values_get(const Type *type, const uint8_t *bytes, uint64_t first, uint64_t count, Number *values) {
    walk_range(&(Walk){get_run, (uint8_t *)bytes, values, count}, type, 0, first, first + count, 0);
}

static void gather_run(Walk *walk, const Run *run) {
    for (uint64_t index = 0; index < run->count; index++)
        memcpy((float *)walk->values + run->position + index * run->step,
               walk->bytes + run->place.offset + index * run->stride, sizeof(float));
}

const uint8_t *values_gather_floats(const Type *type, const uint8_t *bytes, uint64_t first, uint64_t count,
                                    float *floats) {
    walk_range(&(Walk){gather_run, (uint8_t *)bytes, floats, count}, type, 0, first, first + count, 0);
    return (const uint8_t *)floats;
}

static uint64_t put_shared_exponents(const Type *type, uint8_t *bytes, uint64_t first, uint64_t count,
                                     const Number *values) {
    for (uint64_t index = 0; index < count; index += 3) {
        double channels[] = {real_of(values[index]), real_of(values[index + 1]), real_of(values[index + 2])};
        unsigned stored = shared_exponent_store(channels, bytes + type_place(type, first + index).offset);
        if (stored < 3)
            return index + stored;
    }
    return count;
}

uint64_t values_put(const Type *type, uint8_t *bytes, uint64_t first, uint64_t count, const Number *values) {
    if (type->leaf.shared_exponent && type->scalars % 3 == 0 && type->scalars && first % 3 == 0 &&
        count % 3 == 0)
        return put_shared_exponents(type, bytes, first, count, values);
    Walk walk = {put_run, bytes, (Number *)values, count};
    walk_range(&walk, type, 0, first, first + count, 0);
    return walk.misfit;
}

void refuse_misfit(const Type *type, uint64_t index, const char *value, const Blame *blame) {
    // This runs on any thread, so it cannot borrow an arena.
    Arena *arena = arena_new(NULL);
    Text *path = text_new(arena);
    text_add(path, blame->name);
    type_path(path, type, index);
    Failure failure;
    failure_set(&failure, STATUS_INPUT, blame->span, "%s%s%s for %s %s", blame->origin ? blame->origin : "",
                blame->origin ? ": " : "", value, text_string(path) + (*path->data == '.'),
                leaf_misfit(arena, type_place(type, index).leaf));
    arena_free(arena);
    fail_again(&failure);
}

void values_store(const Type *type, uint8_t *bytes, uint64_t first, uint64_t count, const Number *values,
                  const Blame *blame) {
    uint64_t misfit = values_put(type, bytes, first, count, values);
    if (misfit < count)
        refuse_misfit(type, first + misfit, number_text(values[misfit], SCALAR_F64).text, blame);
}

typedef struct {
    const Type *to, *from;
    uint8_t *into;
    const uint8_t *bytes;
    const Blame *blame;
} Conversion;

static void convert_piece(void *context, uint64_t first, uint64_t count) {
    const Conversion *conversion = context;
    Number values[VALUE_BLOCK] = {0};
    for (uint64_t end = first + count; first < end; first += VALUE_BLOCK) {
        uint64_t block = MIN(VALUE_BLOCK, end - first);
        values_get(conversion->from, conversion->bytes, first, block, values);
        values_store(conversion->to, conversion->into, first, block, values, conversion->blame);
    }
}

void values_convert(const Type *to, uint8_t *into, const Type *from, const uint8_t *bytes,
                    const Blame *blame) {
    parallel_for(to->scalars, VALUE_GRAIN, convert_piece, &(Conversion){to, from, into, bytes, blame});
}
