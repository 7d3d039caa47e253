// Expectations, golden files, artifacts, and comparing one run with another.
#include "execution.h"

#include <inttypes.h>

enum { MOST_REPORTED = 20 };

// The report's first line becomes the message at the expectation's place.
static void report_mismatch(Execution *execution, Span span, const char *lead, Text *report) {
    if (execution->failures == MOST_REPORTED)
        text_add(execution->outcome->message, "and more that are not shown\n");
    if (execution->failures++ >= MOST_REPORTED)
        return;
    Failure failure;
    const char *details = strchr(text_string(report), '\n');
    if (execution->is_streaming)
        lead = arena_printf(execution->scratch, "in record %" PRIu64 ", %s", execution->records, lead);
    failure_set(&failure, STATUS_MISMATCH, span, "%s%.*s", lead, (int)(details - report->data), report->data);
    failure_note(&failure, "%s", details + 1);
    outcome_add(execution->arena, execution->outcome, &failure);
}

// The contents must last as long as the outcome.
static void add_pending(Execution *execution, FileRole role, const char *path, const Text *content) {
    *APPEND(execution->arena, execution->outcome->pending) = (PendingFile){
        .role = role, .path = arena_strdup(execution->arena, path), .content = text_blob(content)};
}

static void add_encoded(Execution *execution, FileRole role, Location destination, const Layout *layout,
                        const uint8_t *bytes) {
    Text *content = text_new(execution->arena);
    output_write(execution->scratch, sink_into_text(execution->scratch, content), destination.format, layout,
                 bytes, false);
    add_pending(execution, role, destination.path, content);
}

static void keep_artifacts(Execution *execution, const Layout *layout, const uint8_t *got,
                           const uint8_t *expected) {
    Arena *scratch = execution->scratch;
    if (!execution->request->artifacts || execution->failures > MOST_REPORTED)
        return;
    const char *stem = path_join(scratch, execution->request->artifacts, layout->name);
    if (execution->failures > 1)
        stem = arena_printf(scratch, "%s-%zu", stem, execution->failures);
    add_encoded(execution, FILE_ARTIFACT,
                (Location){.format = &format_npy, .path = arena_printf(scratch, "%s.npy", stem)}, layout,
                got);
    // A picture has no room for plain integers beyond 16 bits.
    Leaf leaf = layout->type->leaf;
    if (layout_is_picture(layout) && (scalar_is_float(leaf.scalar) || leaf.normalized ||
                                      leaf.scalar == SCALAR_U8 || leaf.scalar == SCALAR_U16))
        add_encoded(execution, FILE_ARTIFACT,
                    (Location){.format = &format_png, .path = arena_printf(scratch, "%s.png", stem)}, layout,
                    got);
    if (layout_is_picture(layout) && expected) {
        Text *content = text_new(execution->arena);
        output_difference(scratch, sink_into_text(scratch, content), layout, got, expected);
        add_pending(execution, FILE_ARTIFACT, arena_printf(scratch, "%s.diff.png", stem), content);
    }
}

// Another resource as it is now, in the layout of the part that is compared.
static const uint8_t *bytes_of_other(Execution *execution, const Expectation *expectation) {
    const Layout *own = &expectation->resource->layout;
    const Layout *other = &expectation->equals->layout;
    const uint8_t *bytes = work_read(execution->work, execution->scratch, expectation->equals);
    bool is_whole = other->type->scalars == own->type->scalars;
    const Type *compared = is_whole ? own->type : expectation->values.layout.type;
    if (!type_same_layout(compared, other->type) || type_extent(compared) > other->bytes) {
        uint8_t *converted = arena_alloc(execution->scratch, type_extent(compared));
        values_convert(compared, converted, other->type, bytes,
                       &(Blame){other->name, own->name, expectation->span});
        bytes = converted;
    }
    return is_whole ? bytes + expectation->offset : bytes;
}

