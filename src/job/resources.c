// Buffers, images, samplers and expectations.
#include "reader.h"

const char *const resource_groups[] = {"buffers", "images", "samplers", NULL};
const char *const expectation_keys[] = {"data", "file",  "fill", "equals", "at",  "count", "atol",
                                        "rtol", "ulp",   "bits", "min",    "max", "rmse",  "nmse",
                                        "psnr", "allow", "mip",  "layer",  NULL};
static const char *const slot_keys[] = {"binding", "set", NULL};
static const char *const content_keys[] = {"uninitialized", "format", "axes", "output", "expect", NULL};
static const char *const buffer_keys[] = {"count", "bytes", "shape", "type", NULL};
static const char *const image_keys[] = {"size", "layers", "mips", "sampler", NULL};
static const char *const sampler_keys[] = {"filter",       "mipmap",     "address", "border",
                                           "unnormalized", "min_lod",    "max_lod", "compare",
                                           "reduction",    "anisotropy", NULL};

static const Expr *read_key(Reader *reader, const Json *keys, const char *key) {
    return read_expr(reader, json_get(keys, key), FIXED);
}

const JobExpectation *read_expectation(Reader *reader, const Json *json) {
    JobExpectation *expectation = NEW(reader->arena, JobExpectation);
    Span span = json->key ? json->key_span : json->span;
    reader->job->has_expectations = true;
    if (json->kind != JSON_OBJECT) {
        *expectation = (JobExpectation){.span = span, .source = {.kind = SOURCE_DATA}};
        expectation->source.values = read_values(reader, json, &expectation->source.dependencies);
        return expectation;
    }
    check_at_most_one(json, WORDS("data", "file", "fill", "equals"));
    *expectation =
        (JobExpectation){.span = span,
                         .source = read_source(reader, json, JOB_FILE_GOLDEN),
                         .equals = read_name(json_get(json, "equals")),
                         .at = note_expr(reader, expr_parse_path(reader->arena, json_get(json, "at")), FIXED),
                         .count = read_key(reader, json, "count"),
                         .mip = read_key(reader, json, "mip"),
                         .layer = read_key(reader, json, "layer"),
                         .atol = read_key(reader, json, "atol"),
                         .rtol = read_key(reader, json, "rtol"),
                         .ulp = read_key(reader, json, "ulp"),
                         .min = read_key(reader, json, "min"),
                         .max = read_key(reader, json, "max"),
                         .rmse = read_key(reader, json, "rmse"),
                         .nmse = read_key(reader, json, "nmse"),
                         .psnr = read_key(reader, json, "psnr"),
                         .allow = read_key(reader, json, "allow"),
                         .bits = json_bool(json_get(json, "bits"))};
    for (const char *const *key = WORDS("atol", "rtol", "ulp", "rmse", "nmse", "psnr"); *key; key++)
        if (expectation->bits && json_get(json, *key))
            refuse(json_get(json, "bits")->key_span, "\"bits\" compares exactly, so it takes no tolerance");
    return expectation;
}

static void read_axes(Reader *reader, const Json *axes, JobResource *resource) {
    if (json_loose_count(axes) > EXPR_MAX_AXES)
        refuse(axes->span, "there are more than the limit of %d axes", EXPR_MAX_AXES);
    for (size_t index = 0; index < json_loose_count(axes); index++) {
        Name axis = read_name(json_loose_at(axes, index));
        bool is_taken = same_string(axis.text, "i");
        EACH (earlier, resource->axes)
            is_taken |= same_string(earlier->text, axis.text);
        if (is_taken || !is_identifier(axis.text))
            refuse(axis.span, "\"%s\" cannot name an axis: %s", axis.text,
                   is_taken ? "the name already has a meaning" : "it is not an identifier");
        *APPEND(reader->arena, resource->axes) = axis;
    }
}

static void read_contents(Reader *reader, const Json *json, JobResource *resource) {
    resource->source = read_source(reader, json, JOB_FILE_INPUT);
    resource->uninitialized = json_bool(json_get(json, "uninitialized"));
    if (resource->uninitialized)
        check_at_most_one(json, WORDS("data", "file", "fill", "random", "uninitialized"));
    resource->format = json_get(json, "format") ? texel_format_named(json_get(json, "format")) : NULL;
    read_axes(reader, json_get(json, "axes"), resource);
    resource->output = read_path(reader, json_get(json, "output"));
    const Json *expectation = json_get(json, "expect");
    if (json_is(expectation, JSON_OBJECT))
        json_check_keys(expectation, "an expectation (whose values go under \"data\")",
                        KEY_LISTS(expectation_keys));
    resource->expectation = expectation ? read_expectation(reader, expectation) : NULL;
}

