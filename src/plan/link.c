// Loads a dispatch's shader, and finds the resource for each of its descriptors.
#include "planner.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *define_value(const Draft *draft, const Json *value) {
    Arena *arena = draft->planner->arena;
    switch (value->kind) {
    case JSON_STRING: return interpolate(arena, value, draft->step.scope);
    case JSON_NUMBER: return arena_copy(arena, value->text, value->count);
    // The preprocessor takes the word true for 0.
    case JSON_BOOL: return json_bool(value) ? "1" : "0";
    case JSON_NULL: return "";
    default: refuse(value->span, "a define is a number or a string, not %s", json_kind_name(value->kind));
    }
}

static void add_defines(const Draft *draft, ShaderRequest *request) {
    Planner *planner = draft->planner;
    const Settings *overrides = &planner->request->overrides->defines;
    const Json *defines =
        json_merge(planner->arena, json_get(planner->job->root, "defines"), json_get(draft->json, "defines"));
    JSON_EACH (define, defines) {
        if (!identifier_length(define->key))
            refuse(define->key_span, "\"%s\" is not a name that can be defined", define->key);
        if (!setting_value(overrides, define->key))
            *APPEND(planner->arena, request->defines) = (Define){define->key, define_value(draft, define)};
    }
    EACH (define, *overrides)
        if (setting_value(overrides, define->name) == define->value)
            *APPEND(planner->arena, request->defines) = (Define){define->name, define->value};
}

static const char *path_in_job(const Draft *draft, const Json *path) {
    Arena *arena = draft->planner->arena;
    return path_join(arena, draft->planner->job->folder, interpolate(arena, path, draft->step.scope));
}

static ShaderRequest request_of(const Draft *draft) {
    Planner *planner = draft->planner;
    const Json *owner =
        json_get(draft->json, "shader") || json_get(draft->json, "source") ? draft->json : planner->job->root;
    const Json *path = json_get(owner, "shader");
    ShaderRequest request = {.source = json_get(owner, "source"),
                             .folder = planner->job->folder,
                             .entry = json_string(dispatch_key(draft, "entry")),
                             .vulkan_minor = vulkan_minor_of(dispatch_key(draft, "target")),
                             .optimize = json_bool(dispatch_key(draft, "optimize")),
                             .debug_info = planner->request->validating};
    if (!path && !request.source)
        refuse(draft->json->span, "there is no shader to run here; give \"shader\" or \"source\"");
    request.path = path ? path_in_job(draft, path) : NULL;
    request.span = (path ? path : request.source)->span;
    add_defines(draft, &request);
    EACH (folder, planner->request->overrides->include_dirs)
        *APPEND(planner->arena, request.include_dirs) = *folder;
    const Json *folders = dispatch_key(draft, "include_dirs");
    for (size_t index = 0; index < json_loose_count(folders); index++)
        *APPEND(planner->arena, request.include_dirs) = path_in_job(draft, json_loose_at(folders, index));
    return request;
}

// Thousands of steps may run one shader, which is then read once.
static void load_module(Draft *draft) {
    Planner *planner = draft->planner;
    ShaderRequest request = request_of(draft);
    Hash key = shader_request_key(planner->arena, &request, (Hash){(uintptr_t)request.source, 0});
    draft->module = map_get(&planner->modules, &key, sizeof key);
    draft->shader_span = request.span;
    draft->is_inline = !request.path;
    if (draft->module)
        return;
    draft->module = shader_load(planner->request->shaders, planner->arena, &request);
    *map_slot(planner->arena, &planner->modules, &key, sizeof key) = (void *)draft->module;
    planner->plan->prints |= draft->module->prints;
}

static void mark_served(Planner *planner, const Json *key) {
    *map_slot(planner->arena, &planner->served_keys, &key->key_span.offset, sizeof(size_t)) = planner;
}

static bool is_served(const Planner *planner, const Json *key) {
    return map_get(&planner->served_keys, &key->key_span.offset, sizeof(size_t)) != NULL;
}

