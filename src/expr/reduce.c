// sum, product, maximum and minimum. The turns are always combined in their order, so a result does not
// depend on how lanes or threads share the work.
#include "formula.h"

#include <math.h>

// With fewer lanes or turns than this, the other of the two fills the lanes.
enum { FEW = 16 };
// Where a key has the variable of an outer reduction, the results that are wanted again are the recent ones.
#define RECENT_RESULTS ((uint64_t)1 << 18)
#define MOST_TURNS 0x1p48

static void check_new_name(const Binder *binder, const Reference *variable) {
    bool is_taken = same_string(variable->name, "i") ||
                    scope_ask(binder->scope, &(Query){.ask = ASK_TEXT, .name = variable->name}, &(Answer){0});
    for (int outer = FIRST_REDUCED; outer < FIRST_REDUCED + binder->reductions; outer++)
        is_taken |= same_string(binder->names[outer], variable->name);
    if (is_taken)
        refuse(variable->span, "\"%s\" cannot count the turns here: the name already has a meaning",
               variable->name);
    if (FIRST_REDUCED + binder->reductions == VARIABLES)
        refuse(variable->span, "reductions are nested deeper than the limit of %d",
               VARIABLES - FIRST_REDUCED);
}

// Null if each result is needed only once.
static Cache *cache_for(const Binder *binder, const Term *term) {
    Variables around = ((1U << binder->reductions) - 1) << FIRST_REDUCED;
    Cache cache = {0};
    uint64_t keys = 1;
    uint64_t positions = 1;
    for (int variable = VARIABLES; variable-- > 0;) {
        if (!(term->variables >> variable & 1))
            continue;
        cache.strides[variable] = keys;
        keys = saturating_mul(keys, MAX(binder->lengths[variable], 1));
        positions = saturating_mul(positions, variable < FIRST_REDUCED ? binder->lengths[variable] : 1);
    }
    if (keys > INT64_MAX || (!(around & ~term->variables) && positions >= binder->range.end))
        return NULL;
    bool is_by_axes = !(term->variables & (around | 1U << VARIABLE_I));
    cache.size = is_by_axes ? keys : MIN(keys, RECENT_RESULTS);
    cache.entries = NEW_ARRAY(binder->arena, CacheEntry, cache.size);
    return arena_copy(binder->arena, &cache, sizeof cache);
}

static Domain domain_of_reduction(Term *term, const Reduction *reduction, double turns) {
    const Term *body = term->operands[1];
    if (body->domain != DOMAIN_SMALL_INTEGER)
        return body->domain;
    term->low = MIN(0, body->low * turns);
    term->high = MAX(0, body->high * turns);
    return reduction->start == 0 && MAX(-term->low, term->high) < SMALL_INTEGER_LIMIT ? DOMAIN_SMALL_INTEGER
                                                                                      : DOMAIN_ANY;
}

Term bind_reduction(Binder *binder, const Node *node) {
    const Reduction *reduction = node->reduction;
    const Operation *binary = operation_named(binary_operators, reduction->operation, 2);
    check_new_name(binder, node->variable);
    Term term = {.kind = TERM_REDUCTION,
                 .variable = FIRST_REDUCED + binder->reductions,
                 .span = node->span,
                 .value = isinf(reduction->start) ? number_real(reduction->start)
                                                  : number_integer((int)reduction->start),
                 .operation = binary ? binary : operation_named(functions, reduction->operation, 2)};
    Term count = bind_node(binder, node->operands[0]);
    bool is_bounded = count.kind == TERM_CONSTANT || count.domain == DOMAIN_SMALL_INTEGER;
    double turns = is_bounded ? fmin(fmax(count.high, 0), MOST_TURNS) : MOST_TURNS;
    binder->names[term.variable] = node->variable->name;
    binder->lengths[term.variable] = (uint64_t)turns;
    binder->reductions++;
    Term body = bind_node(binder, node->operands[1]);
    binder->reductions--;
    body.cost = saturating_mul(saturating_add(body.cost, 1), (uint64_t)turns);
    term.operands[0] = adopt(binder, &term, &count);
    term.operands[1] = adopt(binder, &term, &body);
    term.variables &= ~(1U << term.variable);
    term.scattered &= ~(1U << term.variable);
    term.domain = domain_of_reduction(&term, reduction, turns);
    term.cache = cache_for(binder, &term);
    term.cost = term.cache ? ceil_div(term.cost, MAX(binder->range.end / term.cache->size, 1)) : term.cost;
    return term;
}

static uint64_t turns_of(const Term *term, double count) {
    if (!(count >= 0 && count <= MOST_TURNS) || count != floor(count))
        refuse(term->span, "the count of a reduction must be a whole number from 0, not %s",
               number_text(number_real(count), SCALAR_F64).text);
    return (uint64_t)count;
}

static void put(const Term *term, Block *values, size_t lane, Number value) {
    if (form_of(term) == AS_DOUBLES)
        values->doubles[lane] = real_of(value);
    else
        values->numbers[lane] = value;
}

// Every lane takes one turn at a time.
static void reduce_together(const Term *term, const Lanes *lanes, uint64_t turns, Block *results) {
    double turn = 0;
    lanes->values[term->variable] = &turn;
    Lanes inner = {lanes->count, lanes->chosen, lanes->varying & ~(1U << term->variable), lanes->values};
    for (size_t lane = 0; lane < lanes->count; lane++)
        put(term, results, lane, term->value);
    for (uint64_t done = 0; done < turns; done++) {
        Block values;
        turn = (double)(int64_t)done;
        evaluate_term(term->operands[1], &inner, form_of(term), &values);
        if (form_of(term) == AS_DOUBLES)
            term->operation->apply_to_doubles(results->doubles, values.doubles, NULL, lanes->count);
        else
            term->operation->apply(results->numbers, values.numbers, NULL, lanes->count, term->span);
    }
    lanes->values[term->variable] = NULL;
}

