// `random`. The manual promises these exact numbers for ever: scalar k takes output k of SplitMix64.
#include "vkrun/data.h"
#include "vkrun/scalar.h"
#include "vkrun/thread.h"

__extension__ typedef unsigned __int128 Wide;

typedef struct {
    bool is_float;
    uint64_t seed;
    Integer lowest;
    Wide choices;
    double min, max;
    double floor, ceiling; // the outermost values of the type that lie in [min, max)
} Range;

typedef struct {
    const Receiver *receiver;
    Pattern pattern;
    Range *ranges;
} Drawing;

static const char *const setting_keys[] = {"seed", "min", "max", NULL};

static uint64_t splitmix64(uint64_t seed, uint64_t position) {
    uint64_t bits = seed + (position + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

static uint64_t fnv1a(const char *name) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)*name) * 0x100000001B3U;
    return hash;
}

static Number draw(const Range *range, uint64_t position) {
    uint64_t bits = splitmix64(range->seed, position);
    if (!range->is_float)
        return number_integer(range->lowest + (Integer)((bits * range->choices) >> 64));
    double value = range->min + (range->max - range->min) * ((double)(int64_t)(bits >> 11) * 0x1p-53);
    return number_real(MAX(range->floor, MIN(value, range->ceiling)));
}

static void draw_piece(void *context, uint64_t first, uint64_t count) {
    const Drawing *drawing = context;
    const Receiver *receiver = drawing->receiver;
    uint64_t slots = drawing->pattern.sample->scalars;
    uint64_t slot = pattern_slot(&drawing->pattern, first);
    Number values[VALUE_BLOCK];
    for (uint64_t end = first + count; first < end; first += VALUE_BLOCK) {
        uint64_t block = MIN(VALUE_BLOCK, end - first);
        for (uint64_t index = 0; index < block; index++) {
            values[index] = draw(&drawing->ranges[slot], first + index);
            slot = slot + 1 < slots ? slot + 1 : drawing->pattern.leading;
        }
        values_put(receiver->layout->type, receiver->bytes, first, block, values);
    }
}

static bool is_setting(const Type *type, const Json *json) {
    while (type->role == ROLE_ARRAY)
        type = type->element;
    if (json->kind != JSON_OBJECT || type->role != ROLE_STRUCT)
        return json->kind == JSON_OBJECT;
    JSON_EACH (member, json)
        if (word_index(setting_keys, member->key) < 0 ||
            (member->kind == JSON_OBJECT && type_member(type, member->key)))
            return false;
    return true;
}

static Number bound(const Drawing *drawing, const Json *json, Number otherwise, uint64_t slot) {
    const Type *sample = drawing->pattern.sample;
    Number value = json ? evaluate(json, SCALAR_F64, drawing->receiver->scope) : otherwise;
    uint64_t trial = 0;
    if (json &&
        (!isfinite(real_of(value)) || !leaf_store(type_place(sample, slot).leaf, value, (uint8_t *)&trial)))
        refuse_misfit(sample, slot, number_text(value, SCALAR_F64).text,
                      &(Blame){.name = drawing->receiver->layout->name, .span = json->span});
    return value;
}

static void set_float_range(Range *range, Leaf leaf, double min, double max) {
    Integer first = leaf_ordinal(leaf, number_real(min));
    Integer last = leaf_ordinal(leaf, number_real(max));
    if (first < last) {
        first += real_of(leaf_from_ordinal(leaf, first)) < min;
        last -= first < last && real_of(leaf_from_ordinal(leaf, last)) >= max;
    }
    range->is_float = true;
    range->min = min;
    range->max = max;
    range->floor = real_of(leaf_from_ordinal(leaf, first));
    range->ceiling = real_of(leaf_from_ordinal(leaf, last));
}

static void set_range(Drawing *drawing, uint64_t slot, const Json *setting, const Json *low,
                      const Json *high) {
    Range *range = &drawing->ranges[slot];
    Leaf leaf = type_place(drawing->pattern.sample, slot).leaf;
    Number min = bound(drawing, low, number_integer(0), slot);
    Number max = bound(drawing, high, number_integer(1), slot);
    if (number_compare(min, max) > 0 || isinf(real_of(max) - real_of(min)))
        refuse(setting->span, "there is no range from %s to %s", number_text(min, SCALAR_F64).text,
               number_text(max, SCALAR_F64).text);
    if (scalar_is_float(leaf.scalar)) {
        set_float_range(range, leaf, real_of(min), real_of(max));
        return;
    }
    Integer highest = 0;
    number_whole(min, &range->lowest);
    number_whole(max, &highest);
    range->choices = (Wide)(highest - range->lowest) + 1;
}

static uint64_t seed_of(const Json *seed, uint64_t otherwise, const Scope *scope) {
    return seed ? evaluate_whole(seed, "a seed", 0, UINT64_MAX, scope) : otherwise;
}

// Beside settings for members, there may be one seed for them all.
static const Json *common_seed(const Json *random) {
    return json_is(json_get(random, "seed"), JSON_OBJECT) ? NULL : json_get(random, "seed");
}

static bool is_not_seed(const Json *member, const void *random) {
    return member != common_seed(random);
}

const Json **random_settings(Arena *arena, const Pattern *pattern, const Json *random, const char *key) {
    return pattern_spread(arena, pattern, json_filter(arena, random, is_not_seed, random), is_setting, key);
}

void random_store(const Receiver *receiver, const Json *random) {
    Arena *arena = receiver->scratch;
    Drawing drawing = {receiver, pattern_of(arena, receiver->layout->type), NULL};
    const Pattern *pattern = &drawing.pattern;
    drawing.ranges = NEW_ARRAY(arena, Range, pattern->sample->scalars);
    uint64_t seed = seed_of(common_seed(random), fnv1a(receiver->layout->name), receiver->scope);
    const Json **settings = random_settings(arena, pattern, random, NULL);
    const Json **lows = random_settings(arena, pattern, random, "min");
    const Json **highs = random_settings(arena, pattern, random, "max");
    for (uint64_t slot = 0; slot < pattern->sample->scalars; slot++) {
        const Json *setting = settings[slot];
        if (!setting)
            continue;
        json_check_keys(setting, "\"random\"", KEY_LISTS(setting_keys));
        drawing.ranges[slot].seed = seed_of(json_get(setting, "seed"), seed, receiver->scope);
        set_range(&drawing, slot, setting, lows[slot], highs[slot]);
    }
    parallel_for(receiver->layout->type->scalars, VALUE_GRAIN, draw_piece, &drawing);
}
