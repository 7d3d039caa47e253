// The bytes that resources start with, that steps write, and that expectations compare with.
#include "planner.h"

// Values of steps that do not vary are computed once, up to this much in all.
#define KEPT_BYTES (256 * MIB)

// The levels that a file does not give are filtered down. Of those, one that a shader may write stays zero,
// so that a shader which writes nothing does not pass.
static void add_levels(Arena *scratch, const Resource *resource, const Source *source, uint8_t *bytes) {
    const ImageLayout *image = &resource->image;
    uint32_t given = source->kind == SOURCE_TEXTURE ? MIN(source->texture.mips, image->mips) : 1;
    for (uint32_t level = 1; level < given; level++)
        source_store_level(scratch, source, &resource->layout, level, bytes + image->level_offsets[level]);
    for (uint32_t level = given; level < image->mips; level++)
        mip_reduce(resource->format, resource->layout.type->element,
                   extent_of_level(image->extent, level - 1), bytes + image->level_offsets[level - 1],
                   bytes + image->level_offsets[level]);
    for (uint32_t level = given; level < image->mips; level++)
        if (resource->written_levels >> level & 1)
            memset(bytes + image->level_offsets[level], 0,
                   image->level_offsets[level + 1] - image->level_offsets[level]);
}

const Blob *resource_ready_bytes(const Resource *resource) {
    if (resource->image.mips > 1)
        return NULL;
    return resource->initial.data ? &resource->initial : source_bytes(&resource->source, &resource->layout);
}

// A NaN as a float of 16, 32 or 64 bits, and large as an integer, so that it spoils any result it reaches.
static void store_junk(uint8_t *bytes, uint64_t size) {
    for (uint64_t index = 0; index < size; index++)
        bytes[index] = index % 2 ? 0x7F : 0xFB;
}

static void store_initial(Arena *scratch, const Resource *resource, uint8_t *bytes) {
    if (resource->initial.data)
        blob_copy(resource->initial, bytes);
    else if (resource->uninitialized)
        store_junk(bytes, resource->layout.bytes);
    else
        source_store(scratch, &resource->source, &resource->layout, resource->scope, bytes, NULL);
}

static void store_values(Arena *scratch, const Values *values, const Turn *turn, uint8_t *bytes,
                         uint8_t *given) {
    Scope within = turn_scope(turn, values->scope);
    source_store(scratch, &values->source, &values->layout, &within, bytes, given);
}

void resource_store(Arena *scratch, const Resource *resource, const Values *values, const Turn *turn,
                    uint8_t *bytes) {
    if (!values)
        store_initial(scratch, resource, bytes);
    else if (values->bytes)
        memcpy(bytes, values->bytes, resource->layout.bytes);
    else
        store_values(scratch, values, turn, bytes, NULL);
    if (!values && resource->uninitialized)
        store_junk(bytes, resource_total_bytes(resource));
    else
        add_levels(scratch, resource, values ? &values->source : &resource->source, bytes);
}

static void keep_initial(Arena *arena, Arena *scratch, Resource *resource) {
    if (resource->initial.data)
        return;
    const Blob *ready = source_bytes(&resource->source, &resource->layout);
    uint8_t *bytes = ready ? NULL : arena_alloc(arena, resource->layout.bytes);
    if (bytes)
        store_initial(scratch, resource, bytes);
    resource->initial = ready ? *ready : (Blob){.data = bytes, .size = resource->layout.bytes};
    arena_reset(scratch);
}

void plan_keep_initial_values(Plan *plan) {
    Arena *scratch = arena_new(plan->arena);
    EACH (resource, plan->resources)
        if ((*resource)->written && (*resource)->source.kind != SOURCE_ZERO)
            keep_initial(plan->arena, scratch, *resource);
}

const uint8_t *values_bytes(Arena *scratch, const Values *values, const Turn *turn, const uint8_t **given) {
    const Blob *ready = source_bytes(&values->source, &values->layout);
    *given = values->given;
    if (values->bytes || ready)
        return values->bytes ? values->bytes : ready->data;
    uint8_t *bytes = arena_alloc(scratch, values->layout.bytes);
    uint8_t *marks = source_may_omit(&values->source, values->layout.type)
                         ? arena_alloc(scratch, values->layout.type->scalars)
                         : NULL;
    store_values(scratch, values, turn, bytes, marks);
    *given = marks && memchr(marks, 0, values->layout.type->scalars) ? marks : NULL;
    return bytes;
}

typedef struct {
    Plan *plan;
    Arena *scratch;
    uint64_t kept;
    bool everything;
} Computation;

static void compute_values(Computation *computation, Values *values, const Expectation *expectation) {
    bool is_ready = source_bytes(&values->source, &values->layout) != NULL;
    bool keeps = is_ready || computation->kept + values->layout.bytes <= KEPT_BYTES;
    if (values->varies || values->source.kind == SOURCE_ZERO || (expectation && expectation->unusable) ||
        (!keeps && !computation->everything))
        return;
    const uint8_t *given = NULL;
    values->bytes = values->given = NULL;
    const uint8_t *bytes =
        values_bytes(keeps ? computation->plan->arena : computation->scratch, values, NULL, &given);
    if (expectation)
        expectation_check_count(expectation, given);
    if (keeps) {
        values->bytes = bytes;
        values->given = given;
        computation->kept += is_ready ? 0 : values->layout.bytes;
    }
    arena_reset(computation->scratch);
}

void plan_compute_values(Plan *plan, bool everything) {
    Arena *arena = plan->arena;
    Computation computation = {plan, arena_new(arena), 0, everything};
    plan->addresses.count = 0;
    EACH (resource, plan->resources)
        if ((*resource)->addressed)
            *APPEND(arena, plan->addresses) =
                (AddressRange){(*resource)->layout.name, (*resource)->address, (*resource)->layout.bytes};
    EACH (resource, plan->formula_inputs)
        keep_initial(arena, computation.scratch, *resource);
    EACH (item, plan->all_steps) {
        Step *step = *item;
        if (step->kind == STEP_DISPATCH && !step->varies && plan->addresses.count)
            step->dispatch.launch = step_launch(arena, step, NULL);
        if (step->kind == STEP_WRITE)
            compute_values(&computation, &step->values, NULL);
        if (step->expectation)
            compute_values(&computation, &step->expectation->values, step->expectation);
    }
    EACH (expectation, plan->final_expectations)
        compute_values(&computation, &(*expectation)->values, *expectation);
    EACH (resource, plan->resources) {
        if (everything && (*resource)->source.kind != SOURCE_ZERO && !resource_ready_bytes(*resource))
            store_initial(computation.scratch, *resource,
                          arena_alloc(computation.scratch, (*resource)->layout.bytes));
        arena_reset(computation.scratch);
    }
}
