// The names that an expression takes from outside, read from its tree.
#include "tree.h"

const char *const resource_property_names[] = {"count", "bytes",  "address", "width", "height",
                                               "depth", "layers", "shape",   NULL};

// The names that the reductions around a node have introduced.
typedef struct Local {
    const char *name;
    const struct Local *outer;
} Local;

typedef struct {
    Arena *arena, *scratch;
    Dependencies *found;
    Json string; // in hand
    const Node *root;
} Search;

int reference_property(const Reference *reference) {
    const char *member = reference->selectors.count ? reference->selectors.items->member : NULL;
    return member ? word_index(resource_property_names, member) : -1;
}

static DependencyKind kind_of(const Reference *reference) {
    int property = reference_property(reference);
    if (property >= 0)
        return property == PROPERTY_ADDRESS ? ON_ADDRESS : ON_SIZE;
    return reference->selectors.count ? ON_CONTENTS : ON_VALUE;
}

static void add_reference(const Search *search, const Reference *reference, const Local *locals) {
    DependencyKind kind = kind_of(reference);
    for (; locals && kind == ON_VALUE; locals = locals->outer)
        if (same_string(locals->name, reference->name))
            return;
    // A long list tends to repeat one name, such as "nan".
    const Dependency *last = search->found->count ? &search->found->items[search->found->count - 1] : NULL;
    if (reference->name && (!last || last->kind != kind || !same_string(last->name, reference->name)))
        *APPEND(search->arena, *search->found) =
            (Dependency){kind, arena_strdup(search->arena, reference->name), reference->span};
}

static void search_node(const Search *search, const Node *node, const Local *locals) {
    if (!node)
        return;
    if (node->kind == NODE_REFERENCE) {
        add_reference(search, node->reference, locals);
        EACH (selector, node->reference->selectors)
            search_node(search, selector->index ? selector->index->root : NULL, locals);
    } else if (node->kind == NODE_REDUCTION) {
        search_node(search, node->operands[0], locals);
        search_node(search, node->operands[1], &(Local){node->variable->name, locals});
    } else {
        for (size_t index = 0; index < MOST_OPERANDS; index++)
            search_node(search, node->operands[index], locals);
    }
}

void expr_dependencies(Arena *arena, const Expr *expr, Dependencies *found) {
    search_node(&(Search){.arena = arena, .found = found}, expr ? expr->root : NULL, NULL);
}

void template_dependencies(Arena *arena, const Template *template, Dependencies *found) {
    if (template)
        EACH (piece, template->pieces)
            expr_dependencies(arena, piece->value, found);
}

static void parse_string(void *context) {
    Search *search = context;
    search->root = expr_of_json(search->scratch, &search->string).root;
}

// A data file may hold other things than values. So a string that is no expression is passed over here, and
// refused if it is ever stored.
static void search_string(void *context, const Json *string) {
    Search *search = context;
    if (string->expression) {
        search_node(search, string->expression->root, NULL);
        return;
    }
    Failure unread;
    search->scratch = search->scratch ? search->scratch : arena_new(search->arena);
    search->string = *string;
    search->string.span = NOWHERE;
    if (attempt(parse_string, search, &unread))
        search_node(search, search->root, NULL);
    arena_reset(search->scratch);
}

void values_dependencies(Arena *arena, const Json *values, Dependencies *found) {
    json_strings(values, search_string, &(Search){.arena = arena, .found = found});
}

bool depends_on_value(const Dependencies *dependencies, const char *name) {
    EACH (dependency, *dependencies)
        if (dependency->kind == ON_VALUE && same_string(dependency->name, name))
            return true;
    return false;
}
