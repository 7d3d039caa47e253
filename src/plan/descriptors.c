// Each descriptor's range, level and sampler, checked against its declaration and the device.
#include "planner.h"

#include <inttypes.h>

// Drivers read a uniform block in whole vec4s.
enum { UNIFORM_UNIT = 16 };

static uint64_t detail(const PendingStep *pending, const Choice *choice, const Expr *value, uint64_t lowest,
                       uint64_t highest, uint64_t otherwise) {
    if (!value)
        return otherwise;
    return expr_whole(
        value, arena_printf(pending->planner->arena, "\"%s\" within \"%s\"", value->key, choice->entry->name),
        lowest, highest, pending->scope);
}

static void check_alignment(PendingStep *pending, const Choice *choice, uint64_t offset, const char *limit) {
    const DeviceInfo *device = planner_device(pending->planner);
    uint64_t alignment = MAX(device_limit(device, limit, 0), 1);
    if (offset % alignment)
        add_shortfall(&pending->planner->shortfalls, choice->span,
                      "the offset %" PRIu64 " is not a multiple of %s, which is %" PRIu64
                      " on %s; 256 suits every device",
                      offset, limit, alignment, device->name);
}

// Two elements are enough to tell a stride.
static const Type *sample_of(Arena *arena, const Type *type) {
    return type_tail(type) ? type_with_count(arena, type, 2) : type;
}

// A block may view a buffer as other values. But one that has the same values in other places reads the wrong
// ones.
static void check_same_places(PendingStep *pending, const Choice *choice, const Binding *binding) {
    Planner *planner = pending->planner;
    Arena *arena = planner->arena;
    const Entry *entry = choice->entry;
    const Type *own = entry->resource->layout.type;
    const Type *block = type_unwrap(pending_block_type(pending, binding));
    const void *pair[] = {entry, block};
    if (entry->spec->type.text || entry->resource->is_placeholder || choice->bound->offset ||
        map_get(&planner->agreeing_blocks, (const void *)pair, sizeof pair))
        return;
    *map_slot(arena, &planner->agreeing_blocks, (const void *)pair, sizeof pair) = planner;
    const Type *a = sample_of(arena, own);
    const Type *b = sample_of(arena, block);
    if (a->scalars == b->scalars && !type_same_layout(a, b) &&
        type_same_layout(type_packed(arena, a), type_packed(arena, b)))
        refuse(choice->span,
               "\"%s\" is %s, but \"%s\" in %s has those values at other offsets or with another stride; "
               "declare both with one "
               "layout, such as std430, or give \"%s\" a \"type\" to share the bytes all the same",
               entry->name, type_text(arena, own), binding->label, pending->module->name, entry->name);
}

static void settle_block(PendingStep *pending, const Link *link, const Choice *choice,
                         Descriptor *descriptor) {
    Planner *planner = pending->planner;
    uint64_t needed = 0;
    for (const Binding *binding = link->first; binding < link->first + link->count; binding++) {
        uint64_t extent = binding->used ? type_extent(pending_block_type(pending, binding)) : 0;
        needed = MAX(needed, extent);
        bool is_meant = link->count == 1 || binding == link->named;
        if (binding->used && is_meant)
            check_same_places(pending, choice, binding);
        // Of several views on one binding, only the one that the job means has to fit.
        if (extent > descriptor->bytes && is_meant)
            refuse(choice->span,
                   "the block \"%s\" of %s takes %" PRIu64 " bytes, but \"%s\" gives it only %" PRIu64,
                   binding->label, pending->module->name, extent, choice->entry->name, descriptor->bytes);
    }
    bool is_uniform = link->primary->kind == DESCRIPTOR_UNIFORM_BUFFER;
    if (is_uniform && !type_is_open(link->primary->block))
        descriptor->bytes = MIN(descriptor->bytes, round_up(needed, UNIFORM_UNIT));
    check_alignment(pending, choice, descriptor->offset,
                    is_uniform ? "minUniformBufferOffsetAlignment" : "minStorageBufferOffsetAlignment");
    check_limit(planner, choice->span, "bytes in one bound buffer", descriptor->bytes,
                is_uniform ? "maxUniformBufferRange" : "maxStorageBufferRange", 0);
}