static const Binding *declaration_named(const Link *link, const char *name) {
    for (int kind = 0; kind < BINDING_NAMES; kind++)
        for (const Binding *binding = link->first; binding < link->first + link->count; binding++)
            if (same_string(binding->names[kind], name))
                return binding;
    return NULL;
}

static bool is_number_of(const Link *link, const char *key) {
    char *end = NULL;
    unsigned long set = 0;
    unsigned long binding = is_digit(*key) ? strtoul(key, &end, 10) : 0;
    if (end && *end == '.' && is_digit(end[1])) {
        set = binding;
        binding = strtoul(end + 1, &end, 10);
    }
    return end && !*end && set == link->first->set && binding == link->first->binding;
}

// A name may be one descriptor's own and another's member; it means the one that has the better claim.
static bool has_best_claim(const Module *module, const Link *link, const char *name) {
    for (int kind = 0; kind < BINDING_NAMES; kind++) {
        bool claimed = false;
        EACH (binding, module->bindings) {
            if (same_string(binding->names[kind], name) && binding >= link->first &&
                binding < link->first + link->count)
                return true;
            claimed |= same_string(binding->names[kind], name);
        }
        if (claimed)
            return false;
    }
    return false;
}

static const Json *bind_entry(Draft *draft, const Link *link, const Json *bind) {
    const Json *found = NULL;
    JSON_EACH (entry, bind) {
        if (!is_number_of(link, entry->key) &&
            !(declaration_named(link, entry->key) && has_best_claim(draft->module, link, entry->key)))
            continue;
        if (found && !(found->kind == JSON_STRING && entry->kind == JSON_STRING &&
                       same_string(found->text, entry->text)))
            refuse(entry->key_span, "\"%s\" and \"%s\" are the same descriptor of %s", found->key, entry->key,
                   draft->module->name);
        mark_served(draft->planner, entry);
        found = found ? found : entry;
    }
    return found;
}

static Choice choice_of(Planner *planner, const Json *json) {
    if (json->kind == JSON_NULL)
        return (Choice){.span = json->span};
    if (json->kind != JSON_OBJECT)
        return (Choice){entry_named(planner, json), NULL, json->span};
    const Json *buffer = json_get(json, "buffer");
    const Json *name = buffer ? buffer : json_get(json, "image");
    json_check_keys(json, "a binding",
                    buffer ? KEY_LISTS(WORDS("buffer", "offset", "bytes"))
                           : KEY_LISTS(WORDS("image", "sampler", "mip", "buffer")));
    name = name ? name : json_get(json, "sampler");
    if (!name)
        refuse(json->span, "a binding names a \"buffer\", an \"image\" or a \"sampler\"");
    return (Choice){entry_named(planner, name), json, json->span};
}

static Entry *entry_by_name(Draft *draft, const Link *link) {
    Entry *found = NULL;
    for (const Binding *binding = link->first; binding < link->first + link->count; binding++) {
        Entry *entry = NULL;
        for (int kind = 0; kind < BINDING_NAMES && !entry; kind++) {
            entry = map_find(&draft->planner->by_name, binding->names[kind]);
            entry = entry && has_best_claim(draft->module, link, entry->name) ? entry : NULL;
        }
        if (found && entry && entry != found)
            refuse(entry->resource.span,
                   "\"%s\" and \"%s\" share binding %" PRIu32 " in %s, so only one of them can be a resource",
                   found->name, entry->name, binding->binding, draft->module->name);
        found = entry ? entry : found;
    }
    return found;
}

