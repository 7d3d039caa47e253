// What a run on the simulator adds: findings, coverage, and where a value was written.
#include "execution.h"

#include <inttypes.h>

void report_findings(Execution *execution) {
    Outcome *outcome = execution->outcome;
    if (!execution->work || !work_is_simulated(execution->work))
        return;
    work_collect(execution->work, execution->arena, &outcome->findings, &outcome->coverage);
    EACH (kernel, execution->plan->kernels)
        outcome->uses_subgroups |= (*kernel)->follows_subgroup_size;
    if (!outcome->findings.count || execution->request->ignores_findings)
        return;
    // They come first, as they are the likely cause of any wrong value.
    Text *message = text_new(execution->arena);
    EACH (finding, outcome->findings)
        text_add(message, finding->message);
    text_add(message, text_string(outcome->message));
    outcome->message = message;
    outcome->status = STATUS_RUN;
    outcome->file = outcome->findings.items->file;
    outcome->line = outcome->findings.items->line;
}

typedef struct {
    Execution *execution;
    const Resource *resource;
} Provenance;

static const char *provenance_of(void *context, uint64_t index) {
    const Provenance *of = context;
    Writer writer;
    uint64_t offset = type_place(of->resource->layout.type, index).offset;
    return work_find_writer(of->execution->work, of->execution->scratch, of->resource, offset, &writer)
               ? writer.text
               : "never written by a shader";
}

void add_provenance(Execution *execution, const Resource *resource, Comparison *comparison) {
    if (!work_is_simulated(execution->work))
        return;
    comparison->provenance = provenance_of;
    comparison->context =
        arena_copy(execution->scratch, &(Provenance){execution, resource}, sizeof(Provenance));
}

void check_written(Execution *execution, const Expectation *expectation, const Comparison *comparison) {
    const Resource *resource = expectation->resource;
    const Type *type = comparison->type;
    if (!work_is_simulated(execution->work) ||
        !work_is_unwritten(execution->work, resource, expectation->offset, type_extent(type)))
        return;
    uint64_t first = 0;
    uint64_t count = 0;
    for (uint64_t index = type->scalars; index-- > 0;) {
        Place place = type_place(type, index);
        if ((!comparison->given || comparison->given[index]) &&
            work_is_unwritten(execution->work, resource, expectation->offset + place.offset,
                              place.leaf.size)) {
            first = index;
            count++;
        }
    }
    if (!count)
        return;
    Text *headline = text_new(execution->scratch);
    add_scalar_name(headline, &resource->layout, expectation->first + first);
    text_add(headline, " is expected, but was never written");
    work_report_unwritten(execution->work, expectation->span, text_string(headline),
                          arena_printf(execution->scratch,
                                       "%" PRIu64 " of the %" PRIu64 " scalars are still uninitialized",
                                       count, type->scalars));
}