static void check_format(PendingStep *pending, const Choice *choice, const Binding *binding) {
    static const FormatUsage uses[DESCRIPTOR_KINDS] = {[DESCRIPTOR_STORAGE_TEXELS] = USAGE_STORAGE_TEXELS,
                                                       [DESCRIPTOR_UNIFORM_TEXELS] = USAGE_UNIFORM_TEXELS,
                                                       [DESCRIPTOR_STORAGE_IMAGE] = USAGE_STORAGE,
                                                       [DESCRIPTOR_SAMPLED_IMAGE] = USAGE_SAMPLED,
                                                       [DESCRIPTOR_COMBINED_SAMPLER] = USAGE_SAMPLED};
    const Entry *entry = choice->entry;
    const TexelFormat *format = entry->resource->format;
    const TexelFormat *declared = texel_format_of_spirv(binding->spirv_format);
    if (!format)
        refuse(entry->resource->span,
               "\"%s\" is bound as a texel buffer, so it needs a \"format\", such as \"r32f\"", entry->name);
    if (declared && declared != format_as_bound(format, binding->kind))
        refuse(choice->span, "\"%s\" has the format %s, but %s declares \"%s\" as %s", entry->name,
               format->name, pending->module->name, binding->label, declared->qualifier);
    if (texel_format_kind(format) != binding->texel_kind)
        refuse(choice->span, "\"%s\" has the format %s, but %s reads \"%s\" as %s", entry->name, format->name,
               pending->module->name, binding->label,
               binding->texel_kind == 'f'
                   ? "floats"
                   : scalar_name(binding->texel_kind == 'i' ? SCALAR_I32 : SCALAR_U32));
    Resource bound = {.layout.name = entry->name, .format = format_as_bound(format, binding->kind)};
    check_format_use(pending->planner, choice->span, &bound, uses[binding->kind]);
    if (binding->kind == DESCRIPTOR_STORAGE_IMAGE && binding->reads_without_format)
        check_format_use(pending->planner, choice->span, &bound, USAGE_READ_WITHOUT_FORMAT);
    if (binding->kind == DESCRIPTOR_STORAGE_IMAGE && binding->writes_without_format)
        check_format_use(pending->planner, choice->span, &bound, USAGE_WRITE_WITHOUT_FORMAT);
}

static void settle_buffer(PendingStep *pending, const Link *link, const Choice *choice,
                          Descriptor *descriptor) {
    const Resource *resource = descriptor->resource;
    descriptor->offset = detail(pending, choice, choice->bound->offset, 0, resource->layout.bytes - 1, 0);
    descriptor->bytes =
        detail(pending, choice, choice->bound->bytes, 1, resource->layout.bytes - descriptor->offset,
               resource->layout.bytes - descriptor->offset);
    if (descriptor_is_block(link->primary->kind)) {
        settle_block(pending, link, choice, descriptor);
        return;
    }
    check_format(pending, choice, link->primary);
    if (descriptor->bytes % resource->format->size)
        refuse(choice->span, "%" PRIu64 " bytes of \"%s\" are not a whole number of %s texels",
               descriptor->bytes, resource->layout.name, resource->format->name);
    check_alignment(pending, choice, descriptor->offset, "minTexelBufferOffsetAlignment");
    check_limit(pending->planner, choice->span, "texels in one buffer",
                descriptor->bytes / resource->format->size, "maxTexelBufferElements", 0);
}

static void check_sampling(PendingStep *pending, const Choice *choice, const Descriptor *image,
                           Sampler *sampler) {
    ImageShape shape = image->binding->shape;
    sampler->integer_border = texel_format_kind(image->resource->format) != 'f';
    if (sampler->compares && !image->resource->format->is_depth)
        refuse(choice->span,
               "a sampler that compares takes a depth format, such as D32_SFLOAT, but \"%s\" is %s",
               image->resource->layout.name, image->resource->format->name);
    if (sampler->reduction && (sampler->linear || sampler->linear_mipmap))
        check_format_use(pending->planner, choice->span, image->resource, USAGE_MINMAX);
    // Vulkan filters the results of comparisons whatever the format offers.
    if ((sampler->linear || sampler->linear_mipmap) && !sampler->compares)
        check_format_use(pending->planner, choice->span, image->resource, USAGE_LINEAR);
    if (sampler->unnormalized && (shape.arrayed || shape.dim > DIM_2D || image->mips > 1))
        refuse(choice->span,
               "an unnormalized sampler takes a plain 1D or 2D image with one level, which \"%s\" is not",
               image->resource->layout.name);
}

static void settle_image(PendingStep *pending, const Link *link, const Choice *choice,
                         Descriptor *descriptor) {
    Planner *planner = pending->planner;
    const Binding *binding = link->primary;
    Entry *entry = choice->entry;
    uint32_t mips = entry->resource->image.mips;
    uint64_t layers = entry->resource->image.extent.layers;
    if (choice->bound->layer) {
        descriptor->layers =
            (uint32_t)MIN(binding->shape.dim == DIM_CUBE ? (uint32_t)CUBE_FACES : 1U, layers);
        descriptor->first_layer =
            (uint32_t)detail(pending, choice, choice->bound->layer, 0, layers - descriptor->layers, 0);
        layers = descriptor->layers;
    }
    for (const Binding *alias = link->first; alias < link->first + link->count; alias++)
        if (alias->used) {
            check_image_use(entry, alias, layers, pending->module->name, choice->span);
            check_format(pending, choice, alias);
        }
    descriptor->bytes = entry->resource->layout.bytes;
    descriptor->first_mip = (uint32_t)detail(pending, choice, choice->bound->mip, 0, mips - 1, choice->level);
    descriptor->mips =
        binding->kind == DESCRIPTOR_STORAGE_IMAGE || choice->bound->mip || choice->bound->each_mip ? 1 : mips;
    if (link->may_write)
        entry->resource->written_levels |= 1U << descriptor->first_mip;
    Name sampler = choice->bound->sampler;
    if (sampler.text && binding->kind != DESCRIPTOR_COMBINED_SAMPLER)
        refuse(sampler.span, "\"%s\" in %s is a %s, which takes no sampler", binding->label,
               pending->module->name, descriptor_kind_name(binding->kind));
    if (binding->kind != DESCRIPTOR_COMBINED_SAMPLER)
        return;
    sampler = sampler.text ? sampler : entry->spec->sampler;
    descriptor->sampler = sampler_of(planner, sampler.text ? entry_named(planner, sampler) : NULL);
    check_sampling(pending, choice, descriptor, &descriptor->sampler);
}

