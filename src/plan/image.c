// The shape, format and size of an image, and samplers.
#include "planner.h"

#include <inttypes.h>

enum { UNLIMITED_LOD = 1000 };

static size_t spatial_axes(ImageShape shape) {
    return shape.dim == DIM_CUBE ? 2 : (size_t)shape.dim + 1;
}

static bool has_layer_axis(ImageShape shape) {
    return shape.arrayed || shape.dim == DIM_CUBE;
}

static Entry *image_relative(Entry *entry, bool must_be_bound) {
    EACH (relative, entry->relatives)
        if ((*relative)->resource->layout.is_image &&
            (must_be_bound ? (*relative)->uses.count > 0 : (*relative)->sizing != IN_PROGRESS))
            return *relative;
    return NULL;
}

static ImageShape shape_of(Entry *entry) {
    const Entry *bound = entry->uses.count ? entry : image_relative(entry, true);
    const Source *source = &entry->resource->source;
    const Texture *file = source->kind == SOURCE_TEXTURE ? &source->texture : NULL;
    if (!bound && file)
        return (ImageShape){file->is_cube ? DIM_CUBE : (Dimensionality)(file->axes - 1), file->is_array};
    if (!bound) {
        size_t axes = entry->spec->size.count;
        return (ImageShape){axes >= 1 && axes <= 3 ? (Dimensionality)(axes - 1) : DIM_2D,
                            entry->spec->layers != NULL};
    }
    ImageShape shape = bound->uses.items->binding->shape;
    EACH (use, bound->uses)
        shape.arrayed |= use->binding->shape.arrayed || (use->takes_layer && shape.dim != DIM_3D);
    shape.arrayed |= file && file->extent.layers > (shape.dim == DIM_CUBE ? CUBE_FACES : 1);
    return shape;
}

static const TexelFormat *format_of_file(Entry *entry, const Source *source) {
    char kind = (char)(entry->uses.count ? entry->uses.items->binding->texel_kind : 'f');
    Numeric whole = kind == 'i' ? NUMERIC_SINT : NUMERIC_UINT;
    Scalar scalar = source->kind == SOURCE_PICTURE ? source->picture.scalar : source->stored->leaf.scalar;
    uint64_t bits = 8 * (uint64_t)MIN(leaf_of(scalar).size, 4);
    ImageShape shape = shape_of(entry);
    bool has_channels = source->shape.rank > spatial_axes(shape) + has_layer_axis(shape);
    uint64_t channels = has_channels ? source->shape.dims[source->shape.rank - 1] : 1;
    Numeric fraction = scalar_is_signed(scalar) ? NUMERIC_SNORM : NUMERIC_UNORM;
    fraction = scalar_is_float(scalar) || bits == 32 ? NUMERIC_SFLOAT : fraction;
    return texel_format_with(kind == 'f' ? fraction : whole, bits,
                             source->kind == SOURCE_PICTURE ? 4 : channels);
}

const TexelFormat *entry_format(Planner *planner, Entry *entry) {
    const TexelFormat *format = declared_format(entry);
    EACH (relative, entry->relatives)
        format = format || !(*relative)->resource->layout.is_image ? format : declared_format(*relative);
    const Source *source = entry_source(planner, entry);
    // A storage image's qualifier cannot say sRGB.
    if (source->kind == SOURCE_TEXTURE && !entry->spec->format &&
        (!format || format == texel_format_without_srgb(source->texture.format)))
        format = source->texture.format;
    if (!format && (source->kind == SOURCE_PICTURE || source->kind == SOURCE_TENSOR))
        format = format_of_file(entry, source);
    Entry *relative = format ? NULL : image_relative(entry, false);
    if (relative && entry->sizing == IN_PROGRESS)
        format = entry_layout(planner, relative) ? relative->resource->format : NULL;
    if (!format)
        refuse(entry->resource->span,
               "nothing tells the format of \"%s\"; give it a \"format\", such as \"rgba8\" or \"r32f\"",
               entry->name);
    return format;
}

