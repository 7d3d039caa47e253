// Where a buffer's type comes from: its own `type`, a block, a reference, or its partner in a step.
#include "planner.h"

const Type *pending_block_type(PendingStep *pending, const Binding *binding) {
    Specialisation constants = pending_constants(pending);
    return pending->planner->is_trial
               ? binding->block
               : module_block_type(pending->planner->arena, pending->module, binding, &constants);
}

// By the rules of std430 if the members' offsets follow them, else by those of the scalar layout.
static uint64_t alignment_of(const Type *type, bool scalar_rules) {
    if (type->role == ROLE_SCALAR)
        return type->leaf.size;
    if (type->role == ROLE_VECTOR && !scalar_rules && type->dense)
        return type->leaf.size * (type->count == 3 ? 4 : type->count);
    if (type->element)
        return type->stride % alignment_of(type->element, scalar_rules)
                   ? alignment_of(type->element, true)
                   : alignment_of(type->element, scalar_rules);
    uint64_t widest = 1;
    for (uint64_t index = 0; index < type->count; index++) {
        uint64_t alignment = alignment_of(&type->members[index], scalar_rules);
        if (type->members[index].offset % alignment && !scalar_rules)
            return alignment_of(type, true);
        widest = MAX(widest, alignment);
    }
    return widest;
}

static const Type *array_of(Arena *arena, const Type *element, uint64_t stride) {
    return type_runtime_array(arena, element,
                              stride ? stride : round_up(type_extent(element), alignment_of(element, false)));
}

typedef struct {
    Arena *arena;
    const char *name;
    Suggestion suggestion;
    Map visited;
    LIST(const Type *) targets; // of the references that were met
    const Type *found;
    uint64_t stride; // of an array of it in a storage block
    bool is_block;
} Search;

static void search_type(Search *search, const Type *type, uint64_t stride, bool is_block) {
    if (type->element)
        search_type(search, type->element, type->role == ROLE_ARRAY ? type->stride : 0, false);
    if (type->target)
        *APPEND(search->arena, search->targets) = type->target;
    if (type->role != ROLE_STRUCT)
        return;
    if (same_string(type->type_name, search->name) && (!search->found || (stride && !search->stride))) {
        search->found = type;
        search->stride = stride;
        search->is_block = is_block;
    }
    void **visited = map_slot(search->arena, &search->visited, (const void *)&type->members, sizeof(void *));
    if (*visited)
        return;
    *visited = search;
    suggest(&search->suggestion, type->type_name);
    for (uint64_t index = 0; index < type->count; index++)
        search_type(search, &type->members[index], 0, false);
}

static void search_block(Search *search, PendingStep *pending, const Binding *binding) {
    search->targets.count = 0;
    search_type(search, pending_block_type(pending, binding), 0, true);
    for (size_t index = 0; index < search->targets.count; index++)
        search_type(search, search->targets.items[index], 0, true);
}

// Storage blocks come first: a struct has another layout in a uniform block.
static Search find_shader_type(Planner *planner, const char *name) {
    Search search = {.arena = planner->arena, .name = name, .suggestion = {.word = name}};
    for (int kind = DESCRIPTOR_STORAGE_BUFFER; kind <= DESCRIPTOR_UNIFORM_BUFFER; kind++)
        for (size_t index = 0; index < planner->steps.count && !search.found; index++) {
            PendingStep *pending = planner->steps.items[index];
            if (!pending->module)
                continue;
            EACH (binding, pending->module->bindings)
                if ((int)binding->kind == kind)
                    search_block(&search, pending, binding);
            if (pending->module->push && !search.found)
                search_block(&search, pending, pending->module->push);
        }
    return search;
}

static bool states_length(const Entry *entry) {
    return entry->spec->count || entry->spec->shape.count;
}

static bool has_file(const Entry *entry) {
    return entry->input || entry->spec->source.file.template;
}

static const Json *stated_data(const Entry *entry) {
    return entry->spec->source.kind == SOURCE_DATA ? entry->spec->source.values : NULL;
}