static bool is_element(const Descriptor *descriptor, DescriptorElement element) {
    return descriptor->binding->variable == element.variable &&
           (element.index == ANY_ELEMENT || element.index == descriptor->element);
}

static void check_instructions(const PendingStep *pending, const Sampling *sampling,
                               const Descriptor *sampler) {
    const char *shader = pending->module->name;
    const char *label = sampler->binding->label;
    if (sampler->sampler.compares && !(sampling->how & SAMPLING_COMPARES))
        refuse(pending->shader_span,
               "the sampler for \"%s\" compares, so %s must use it as a shadow sampler, such as a "
               "sampler2DShadow",
               label, shader);
    if (!sampler->sampler.compares && (sampling->how & SAMPLING_COMPARES))
        refuse(
            pending->shader_span,
            "%s uses \"%s\" as a shadow sampler, which needs a sampler that compares; give it a \"compare\"",
            shader, label);
    if (sampler->sampler.unnormalized && (sampling->how & SAMPLING_NORMALIZED))
        refuse(pending->shader_span,
               "%s samples through \"%s\" with an offset, a projection or an implicit level, which an "
               "unnormalized sampler cannot do; use textureLod at level 0",
               shader, label);
}

// Whether it matters that the border is of integers or of floats. Transparent black has the same bits in
// both.
static bool shows_border(const Sampler *sampler) {
    return sampler->border != BORDER_TRANSPARENT_BLACK &&
           memchr(sampler->address, ADDRESS_CLAMP_TO_BORDER, sizeof sampler->address);
}

// A separate sampler is checked against each image that the shader combines it with.
static void check_separate_sampler(PendingStep *pending, const Sampling *sampling, Descriptor *sampler,
                                   const Descriptor **last) {
    EACH (image, pending->step->dispatch.descriptors) {
        if (!image->resource || !is_element(image, sampling->image))
            continue;
        bool was_integer = sampler->sampler.integer_border;
        check_sampling(pending, &(Choice){.span = pending->shader_span}, image, &sampler->sampler);
        if (*last && was_integer != sampler->sampler.integer_border && shows_border(&sampler->sampler))
            refuse(pending->shader_span,
                   "%s uses the sampler \"%s\" with both \"%s\" and \"%s\", but a border is either of "
                   "integers or of floats; declare a second sampler, which may be bound to the same one",
                   pending->module->name, sampler->binding->label, (*last)->resource->layout.name,
                   image->resource->layout.name);
        *last = image;
    }
}

static void check_samplers(PendingStep *pending) {
    EACH (sampler, pending->step->dispatch.descriptors) {
        const Descriptor *last = NULL;
        EACH (sampling, pending->module->samplings) {
            if (!is_element(sampler, sampling->sampler))
                continue;
            check_instructions(pending, sampling, sampler);
            if (sampler->binding->kind == DESCRIPTOR_SAMPLER ||
                sampling->image.variable != sampling->sampler.variable)
                check_separate_sampler(pending, sampling, sampler, &last);
        }
    }
}

void settle_descriptors(PendingStep *pending) {
    Planner *planner = pending->planner;
    Dispatch *dispatch = &pending->step->dispatch;
    const Slot *slot = dispatch->kernel->slots.items;
    EACH (link, pending->links) {
        for (uint32_t element = 0; link->used && element < slot->count; element++) {
            const Choice *choice = &link->choices.items[MIN(element, link->choices.count - 1)];
            bool is_sampler = link->primary->kind == DESCRIPTOR_SAMPLER;
            Descriptor *descriptor = APPEND(planner->arena, dispatch->descriptors);
            *descriptor = (Descriptor){.binding = link->primary,
                                       .element = element,
                                       .resource = is_sampler ? NULL : choice->entry->resource,
                                       .may_write = link->may_write};
            if (choice->bound->form ==
                (descriptor_is_buffer(link->primary->kind) ? BOUND_AS_IMAGE : BOUND_AS_BUFFER))
                refuse(choice->span, "\"%s\" in %s is a %s", link->primary->label, pending->module->name,
                       descriptor_kind_name(link->primary->kind));
            if (is_sampler)
                descriptor->sampler = sampler_of(planner, choice->entry);
            else if (descriptor_is_buffer(link->primary->kind))
                settle_buffer(pending, link, choice, descriptor);
            else
                settle_image(pending, link, choice, descriptor);
        }
        slot += link->used;
    }
    check_samplers(pending);
}