static void read_buffer(Reader *reader, const Json *json, JobResource *buffer) {
    json_check_keys(json, "a buffer", KEY_LISTS(source_keys, buffer_keys, slot_keys, content_keys));
    check_at_most_one(json, WORDS("count", "shape"));
    read_contents(reader, json, buffer);
    buffer->count = read_key(reader, json, "count");
    buffer->bytes = read_key(reader, json, "bytes");
    buffer->shape = read_list(reader, json_get(json, "shape"), FIXED);
    buffer->type = read_name(json_get(json, "type"));
    if (buffer->shape.items && (buffer->shape.count == 0 || buffer->shape.count > MAX_RANK / 2))
        refuse(buffer->shape.span, "a shape has 1 to %d dimensions", MAX_RANK / 2);
}

static void read_image(Reader *reader, const Json *json, JobResource *image) {
    json_check_keys(json, "an image", KEY_LISTS(source_keys, image_keys, slot_keys, content_keys));
    read_contents(reader, json, image);
    image->size = read_list(reader, json_get(json, "size"), FIXED);
    image->layers = read_key(reader, json, "layers");
    image->mips = read_key(reader, json, "mips");
    image->sampler = read_name(json_get(json, "sampler"));
}

static bool is_linear(const Json *filter) {
    return filter && json_choice(filter, WORDS("nearest", "linear"));
}

// A sampler may compare its texels with a reference or take the least or greatest, but not both.
static void read_comparison(const Json *json, JobSampler *sampler) {
    const Json *compare = json_get(json, "compare");
    const Json *reduction = json_get(json, "reduction");
    check_at_most_one(json, WORDS("compare", "reduction"));
    sampler->compares = compare != NULL;
    if (compare)
        sampler->compare =
            (uint8_t)json_choice(compare, WORDS("never", "less", "equal", "less_or_equal", "greater",
                                                "not_equal", "greater_or_equal", "always"));
    if (reduction)
        sampler->reduction = (uint8_t)(1 + json_choice(reduction, WORDS("min", "max")));
}

static void read_sampler(Reader *reader, const Json *json, JobResource *resource) {
    static const char *const modes[] = {"repeat", "mirrored_repeat", "clamp_to_edge", "clamp_to_border",
                                        NULL};
    json_check_keys(json, "a sampler", KEY_LISTS(sampler_keys, slot_keys));
    JobSampler *sampler = &resource->sampling;
    *sampler = (JobSampler){.span = json->span,
                            .linear = is_linear(json_get(json, "filter")),
                            .linear_mipmap = is_linear(json_get(json, "mipmap")),
                            .unnormalized = json_bool(json_get(json, "unnormalized")),
                            .min_lod = read_key(reader, json, "min_lod"),
                            .max_lod = read_key(reader, json, "max_lod"),
                            .anisotropy = read_key(reader, json, "anisotropy")};
    read_comparison(json, sampler);
    const Json *border = json_get(json, "border");
    if (json_is(border, JSON_ARRAY))
        sampler->border_channels = read_list(reader, border, FIXED);
    else if (border)
        sampler->border =
            (uint8_t)json_choice(border, WORDS("transparent_black", "opaque_black", "opaque_white"));
    const Json *address = json_get(json, "address");
    size_t given = json_loose_count(address);
    if (address && (given < 1 || given > 3))
        refuse(address->span, "\"address\" is one mode, or one for each of up to three axes");
    for (size_t axis = 0; axis < 3; axis++)
        sampler->address[axis] =
            (uint8_t)(address ? json_choice(json_loose_at(address, MIN(axis, given - 1)), modes)
                              : word_index(modes, "clamp_to_edge"));
}

static JobResource read_resource(Reader *reader, const Json *json, ResourceKind kind) {
    static const struct {
        const char *what;
        void (*read)(Reader *, const Json *, JobResource *);
    } kinds[] = {{"a buffer", read_buffer}, {"an image", read_image}, {"a sampler", read_sampler}};
    claim_name(reader, json, kinds[kind].what);
    if (json->kind == JSON_ARRAY && kind != RESOURCE_SAMPLER)
        refuse(json->span, "%s is an object; its values go under \"data\"", kinds[kind].what);
    JobResource resource = {.kind = kind, .name = {json->key, json->key_span}};
    kinds[kind].read(reader, json, &resource);
    resource.binding = read_key(reader, json, "binding");
    resource.set = read_key(reader, json, "set");
    if (resource.set && !resource.binding)
        refuse(json_get(json, "set")->key_span, "\"set\" goes with \"binding\"");
    return resource;
}

void read_resources(Reader *reader, const Json *root) {
    for (int kind = 0; kind < RESOURCE_KINDS; kind++) {
        const Json *group = json_expect(json_get(root, resource_groups[kind]), JSON_OBJECT);
        JSON_EACH (json, group) {
            JobResource resource = read_resource(reader, json, (ResourceKind)kind);
            *APPEND(reader->arena, reader->job->resources) = resource;
        }
    }
}
