// Which resources go where.
#include "planner.h"

#include <inttypes.h>
#include <stdlib.h>

static void set_output(Resource *resource, Location location) {
    resource->output = destination_of(location);
}

// NAME, or NAME@LEVEL for one mip level of an image.
static Resource *resource_or_level(Planner *planner, const char *name) {
    const char *mark = strchr(name, '@');
    Resource *resource =
        resource_named(planner,
                       (Name){mark ? arena_copy(planner->arena, name, (size_t)(mark - name)) : name, NOWHERE})
            ->resource;
    if (!mark)
        return resource;
    char *end = NULL;
    uint64_t level = strtoull(mark + 1, &end, 10);
    if (!resource->layout.is_image)
        refuse(NOWHERE, "\"%s\" is no image, so it has no mip levels", resource->layout.name);
    if (!is_digit(mark[1]) || *end || level >= resource->image.mips)
        refuse(NOWHERE, "\"%s\" names no mip level: the last is %s@%" PRIu32, name, resource->layout.name,
               resource->image.mips - 1);
    return image_part(planner, resource, (uint32_t)level, ALL_LAYERS);
}

// A format that holds mip levels gets them all.
static void add_output(Planner *planner, Resource *resource) {
    Resource *written = resource;
    if (!resource->output.path || planner->request->without_outputs) {
        resource->output.path = NULL;
        return;
    }
    if (resource->image.mips > 1 && format_holds_levels(resource->output.format)) {
        written = image_levels(planner, resource);
        written->output = resource->output;
        resource->output.path = NULL;
    }
    *APPEND(planner->arena, planner->plan->outputs) = written;
}

static void choose_outputs(Planner *planner) {
    const Overrides *overrides = planner->request->overrides;
    bool any = planner->job->has_expectations && !overrides->no_expect;
    EACH (entry, planner->entries) {
        Path output = (*entry)->spec->output;
        if (output.template && !setting_value(&overrides->outputs, (*entry)->name))
            set_output((*entry)->resource, path_location(planner->arena, output, &planner->scope));
        any |= output.template != NULL;
    }
    LIST(Resource *) levels = {0};
    Map named = {0};
    EACH (output, overrides->outputs) {
        Resource *resource = resource_or_level(planner, output->name);
        if (resource->output.path || map_find(&named, resource->layout.name))
            refuse(NOWHERE, "\"%s\" is given two destinations, and can have one", output->name);
        map_set(planner->arena, &named, resource->layout.name, resource);
        if (resource->is_part)
            *APPEND(planner->arena, levels) = resource;
        set_output(resource, source_location(planner->arena, output->value, "", NOWHERE));
        any = true;
    }
    EACH (resource, planner->plan->resources) {
        if (!any && (*resource)->written)
            (*resource)->output = (Location){.format = &format_json, .path = "-"};
        add_output(planner, *resource);
    }
    EACH (level, levels)
        add_output(planner, *level);
}

// Resources that go to one file of tensors are chained, and the first writes them all.
static void join_file(Planner *planner, Resource *resource, const char *identity, Map *taken) {
    const Location *output = &resource->output;
    const char *tensor = output->tensor ? output->tensor : resource->layout.name;
    const char *place = arena_printf(planner->arena, "%s\n#%s", identity, tensor);
    Resource *last = map_find(taken, identity);
    const Resource *rival = last && last->output.format != output->format ? last : map_find(taken, place);
    if (rival)
        refuse(output->span, "\"%s\" and \"%s\" would both be written to %s, %s", rival->layout.name,
               resource->layout.name, output->path,
               rival->output.format == output->format ? "under one name" : "in two formats");
    if (last)
        last->next_in_file = resource;
    resource->follows_in_file = last != NULL;
    map_set(planner->arena, taken, identity, resource);
    map_set(planner->arena, taken, place, resource);
}

static void check_stream(const Planner *planner, const Resource *resource) {
    const Location *output = &resource->output;
    bool is_printed = same_string(output->path, "-");
    bool takes_records = is_printed ? planner->request->overrides->stream == STREAM_EACH
                                    : planner->plan->resources.items[resource->index]->follows_record;
    if (takes_records && resource->is_part)
        refuse(output->span, "\"%s\" would be written for each record, which only level 0 of an image can be",
               resource->layout.name);
    if (takes_records && (!is_printed || format_holds_several(output->format)))
        record_writer_check(&resource->layout, *output);
}

static void check_destination(Planner *planner, Resource *resource, const Resource **last_printed,
                              Map *taken) {
    Location *output = &resource->output;
    const char *identity = path_identity(planner->arena, output->path);
    output->path = path_is_stdout(identity) ? "-" : output->path;
    output_check(&resource->layout, *output);
    check_stream(planner, resource);
    files_add(planner->request->inputs->files,
              (FileUse){.role = FILE_OUTPUT,
                        .path = output->path,
                        .owner = arena_printf(planner->arena, "\"%s\"", resource->layout.name),
                        .span = output->span,
                        .is_member = format_holds_several(output->format)});
    if (format_holds_several(output->format) && !same_string(identity, "/dev/null"))
        join_file(planner, resource, identity, taken);
    if (!path_is_stdout(identity) || resource->follows_in_file)
        return;
    const Resource *rival = *last_printed;
    *last_printed = resource;
    if (rival && (rival->output.format != &format_json || output->format != &format_json))
        refuse(output->span,
               "\"%s\" and \"%s\" both go to standard output, which only JSON, npz or safetensors can share; "
               "send one to a file",
               rival->layout.name, resource->layout.name);
}

// Only a buffer that is one array can have a short record, so no size follows that of any other.
static void settle_followers(const Plan *plan) {
    const Resource *streamed = plan->streamed;
    if (streamed && (streamed->layout.is_image || streamed->layout.type->role != ROLE_ARRAY))
        EACH (resource, plan->resources)
            (*resource)->follows_record = *resource == streamed;
}

void settle_outputs(Planner *planner) {
    if (planner->request->overrides->stream && !planner->plan->streamed)
        refuse(NOWHERE, "--stream needs a resource that reads standard input: give one \"file\": \"raw:-\", "
                        "or use -i NAME=raw:-");
    settle_followers(planner->plan);
    choose_outputs(planner);
    const Resource *last_printed = NULL;
    Map taken = {0};
    EACH (resource, planner->plan->outputs)
        check_destination(planner, *resource, &last_printed, &taken);
}
