// Reading a resource in a formula: x[k], a[row, k] and bodies[k].pos.x.
#include "formula.h"
#include "vkrun/scalar.h"

#include <inttypes.h>

uint64_t selector_child(Arena *arena, const Selector *selector, const Type *type) {
    const char *name = selector->member;
    int component =
        type->role == ROLE_VECTOR ? word_index(WORDS("x", "y", "z", "w", "r", "g", "b", "a"), name) : -1;
    if (component >= 0 && (uint64_t)component % 4 < type->count)
        return (uint64_t)component % 4;
    Suggestion suggestion = {.word = name};
    for (uint64_t index = 0; type->role == ROLE_STRUCT && index < type->count; index++) {
        if (same_string(type->members[index].name, name))
            return index;
        suggest(&suggestion, type->members[index].name);
    }
    refuse(selector->span, "%s has no member \"%s\"%s", type_text(arena, type), name,
           suggestion_phrase(&suggestion));
}

static void add_subscript(Binder *binder, Term *term, Load *load, const Selector *selector,
                          Subscript subscript) {
    Term index = bind_node(binder, selector->index->root);
    if (load->subscripts.count)
        term->scattered |= load->subscripts.items[load->subscripts.count - 1].index->variables;
    subscript.index = adopt(binder, term, &index);
    *APPEND(binder->arena, load->subscripts) = subscript;
}

const Type *path_type(Arena *arena, const Layout *layout, const Reference *path) {
    const Selector *selectors = path->selectors.items;
    bool follows_shape =
        layout->shape.rank > 1 && path->selectors.count > 1 && selectors[0].index && selectors[1].index &&
        (selectors[1].follows_comma || layout->is_image || layout->type->element->role == ROLE_SCALAR);
    return follows_shape ? type_shaped(arena, layout->type, &layout->shape) : layout->type;
}

static const Type *walk_selectors(Binder *binder, Term *term, Load *load, const Type *type) {
    const char *name = load->reference->name;
    EACH (selector, load->reference->selectors) {
        if (!selector->index) {
            uint64_t child = selector_child(binder->arena, selector, type);
            load->start +=
                load->counts_scalars ? type_child_first(type, child) : type_child_base(type, 0, child);
            type = type_child(type, child);
            continue;
        }
        if (type->role == ROLE_SCALAR || type->role == ROLE_STRUCT)
            refuse(selector->span, "this is one index too many for \"%s\": %s takes none%s", name,
                   type_text(binder->arena, type),
                   type->role == ROLE_SCALAR ? "; a \"shape\" gives a buffer more axes" : "");
        const Type *child = type_child(type, 0);
        load->start += load->counts_scalars ? 0 : type->offset;
        add_subscript(
            binder, term, load, selector,
            (Subscript){NULL, type->count, (double)(load->counts_scalars ? child->scalars : type->stride)});
        type = child;
    }
    if (type->role != ROLE_SCALAR)
        refuse(term->span, "this part of \"%s\" is %s, not one number; add an index or a member", name,
               type_text(binder->arena, type));
    load->start += load->counts_scalars ? 0 : type->offset;
    return type;
}

static void set_domain(Term *term, const Load *load) {
    bool is_small = !scalar_is_float(load->leaf.scalar) && load->leaf.size <= sizeof(uint32_t);
    term->domain = is_small ? DOMAIN_SMALL_INTEGER : DOMAIN_ANY;
    if (scalar_is_float(load->leaf.scalar))
        term->domain = DOMAIN_FLOAT;
    if (load->counts_scalars)
        term->domain = type_has_only_floats(load->type) ? DOMAIN_FLOAT : DOMAIN_ANY;
    term->high = is_small ? ldexp(1, 8 * load->leaf.size) : 0;
    term->low = scalar_is_signed(load->leaf.scalar) ? -term->high : 0;
}

Term bind_load(Binder *binder, const Reference *reference) {
    Query query = {.ask = ASK_CONTENTS, .name = reference->name, .span = reference->span};
    Answer answer = ask_or_refuse(binder, query);
    const Type *type = answer.layout->type;
    const Selector *first = reference->selectors.items;
    if (first->member && type->role != ROLE_STRUCT && type->role != ROLE_VECTOR)
        refuse(reference->span, "a resource has no property \"%s\"%s", first->member,
               suggestion_among(&(Suggestion){.word = first->member}, resource_property_names));
    Term term = {.kind = TERM_LOAD, .span = reference->span, .cost = 1};
    Load *load = NEW(binder->arena, Load);
    *load = (Load){.reference = reference, .type = type, .bytes = answer.bytes, .leaf = type->leaf};
    if (reference->selectors.count == 1 && first->index) {
        load->counts_scalars = !type->dense;
        load->start = type->dense ? type->offset : 0;
        add_subscript(binder, &term, load, first,
                      (Subscript){NULL, type->scalars, type->dense ? type->leaf.size : 1});
    } else {
        // The channels of such a texel lie at no stride.
        load->counts_scalars = type_element(type)->role == ROLE_VECTOR && type_element(type)->members;
        load->leaf =
            walk_selectors(binder, &term, load, path_type(binder->arena, answer.layout, reference))->leaf;
    }
    set_domain(&term, load);
    term.load = load;
    return term;
}

