// The bytes that resources start with, that steps write, and that expectations compare with.
#include "planner.h"

// Values of steps that do not vary are computed once, up to this much in all.
#define KEPT_BYTES (256 * MIB)

static void add_levels(const Resource *resource, uint8_t *bytes) {
    const ImageLayout *image = &resource->image;
    for (uint32_t level = 1; level < image->mips; level++)
        mip_reduce(resource->format, resource->layout.type->element,
                   extent_of_level(image->extent, level - 1), bytes + image->level_offsets[level - 1],
                   bytes + image->level_offsets[level]);
}

const Blob *resource_ready_bytes(const Resource *resource) {
    const Entry *entry = entry_of(resource);
    if (resource->image.mips > 1)
        return NULL;
    return entry->loading == DONE ? &entry->initial : source_bytes(&resource->source, &resource->layout);
}

// A NaN as a float of 16, 32 or 64 bits, and large as an integer, so that it spoils any result it reaches.
static void store_junk(uint8_t *bytes, uint64_t size) {
    for (uint64_t index = 0; index < size; index++)
        bytes[index] = index % 2 ? 0x7F : 0xFB;
}

static void store_initial(Arena *scratch, Entry *entry, uint8_t *bytes) {
    const Resource *resource = &entry->resource;
    Progress before = entry->loading;
    entry->loading = before == DONE ? DONE : IN_PROGRESS;
    source_store(scratch, &resource->source, &resource->layout, resource->scope, bytes, NULL);
    if (resource->uninitialized)
        store_junk(bytes, resource->layout.bytes);
    entry->loading = before;
}

void resource_store(Arena *scratch, const Resource *resource, const Values *values, uint8_t *bytes) {
    if (!values)
        store_initial(scratch, entry_of(resource), bytes);
    else if (values->bytes)
        memcpy(bytes, values->bytes, resource->layout.bytes);
    else
        source_store(scratch, &values->source, &values->layout, values->scope, bytes, NULL);
    if (!values && resource->uninitialized)
        store_junk(bytes, resource_total_bytes(resource));
    else
        add_levels(resource, bytes);
}

const uint8_t *entry_initial(Planner *planner, Entry *entry, Span span) {
    const Resource *resource = &entry->resource;
    if (resource->streamed)
        refuse(span, "\"%s\" changes with every record of the stream, so a formula cannot read it",
               entry->name);
    if (entry->loading == IN_PROGRESS)
        refuse(span, "the first values of \"%s\" depend on themselves", entry->name);
    if (entry->loading == DONE)
        return entry->initial.data;
    const Blob *ready = source_bytes(&resource->source, &resource->layout);
    uint8_t *bytes = ready ? NULL : arena_alloc(planner->arena, resource->layout.bytes);
    if (bytes)
        store_initial(planner->arena, entry, bytes);
    entry->initial = ready ? *ready : (Blob){.data = bytes, .size = resource->layout.bytes};
    entry->loading = DONE;
    return entry->initial.data;
}

void plan_keep_initial_values(Plan *plan) {
    EACH (resource, plan->resources)
        if ((*resource)->written && (*resource)->source.kind != SOURCE_ZERO)
            entry_initial(plan->planner, entry_of(*resource), (*resource)->span);
}

const uint8_t *values_bytes(Arena *scratch, const Values *values, const uint8_t **given) {
    const Blob *ready = source_bytes(&values->source, &values->layout);
    *given = values->given;
    if (values->bytes || ready)
        return values->bytes ? values->bytes : ready->data;
    uint8_t *bytes = arena_alloc(scratch, values->layout.bytes);
    uint8_t *marks = source_may_omit(&values->source, values->layout.type)
                         ? arena_alloc(scratch, values->layout.type->scalars)
                         : NULL;
    source_store(scratch, &values->source, &values->layout, values->scope, bytes, marks);
    *given = marks && memchr(marks, 0, values->layout.type->scalars) ? marks : NULL;
    return bytes;
}

// Gives a mark for each scalar that a source gives, without evaluating it; null if it gives all.
static const uint8_t *marks_of(Arena *arena, const Source *source, const Layout *layout) {
    if (source->kind != SOURCE_ZERO && !source_may_omit(source, layout->type))
        return NULL;
    uint8_t *marks = arena_alloc(arena, layout->type->scalars);
    if (source->kind != SOURCE_ZERO)
        source_mark_given(arena, source, layout, marks);
    return marks;
}