static void read_size(Planner *planner, const Entry *entry, const ExprList *size, ImageLayout *image) {
    uint64_t *axes[] = {&image->extent.width, &image->extent.height, &image->extent.depth};
    size_t wanted = spatial_axes(image->shape);
    size_t given = size->count;
    for (size_t axis = 0; axis < MIN(given, COUNT_OF(axes)); axis++)
        *axes[axis] =
            expr_whole(size->items[axis], arena_printf(planner->arena, "a side of \"%s\"", entry->name), 1,
                       UINT32_MAX, &planner->scope);
    if (given < wanted || given > COUNT_OF(axes) || (wanted < 3 && image->extent.depth > 1) ||
        (wanted < 2 && image->extent.height > 1))
        refuse(size->span, "\"%s\" is a %s image, so its size is %s%s", entry->name,
               image_shape_name(image->shape),
               (const char *[]){"[width]", "[width, height]", "[width, height, depth]"}[wanted - 1],
               image->shape.arrayed ? ", beside its \"layers\"" : "");
}

// From the outermost axis in, as the values are nested.
static size_t axes_of(ImageLayout *image, uint64_t *axes[3]) {
    size_t rank = 0;
    if (has_layer_axis(image->shape))
        axes[rank++] = &image->extent.layers;
    if (image->shape.dim == DIM_3D)
        axes[rank++] = &image->extent.depth;
    if (image->shape.dim != DIM_1D)
        axes[rank++] = &image->extent.height;
    axes[rank++] = &image->extent.width;
    return rank;
}

static bool size_from_texture(const Source *source, ImageLayout *image) {
    Extent extent = source->texture.extent;
    size_t axes = spatial_axes(image->shape);
    if (axes == 3 ? extent.layers > 1 : extent.depth > 1 || (axes == 1 && extent.height > 1))
        refuse(source->span, "%s holds a %dD image%s, but the shader declares a %s one", source->label,
               source->texture.axes, extent.layers > 1 ? " with layers" : "", image_shape_name(image->shape));
    image->extent = extent;
    return true;
}

static bool size_from_source(const Source *source, const Type *texel, uint64_t count, ImageLayout *image) {
    if (source->kind == SOURCE_TEXTURE)
        return size_from_texture(source, image);
    uint64_t *axes[3];
    size_t rank = axes_of(image, axes);
    Shape told = source_element_shape(source, texel);
    told.rank -= told.rank > rank && told.dims[told.rank - 1] == 1;
    if (rank == 1)
        told = (Shape){1, {count}};
    // A picture holds layers one below the other.
    if (rank == 3 && told.rank == 2 && told.dims[0] % *axes[0] == 0)
        told = (Shape){3, {*axes[0], told.dims[0] / *axes[0], told.dims[1]}};
    for (size_t axis = 0; told.rank == rank && axis < rank; axis++)
        *axes[axis] = told.dims[axis];
    return told.rank == rank;
}

// Whether the image is saved as a cube, though a shader may see its faces as layers.
static bool is_cube(const Entry *entry) {
    const Resource *resource = entry->resource;
    Extent extent = resource->image.extent;
    bool is_meant = resource->image.shape.dim == DIM_CUBE ||
                    (resource->source.kind == SOURCE_TEXTURE && resource->source.texture.is_cube);
    EACH (use, entry->uses)
        is_meant |= use->binding->shape.dim == DIM_CUBE;
    return is_meant && extent.layers % CUBE_FACES == 0 && extent.width == extent.height;
}

static void settle_levels(Planner *planner, Entry *entry, Texture *texture) {
    ImageLayout *image = &entry->resource->image;
    const Source *source = &entry->resource->source;
    const Expr *mips = entry->spec->mips;
    image->mips = source->kind == SOURCE_TEXTURE ? source->texture.mips : 1;
    if (mips)
        image->mips = (uint32_t)expr_whole(mips, "the number of mip levels at this size", 1,
                                           MIN(extent_most_levels(image->extent), (uint32_t)MAX_MIP_LEVELS),
                                           &planner->scope);
    *texture = (Texture){texture->format,
                         image->extent,
                         image->mips,
                         (uint8_t)spatial_axes(image->shape),
                         has_layer_axis(image->shape),
                         is_cube(entry)};
    texture->is_array &= !texture->is_cube || image->extent.layers > CUBE_FACES;
    if (texture_level_bytes(texture, 0) > MAX_BYTES)
        fail(STATUS_DEVICE, entry->resource->span,
             "\"%s\" would take more than %" PRIu64 " bytes, which no device has", entry->name, MAX_BYTES);
    for (uint32_t level = 1; level <= image->mips; level++)
        image->level_offsets[level] = texture_level_offset(texture, level);
}