static __attribute__((noinline)) _Noreturn void refuse_index(const Term *term, const Subscript *subscript,
                                                             const Lanes *lanes, size_t lane) {
    const Load *load = term->load;
    const char *name = load->reference->name;
    Block block;
    Lanes one = lanes_picked(lanes, (uint8_t[]){(uint8_t)lane}, 1);
    evaluate_term(subscript->index, &one, AS_NUMBERS, &block);
    NumberText index = number_text(block.numbers[0], SCALAR_F64);
    uint64_t i = (uint64_t)lane_variable(lanes, VARIABLE_I, lane);
    if (load->reference->selectors.count == 1)
        refuse(term->span,
               "there is no %s[%s], which is read when i is %" PRIu64 ": %s has %" PRIu64 " scalars", name,
               index.text, i, name, subscript->length);
    refuse(term->span,
           "index %td of %s is %s when i is %" PRIu64 ", which is out of range: there are %" PRIu64
           " along that axis",
           subscript - load->subscripts.items + 1, name, index.text, i, subscript->length);
}

static void check_indices(const Term *term, const Subscript *subscript, const Lanes *lanes,
                          const double *indices) {
    const Term *index = subscript->index;
    double length = (double)subscript->length;
    bool is_whole = index->domain == DOMAIN_SMALL_INTEGER;
    if (is_whole && index->low >= 0 && index->high < length)
        return;
    for (size_t lane = 0; lane < lanes->count; lane++)
        if (!(indices[lane] >= 0 && indices[lane] < length) ||
            (!is_whole && indices[lane] != (double)(int64_t)indices[lane]))
            refuse_index(term, subscript, lanes, lane);
}

// Each lane's place is the result plus its entry of `places`.
static uint64_t find_places(const Term *term, const Lanes *lanes, double *places) {
    uint64_t start = term->load->start;
    size_t count = lanes->count;
    memset(places, 0, count * sizeof *places);
    EACH (subscript, term->load->subscripts) {
        Block indices;
        Lanes needed = *lanes;
        needed.count = subscript->index->variables & lanes->varying ? count : 1;
        evaluate_term(subscript->index, &needed, AS_DOUBLES, &indices);
        check_indices(term, subscript, &needed, indices.doubles);
        double stride = subscript->stride;
        if (needed.count == 1)
            start += (uint64_t)(int64_t)(indices.doubles[0] * stride);
        else
            for (size_t lane = 0; lane < count; lane++)
                places[lane] += indices.doubles[lane] * stride;
    }
    return start;
}

static void load_scalars(const Load *load, uint64_t start, const double *places, size_t count,
                         Number *numbers) {
    bool consecutive = true;
    for (size_t lane = 0; lane < count; lane++)
        consecutive &= places[lane] == places[0] + (int)lane;
    if (consecutive)
        values_get(load->type, load->bytes, start + (uint64_t)places[0], count, numbers);
    for (size_t lane = 0; !consecutive && lane < count; lane++) {
        Place place = type_place(load->type, start + (uint64_t)places[lane]);
        numbers[lane] = leaf_load(place.leaf, load->bytes + place.offset);
    }
}

static void load_leaves(Leaf leaf, const uint8_t *start, const double *places, size_t count,
                        Number *numbers) {
    if (!leaf_is_plain(leaf)) {
        for (size_t lane = 0; lane < count; lane++)
            numbers[lane] = leaf_load(leaf, start + (int64_t)places[lane]);
        return;
    }
#define LOAD(scalar)                                                                                         \
    for (size_t lane = 0; lane < count; lane++)                                                              \
    numbers[lane] = scalar_load(scalar, start + (int64_t)places[lane])
    WITH_CONSTANT_SCALAR(leaf.scalar, LOAD)
#undef LOAD
}

void evaluate_load(const Term *term, const Lanes *lanes, Form form, Block *values) {
    const Load *load = term->load;
    size_t count = lanes->count;
    double places[FORMULA_LANES];
    uint64_t start = find_places(term, lanes, places);
    if (form == AS_DOUBLES && !load->counts_scalars && load->leaf.scalar == SCALAR_F32 &&
        leaf_is_plain(load->leaf)) {
        const uint8_t *bytes = load->bytes + start;
        for (size_t lane = 0; lane < count; lane++) {
            float value = 0;
            memcpy(&value, bytes + (int64_t)places[lane], sizeof value);
            values->doubles[lane] = value;
        }
        return;
    }
    if (load->counts_scalars)
        load_scalars(load, start, places, count, values->numbers);
    else
        load_leaves(load->leaf, load->bytes + start, places, count, values->numbers);
    for (size_t lane = 0; form == AS_DOUBLES && lane < count; lane++)
        values->doubles[lane] = real_of(values->numbers[lane]);
}

uint64_t selected_child(Arena *arena, const Selector *selector, const Type *type, const Scope *scope) {
    if (selector->member)
        return selector_child(arena, selector, type);
    if (type->role == ROLE_SCALAR || type->role == ROLE_STRUCT || !type->count)
        refuse(selector->span, "in this path, %s takes no index", type_text(arena, type));
    return expr_whole(selector->index, "this index", 0, type->count - 1, scope);
}