static Number combine(const Term *term, Number result, const Block *values, size_t count) {
    if (form_of(term) == AS_NUMBERS) {
        for (size_t index = 0; index < count; index++)
            term->operation->apply(&result, &values->numbers[index], NULL, 1, term->span);
        return result;
    }
    double total = real_of(result);
    if (*term->operation->name == '+') {
        for (size_t index = 0; index < count; index++)
            total += values->doubles[index];
        return number_real(total);
    }
    double other = total;
    for (size_t index = 0; index < count; index++)
        term->operation->apply_to_doubles(&other, &values->doubles[index], NULL, 1);
    return number_real(other);
}

// One lane takes many turns at a time.
static Number reduce_alone(const Term *term, const Lanes *lanes, size_t lane, uint64_t turns) {
    double outer[VARIABLES];
    double indices[FORMULA_LANES];
    const double *pointers[VARIABLES] = {0};
    for (Variables left = term->variables | (lanes->values[VARIABLE_I] ? 1U : 0); left; left &= left - 1) {
        int variable = __builtin_ctz(left);
        outer[variable] = lane_variable(lanes, variable, lane);
        pointers[variable] = &outer[variable];
    }
    pointers[term->variable] = indices;
    Number result = term->value;
    for (uint64_t done = 0; done < turns; done += FORMULA_LANES) {
        Lanes inner = {MIN(FORMULA_LANES, turns - done), NULL, 1U << term->variable, pointers};
        for (int index = 0; index < (int)inner.count; index++)
            indices[index] = (double)(int64_t)done + index;
        Block values;
        evaluate_term(term->operands[1], &inner, form_of(term), &values);
        result = combine(term, result, &values, inner.count);
    }
    return result;
}

static void reduce(const Term *term, const Lanes *lanes, Block *results) {
    Block counts;
    evaluate_term(term->operands[0], lanes, AS_DOUBLES, &counts);
    uint64_t turns = turns_of(term, counts.doubles[0]);
    Variables scattered = term->operands[1]->scattered;
    bool reads_rows = scattered & lanes->varying && !(scattered >> term->variable & 1);
    bool goes_alone = lanes->count < FEW ? turns > lanes->count : turns >= FEW && reads_rows;
    if (!goes_alone && !(term->operands[0]->variables & lanes->varying)) {
        reduce_together(term, lanes, turns, results);
        return;
    }
    for (size_t lane = 0; lane < lanes->count; lane++)
        put(term, results, lane, reduce_alone(term, lanes, lane, turns_of(term, counts.doubles[lane])));
}

static uint64_t key_of(const Term *term, const Lanes *lanes, size_t lane) {
    uint64_t key = 0;
    for (Variables left = term->variables; left; left &= left - 1) {
        int variable = __builtin_ctz(left);
        key += (uint64_t)(int64_t)lane_variable(lanes, variable, lane) * term->cache->strides[variable];
    }
    return key;
}

static CacheEntry *entry_for(const Cache *cache, uint64_t key) {
    return &cache->entries[key < cache->size ? key : key % RECENT_RESULTS];
}

static bool recall(const Cache *cache, uint64_t key, Number *value) {
    CacheEntry *entry = entry_for(cache, key);
    uint64_t version = entry->version;
    bool is_there = version && version % 2 == 0 && entry->key == key;
    *value = (Number){entry->bits, (int64_t)entry->high};
    return is_there && entry->version == version;
}

static void remember(const Cache *cache, uint64_t key, Number value) {
    CacheEntry *entry = entry_for(cache, key);
    uint64_t version = entry->version;
    if (version % 2 || !atomic_compare_exchange_strong(&entry->version, &version, version + 1))
        return;
    atomic_store_explicit(&entry->key, key, memory_order_release);
    atomic_store_explicit(&entry->bits, value.bits, memory_order_release);
    atomic_store_explicit(&entry->high, (uint64_t)value.high, memory_order_release);
    atomic_store_explicit(&entry->version, version + 2, memory_order_release);
}

void evaluate_reduction(const Term *term, const Lanes *lanes, Block *values) {
    if (!term->cache) {
        reduce(term, lanes, values);
        return;
    }
    // Neighbouring lanes that miss with one key share one computation.
    uint64_t keys[FORMULA_LANES];
    uint8_t picked[FORMULA_LANES];
    uint8_t served_by[FORMULA_LANES];
    size_t missed = 0;
    for (size_t lane = 0; lane < lanes->count; lane++) {
        uint64_t key = key_of(term, lanes, lane);
        Number value;
        bool is_known = recall(term->cache, key, &value);
        put(term, values, lane, value);
        if (!is_known && (!missed || keys[missed - 1] != key)) {
            keys[missed] = key;
            picked[missed++] = (uint8_t)lane;
        }
        served_by[lane] = is_known ? 0 : (uint8_t)missed;
    }
    if (!missed)
        return;
    Block results;
    Lanes missing = lanes_picked(lanes, picked, missed);
    reduce(term, &missing, &results);
    for (size_t index = missed; index-- > 0;) {
        if (form_of(term) == AS_DOUBLES)
            results.numbers[index] = number_real(results.doubles[index]);
        remember(term->cache, keys[index], results.numbers[index]);
    }
    for (size_t lane = 0; lane < lanes->count; lane++)
        if (served_by[lane])
            put(term, values, lane, results.numbers[served_by[lane] - 1]);
}