static Comparison comparison_of(Execution *execution, const Expectation *expectation, const Turn *turn,
                                const uint8_t *result) {
    Comparison comparison = {.type = expectation->values.layout.type,
                             .got = result + expectation->offset,
                             .rule = &expectation->rule,
                             .layout = &expectation->resource->layout,
                             .first = expectation->first,
                             .got_label = "got",
                             .expected_label = "expected"};
    if (expectation->equals) {
        comparison.expected = bytes_of_other(execution, expectation);
        comparison.expected_label =
            arena_printf(execution->scratch, "%s has", expectation->equals->layout.name);
    } else if (expectation->has_values) {
        comparison.expected = values_bytes(execution->scratch, &expectation->values, turn, &comparison.given);
        comparison.expected_file = source_bytes(&expectation->values.source, &expectation->values.layout);
        expectation_check_count(expectation, comparison.given);
    }
    return comparison;
}

// Null if the golden file may be written.
static const char *why_not_updated(Execution *execution, const Expectation *expectation,
                                   const Comparison *comparison) {
    if (expectation->partial || (comparison && comparison->given))
        return "it is for only a part of the resource";
    Settings xfails = job_xfails(execution->scratch, execution->request->job);
    if (xfail_reason(&xfails, execution->plan->device->name))
        return "the job is expected to fail here";
    return NULL;
}

// The other tensors stay as this run has read them, or has already proposed them.
static void propose_tensor(Execution *execution, const Tensor *tensor) {
    const char *path = tensor->destination.path;
    const char *identity = path_identity(execution->scratch, path);
    const Blob *read = map_find(&execution->request->inputs->by_path, path);
    PendingFile *file = NULL;
    EACH (earlier, execution->outcome->pending)
        if (earlier->holds_several && same_string(path_identity(execution->scratch, earlier->path), identity))
            file = earlier;
    if (!file) {
        file = APPEND(execution->arena, execution->outcome->pending);
        *file = (PendingFile){FILE_UPDATE, path, read ? *read : (Blob){0}, true};
    }
    Text *content = text_new(execution->arena);
    output_tensor_beside(execution->scratch, sink_into_text(execution->scratch, content), tensor,
                         file->content);
    file->content = text_blob(content);
}

// False if that is not allowed. Whether the new contents hold, here and elsewhere, is for a second run to
// show.
static bool propose_golden(Execution *execution, const Expectation *expectation, const Comparison *comparison,
                           const uint8_t *result) {
    const char *path = expectation->golden.path;
    const char *obstacle = why_not_updated(execution, expectation, comparison);
    if (obstacle)
        text_printf(execution->outcome->message, "not updated: %s, because %s\n", path, obstacle);
    if (obstacle)
        return false;
    Tensor tensor = {destination_of(expectation->golden), &expectation->resource->layout, result};
    bool holds_several = format_holds_several(tensor.destination.format);
    const char *name = tensor.destination.tensor ? tensor.destination.tensor : tensor.layout->name;
    const char *key = arena_printf(execution->scratch, "%s#%s", path, holds_several ? name : "");
    if (map_find(&execution->proposed, key))
        return true;
    map_set(execution->arena, &execution->proposed, key, path);
    output_check(tensor.layout, tensor.destination);
    if (holds_several)
        propose_tensor(execution, &tensor);
    else
        add_encoded(execution, FILE_UPDATE, tensor.destination, tensor.layout, result);
    return true;
}

void check_expectation(Execution *execution, const Expectation *expectation, const Turn *turn) {
    if (map_get(&execution->failed, (const void *)&expectation, sizeof(void *)))
        return;
    execution->outcome->reached_expectation = true;
    const uint8_t *result = work_read(execution->work, execution->scratch, expectation->resource);
    if (expectation->unusable) {
        if (!propose_golden(execution, expectation, NULL, result))
            fail_again(expectation->unusable);
        return;
    }
    Text *report = text_new(execution->scratch);
    Comparison comparison = comparison_of(execution, expectation, turn, result);
    add_provenance(execution, expectation->resource, &comparison);
    check_written(execution, expectation, &comparison);
    bool may_update = execution->request->update && expectation->golden.path;
    if (compare(execution->scratch, &comparison, report) ||
        (may_update && propose_golden(execution, expectation, &comparison, result)))
        return;
    *map_slot(execution->arena, &execution->failed, (const void *)&expectation, sizeof(void *)) = execution;
    if (expectation->golden.path)
        *APPEND(execution->arena, execution->outcome->failed_goldens) = expectation->golden.path;
    report_mismatch(execution, expectation->span, turn_text(execution->scratch, &expectation->values, turn),
                    report);
    keep_artifacts(execution, &expectation->resource->layout, result,
                   expectation->partial ? NULL : comparison.expected);
}