static void check_uniform_source(Planner *planner, const Entry *entry, const Use *use, const Source *source) {
    const Layout *layout = &entry->resource.layout;
    const Type *block = draft_block_type(use->draft, use->binding);
    // Values that were given for another layout cannot be told apart by member.
    if (source->kind != SOURCE_ZERO && !type_same_layout(block, layout->type))
        return;
    const uint8_t *marks =
        marks_of(planner->arena, source,
                 &(Layout){.name = layout->name, .type = source->kind == SOURCE_ZERO ? block : layout->type});
    if (marks)
        check_reads_given(
            planner->arena, use->binding, block, marks,
            arena_printf(planner->arena, "the uniform block \"%s\"", entry->name), use->draft->module->name,
            source->kind == SOURCE_ZERO || !source->span.source ? entry->resource.span : source->span);
}

static void check_uniform_sources(Planner *planner, const Entry *entry, const Source *source) {
    const Binding *last = NULL;
    EACH (use, entry->uses) {
        if (use->binding->kind == DESCRIPTOR_UNIFORM_BUFFER && use->binding != last)
            check_uniform_source(planner, entry, use, source);
        last = use->binding;
    }
}

void check_uniform_values(Planner *planner) {
    EACH (item, planner->entries) {
        const Resource *resource = &(*item)->resource;
        bool is_filled_later = resource->written || resource->streamed || resource->is_placeholder;
        if (!(*item)->is_sampler && (resource->source.kind != SOURCE_ZERO || !is_filled_later))
            check_uniform_sources(planner, *item, &resource->source);
    }
    EACH (draft, planner->drafts)
        if ((*draft)->step.kind == STEP_WRITE)
            check_uniform_sources(planner, (*draft)->second, &(*draft)->step.values.source);
}

typedef struct {
    Plan *plan;
    Arena *scratch;
    uint64_t kept;
    bool everything;
} Rehearsal;

static void rehearse_values(Rehearsal *rehearsal, Values *values, const Expectation *expectation) {
    bool is_ready = source_bytes(&values->source, &values->layout) != NULL;
    bool keeps = is_ready || rehearsal->kept + values->layout.bytes <= KEPT_BYTES;
    if (values->varies || values->source.kind == SOURCE_ZERO || (expectation && expectation->unusable) ||
        (!keeps && !rehearsal->everything))
        return;
    const uint8_t *given = NULL;
    values->bytes = values->given = NULL;
    const uint8_t *bytes =
        values_bytes(keeps ? rehearsal->plan->planner->arena : rehearsal->scratch, values, &given);
    if (expectation)
        expectation_check_count(expectation, given);
    if (keeps) {
        values->bytes = bytes;
        values->given = given;
        rehearsal->kept += is_ready ? 0 : values->layout.bytes;
    }
    arena_reset(rehearsal->scratch);
}

void plan_rehearse(Plan *plan, bool everything) {
    Arena *arena = plan->planner->arena;
    Rehearsal rehearsal = {plan, arena_new(arena), 0, everything};
    plan->addresses.count = 0;
    EACH (resource, plan->resources)
        if ((*resource)->addressed)
            *APPEND(arena, plan->addresses) =
                (AddressRange){(*resource)->layout.name, (*resource)->address, (*resource)->layout.bytes};
    EACH (item, plan->all_steps) {
        Step *step = *item;
        if (step->kind == STEP_DISPATCH && !step->varies && plan->addresses.count)
            step->dispatch.launch = step_launch(arena, step);
        if (step->kind == STEP_WRITE)
            rehearse_values(&rehearsal, &step->values, NULL);
        if (step->expectation)
            rehearse_values(&rehearsal, &step->expectation->values, step->expectation);
    }
    EACH (expectation, plan->final_expectations)
        rehearse_values(&rehearsal, &(*expectation)->values, *expectation);
    EACH (resource, plan->resources) {
        if (everything && (*resource)->source.kind != SOURCE_ZERO && !resource_ready_bytes(*resource))
            store_initial(rehearsal.scratch, entry_of(*resource),
                          arena_alloc(rehearsal.scratch, (*resource)->layout.bytes));
        arena_reset(rehearsal.scratch);
    }
}