static void choose(Draft *draft, Link *link) {
    Planner *planner = draft->planner;
    const Json *shared = bind_entry(draft, link, json_get(planner->job->root, "bind"));
    const Json *own = bind_entry(draft, link, json_get(draft->json, "bind"));
    const Json *bound = own ? own : shared;
    uint32_t slot[] = {link->first->set, link->first->binding};
    Entry *entry = bound ? NULL : map_get(&planner->by_slot, slot, sizeof slot);
    entry = bound || entry ? entry : entry_by_name(draft, link);
    if (entry)
        *APPEND(planner->arena, link->choices) = (Choice){entry, NULL, entry->resource.span};
    for (size_t index = 0; index < json_loose_count(bound); index++)
        *APPEND(planner->arena, link->choices) = choice_of(planner, json_loose_at(bound, index));
    link->span = bound ? bound->span : draft->shader_span;
    link->linked = entry || bound;
    link->named = bound ? declaration_named(link, bound->key) : NULL;
    entry = link->choices.count ? link->choices.items->entry : NULL;
    link->named = link->named || !entry ? link->named : declaration_named(link, entry->name);
}

static void note_sampler(Planner *planner, const Json *name) {
    if (!name)
        return;
    Entry *sampler = entry_named(planner, name);
    if (!sampler->is_sampler)
        refuse(name->span, "\"%s\" is not a sampler", sampler->name);
    sampler->referred = true;
}

static void check_kind(const Draft *draft, const Binding *binding, const Choice *choice) {
    const Entry *entry = choice->entry;
    const char *is = entry->resource.layout.is_image ? "images" : "buffers";
    const char *wanted = descriptor_is_buffer(binding->kind) ? "buffers" : "images";
    is = entry->is_sampler ? "samplers" : is;
    wanted = binding->kind == DESCRIPTOR_SAMPLER ? "samplers" : wanted;
    if (!same_string(is, wanted))
        refuse(choice->span, "\"%s\" in %s is a %s, so \"%s\" belongs under \"%s\", not \"%s\"",
               binding->label, draft->module->name, descriptor_kind_name(binding->kind), entry->name, wanted,
               is);
}

static Use use_of(Draft *draft, const Link *link) {
    Use use = {.draft = draft, .binding = link->named ? link->named : link->primary, .is_used = link->used};
    for (const Binding *other = link->first; !link->named && other < link->first + link->count; other++)
        if (other->used && other->block && use.binding->block &&
            !type_same_layout(other->block, use.binding->block))
            use = (Use){draft, use.binding, link->used, link->first, link->count};
    return use;
}

static void note_uses(Draft *draft, Link *link) {
    Planner *planner = draft->planner;
    EACH (choice, link->choices) {
        if (!choice->entry && (!link->used || link->primary->kind == DESCRIPTOR_SAMPLER))
            continue;
        choice->entry = choice->entry ? choice->entry : new_placeholder(planner, link->primary, choice->span);
        Entry *entry = choice->entry;
        check_kind(draft, link->primary, choice);
        entry->referred = true;
        entry->resource.written |= link->may_write && !entry->resource.is_placeholder;
        *APPEND(planner->arena, entry->uses) = use_of(draft, link);
        note_sampler(planner, json_get(choice->detail, "sampler"));
        note_sampler(planner, json_get(entry->spec, "sampler"));
    }
}

static Link link_at(const Draft *draft, const Binding *first) {
    const Module *module = draft->module;
    Link link = {.first = first, .primary = first};
    for (const Binding *next = first;
         next < module->bindings.items + module->bindings.count && binding_shares_slot(first, next); next++) {
        link.count++;
        if (next->used && link.used && next->kind != link.primary->kind)
            refuse(draft->shader_span,
                   "\"%s\" and \"%s\" share binding %" PRIu32 " in %s, but one is a %s and the other a %s",
                   link.primary->label, next->label, next->binding, module->name,
                   descriptor_kind_name(link.primary->kind), descriptor_kind_name(next->kind));
        link.primary = next->used && !link.used ? next : link.primary;
        link.used |= next->used;
        link.may_write |= next->may_write;
    }
    return link;
}

static void suggest_keys(const Draft *draft, const char *group, Suggestion *suggestion) {
    const Module *module = draft->module;
    if (same_string(group, "bind"))
        EACH (binding, module->bindings)
            suggest(suggestion, binding->label);
    if (same_string(group, "spec_constants"))
        EACH (constant, module->constants)
            suggest(suggestion, constant->name
                                    ? constant->name
                                    : arena_printf(draft->planner->arena, "%" PRIu32, constant->id));
    const Type *block =
        same_string(group, "push_constants") && module->push ? push_view(module->push->block, NULL) : NULL;
    for (uint64_t index = 0; block && index < block->count; index++)
        suggest(suggestion, block->members[index].name);
}

