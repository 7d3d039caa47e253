// Where a buffer's type comes from: its own `type`, a block, a reference, or its partner in a step.
#include "planner.h"

const Type *draft_block_type(Draft *draft, const Binding *binding) {
    Specialisation constants = draft_constants(draft);
    return draft->planner->is_sketch
               ? binding->block
               : module_block_type(draft->planner->arena, draft->module, binding, &constants);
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

static void search_block(Search *search, Draft *draft, const Binding *binding) {
    search->targets.count = 0;
    search_type(search, draft_block_type(draft, binding), 0, true);
    for (size_t index = 0; index < search->targets.count; index++)
        search_type(search, search->targets.items[index], 0, true);
}

// Storage blocks come first: a struct has another layout in a uniform block.
static Search find_shader_type(Planner *planner, const char *name) {
    Search search = {.arena = planner->arena, .name = name, .suggestion = {.word = name}};
    for (int kind = DESCRIPTOR_STORAGE_BUFFER; kind <= DESCRIPTOR_UNIFORM_BUFFER; kind++)
        for (size_t index = 0; index < planner->drafts.count && !search.found; index++) {
            Draft *draft = planner->drafts.items[index];
            if (!draft->module)
                continue;
            EACH (binding, draft->module->bindings)
                if ((int)binding->kind == kind)
                    search_block(&search, draft, binding);
            if (draft->module->push && !search.found)
                search_block(&search, draft, draft->module->push);
        }
    return search;
}

static bool states_length(const Entry *entry) {
    return json_get(entry->spec, "count") || json_get(entry->spec, "shape");
}

static bool has_file(const Entry *entry) {
    return entry->input || json_get(entry->spec, "file");
}

static const Type *named_type(Planner *planner, const Entry *entry, const Json *name) {
    Arena *arena = planner->arena;
    const Type *builtin = type_builtin(arena, json_string(name));
    if (builtin)
        return array_of(arena, builtin, builtin->size);
    Search search = find_shader_type(planner, name->text);
    if (!search.found) {
        type_builtin_suggest(&search.suggestion);
        refuse(name->span, "there is no type \"%s\", built in or in a shader's blocks%s", name->text,
               suggestion_phrase(&search.suggestion));
    }
    Type *own = arena_copy(arena, search.found, sizeof(Type));
    own->offset = 0;
    own->name = NULL;
    const Type *type = search.is_block ? type_unwrap(own) : own;
    const Json *data = json_get(entry->spec, "data");
    bool is_single = json_is(data, JSON_OBJECT) ||
                     (!data && !states_length(entry) && !has_file(entry) && !json_get(entry->spec, "bytes"));
    return is_single || (search.is_block && type_tail(type)) ? type : array_of(arena, type, search.stride);
}

// A reference to a fixed block may point into a row of them.
static const Type *target_type(Planner *planner, const Entry *entry) {
    const Type *type = type_unwrap(entry->target);
    const Json *data = json_get(entry->spec, "data");
    bool lists_several = json_is(data, JSON_ARRAY) &&
                         (type->role == ROLE_SCALAR ||
                          json_peek(data).kind == (type->role == ROLE_STRUCT ? JSON_OBJECT : JSON_ARRAY));
    bool is_row = states_length(entry) || has_file(entry) || (lists_several && type->role != ROLE_MATRIX) ||
                  entry->target->role != ROLE_STRUCT;
    return is_row && !type_tail(type) ? array_of(planner->arena, type, 0) : type;
}

const TexelFormat *declared_format(Entry *entry) {
    const Json *name = json_get(entry->spec, "format");
    if (name)
        return texel_format_named(name);
    EACH (use, entry->uses)
        if (use->binding->spirv_format)
            return texel_format_of_spirv(use->binding->spirv_format);
    if (!entry->resource.is_placeholder)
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
    refuse(entry->resource.span,
           "\"%s\" is bound where %s has blocks of different types: %s; name it after one of them, or give "
           "it a \"type\"",
           entry->name, use->draft->module->name, text_string(list));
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
        const Type *next = use->rivals && !entry->resource.is_placeholder
                               ? NULL
                               : draft_block_type(use->draft, use->binding);
        block = next && (!block || type_extends(next, block)) ? next : block;
    }
    if (!block && undecided)
        refuse_rivals(planner, entry, undecided);
    return block ? type_unwrap(block) : NULL;
}

