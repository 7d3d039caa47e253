// Which resources go where.
#include "planner.h"

static void set_output(Resource *resource, Location location) {
    resource->output = destination_of(location);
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
    EACH (output, overrides->outputs) {
        Resource *resource = resource_named(planner, (Name){output->name, NOWHERE})->resource;
        if (resource->output.path)
            refuse(NOWHERE, "\"%s\" is given two destinations, and can have one", output->name);
        set_output(resource, source_location(planner->arena, output->value, "", NOWHERE));
        any = true;
    }
    EACH (resource, planner->plan->resources)
        if (!any && (*resource)->written)
            (*resource)->output = (Location){.format = &format_json, .path = "-"};
}

static void check_destination(Planner *planner, Resource *resource, const Resource **last_printed) {
    Location *output = &resource->output;
    const char *identity = path_identity(planner->arena, output->path);
    output->path = path_is_stdout(identity) ? "-" : output->path;
    output_check(&resource->layout, *output);
    files_add(planner->request->inputs->files,
              (FileUse){.role = FILE_OUTPUT,
                        .path = output->path,
                        .owner = arena_printf(planner->arena, "\"%s\"", resource->layout.name),
                        .span = output->span});
    if (!path_is_stdout(identity)) {
        if (resource->follows_record)
            record_writer_check(&resource->layout, *output);
        return;
    }
    const Resource *rival = *last_printed;
    *last_printed = resource;
    if (rival && (rival->output.format != &format_json || output->format != &format_json))
        refuse(output->span,
               "\"%s\" and \"%s\" both go to standard output, which only JSON can share; send one to a file",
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
    EACH (resource, planner->plan->resources) {
        if (planner->request->without_outputs)
            (*resource)->output.path = NULL;
        if ((*resource)->output.path)
            check_destination(planner, *resource, &last_printed);
    }
}
