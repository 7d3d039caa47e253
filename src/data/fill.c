// `fill`, and the member-by-member patterns that it shares with `random`.
#include "vkrun/data.h"
#include "vkrun/thread.h"

#include <inttypes.h>

enum { PLAIN_COST = 8, FEWEST_PIECES = 16, CHANNELS_TOGETHER = 12 };

Pattern pattern_of(Arena *arena, const Type *type) {
    const Type *tail = type_tail(type);
    if (!tail)
        return (Pattern){type, 0, type->scalars};
    return (Pattern){type_with_count(arena, type, 1), tail == type ? 0 : tail->first, tail->element->scalars};
}

typedef struct {
    Arena *arena;
    const Type *tail;
    const Json **slots;
    bool (*is_setting)(const Type *, const Json *);
    const char *key;
} Spread;

static void spread_over(const Spread *spread, const Type *type, uint64_t first, const Json *value) {
    if (type == spread->tail)
        type = type->element;
    bool is_setting = spread->is_setting && spread->is_setting(type, value);
    if (is_setting && spread->key) {
        if (json_get(value, spread->key))
            spread_over(&(Spread){spread->arena, spread->tail, spread->slots, NULL, NULL}, type, first,
                        json_get(value, spread->key));
    } else if (value->kind < JSON_ARRAY || is_setting) {
        for (uint64_t index = 0; index < type->scalars; index++)
            spread->slots[first + index] = value;
    } else if (value->kind == JSON_OBJECT && type->role == ROLE_STRUCT) {
        if (json_get(value, "*"))
            spread_over(spread, type, first, json_get(value, "*"));
        JSON_EACH (part, value) {
            const Type *member = same_string(part->key, "*") ? NULL : data_member(spread->arena, type, part);
            if (member)
                spread_over(spread, member, first + member->first, part);
        }
    } else if (value->kind == JSON_OBJECT && type->role == ROLE_ARRAY) {
        for (uint64_t index = 0; index < type->count; index++)
            spread_over(spread, type->element, first + type_child_first(type, index), value);
    } else if (value->kind == JSON_ARRAY && type->role != ROLE_SCALAR && value->count == type->count) {
        for (uint64_t index = 0; index < type->count; index++)
            spread_over(spread, type_child(type, index), first + type_child_first(type, index),
                        json_at(value, index));
    } else if (type->role == ROLE_SCALAR) {
        refuse(value->span, "this stands for one %s, so it cannot be %s; a list of values is \"data\"",
               type_text(spread->arena, type), json_kind_name(value->kind));
    } else {
        refuse(value->span, "this stands for one %s, which takes one value for all or a list of %" PRIu64,
               type_text(spread->arena, type), type->count);
    }
}

const Json **pattern_spread(Arena *arena, const Pattern *pattern, const Json *value,
                            bool (*is_setting)(const Type *, const Json *), const char *key) {
    Spread spread = {arena, type_tail(pattern->sample),
                     NEW_ARRAY(arena, const Json *, pattern->sample->scalars), is_setting, key};
    if (value)
        spread_over(&spread, pattern->sample, 0,
                    value->kind == JSON_OBJECT ? data_unwrap(pattern->sample, value) : value);
    return spread.slots;
}

typedef struct {
    const Receiver *receiver;
    Blame blame;
    Pattern pattern;
    const Formula **formulas; // for each slot, or just one
} Filling;

static void fill_scalars(void *context, uint64_t first, uint64_t count) {
    const Filling *filling = context;
    const Formula *formula = filling->formulas[0];
    const Layout *layout = filling->receiver->layout;
    uint64_t skipped = layout->first_element * type_element(layout->type)->scalars;
    Number values[VALUE_BLOCK];
    for (uint64_t done = 0; done < count; done += VALUE_BLOCK) {
        uint64_t block = MIN(VALUE_BLOCK, count - done);
        if (done == 0 || !formula_is_constant(formula))
            formula_evaluate(formula, skipped + first + done, block, values);
        values_store(layout->type, filling->receiver->bytes, first + done, block, values, &filling->blame);
    }
}

