// The size of a buffer. Its count, shape, bytes, source and block may each tell it, and must all agree.
#include "planner.h"

#include <inttypes.h>

enum { DEFAULT_RECORD = 65536 };

// One claim about the length of the tail.
typedef struct {
    const char *by; // null for none
    uint64_t count;
    Span span;
} Claim;

// One size may follow from another, each settled from within the last.
static void check_stack(const Planner *planner, const Entry *entry) {
    if (planner->stack_start > (uintptr_t)__builtin_frame_address(0) + 3 * MIB)
        refuse(entry->resource->span,
               "the size of \"%s\" follows from too long a chain of others; put the resources in the order "
               "in which they depend on each other",
               entry->name);
}

static Shape stated_shape(Planner *planner, const Entry *entry) {
    Shape shape = {0};
    for (; shape.rank < entry->spec->shape.count; shape.rank++)
        shape.dims[shape.rank] =
            expr_whole(entry->spec->shape.items[shape.rank],
                       arena_printf(planner->arena, "a dimension of \"%s\"", entry->name), 1, UINT64_MAX,
                       &planner->scope);
    return shape;
}

bool input_tells_size(Planner *planner, Entry *entry) {
    return entry->input && entry_source(planner, entry)->kind != SOURCE_ZERO;
}

static bool is_short_record(Planner *planner, Entry *entry) {
    return planner->request->overrides->stream && entry_source(planner, entry) && entry->resource->streamed &&
           planner->request->short_record;
}

bool stated_count(Planner *planner, Entry *entry, uint64_t *count) {
    const Expr *stated = entry->spec->count;
    if (is_short_record(planner, entry)) {
        *count = planner->request->short_record;
        return true;
    }
    if (input_tells_size(planner, entry) || (!stated && !entry->spec->shape.count))
        return false;
    if (entry->is_counting)
        refuse(entry->resource->span, "the size of \"%s\" depends on itself", entry->name);
    if (!entry->stated) {
        uint64_t record_reads = planner->record_reads;
        check_stack(planner, entry);
        entry->is_counting = true;
        Shape shape = stated_shape(planner, entry);
        entry->stated =
            stated ? expr_whole(stated, arena_printf(planner->arena, "the count of \"%s\"", entry->name), 1,
                                UINT64_MAX, &planner->scope)
                   : shape_product(&shape);
        entry->is_counting = false;
        entry->resource->follows_record |= planner->record_reads != record_reads;
    }
    *count = entry->stated;
    return true;
}

static void agree(const Entry *entry, Claim *held, Claim next) {
    if (held->by && held->count != next.count)
        refuse(next.span, "\"%s\" has %" PRIu64 " element%s by %s, but %" PRIu64 " by %s", entry->name,
               held->count, held->count == 1 ? "" : "s", held->by, next.count, next.by);
    *held = held->by ? *held : next;
}

static void claim_by_bytes(Planner *planner, Entry *entry, const Type *type, Claim *claim) {
    const Expr *stated = entry->spec->bytes;
    if (!stated || input_tells_size(planner, entry) || is_short_record(planner, entry))
        return;
    uint64_t bytes = expr_whole(stated, arena_printf(planner->arena, "the size of \"%s\"", entry->name), 1,
                                UINT64_MAX, &planner->scope);
    uint64_t least = type_extent(type);
    if (bytes < least)
        refuse(stated->span, "\"%s\" is %s, which takes %" PRIu64 " bytes", entry->name,
               type_text(planner->arena, type), least);
    entry->resource->layout.bytes = bytes;
    if (!type_is_open(type))
        return;
    uint64_t start = type_tail_start(type);
    uint64_t stride = type_tail(type)->stride;
    if ((bytes - start) % stride)
        refuse(stated->span,
               "%" PRIu64 " bytes are not a whole number of elements of \"%s\": each takes %" PRIu64 "%s",
               bytes, entry->name, stride, start ? ", after the members before the array" : "");
    agree(entry, claim, (Claim){"\"bytes\"", (bytes - start) / stride, stated->span});
}

// A copy's target or a swap's partner that says nothing of its size has that of the other side.
static bool claim_by_relative(Planner *planner, Entry *entry, const Type *type, Claim *claim) {
    EACH (relative, entry->relatives) {
        if ((*relative)->sizing == IN_PROGRESS || !entry->overwritten)
            continue;
        uint64_t bytes = entry_layout(planner, *relative)->bytes;
        *claim = (Claim){"its partner", (bytes - MIN(bytes, type_tail_start(type))) / type_tail(type)->stride,
                         entry->resource->span};
        return true;
    }
    return false;
}

// For `each`, the first resource tells the size of those that have none, and a stream's records have a
// default.
static void claim_for_each(Planner *planner, Entry *entry, Claim *claim) {
    Resource *resource = entry->resource;
    if (resource->streamed) {
        *claim = (Claim){"default", DEFAULT_RECORD, resource->span};
    } else if (entry->model) {
        const Layout *model = entry_layout(planner, entry->model);
        *claim = (Claim){"the first resource", type_count(model->type), resource->span};
        resource->layout.shape = resource->layout.type->role == ROLE_ARRAY ? model->shape : (Shape){0};
    }
}

