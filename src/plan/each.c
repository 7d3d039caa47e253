// `each`: which resources its statements see, their types and sizes, and the dispatches that cover them.
#include "planner.h"

#include <inttypes.h>

// A part that starts at a multiple of this many elements suits every device's alignment of offsets.
enum { PART_UNIT = 256 };

// A member or a swizzle, which follows a dot, is no variable.
static void add_words(Arena *arena, Strings *words, Map *seen, const char *text, bool *in_comment) {
    for (char before = 0; *text;) {
        size_t length =
            MAX(strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"), 1);
        if (starts_with(text, *in_comment ? "*/" : "/*")) {
            *in_comment = !*in_comment;
            length = 2;
        } else if (!*in_comment && starts_with(text, "//")) {
            length = strcspn(text, "\n");
        } else if (!*in_comment && before != '.' && identifier_length(text)) {
            void **slot = map_slot(arena, seen, text, length);
            if (!*slot)
                *APPEND(arena, *words) = *slot = arena_copy(arena, text, length);
        }
        if (!is_space(*text))
            before = *text;
        text += length;
    }
}

static bool tells_size(const Entry *entry) {
    const JobResource *spec = entry->spec;
    return entry->input || spec->source.file.template || spec->source.kind == SOURCE_DATA || spec->count ||
           spec->bytes || spec->shape.count || spec->size.count;
}

// In a job of one step, a resource that nothing else refers to can only be there to give or take a size.
void find_variables(PendingStep *pending) {
    Planner *planner = pending->planner;
    const Json *each = pending->spec->dispatch->each;
    bool in_comment = false;
    Map seen = {0};
    for (size_t index = 0; index < json_loose_count(each); index++)
        add_words(planner->arena, &pending->words, &seen, json_loose_at(each, index)->text, &in_comment);
    Entry *model = NULL;
    EACH (entry, planner->entries) {
        bool is_named = map_find(&seen, (*entry)->name) != NULL;
        if ((*entry)->is_sampler || (*entry)->resource->is_placeholder ||
            (!is_named && ((*entry)->referred || planner->steps.count > 1)))
            continue;
        *APPEND(planner->arena, pending->variables) = *entry;
        model = !model && tells_size(*entry) ? *entry : model;
    }
    if (pending->variables.count == 0)
        refuse(each->span, "these statements name no resource, so there are no elements to run them for");
    EACH (item, pending->variables) {
        Entry *entry = *item;
        if (same_string(entry->name, "i"))
            refuse(entry->resource->span, "\"i\" is the index of the element, and cannot be a resource here");
        entry->referred = entry->is_in_each = true;
        entry->model =
            entry->model || entry == model || (model && model->model == entry) ? entry->model : model;
        if (entry->model && entry->resource->layout.is_image && entry->model->resource->layout.is_image)
            *APPEND(planner->arena, entry->relatives) = entry->model;
    }
}

static bool is_in(Planner *planner, Path path, const FileFormat *format) {
    return path.template && path_location(planner->arena, path, &planner->scope).format == format;
}

// Values of the picture's own depth serve wherever nothing shows that they are not floats.
static bool keeps_depth(Planner *planner, const Entry *entry, const FileFormat *format) {
    const Settings *outputs = &planner->request->overrides->outputs;
    const char *output = setting_value(outputs, entry->name);
    const JobResource *spec = entry->spec;
    if (output ? source_location(planner->arena, output, "", NOWHERE).format == format
               : is_in(planner, spec->output, format))
        return true;
    if (spec->expectation)
        return is_in(planner, spec->expectation->source.file, format);
    return outputs->count && !output && !spec->output.template && planner->steps.count == 1 &&
           !planner->job->has_expectations && !planner->job->mentions.count;
}

static const Type *pixel_for_each(Planner *planner, const Entry *entry) {
    Scalar depth = entry->picture->scalar;
    if ((depth == SCALAR_U8 || depth == SCALAR_U16) && keeps_depth(planner, entry, &format_png))
        return texel_type(planner->arena,
                          texel_format_with(NUMERIC_UNORM, 8 * (uint64_t)leaf_of(depth).size, 4));
    return type_builtin(planner->arena,
                        depth == SCALAR_F16 && keeps_depth(planner, entry, &format_exr) ? "f16vec4" : "vec4");
}

// A texture counts as a picture of floats, or of its own depth where PNG has that.
static const Picture *picture_of(Arena *arena, const Source *source) {
    if (source->kind != SOURCE_TEXTURE)
        return source->kind == SOURCE_PICTURE ? arena_copy(arena, &source->picture, sizeof(Picture)) : NULL;
    Leaf leaf = source->stored->leaf;
    Picture picture = {.scalar = leaf.normalized || leaf.scalar == SCALAR_F16 ? leaf.scalar : SCALAR_F32};
    return arena_copy(arena, &picture, sizeof picture);
}

static const Type *element_for_each(Planner *planner, Entry *entry) {
    Arena *arena = planner->arena;
    const Source *source = entry_source(planner, entry);
    if (entry->resource->streamed && !planner->request->inputs->spares_stream)
        records_look_ahead(planner->request->inputs->arena, entry->resource->stream_source, entry->name,
                           &planner->request->inputs->lookahead);
    Entry *model = source->kind == SOURCE_ZERO && !entry->resource->streamed ? entry->model : NULL;
    const Type *taken =
        model && model->typing != IN_PROGRESS ? type_element(entry_type(planner, model)) : NULL;
    // The source of a stream gives way to its records, but not before it has told their depth.
    entry->picture = picture_of(arena, source);
    entry->picture = model ? model->picture : entry->picture;
    if (entry->picture)
        return pixel_for_each(planner, entry);
    const Type *array = source->kind == SOURCE_TENSOR ? source->stored : NULL;
    array = entry->resource->streamed ? planner->request->inputs->lookahead.array : array;
    if (array && array->has_struct)
        refuse(entry->resource->span,
               "the file of \"%s\" holds records; give it a \"type\" that an include declares", entry->name);
    if (array && array->leaf.opaque)
        refuse(entry->resource->span,
               "the file of \"%s\" holds opaque items; a job can give it a \"type\", such as bfloat16",
               entry->name);
    if (array)
        return type_scalar(
            arena, leaf_of(array->leaf.scalar == SCALAR_LONG_DOUBLE ? SCALAR_F64 : array->leaf.scalar));
    return taken ? NULL : type_builtin(arena, "float");
}

const Type *type_for_each(Planner *planner, Entry *entry) {
    const Type *element = element_for_each(planner, entry);
    const Type *model = element ? NULL : entry->model->type;
    return type_runtime_array(planner->arena, element ? element : type_element(model),
                              element ? element->size : MAX(model->stride, type_element(model)->size));
}

static uint64_t common_count(PendingStep *pending) {
    Arena *arena = pending->planner->arena;
    const Layout *first = entry_layout(pending->planner, pending->variables.items[0]);
    const Layout *shaped = first;
    EACH (entry, pending->variables) {
        const Layout *layout = entry_layout(pending->planner, *entry);
        if (type_count(layout->type) != type_count(first->type))
            refuse((*entry)->resource->span,
                   "\"%s\" has %" PRIu64 " elements and \"%s\" has %" PRIu64
                   ", but the statements take one of each at a time",
                   layout->name, type_count(layout->type), first->name, type_count(first->type));
        shaped = shaped->shape.rank > 1 ? shaped : layout;
        if (layout->shape.rank > 1 && !shape_same(&layout->shape, &shaped->shape))
            refuse((*entry)->resource->span,
                   "\"%s\" has the shape %s and \"%s\" has %s, but the statements take one element of each "
                   "at a time",
                   layout->name, shape_text(arena, &layout->shape), shaped->name,
                   shape_text(arena, &shaped->shape));
    }
    if (type_count(first->type) > UINT32_MAX)
        fail(STATUS_DEVICE, pending->step->span, "\"%s\" has %" PRIu64 " elements, but i has 32 bits",
             first->name, type_count(first->type));
    return type_count(first->type);
}

// The most elements that one dispatch can have bound.
static uint64_t part_length(PendingStep *pending) {
    uint64_t range = device_limit(planner_device(pending->planner), "maxStorageBufferRange", 0);
    uint64_t length = UINT64_MAX;
    EACH (entry, pending->variables) {
        const Layout *layout = &(*entry)->resource->layout;
        if (range && !layout->is_image && layout->bytes > range)
            length = MIN(length, MAX(range / layout->type->stride / PART_UNIT, 1) * PART_UNIT);
    }
    return length;
}

static const Json *json_of_number(Arena *arena, uint64_t number, Span span) {
    Json json = *json_string_of(arena, arena_printf(arena, "%" PRIu64, number), span);
    json.kind = JSON_NUMBER;
    json.key = "range";
    return arena_copy(arena, &json, sizeof json);
}

// The keys that a job would give to run the shader on these elements.
static const JobStep *part_of(const PendingStep *pending, JobDispatch dispatch, const Strings *pushed,
                              uint64_t first, uint64_t count) {
    Arena *arena = pending->planner->arena;
    Span span = pending->shader_span;
    EACH (entry, pending->variables) {
        const Layout *layout = &(*entry)->resource->layout;
        JobBound bound = {.span = span, .resource = {(*entry)->name, span}};
        if (!layout->is_image && count < type_count(layout->type)) {
            bound.offset = expr_parse(arena, json_of_number(arena, first * layout->type->stride, span));
            bound.bytes = expr_parse(arena, json_of_number(arena, count * layout->type->stride, span));
        }
        *APPEND(arena, dispatch.own.bindings) =
            (JobBinding){{arena_printf(arena, "%td", entry - pending->variables.items), span},
                         span,
                         {arena_copy(arena, &bound, sizeof bound), 1, 1}};
    }
    Json push = {.kind = JSON_ARRAY,
                 .count = 2 + pushed->count,
                 .span = span,
                 .items = NEW_ARRAY(arena, Json, 2 + pushed->count)};
    push.items[0] = *json_of_number(arena, first, span);
    push.items[1] = *json_of_number(arena, count, span);
    for (size_t index = 0; index < pushed->count; index++)
        push.items[2 + index] = *json_string_of(arena, pushed->items[index], span);
    dispatch.own.push_constants = values_parse(arena, arena_copy(arena, &push, sizeof push));
    const Expr **threads = NEW(arena, const Expr *);
    *threads = expr_parse(arena, &push.items[1]);
    dispatch.groups =
        arena_copy(arena, &(JobGroups){.span = span, .counts = {threads, 1, span}, .counts_threads = true},
                   sizeof(JobGroups));
    JobStep *step = arena_copy(arena, pending->spec, sizeof(JobStep));
    step->dispatch = arena_copy(arena, &dispatch, sizeof dispatch);
    return step;
}

static void link_each(PendingStep *pending) {
    Strings pushed = {0};
    JobDispatch dispatch = compile_each(pending, &pushed);
    uint64_t count = common_count(pending);
    uint64_t length = part_length(pending);
    // The operations that the job counts are those of the whole, which no one part does.
    dispatch.flops = length < count ? NULL : dispatch.flops;
    for (uint64_t first = 0; first < count; first += MIN(length, count)) {
        const JobStep *spec = part_of(pending, dispatch, &pushed, first, MIN(length, count - first));
        PendingStep *part = length < count ? add_part(pending, spec) : pending;
        part->spec = spec;
        link_dispatch(part);
    }
}

void link_each_steps(Planner *planner) {
    for (size_t index = 0, count = planner->steps.count; index < count; index++)
        if (planner->steps.items[index]->variables.count)
            link_each(planner->steps.items[index]);
}