// Fills one slot of `count` elements. Before the tail there is no element, and `i` is the scalar's index.
static void fill_slot(const Filling *filling, uint64_t slot, uint64_t first, uint64_t count) {
    const Type *type = filling->receiver->layout->type;
    uint64_t each = filling->pattern.each;
    uint64_t stride = type_tail(type) ? type_tail(type)->stride : 0;
    Number values[VALUE_BLOCK];
    formula_evaluate(filling->formulas[slot],
                     slot < filling->pattern.leading ? slot
                                                     : filling->receiver->layout->first_element + first,
                     count, values);
    Place place = type_place(type, slot);
    Type scalar = {.leaf = place.leaf, .dense = !place.leaf.bits, .scalars = 1};
    Type column = {.role = ROLE_ARRAY,
                   .offset = place.offset + first * stride,
                   .count = count,
                   .stride = stride,
                   .element = &scalar};
    uint64_t misfit = values_put(&column, filling->receiver->bytes, 0, count, values);
    if (misfit < count)
        refuse_misfit(type, slot + (first + misfit) * each, number_text(values[misfit], SCALAR_F64).text,
                      &filling->blame);
}

static void fill_elements(void *context, uint64_t first, uint64_t count) {
    const Filling *filling = context;
    for (uint64_t done = 0; done < count; done += VALUE_BLOCK)
        for (uint64_t slot = filling->pattern.leading; slot < filling->pattern.sample->scalars; slot++)
            if (filling->formulas[slot])
                fill_slot(filling, slot, first + done, MIN(VALUE_BLOCK, count - done));
}

// Enough values to be worth a thread. With a multiple of 12, the channels of a packed texel stay together.
static uint64_t grain_for(uint64_t cost, uint64_t count) {
    uint64_t grain = (uint64_t)VALUE_GRAIN * PLAIN_COST / MAX(cost, PLAIN_COST);
    return round_up(MAX(MAX(grain, 1), MIN(count / FEWEST_PIECES, VALUE_BLOCK)), CHANNELS_TOGETHER);
}

static void fill_by_member(Filling *filling, const Json *fill) {
    const Receiver *receiver = filling->receiver;
    const Type *type = receiver->layout->type;
    filling->pattern = pattern_of(receiver->scratch, type);
    const Json **slots = pattern_spread(receiver->scratch, &filling->pattern, fill, NULL, NULL);
    filling->formulas = NEW_ARRAY(receiver->scratch, const Formula *, filling->pattern.sample->scalars);
    IndexRange range = {MAX(receiver->layout->first_element + type_count(type), filling->pattern.leading),
                        filling->pattern.each};
    uint64_t cost = 0;
    for (uint64_t slot = 0; slot < filling->pattern.sample->scalars; slot++) {
        if (slots[slot])
            filling->formulas[slot] = formula_bind(
                receiver->scratch, slots[slot], type_place(type, slot).leaf.scalar, range, receiver->scope);
        cost = saturating_add(cost, slots[slot] ? MAX(formula_cost(filling->formulas[slot]), PLAIN_COST) : 0);
        if (slots[slot] && slot < filling->pattern.leading)
            fill_slot(filling, slot, 0, 1);
    }
    parallel_for(type_count(type), grain_for(cost, type_count(type)), fill_elements, filling);
}

void fill_store(const Receiver *receiver, const Json *fill) {
    const Type *type = receiver->layout->type;
    Filling filling = {.receiver = receiver, .blame = {.name = receiver->layout->name, .span = fill->span}};
    if (fill->kind >= JSON_ARRAY) {
        fill_by_member(&filling, fill);
        return;
    }
    IndexRange range = {receiver->layout->first_element * type_element(type)->scalars + type->scalars, 1};
    const Formula *formula = formula_bind(
        receiver->scratch, fill, type->has_struct ? SCALAR_F64 : type->leaf.scalar, range, receiver->scope);
    filling.formulas = &formula;
    parallel_for(type->scalars, grain_for(formula_cost(formula), type->scalars), fill_scalars, &filling);
}