static void settle_extent(Planner *planner, Entry *entry, bool told, uint64_t count) {
    Resource *resource = entry->resource;
    ImageLayout *image = &resource->image;
    const ExprList *size = entry->spec->size.items ? &entry->spec->size : NULL;
    const Expr *layers = entry->spec->layers;
    image->extent = (Extent){1, 1, 1, image->shape.dim == DIM_CUBE ? CUBE_FACES : 1};
    if (layers)
        image->extent.layers = expr_whole(layers, "the number of layers", 1,
                                          has_layer_axis(image->shape) ? UINT32_MAX : 1, &planner->scope);
    const Source *source = &resource->source;
    if (source->kind == SOURCE_TEXTURE && layers && !entry->input &&
        image->extent.layers != source->texture.extent.layers)
        refuse(layers->span, "%s has %" PRIu64 " layers", source->label, source->texture.extent.layers);
    image->extent.layers =
        source->kind == SOURCE_TEXTURE ? source->texture.extent.layers : image->extent.layers;
    // Blocks do not tell how many texels of the last ones count.
    told &= source->kind == SOURCE_TEXTURE || !texel_format_is_compressed(resource->format);
    bool source_first = !size || input_tells_size(planner, entry);
    if (told && source_first &&
        size_from_source(&resource->source, resource->layout.type->element, count, image))
        return;
    Entry *relative = size || resource->is_placeholder ? NULL : image_relative(entry, false);
    if (size)
        read_size(planner, entry, size, image);
    else if (relative && entry_layout(planner, relative))
        image->extent = relative->resource->image.extent;
    else if (!resource->is_placeholder)
        refuse(resource->span, "nothing tells the size of the image \"%s\"; give it a \"size\"", entry->name);
}

void size_image(Planner *planner, Entry *entry) {
    Arena *arena = planner->arena;
    Resource *resource = entry->resource;
    Layout *layout = &resource->layout;
    Source *source = entry_source(planner, entry);
    resource->image.shape = shape_of(entry);
    resource->format = entry_format(planner, entry);
    layout->type = type_runtime_array(arena, texel_type(arena, resource->format), resource->format->size);
    Texture *texture = NEW(arena, Texture);
    texture->format = resource->format;
    layout->texture = texture;
    uint64_t count = 0;
    bool told = source_measure(arena, source, layout, true, &count);
    if (told && count == 0)
        refuse(source->span, "\"%s\" would be empty, and an image cannot be", entry->name);
    settle_extent(planner, entry, told, count);
    settle_levels(planner, entry, texture);
    layout->shape = texture_shape(texture);
    layout->type = type_with_count(arena, layout->type, shape_product(&layout->shape));
    layout->bytes = layout->type->size;
    if (told && count != layout->type->count)
        refuse(source->span,
               "%s has %" PRIu64 " texels, but \"%s\" has %" PRIu64 ": its shape, rows first, is %s",
               source->label ? source->label : "this data", count, entry->name, layout->type->count,
               shape_text(arena, &layout->shape));
    source_check_shape(arena, source, layout);
    check_levels_given(resource, source);
    resource->all_levels = resource->image.mips > 1 ? image_levels(planner, resource) : NULL;
}

void check_levels_given(const Resource *image, const Source *source) {
    uint32_t given = source->kind == SOURCE_TEXTURE ? source->texture.mips : 1;
    if (source->kind != SOURCE_ZERO && image->image.mips > given && texel_format_is_compressed(image->format))
        refuse(source->span,
               "\"%s\" has %" PRIu32 " mip levels and gets %" PRIu32
               ", and vkrun cannot make compressed ones",
               image->layout.name, image->image.mips, given);
}

uint64_t resource_total_bytes(const Resource *resource) {
    return resource->layout.is_image ? resource->image.level_offsets[resource->image.mips]
                                     : resource->layout.bytes;
}

void check_image_use(Entry *entry, const Binding *binding, uint64_t layers, const char *shader, Span span) {
    ImageLayout *image = &entry->resource->image;
    ImageShape wanted = binding->shape;
    Extent extent = image->extent;
    extent.layers = layers;
    uint64_t unit = wanted.dim == DIM_CUBE ? CUBE_FACES : 1;
    if (spatial_axes(wanted) != spatial_axes(image->shape))
        refuse(span, "\"%s\" is a %s image, but \"%s\" in %s is %s", entry->name,
               image_shape_name(image->shape), binding->label, shader, image_shape_name(wanted));
    if (extent.layers % unit || (!wanted.arrayed && extent.layers != unit) ||
        (wanted.dim == DIM_CUBE && extent.width != extent.height))
        refuse(span,
               "\"%s\" has %" PRIu64 " layers of %" PRIu64 " by %" PRIu64
               ", which do not make the %s image \"%s\" of %s",
               entry->name, extent.layers, extent.width, extent.height, image_shape_name(wanted),
               binding->label, shader);
    image->is_cube |= wanted.dim == DIM_CUBE;
    image->is_storage |= binding->kind == DESCRIPTOR_STORAGE_IMAGE;
    image->is_sampled |= binding->kind != DESCRIPTOR_STORAGE_IMAGE;
}