static const Type *own_type(Planner *planner, Entry *entry) {
    Arena *arena = planner->arena;
    if (json_get(entry->spec, "type"))
        return named_type(planner, entry, json_get(entry->spec, "type"));
    const Type *type = bound_type(planner, entry, true);
    const TexelFormat *format =
        entry->resource.layout.is_image ? entry_format(planner, entry) : declared_format(entry);
    if (!type && format)
        type = array_of(arena, texel_type(arena, format), format->size);
    if (!type && entry->target)
        type = target_type(planner, entry);
    return type ? type : bound_type(planner, entry, false);
}

static const Type *relatives_type(Planner *planner, Entry *entry) {
    LIST(Entry *) reached = {0};
    Map seen = {0};
    *APPEND(planner->arena, reached) = entry;
    for (size_t next = 0; next < reached.count; next++)
        EACH (relative, reached.items[next]->relatives) {
            if (map_find(&seen, (*relative)->name) || *relative == entry)
                continue;
            map_set(planner->arena, &seen, (*relative)->name, *relative);
            const Type *type = (*relative)->type ? (*relative)->type : own_type(planner, *relative);
            if (type)
                return type;
            *APPEND(planner->arena, reached) = *relative;
        }
    return NULL;
}

const Type *entry_type(Planner *planner, Entry *entry) {
    if (entry->typing == DONE)
        return entry->type;
    entry->typing = IN_PROGRESS;
    const Type *type = own_type(planner, entry);
    type = type ? type : relatives_type(planner, entry);
    if (!type && entry->holds_groups)
        type = array_of(planner->arena, type_builtin(planner->arena, "uint"), 0);
    if (!type && entry->uses.count)
        refuse(entry->resource.span,
               "\"%s\" is a texel buffer whose declaration has no format; give it a \"format\", such as "
               "\"r32f\"",
               entry->name);
    if (!type)
        refuse(entry->resource.span,
               "\"%s\" is bound to no block that would give it a type; give it a \"type\", such as \"float\"",
               entry->name);
    entry->typing = DONE;
    return entry->type = type;
}

typedef struct {
    Planner *planner;
    LIST(Entry *) typed; // whose own values are still to be searched
    const Type *target;
} Inference;

static void note_target(void *context, const char *word, size_t length) {
    Inference *inference = context;
    Entry *entry =
        starts_with(word + length, ".address") ? map_get(&inference->planner->by_name, word, length) : NULL;
    if (!entry || entry->target)
        return;
    entry->target = inference->target;
    *APPEND(inference->planner->arena, inference->typed) = entry;
}

static void note_reference(void *context, const Json *expression, const Type *target) {
    ((Inference *)context)->target = target;
    json_words(expression, note_target, context);
}

static void search_values(Inference *inference, Entry *entry) {
    Planner *planner = inference->planner;
    const Type *type = entry_type(planner, entry);
    if (!type->has_address)
        return;
    find_references(type, entry_source(planner, entry)->json, note_reference, inference);
    EACH (write, entry->writes) {
        find_references(type, json_get(*write, "data"), note_reference, inference);
        find_references(type, json_get(*write, "fill"), note_reference, inference);
    }
}

// Gives each buffer whose address stands where a shader has a reference the block that the reference is to.
void infer_targets(Planner *planner) {
    Inference inference = {.planner = planner};
    bool follows_addresses = false;
    EACH (entry, planner->entries)
        if (!(*entry)->is_sampler && !(*entry)->resource.layout.is_image &&
            ((*entry)->uses.count || json_get((*entry)->spec, "type")))
            *APPEND(planner->arena, inference.typed) = *entry;
    EACH (draft, planner->drafts) {
        const Module *module = (*draft)->module;
        follows_addresses |= module && module->follows_addresses;
        if (!module || !module->push || !module->push->block->has_address)
            continue;
        const Type *block = draft_block_type(*draft, module->push);
        const Json *layers[] = {json_get((*draft)->json, "push_constants"),
                                json_get(planner->job->root, "push_constants")};
        for (size_t layer = 0; layer < COUNT_OF(layers); layer++)
            find_references(json_is(layers[layer], JSON_OBJECT) ? push_view(block, layers[layer])
                                                                : type_unwrap(block),
                            layers[layer], note_reference, &inference);
    }
    for (size_t next = 0; follows_addresses && next < inference.typed.count; next++)
        search_values(&inference, inference.typed.items[next]);
}