static void check_expectations(Execution *execution, bool of_records) {
    EACH (item, execution->plan->final_expectations) {
        const Expectation *expectation = *item;
        if (of_records == (expectation->resource->follows_record ||
                           (expectation->equals && expectation->equals->follows_record)))
            check_expectation(execution, expectation, NULL);
        arena_reset(execution->scratch);
    }
}

void check_record_expectations(Execution *execution) {
    check_expectations(execution, true);
}

void check_final_expectations(Execution *execution) {
    check_expectations(execution, false);
}

static const Resource *with_all_levels(const Resource *resource) {
    return resource->all_levels ? resource->all_levels : resource;
}

void keep_snapshot(Execution *execution, Snapshot *snapshot) {
    snapshot->plan = execution->plan;
    snapshot->bytes = NEW_ARRAY(execution->arena, const uint8_t *, execution->plan->resources.count);
    EACH (resource, execution->plan->resources) {
        if (!(*resource)->written)
            continue;
        uint8_t *bytes = arena_alloc(execution->arena, resource_total_bytes(*resource));
        work_read_into(execution->work, with_all_levels(*resource), bytes);
        snapshot->bytes[(*resource)->index] = bytes;
    }
}

// Addresses differ from run to run; what they point to must not.
static void translate_addresses(const Type *type, uint8_t *bytes, const AddressBook *from,
                                const AddressBook *to) {
    for (uint64_t index = 0; type->has_address && index < type->scalars; index++) {
        Place place = type_place(type, index);
        uint64_t address =
            place.leaf.scalar == SCALAR_ADDRESS ? leaf_load(place.leaf, bytes + place.offset).bits : 0;
        const AddressRange *range = address ? address_range(from, address) : NULL;
        if (range)
            leaf_store(place.leaf,
                       number_integer(to->items[range - from->items].address + address - range->address),
                       bytes + place.offset);
    }
}

// A resource with no expectation of its own borrows the job's widest tolerances, if it holds floats.
static Rule tolerance_for(const Plan *plan, const Resource *resource) {
    Rule rule = resource->expectation ? resource->expectation->rule : (Rule){0};
    rule.has_min = rule.has_max = false;
    if (resource->expectation || !type_has_only_floats(resource->layout.type))
        return rule;
    EACH (other, plan->resources) {
        const Rule *lent = (*other)->expectation && type_has_only_floats((*other)->layout.type)
                               ? &(*other)->expectation->rule
                               : &rule;
        rule = (Rule){.atol = MAX(rule.atol, lent->atol),
                      .rtol = MAX(rule.rtol, lent->rtol),
                      .ulp = MAX(rule.ulp, lent->ulp),
                      .has_tolerance = true};
    }
    return rule;
}

void compare_with_snapshot(Execution *execution, const Snapshot *snapshot) {
    EACH (item, execution->plan->resources) {
        const Resource *resource = with_all_levels(*item);
        if (!(*item)->written)
            continue;
        const Layout *earlier = &with_all_levels(snapshot->plan->resources.items[resource->index])->layout;
        uint8_t *bytes = arena_alloc(execution->scratch, resource->layout.bytes);
        work_read_into(execution->work, resource, bytes);
        translate_addresses(resource->layout.type, bytes, resource->layout.addresses, earlier->addresses);
        if (!type_same_layout(earlier->type, resource->layout.type))
            fail(STATUS_MISMATCH, resource->span, "\"%s\" has another layout", resource->layout.name);
        Rule rule = tolerance_for(execution->plan, *item);
        Comparison comparison = {.type = earlier->type,
                                 .got = bytes,
                                 .expected = snapshot->bytes[resource->index],
                                 .rule = &rule,
                                 .layout = earlier,
                                 .got_label = "got",
                                 .expected_label = snapshot->label};
        add_provenance(execution, resource, &comparison);
        Text *report = text_new(execution->scratch);
        if (!compare(execution->scratch, &comparison, report)) {
            report_mismatch(execution, resource->span, "", report);
            keep_artifacts(execution, earlier, bytes, comparison.expected);
        }
        arena_reset(execution->scratch);
    }
}