static Border border_of(Planner *planner, const JobSampler *spec) {
    const ExprList *channels = &spec->border_channels;
    if (!channels->items)
        return (Border)spec->border;
    for (int choice = 0; choice <= BORDER_OPAQUE_WHITE && channels->count == 4; choice++) {
        bool same = true;
        for (size_t channel = 0; channel < 4; channel++)
            same &= expr_real(channels->items[channel], &planner->scope) == (choice > (channel < 3 ? 1 : 0));
        if (same)
            return (Border)choice;
    }
    refuse(channels->span, "a border is \"transparent_black\", \"opaque_black\" or \"opaque_white\"");
}

static float level_of(Planner *planner, const Expr *level, float otherwise) {
    return level ? (float)expr_real(level, &planner->scope) : otherwise;
}

static void check_sampler_features(Planner *planner, const JobSampler *spec, const Sampler *sampler) {
    if (spec->anisotropy && !(sampler->anisotropy >= 1))
        refuse(spec->anisotropy->span, "\"anisotropy\" must be at least 1");
    if (sampler->unnormalized && (spec->anisotropy || sampler->compares))
        refuse(spec->span, "an unnormalized sampler cannot compare, nor be anisotropic");
    const DeviceInfo *device = planner_device(planner);
    const Property *most = device_property(device, "maxSamplerAnisotropy");
    if (spec->anisotropy && !device_has(device, "samplerAnisotropy"))
        add_shortfall(&planner->shortfalls, spec->anisotropy->span,
                      "this needs samplerAnisotropy, which %s does not have", device->name);
    else if (spec->anisotropy && most && sampler->anisotropy > real_of(most->values[0]))
        add_shortfall(&planner->shortfalls, spec->anisotropy->span, "maxSamplerAnisotropy is %g on %s",
                      real_of(most->values[0]), device->name);
    if (sampler->reduction && !device_has(device, "samplerFilterMinmax") &&
        !device_has_extension(device, "VK_EXT_sampler_filter_minmax"))
        add_shortfall(&planner->shortfalls, spec->span,
                      "a reduction needs samplerFilterMinmax, which %s does not have", device->name);
}

Sampler sampler_of(Planner *planner, const Entry *entry) {
    static const JobSampler plain = {
        .address = {ADDRESS_CLAMP_TO_EDGE, ADDRESS_CLAMP_TO_EDGE, ADDRESS_CLAMP_TO_EDGE}};
    const JobSampler *spec = entry ? &entry->spec->sampling : &plain;
    Sampler sampler = {.min_lod = level_of(planner, spec->min_lod, 0),
                       .max_lod = level_of(planner, spec->max_lod, spec->unnormalized ? 0 : UNLIMITED_LOD),
                       .address = {spec->address[0], spec->address[1], spec->address[2]},
                       .border = (uint8_t)border_of(planner, spec),
                       .linear = spec->linear,
                       .linear_mipmap = spec->linear_mipmap,
                       .unnormalized = spec->unnormalized,
                       .anisotropy = level_of(planner, spec->anisotropy, 0),
                       .compares = spec->compares,
                       .compare = spec->compare,
                       .reduction = spec->reduction};
    check_sampler_features(planner, spec, &sampler);
    if (!(sampler.min_lod <= sampler.max_lod))
        refuse(spec->span, "\"min_lod\" must not be above \"max_lod\"");
    bool is_clamped = MIN(sampler.address[0], sampler.address[1]) >= ADDRESS_CLAMP_TO_EDGE;
    if (sampler.unnormalized &&
        (!is_clamped || sampler.linear_mipmap || sampler.min_lod != 0 || sampler.max_lod != 0))
        refuse(spec->span, "an unnormalized sampler must clamp, and cannot use mip levels");
    return sampler;
}
