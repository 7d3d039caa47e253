// Finds the resource for each descriptor of a dispatch's shader.
#include "planner.h"

#include <inttypes.h>
#include <stdlib.h>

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

static const char *only_name(const JobBinding *binding) {
    const JobBound *bound = binding->elements.items;
    return binding->elements.count == 1 && bound->form == BOUND_BY_NAME ? bound->resource.text : NULL;
}

static const JobBinding *binding_for(PendingStep *pending, const Link *link, const ShaderValues *values) {
    const JobBinding *found = NULL;
    EACH (binding, values->bindings) {
        const char *key = binding->key.text;
        if (!is_number_of(link, key) &&
            !(declaration_named(link, key) && has_best_claim(pending->module, link, key)))
            continue;
        if (found && !same_string(only_name(found), only_name(binding)))
            refuse(binding->key.span, "\"%s\" and \"%s\" are the same descriptor of %s", found->key.text, key,
                   pending->module->name);
        mark_served(pending->planner, binding);
        found = found ? found : binding;
    }
    return found;
}

static Entry *entry_by_name(PendingStep *pending, const Link *link) {
    Entry *found = NULL;
    for (const Binding *binding = link->first; binding < link->first + link->count; binding++) {
        Entry *entry = NULL;
        for (int kind = 0; kind < BINDING_NAMES && !entry; kind++) {
            entry = map_find(&pending->planner->by_name, binding->names[kind]);
            entry = entry && has_best_claim(pending->module, link, entry->name) ? entry : NULL;
        }
        if (found && entry && entry != found)
            refuse(entry->resource->span,
                   "\"%s\" and \"%s\" share binding %" PRIu32 " in %s, so only one of them can be a resource",
                   found->name, entry->name, binding->binding, pending->module->name);
        found = entry ? entry : found;
    }
    return found;
}

static void choose(PendingStep *pending, Link *link) {
    static const JobBound whole = {0};
    Planner *planner = pending->planner;
    const JobBinding *shared = binding_for(pending, link, &planner->job->shared);
    const JobBinding *own = binding_for(pending, link, &pending->spec->dispatch->own);
    const JobBinding *binding = own ? own : shared;
    uint32_t slot[] = {link->first->set, link->first->binding};
    Entry *entry = binding ? NULL : map_get(&planner->by_slot, slot, sizeof slot);
    entry = binding || entry ? entry : entry_by_name(pending, link);
    if (entry)
        *APPEND(planner->arena, link->choices) = (Choice){entry, &whole, entry->resource->span, 0};
    if (binding)
        EACH (bound, binding->elements)
            *APPEND(planner->arena, link->choices) = (Choice){
                bound->resource.text ? entry_named(planner, bound->resource) : NULL, bound, bound->span, 0};
    link->span = binding ? binding->span : pending->shader_span;
    link->linked = entry || binding;
    link->named = binding ? declaration_named(link, binding->key.text) : NULL;
    entry = link->choices.count ? link->choices.items->entry : NULL;
    link->named = link->named || !entry ? link->named : declaration_named(link, entry->name);
}

static void note_sampler(Planner *planner, Name name) {
    if (!name.text)
        return;
    Entry *sampler = entry_named(planner, name);
    if (!sampler->is_sampler)
        refuse(name.span, "\"%s\" is not a sampler", sampler->name);
    sampler->referred = true;
}

static void check_kind(const PendingStep *pending, const Binding *binding, const Choice *choice) {
    const Entry *entry = choice->entry;
    const char *is = entry->resource->layout.is_image ? "images" : "buffers";
    const char *wanted = descriptor_is_buffer(binding->kind) ? "buffers" : "images";
    is = entry->is_sampler ? "samplers" : is;
    wanted = binding->kind == DESCRIPTOR_SAMPLER ? "samplers" : wanted;
    if (!same_string(is, wanted))
        refuse(choice->span, "\"%s\" in %s is a %s, so \"%s\" belongs under \"%s\", not \"%s\"",
               binding->label, pending->module->name, descriptor_kind_name(binding->kind), entry->name,
               wanted, is);
}

static Use use_of(PendingStep *pending, const Link *link) {
    Use use = {
        .pending = pending, .binding = link->named ? link->named : link->primary, .is_used = link->used};
    for (const Binding *other = link->first; !link->named && other < link->first + link->count; other++)
        if (other->used && other->block && use.binding->block &&
            !type_same_layout(other->block, use.binding->block))
            use = (Use){pending, use.binding, link->used, link->first, link->count, false};
    return use;
}

static void note_uses(PendingStep *pending, Link *link) {
    Planner *planner = pending->planner;
    EACH (choice, link->choices) {
        if (!choice->entry && (!link->used || link->primary->kind == DESCRIPTOR_SAMPLER))
            continue;
        choice->entry = choice->entry ? choice->entry : new_placeholder(planner, link->primary, choice->span);
        Entry *entry = choice->entry;
        check_kind(pending, link->primary, choice);
        entry->referred = true;
        entry->resource->written |= link->may_write && !entry->resource->is_placeholder;
        Use use = use_of(pending, link);
        use.takes_layer = choice->bound->layer != NULL;
        *APPEND(planner->arena, entry->uses) = use;
        note_sampler(planner, choice->bound->sampler);
        note_sampler(planner, entry->spec->sampler);
    }
}

static Link link_at(const PendingStep *pending, const Binding *first) {
    const Module *module = pending->module;
    Link link = {.first = first, .primary = first};
    for (const Binding *next = first;
         next < module->bindings.items + module->bindings.count && binding_shares_slot(first, next); next++) {
        link.count++;
        if (next->used && link.used && next->kind != link.primary->kind)
            refuse(pending->shader_span,
                   "\"%s\" and \"%s\" share binding %" PRIu32 " in %s, but one is a %s and the other a %s",
                   link.primary->label, next->label, next->binding, module->name,
                   descriptor_kind_name(link.primary->kind), descriptor_kind_name(next->kind));
        link.primary = next->used && !link.used ? next : link.primary;
        link.used |= next->used;
        link.may_write |= next->may_write;
    }
    return link;
}

void link_dispatch(PendingStep *pending) {
    Planner *planner = pending->planner;
    load_module(pending);
    for (size_t index = 0; index < pending->module->bindings.count;) {
        Link *link = APPEND(planner->arena, pending->links);
        *link = link_at(pending, &pending->module->bindings.items[index]);
        choose(pending, link);
        note_uses(pending, link);
        index += link->count;
    }
    if (!planner->is_trial)
        check_keys_served(planner, pending);
    const JobGroups *groups = pending->spec->dispatch->groups;
    pending->first = groups && groups->indirect.text ? resource_named(planner, groups->indirect) : NULL;
    if (pending->first)
        pending->first->referred = pending->first->holds_groups = true;
}

void check_links(PendingStep *pending) {
    EACH (link, pending->links) {
        if (link->linked || !link->used)
            continue;
        const Binding *binding = link->primary;
        Suggestion suggestion = {.word = binding->label};
        EACH (entry, pending->planner->entries)
            suggest(&suggestion, (*entry)->referred ? NULL : (*entry)->name);
        refuse(pending->shader_span,
               "%s uses the %s \"%s\" (set %" PRIu32 ", binding %" PRIu32
               "), and the job has nothing for it; add a resource of that name, or \"bind\" one%s%s%s",
               pending->module->name, descriptor_kind_name(binding->kind), binding->label, binding->set,
               binding->binding, suggestion.best ? "; is \"" : "", suggestion.best ? suggestion.best : "",
               suggestion.best ? "\" meant to be it?" : "");
    }
}
