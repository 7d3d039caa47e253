// A stream's last record may be short. All that follows from its length follows from planning again.
#include "execution.h"

typedef struct {
    const Type *type;
    const uint8_t *before, *after; // the first values for a whole record, and for the short one
    uint8_t *now;
} Contents;

// Gives whether that changed anything. A scalar that the length does not bear on is left alone.
static bool renew_if_untouched(const Contents *contents, uint64_t first, uint64_t count) {
    bool changes = false;
    for (int pass = 0; pass < 2; pass++)
        for (uint64_t index = first; index < first + count; index++) {
            Place place = type_place(contents->type, index);
            size_t size = place.leaf.size;
            if (memcmp(contents->before + place.offset, contents->after + place.offset, size) == 0)
                continue;
            if (pass == 0 && memcmp(contents->before + place.offset, contents->now + place.offset, size) != 0)
                return false;
            if (pass == 1)
                memcpy(contents->now + place.offset, contents->after + place.offset, size);
            changes = true;
        }
    return changes;
}

// A block that a shader may write often holds a length beside its sums. So each member that still has what
// the old length gave it gets what the new one gives, and one that the steps have changed is state, which
// stays.
static void renew_members(Execution *execution, const Resource *resource, Contents contents) {
    const Type *type = contents.type;
    contents.now = arena_alloc(execution->scratch, resource->layout.bytes);
    work_read_into(execution->work, resource, contents.now);
    bool changed = type->role != ROLE_STRUCT && renew_if_untouched(&contents, 0, type->scalars);
    for (uint64_t member = 0; type->role == ROLE_STRUCT && member < type->count; member++)
        changed |=
            renew_if_untouched(&contents, type_child_first(type, member), type->members[member].scalars);
    if (changed)
        execution_write(execution, resource, &(Values){.layout = resource->layout, .bytes = contents.now},
                        NULL);
}

static const uint8_t *first_values(Arena *scratch, const Resource *resource) {
    uint8_t *bytes = arena_alloc(scratch, resource_total_bytes(resource));
    resource_store(scratch, resource, NULL, NULL, bytes);
    return bytes;
}

static void renew(Execution *execution, const Resource *before, const Resource *resource) {
    if (resource->layout.bytes != before->layout.bytes && !before->follows_record &&
        (resource->expectation || (resource->output.path && !is_printed(resource))))
        refuse(resource->span,
               "\"%s\" changes its size with the record, through its shader, so its earlier records were "
               "neither "
               "written nor checked; give it a \"count\" that follows from the record's",
               resource->layout.name);
    if (!resource->source.json)
        return;
    Contents contents = {resource->layout.type, first_values(execution->scratch, before),
                         first_values(execution->scratch, resource), NULL};
    if (memcmp(contents.before, contents.after, resource->layout.bytes) == 0)
        return;
    if (resource->written)
        renew_members(execution, resource, contents);
    else
        execution_load(execution, resource);
}

void begin_short_record(Execution *execution, uint64_t count) {
    const Plan *before = execution->plan;
    PlanRequest wanted = plan_request(execution->session, execution->request);
    wanted.short_record = count;
    execution->plan = plan_job(execution->arena, &wanted);
    work_adopt(execution->work, execution->plan);
    plan_compute_values(execution->plan, false);
    EACH (resource, execution->plan->resources) {
        renew(execution, before->resources.items[(*resource)->index], *resource);
        arena_reset(execution->scratch);
    }
}