static Claim claim_by_default(Planner *planner, Entry *entry) {
    Resource *resource = entry->resource;
    Claim claim = {0};
    if (entry->is_in_each)
        claim_for_each(planner, entry, &claim);
    if (!claim.by && resource->is_placeholder)
        claim = (Claim){"default", 1, resource->span};
    if (!claim.by && !claim_by_relative(planner, entry, resource->layout.type, &claim))
        refuse(resource->span,
               resource->streamed
                   ? "\"%s\" takes the records of the stream, so it needs a \"count\": the elements in one "
                     "record"
                   : "nothing tells the length of \"%s\"; give it \"data\", a \"file\" or a \"count\"",
               entry->name);
    return claim;
}

static const Type *opened(Arena *arena, const Type *type) {
    Type *open = arena_copy(arena, type, sizeof *type);
    Type *tail = open;
    if (type->role == ROLE_STRUCT) {
        Type *members = arena_copy(arena, type->members, type->count * sizeof(Type));
        open->members = members;
        tail = &members[type->count - 1];
    }
    tail->runtime = true;
    return type_with_count(arena, open, 0);
}

// A short record has fewer rows of the same length.
static Shape shortened(const Entry *entry, Shape shape, uint64_t count) {
    uint64_t row = shape.rank ? shape_product(&shape) / shape.dims[0] : 1;
    if (count % row)
        refuse(entry->resource->span, "the input ends inside a row of \"%s\", which has %" PRIu64 " elements",
               entry->name, row);
    shape.dims[0] = count / row;
    return shape;
}

static void settle_shape(Planner *planner, Entry *entry, uint64_t count) {
    Layout *layout = &entry->resource->layout;
    const Source *source = &entry->resource->source;
    if (shape_product(&layout->shape) != count || !layout->shape.rank) {
        Shape told = source_element_shape(source, type_element(layout->type));
        layout->shape = told.rank > 1 && shape_product(&told) == count ? told : (Shape){0};
        entry->resource->told_shape = source->kind == SOURCE_TENSOR ? source->shape : layout->shape;
    } else if (layout->type->role != ROLE_ARRAY) {
        refuse(entry->resource->span,
               "\"shape\" is for a buffer that is one array, and \"%s\" is %s; give a \"count\"", entry->name,
               type_text(planner->arena, layout->type));
    }
    source_check_shape(planner->arena, source, layout);
}

static void size_buffer(Planner *planner, Entry *entry) {
    Arena *arena = planner->arena;
    Resource *resource = entry->resource;
    Layout *layout = &resource->layout;
    Source *source = entry_source(planner, entry);
    const Type *type = entry_type(planner, entry);
    Claim claim = {0};
    uint64_t count = 0;
    // In a trial plan, a fixed length may be a made-up one.
    layout->type =
        planner->is_trial && type_tail(type) && source->kind != SOURCE_ZERO ? opened(arena, type) : type;
    if (!type_is_open(layout->type))
        claim = (Claim){arena_printf(arena, "its type, %s", type_text(arena, type)), type_count(type),
                        resource->span};
    if (stated_count(planner, entry, &count)) {
        agree(entry, &claim,
              (Claim){entry->spec->shape.count ? "\"shape\"" : "\"count\"", count, resource->span});
        layout->shape = stated_shape(planner, entry);
        layout->shape =
            is_short_record(planner, entry) ? shortened(entry, layout->shape, count) : layout->shape;
    }
    claim_by_bytes(planner, entry, layout->type, &claim);
    if (source_measure(arena, source, layout, claim.by != NULL, &count))
        agree(entry, &claim,
              (Claim){source->label ? source->label : "its data", count,
                      source->span.source ? source->span : resource->span});
    if (!claim.by)
        claim = claim_by_default(planner, entry);
    if (claim.count == 0 && layout->type->role == ROLE_ARRAY)
        refuse(claim.span, "\"%s\" would be empty, and a buffer cannot be", entry->name);
    layout->type =
        type_is_open(layout->type) ? type_with_count(arena, layout->type, claim.count) : layout->type;
    layout->bytes = MAX(MAX(layout->bytes, type_extent(layout->type)),
                        source->kind == SOURCE_RAW ? source->blob.size : 0);
    if (layout->bytes > MAX_BYTES)
        fail(STATUS_DEVICE, claim.span, "\"%s\" would take more than %" PRIu64 " bytes, which no device has",
             entry->name, MAX_BYTES);
    resource->format = declared_format(entry);
    settle_shape(planner, entry, claim.count);
}

const Layout *entry_layout(Planner *planner, Entry *entry) {
    if (entry->sizing == IN_PROGRESS)
        refuse(entry->resource->span, "the size of \"%s\" depends on itself", entry->name);
    if (entry->sizing == PENDING) {
        uint64_t record_reads = planner->record_reads;
        check_stack(planner, entry);
        // Its type may ask for its count, which is then no circle yet.
        if (!entry->resource->layout.is_image)
            entry_type(planner, entry);
        entry->sizing = IN_PROGRESS;
        (entry->resource->layout.is_image ? size_image : size_buffer)(planner, entry);
        entry->sizing = DONE;
        entry->resource->follows_record |= planner->record_reads != record_reads;
    }
    planner->record_reads += entry->resource->follows_record;
    return &entry->resource->layout;
}
