// Loads a dispatch's shader, and matches the job's keys to its constants.
#include "planner.h"

#include <inttypes.h>

typedef struct {
    const Module *module;
    Map constants; // by name, and by id in decimal
} LoadedModule;

static void add_defines(const PendingStep *pending, ShaderRequest *request) {
    Planner *planner = pending->planner;
    const Settings *overrides = &planner->request->overrides->defines;
    EACH (define, pending->spec->dispatch->defines)
        if (!setting_value(overrides, define->name))
            *APPEND(planner->arena, request->defines) =
                (Define){define->name, template_text(planner->arena, define->value, pending->scope)};
    EACH (define, *overrides)
        if (setting_value(overrides, define->name) == define->value)
            *APPEND(planner->arena, request->defines) = (Define){define->name, define->value};
}

static ShaderRequest request_of(const PendingStep *pending) {
    Planner *planner = pending->planner;
    const JobDispatch *spec = pending->spec->dispatch;
    const Template *path = spec->shader.template;
    ShaderRequest request = {
        .path = path ? path_text(planner->arena, spec->shader, pending->scope) : NULL,
        .source = spec->source,
        .folder = spec->folder,
        .entry = spec->entry,
        .language = spec->language,
        .vulkan_minor = spec->target_minor == TARGET_DEFAULT
                            ? (planner->request->is_for_oldest ? OLDEST_VULKAN_MINOR : DEFAULT_VULKAN_MINOR)
                            : (uint32_t)spec->target_minor,
        // The optimiser would fold undefined values away, and blur the lines.
        .optimize = spec->optimize && !planner->request->simulating,
        .debug_info = planner->request->validating || planner->request->simulating,
        .span = path ? path->span : spec->source->span};
    add_defines(pending, &request);
    EACH (word, spec->compiler) {
        *APPEND(planner->arena, request.compiler) =
            template_text(planner->arena, word->template, pending->scope);
        request.folder = word->folder;
    }
    EACH (folder, planner->request->overrides->include_dirs)
        *APPEND(planner->arena, request.include_dirs) = *folder;
    EACH (folder, spec->include_dirs)
        *APPEND(planner->arena, request.include_dirs) = path_text(planner->arena, *folder, pending->scope);
    return request;
}

// Thousands of steps may run one shader, which is then read once.
static const LoadedModule *load_once(Planner *planner, const ShaderRequest *request) {
    Arena *arena = planner->arena;
    Hash key = shader_request_key(arena, request, (Hash){(uintptr_t)request->source, 0});
    LoadedModule *loaded = map_get(&planner->modules, &key, sizeof key);
    if (loaded)
        return loaded;
    loaded = NEW(arena, LoadedModule);
    loaded->module = shader_load(planner->request->shaders, arena, request);
    for (size_t index = loaded->module->constants.count; index-- > 0;) {
        const Constant *constant = &loaded->module->constants.items[index];
        if (constant->name)
            map_set(arena, &loaded->constants, constant->name, constant);
        map_set(arena, &loaded->constants, arena_printf(arena, "%" PRIu32, constant->id), constant);
    }
    *map_slot(arena, &planner->modules, &key, sizeof key) = loaded;
    planner->plan->prints |= loaded->module->prints;
    return loaded;
}

void mark_served(Planner *planner, const void *key) {
    *map_slot(planner->arena, &planner->served_keys, (const void *)&key, sizeof key) = planner;
}

static void match_constants(PendingStep *pending, const LoadedModule *loaded, const ShaderValues *values,
                            bool is_own) {
    const Module *module = loaded->module;
    EACH (value, values->constants) {
        const char *key = value->key.text;
        while (*key == '0' && is_digit(key[1]))
            key++;
        const Constant *constant = map_find(&loaded->constants, key);
        if (!constant)
            continue;
        StatedConstant *stated = &pending->constants[constant - module->constants.items];
        const JobConstant **place = is_own ? &stated->own : &stated->shared;
        if (*place)
            refuse(value->key.span, "\"%s\" and \"%s\" are the same constant of %s", (*place)->key.text,
                   value->key.text, module->name);
        *place = value;
        mark_served(pending->planner, value);
    }
    const Json *push = values->push_constants;
    if (!push || !module->push)
        return;
    mark_served(pending->planner, push);
    const Type *block = push_view(module->push->block, push);
    JSON_EACH (value, push)
        if (value->key && type_member(block, value->key))
            mark_served(pending->planner, value);
}

void load_module(PendingStep *pending) {
    ShaderRequest request = request_of(pending);
    const LoadedModule *loaded = load_once(pending->planner, &request);
    pending->module = loaded->module;
    pending->shader_span = request.span;
    pending->constants = NEW_ARRAY(pending->planner->arena, StatedConstant, loaded->module->constants.count);
    match_constants(pending, loaded, &pending->planner->job->shared, false);
    match_constants(pending, loaded, &pending->spec->dispatch->own, true);
}

typedef enum { KEY_OF_DESCRIPTOR, KEY_OF_CONSTANT, KEY_OF_PUSH_MEMBER, KEY_OF_PUSH_BLOCK } KeyKind;

static void suggest_keys(Arena *arena, const Module *module, KeyKind kind, Suggestion *suggestion) {
    if (kind == KEY_OF_DESCRIPTOR)
        EACH (binding, module->bindings)
            suggest(suggestion, binding->label);
    if (kind == KEY_OF_CONSTANT)
        EACH (constant, module->constants)
            suggest(suggestion,
                    constant->name ? constant->name : arena_printf(arena, "%" PRIu32, constant->id));
    const Type *block =
        kind == KEY_OF_PUSH_MEMBER && module->push ? push_view(module->push->block, NULL) : NULL;
    for (uint64_t index = 0; block && index < block->count; index++)
        suggest(suggestion, block->members[index].name);
}

static void check_served(Planner *planner, const PendingStep *only, const void *key, Name name,
                         KeyKind kind) {
    static const char *const kinds[] = {"descriptor", "specialisation constant", "push constant"};
    if (map_get(&planner->served_keys, (const void *)&key, sizeof key) || same_string(name.text, "*"))
        return;
    Suggestion suggestion = {.word = name.text};
    const Module *last = NULL;
    const char *where = "any shader";
    EACH (pending, planner->steps)
        if ((*pending)->module && (*pending)->module != last && (!only || *pending == only)) {
            where = last ? "any of the shaders" : (*pending)->module->name;
            last = (*pending)->module;
            suggest_keys(planner->arena, last, kind, &suggestion);
        }
    if (kind == KEY_OF_PUSH_BLOCK)
        refuse(name.span, "there are no push constants in %s", where);
    refuse(name.span, "%s \"%s\" is not in %s%s", kinds[kind], name.text, where,
           suggestion_phrase(&suggestion));
}

void check_keys_served(Planner *planner, const PendingStep *only) {
    const ShaderValues *values = only ? &only->spec->dispatch->own : &planner->job->shared;
    EACH (binding, values->bindings)
        check_served(planner, only, binding, binding->key, KEY_OF_DESCRIPTOR);
    EACH (constant, values->constants)
        check_served(planner, only, constant, constant->key, KEY_OF_CONSTANT);
    const Json *push = values->push_constants;
    if (json_is(push, JSON_OBJECT)) {
        JSON_EACH (member, push)
            check_served(planner, only, member, (Name){member->key, member->key_span}, KEY_OF_PUSH_MEMBER);
    } else if (push && (push->kind != JSON_ARRAY || push->count)) {
        check_served(planner, only, push, (Name){push->key, push->key_span}, KEY_OF_PUSH_BLOCK);
    }
}