static const Type *named_type(Planner *planner, const Entry *entry, Name name) {
    Arena *arena = planner->arena;
    const Type *builtin = type_builtin(arena, name.text);
    if (builtin)
        return array_of(arena, builtin, builtin->size);
    Search search = find_shader_type(planner, name.text);
    if (!search.found) {
        type_builtin_suggest(&search.suggestion);
        refuse(name.span, "there is no type \"%s\", built in or in a shader's blocks%s", name.text,
               suggestion_phrase(&search.suggestion));
    }
    Type *own = arena_copy(arena, search.found, sizeof(Type));
    own->offset = 0;
    own->name = NULL;
    const Type *type = search.is_block ? type_unwrap(own) : own;
    const Json *data = stated_data(entry);
    bool is_single = json_is(data, JSON_OBJECT) || (!data && !entry->is_in_each && !states_length(entry) &&
                                                    !has_file(entry) && !entry->spec->bytes);
    return is_single || (search.is_block && type_tail(type)) ? type : array_of(arena, type, search.stride);
}

// A reference to a fixed block may point into a row of them.
static const Type *target_type(Planner *planner, const Entry *entry) {
    const Type *type = type_unwrap(entry->target);
    const Json *data = stated_data(entry);
    bool lists_several = json_is(data, JSON_ARRAY) &&
                         (type->role == ROLE_SCALAR ||
                          json_peek(data).kind == (type->role == ROLE_STRUCT ? JSON_OBJECT : JSON_ARRAY));
    bool is_row = states_length(entry) || has_file(entry) || (lists_several && type->role != ROLE_MATRIX) ||
                  entry->target->role != ROLE_STRUCT;
    return is_row && !type_tail(type) ? array_of(planner->arena, type, 0) : type;
}

const TexelFormat *declared_format(Entry *entry) {
    if (entry->spec->format)
        return entry->spec->format;
    EACH (use, entry->uses)
        if (use->binding->spirv_format)
            return texel_format_of_spirv(use->binding->spirv_format);
    if (!entry->resource->is_placeholder)
        return NULL;
    char kind = entry->uses.items->binding->texel_kind;
    Numeric whole = kind == 'i' ? NUMERIC_SINT : NUMERIC_UINT;
    return texel_format_with(kind == 'f' ? NUMERIC_UNORM : whole, 8, 4);
}

static _Noreturn void refuse_rivals(Planner *planner, const Entry *entry, const Use *use) {
    Text *list = text_new(planner->arena);
    for (const Binding *rival = use->rivals; rival < use->rivals + use->rival_count; rival++)
        if (rival->block)
            text_printf(list, "%s\"%s\" (%s)", list->size ? ", " : "", rival->label,
                        type_text(planner->arena, type_unwrap(rival->block)));
    refuse(entry->resource->span,
           "\"%s\" is bound where %s has blocks of different types: %s; name it after one of them, or give "
           "it a \"type\"",
           entry->name, use->pending->module->name, text_string(list));
}

static const Type *bound_type(Planner *planner, Entry *entry, bool used) {
    const Type *block = NULL;
    const Binding *last = NULL;
    const Use *undecided = NULL;
    EACH (use, entry->uses) {
        if (!use->binding->block || (use->binding == last && !last->specialised) || (used && !use->is_used))
            continue;
        last = use->binding;
        undecided = use->rivals && !undecided ? use : undecided;
        const Type *next = use->rivals && !entry->resource->is_placeholder
                               ? NULL
                               : pending_block_type(use->pending, use->binding);
        block = next && (!block || type_extends(next, block)) ? next : block;
    }
    if (!block && undecided)
        refuse_rivals(planner, entry, undecided);
    return block ? type_unwrap(block) : NULL;
}

static const Type *own_type(Planner *planner, Entry *entry) {
    Arena *arena = planner->arena;
    if (entry->spec->type.text)
        return named_type(planner, entry, entry->spec->type);
    const Type *type = bound_type(planner, entry, true);
    const TexelFormat *format =
        entry->resource->layout.is_image ? entry_format(planner, entry) : declared_format(entry);
    if (!type && format)
        type = array_of(arena, texel_type(arena, format), format->size);
    if (!type && entry->target)
        type = target_type(planner, entry);
    type = type ? type : bound_type(planner, entry, false);
    return type || !entry->is_in_each || !has_file(entry) ? type : type_for_each(planner, entry);
}