// `only` is the one step whose keys these are, or null for the job's.
static void check_keys_served(Planner *planner, const Json *owner, const Draft *only) {
    static const char *const groups[][2] = {{"bind", "descriptor"},
                                            {"spec_constants", "specialisation constant"},
                                            {"push_constants", "push constant"}};
    for (size_t group = 0; group < COUNT_OF(groups); group++) {
        const Json *values = json_get(owner, groups[group][0]);
        for (size_t index = 0; values && index < (values->kind == JSON_OBJECT ? values->count : 1); index++) {
            const Json *key = values->kind == JSON_OBJECT ? json_at(values, index) : values;
            if (is_served(planner, key) || same_string(key->key, "*") ||
                (key == values && values->kind == JSON_ARRAY && !values->count))
                continue;
            Suggestion suggestion = {.word = key->key};
            const Module *last = NULL;
            const char *where = "any shader";
            EACH (draft, planner->drafts)
                if ((*draft)->module && (*draft)->module != last && (!only || *draft == only)) {
                    where = last ? "any of the shaders" : (*draft)->module->name;
                    last = (*draft)->module;
                    suggest_keys(*draft, groups[group][0], &suggestion);
                }
            if (key == values)
                refuse(key->key_span, "there are no push constants in %s", where);
            refuse(key->key_span, "%s \"%s\" is not in %s%s", groups[group][1], key->key, where,
                   suggestion_phrase(&suggestion));
        }
    }
}

static void note_constants(Draft *draft, const Json *owner) {
    const Module *module = draft->module;
    JSON_EACH (value, json_get(owner, "spec_constants"))
        if (constant_for_key(module, value->key))
            mark_served(draft->planner, value);
    const Json *push = json_get(owner, "push_constants");
    if (!push || !module->push)
        return;
    mark_served(draft->planner, push);
    JSON_EACH (value, push)
        if (value->key && type_member(push_view(module->push->block, push), value->key))
            mark_served(draft->planner, value);
}

void draft_dispatch(Draft *draft) {
    Planner *planner = draft->planner;
    load_module(draft);
    for (size_t index = 0; index < draft->module->bindings.count;) {
        Link *link = APPEND(planner->arena, draft->links);
        *link = link_at(draft, &draft->module->bindings.items[index]);
        choose(draft, link);
        note_uses(draft, link);
        index += link->count;
    }
    note_constants(draft, planner->job->root);
    note_constants(draft, draft->json);
    if (!planner->is_sketch)
        check_keys_served(planner, draft->json, draft);
    const Json *indirect = json_get(dispatch_key(draft, "dispatch"), "indirect");
    draft->first = indirect ? resource_named(planner, indirect) : NULL;
    if (draft->first)
        draft->first->referred = draft->first->holds_groups = true;
}

void check_job_level_keys(Planner *planner) {
    check_keys_served(planner, planner->job->root, NULL);
}

void check_links(Draft *draft) {
    EACH (link, draft->links) {
        if (link->linked || !link->used)
            continue;
        const Binding *binding = link->primary;
        Suggestion suggestion = {.word = binding->label};
        EACH (entry, draft->planner->entries)
            suggest(&suggestion, (*entry)->referred ? NULL : (*entry)->name);
        refuse(draft->shader_span,
               "%s uses the %s \"%s\" (set %" PRIu32 ", binding %" PRIu32
               "), and the job has nothing for it; add a resource of that name, or \"bind\" one%s%s%s",
               draft->module->name, descriptor_kind_name(binding->kind), binding->label, binding->set,
               binding->binding, suggestion.best ? "; is \"" : "", suggestion.best ? suggestion.best : "",
               suggestion.best ? "\" meant to be it?" : "");
    }
}
