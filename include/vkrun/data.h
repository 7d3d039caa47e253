// Values that are written in a job: `data`, `fill` and `random`. A receiver belongs to the thread that made
// it.
#pragma once

#include "vkrun/expr.h"
#include "vkrun/layout.h"

// Where a source's values go.
typedef struct {
    Arena *scratch;
    const Layout *layout;
    const Scope *scope;
    uint8_t *bytes, *given; // for data, the first may be null too
} Receiver;

// Whether `data` tells the length of the tail; also sets the axes that its nesting tells.
bool data_measure(Arena *arena, const Json *data, const Layout *layout, uint64_t *count, Shape *shape);
void data_store(const Receiver *receiver, const Json *data);
// The value for a block's only member, whether or not it is given by name.
const Json *data_unwrap(const Type *type, const Json *data);
// The struct's member that a key names; refuses any other key.
const Type *data_member(Arena *arena, const Type *type, const Json *value);
void fill_store(const Receiver *receiver, const Json *fill);
void random_store(const Receiver *receiver, const Json *random);

// Calls `found` with each string that stands where the type has an address.
void find_references(const Type *type, const Json *value,
                     void (*found)(void *, const Json *, const Type *target), void *context);

// A setting for each scalar of a type in which the tail has one element: what member-by-member sources give.
typedef struct {
    const Type *sample; // that type
    uint64_t leading;   // scalars before the tail
    uint64_t each;      // scalars of one element
} Pattern;
Pattern pattern_of(Arena *arena, const Type *type);
// Hands each part of `value` to the scalars that it stands for; those left out stay null. An object for
// which `is_setting` holds is a setting itself, not a list of members; with a `key`, that part of it is
// spread on.
const Json **pattern_spread(Arena *arena, const Pattern *pattern, const Json *value,
                            bool (*is_setting)(const Type *, const Json *), const char *key);
const Json **random_settings(Arena *arena, const Pattern *pattern, const Json *random, const char *key);
static inline uint64_t pattern_slot(const Pattern *pattern, uint64_t index) {
    return index < pattern->leading ? index : pattern->leading + (index - pattern->leading) % pattern->each;
}