// The type of the nearest relative that has one. Those on the way there need not search again.
static const Type *relatives_type(Planner *planner, Entry *entry) {
    typedef struct {
        Entry *entry;
        size_t from;
    } Reached;
    LIST(Reached) reached = {0};
    Map seen = {0};
    *APPEND(planner->arena, reached) = (Reached){entry, 0};
    for (size_t next = 0; next < reached.count && !entry->relative_type; next++)
        EACH (relative, reached.items[next].entry->relatives) {
            if (entry->relative_type)
                break;
            if (map_find(&seen, (*relative)->name) || *relative == entry)
                continue;
            map_set(planner->arena, &seen, (*relative)->name, *relative);
            const Type *type = (*relative)->type ? (*relative)->type : own_type(planner, *relative);
            *APPEND(planner->arena, reached) = (Reached){*relative, next};
            for (size_t at = next; type && !entry->relative_type; at = reached.items[at].from)
                reached.items[at].entry->relative_type = type;
        }
    return entry->relative_type;
}

const Type *entry_type(Planner *planner, Entry *entry) {
    if (entry->typing == DONE)
        return entry->type;
    entry->typing = IN_PROGRESS;
    const Type *type = own_type(planner, entry);
    type = type ? type : relatives_type(planner, entry);
    if (!type && entry->is_in_each && !entry->holds_groups)
        type = type_for_each(planner, entry);
    if (!type && entry->holds_groups)
        type = array_of(planner->arena, type_builtin(planner->arena, "uint"), 0);
    if (!type && entry->uses.count)
        refuse(entry->resource->span,
               "\"%s\" is a texel buffer whose declaration has no format; give it a \"format\", such as "
               "\"r32f\"",
               entry->name);
    if (!type)
        refuse(entry->resource->span,
               "\"%s\" is bound to no block that would give it a type; give it a \"type\", such as \"float\"",
               entry->name);
    entry->typing = DONE;
    return entry->type = type;
}

typedef struct {
    Planner *planner;
    LIST(Entry *) typed; // whose own values are still to be searched
    Dependencies dependencies;
} Inference;

static void note_reference(void *context, const Json *expression, const Type *target) {
    Inference *inference = context;
    Planner *planner = inference->planner;
    inference->dependencies.count = 0;
    values_dependencies(planner->arena, expression, &inference->dependencies);
    EACH (dependency, inference->dependencies) {
        Entry *entry = dependency->kind == ON_ADDRESS ? map_find(&planner->by_name, dependency->name) : NULL;
        if (entry && !entry->target) {
            entry->target = target;
            *APPEND(planner->arena, inference->typed) = entry;
        }
    }
}

static void search_values(Inference *inference, Entry *entry) {
    Planner *planner = inference->planner;
    const Type *type = entry_type(planner, entry);
    if (!type->has_address)
        return;
    find_references(type, entry_source(planner, entry)->json, note_reference, inference);
    EACH (write, entry->writes) {
        // A trial plan has not opened the files of write steps.
        const Json *values = (*write)->step->values.source.json;
        find_references(type, values ? values : (*write)->spec->values.values, note_reference, inference);
    }
}

// Gives each buffer whose address stands where a shader has a reference the block that the reference is to.
void infer_targets(Planner *planner) {
    Inference inference = {.planner = planner};
    bool follows_addresses = false;
    EACH (entry, planner->entries)
        if (!(*entry)->is_sampler && !(*entry)->resource->layout.is_image &&
            ((*entry)->uses.count || (*entry)->spec->type.text))
            *APPEND(planner->arena, inference.typed) = *entry;
    EACH (pending, planner->steps) {
        const Module *module = (*pending)->module;
        follows_addresses |= module && module->follows_addresses;
        if (!module || !module->push || !module->push->block->has_address)
            continue;
        const Type *block = pending_block_type(*pending, module->push);
        const Json *layers[] = {(*pending)->spec->dispatch->own.push_constants,
                                planner->job->shared.push_constants};
        for (size_t layer = 0; layer < COUNT_OF(layers); layer++)
            find_references(json_is(layers[layer], JSON_OBJECT) ? push_view(block, layers[layer])
                                                                : type_unwrap(block),
                            layers[layer], note_reference, &inference);
    }
    for (size_t next = 0; follows_addresses && next < inference.typed.count; next++)
        search_values(&inference, inference.typed.items[next]);
}
