// Instructions on images, texel buffers and samplers.
#include "decoder.h"

// An instruction's image, and its optional operands. Each of those is a position, or 0 if it is not given.
typedef struct {
    Decoder *decoder;
    const Value *image;
    Pointer pointer; // to its descriptor
    ImageShape shape;
    uint32_t axes; // without the layer
    uint32_t lod, gradients, offset, offsets, min_lod;
    MemoryScope coherence;
    bool is_non_private;
} ImageUse;

static void read_type(ImageUse *use, uint32_t type_id) {
    Decoder *decoder = use->decoder;
    Instruction type = spirv_definition(decoder->spirv, type_id);
    type = opcode(type) == SpvOpTypeSampledImage ? spirv_definition(decoder->spirv, type[2]) : type;
    require(decoder, opcode(type) == SpvOpTypeImage);
    if ((type[3] > SpvDimCube && type[3] != SpvDimBuffer) || type[6])
        lacks(decoder, "a multisampled, rectangle or subpass image");
    use->shape = (ImageShape){type[3] == SpvDimBuffer ? DIM_1D : (Dimensionality)type[3], type[5]};
    use->axes = use->shape.dim == DIM_CUBE ? 3 : use->shape.dim + 1;
}

static void read_operands(ImageUse *use, uint32_t position) {
    Decoder *decoder = use->decoder;
    uint32_t mask = position < word_count(decoder->instruction) ? word(decoder, position++) : 0;
    if (mask & (SpvImageOperandsBiasMask | SpvImageOperandsSampleMask))
        lacks(decoder, "an image operation with a bias or a sample");
    use->lod = mask & SpvImageOperandsLodMask ? position++ : 0;
    use->gradients = mask & SpvImageOperandsGradMask ? position : 0;
    position += use->gradients ? 2 : 0;
    use->offset = mask & (SpvImageOperandsConstOffsetMask | SpvImageOperandsOffsetMask) ? position++ : 0;
    use->offsets = mask & SpvImageOperandsConstOffsetsMask ? position++ : 0;
    use->min_lod = mask & SpvImageOperandsMinLodMask ? position++ : 0;
    if (mask & (SpvImageOperandsMakeTexelAvailableMask | SpvImageOperandsMakeTexelVisibleMask))
        use->coherence = scope_of(decoder, word(decoder, position++));
    use->offsets = mask & SpvImageOperandsOffsetsMask ? position : use->offsets;
    use->is_non_private = mask & SpvImageOperandsNonPrivateTexelMask;
}

static ImageUse image_use(Decoder *decoder, const Value *image, uint32_t operands) {
    Pointer unknown = {.storage = SpvStorageClassUniformConstant, .is_coherent = decoder->has_coherent};
    ImageUse use = {
        .decoder = decoder, .image = image, .pointer = image->pointer ? *image->pointer : unknown};
    read_type(&use, image->type);
    read_operands(&use, operands);
    return use;
}

// One component of an operand in 32 bits, or register 0 if there is no such operand or component.
static Register part(const ImageUse *use, uint32_t position, uint32_t index) {
    Decoder *decoder = use->decoder;
    if (!position || index >= operand(decoder, position)->count)
        return 0;
    bool is_float = scalar_is_float(type_of_value(decoder, operand(decoder, position)));
    return narrow(decoder, widened(decoder, position, index, !is_float), is_float ? SCALAR_F32 : SCALAR_I32);
}

// The faces of a cube count as layers, and layers as the third axis.
static Register texel_offset(const ImageUse *use, uint32_t position) {
    Decoder *decoder = use->decoder;
    Register at[3] = {0};
    for (uint32_t axis = 0; axis < use->axes; axis++)
        at[axis] = compute2(decoder, IADD, part(use, position, axis), part(use, use->offset, axis));
    if (use->shape.arrayed && use->axes < 3)
        at[2] = part(use, position, use->axes);
    Register level = part(use, use->lod, 0);
    Op *op = emit(decoder, OP_TEXEL_OFFSET, 1, OPERANDS(use->image->scalars[0], at[0], at[1], at[2], level));
    op->image.shape = use->shape;
    return op->results[0];
}

static void set_channels(Decoder *decoder, const Register *channels) {
    uint64_t count = type_of(decoder, word(decoder, 1), false)->scalars;
    set_narrowed_result(decoder, channels, (uint32_t)MIN(count, (uint64_t)MOST_COMPONENTS));
}

static void read_texel(Decoder *decoder) {
    ImageUse use = image_use(decoder, operand(decoder, 3), 5);
    Register offset = texel_offset(&use, 4);
    const Site *site = site_of(decoder, &use.pointer, ACCESS_READ, use.coherence, use.is_non_private, 0);
    Op *op = emit(decoder, OP_TEXEL_LOAD, MOST_COMPONENTS, OPERANDS(use.image->scalars[0], offset));
    op->access.site = site;
    for (uint32_t channel = 0; channel < MOST_COMPONENTS; channel++)
        op->results[channel] |= scalar_size(component_type(decoder, word(decoder, 1))) == sizeof(uint64_t);
    set_channels(decoder, op->results);
    trace_access(decoder, TRACE_READ, &use.pointer, (Register[]){use.image->scalars[0], offset},
                 operand(decoder, 2));
}

static void write_texel(Decoder *decoder) {
    ImageUse use = image_use(decoder, operand(decoder, 1), 4);
    const Value *texel = operand(decoder, 3);
    Register operands[2 + MOST_COMPONENTS] = {use.image->scalars[0], texel_offset(&use, 2)};
    for (uint32_t channel = 0; channel < MIN(texel->count, (uint32_t)MOST_COMPONENTS); channel++)
        operands[2 + channel] = widened(decoder, 3, channel, scalar_is_signed(type_of_value(decoder, texel)));
    const Site *site = site_of(decoder, &use.pointer, ACCESS_WRITE, use.coherence, use.is_non_private, 0);
    emit(decoder, OP_TEXEL_STORE, 0, operands, COUNT_OF(operands))->access.site = site;
    trace_access(decoder, TRACE_ASSIGN, &use.pointer, operands, texel);
}

static void texel_pointer(Decoder *decoder) {
    Value image = load_through(decoder, operand(decoder, 3));
    ImageUse use = image_use(decoder, &image, word_count(decoder->instruction));
    set_result(decoder, OPERANDS(image.scalars[0], texel_offset(&use, 4)));
    Pointer *pointer = arena_copy(decoder->scratch, &use.pointer, sizeof use.pointer);
    pointer->type_id = spirv_pointee(decoder->spirv, word(decoder, 2));
    pointer->type = type_of(decoder, pointer->type_id, false);
    decoder->values[word(decoder, 2)].pointer = pointer;
}

static void query(Decoder *decoder, SpvOp code) {
    ImageUse use = image_use(decoder, operand(decoder, 3), word_count(decoder->instruction));
    Register level = code == SpvOpImageQuerySizeLod ? part(&use, 4, 0) : 0;
    Op *op = emit(decoder, OP_IMAGE_SIZE, MOST_COMPONENTS, OPERANDS(use.image->scalars[0], level));
    op->image.shape = use.shape;
    Register sizes[] = {op->results[0], op->results[use.shape.dim == DIM_1D ? 2 : 1], op->results[2],
                        op->results[3]};
    for (uint32_t axis = 0; level && axis < 3; axis++)
        sizes[axis] = undefined_if(decoder, sizes[axis], compute2(decoder, ULESS_EQUAL, sizes[3], level),
                                   "the size of mip level %s, which the image lacks", level, SCALAR_I32);
    if (code == SpvOpImageQueryLevels)
        set_narrowed_result(decoder, &sizes[3], 1);
    else
        set_channels(decoder, sizes);
}

typedef struct {
    bool projects, compares, gathers;
} SampleKind;

// `corner` chooses among the offsets of a gather that has one for each texel.
static const Register *sample_at(const ImageUse *use, SampleKind how, uint32_t corner) {
    Decoder *decoder = use->decoder;
    Register operands[SAMPLE_OPERANDS] = {use->image->scalars[0], component(decoder, use->image, 1)};
    for (uint32_t axis = 0; axis < use->axes; axis++) {
        Register at = part(use, 4, axis);
        operands[SAMPLE_COORDINATE + axis] =
            how.projects ? compute2(decoder, FDIV, at, part(use, 4, use->axes)) : at;
        operands[SAMPLE_OFFSET + axis] =
            use->offsets ? part(use, use->offsets, 2 * corner + axis) : part(use, use->offset, axis);
        operands[SAMPLE_DX + axis] = part(use, use->gradients, axis);
        operands[SAMPLE_DY + axis] = part(use, use->gradients ? use->gradients + 1 : 0, axis);
    }
    operands[SAMPLE_COORDINATE + 3] = use->shape.arrayed ? part(use, 4, use->axes) : 0;
    operands[SAMPLE_LOD] = part(use, use->lod, 0);
    operands[SAMPLE_MIN_LOD] = part(use, use->min_lod, 0);
    operands[SAMPLE_REFERENCE] = part(use, how.compares ? 5 : 0, 0);
    if (how.compares && how.projects)
        operands[SAMPLE_REFERENCE] =
            compute2(decoder, FDIV, operands[SAMPLE_REFERENCE], part(use, 4, use->axes));
    const Site *site = site_of(decoder, &use->pointer, ACCESS_READ, SCOPE_INVOCATION, false, 0);
    uint64_t channel = how.gathers && !how.compares ? constant_of(decoder, word(decoder, 5)) : 0;
    Op *op = emit(decoder, OP_SAMPLE, MOST_COMPONENTS, operands, SAMPLE_OPERANDS);
    op->image.site = site;
    op->image.shape = use->shape;
    op->image.gathers = how.gathers;
    op->image.channel = (uint32_t)(channel % MOST_COMPONENTS);
    return op->results;
}

static void sample(Decoder *decoder, SampleKind how) {
    ImageUse use = image_use(decoder, operand(decoder, 3), how.compares || how.gathers ? 6 : 5);
    Register channels[MOST_COMPONENTS];
    memcpy(channels, sample_at(&use, how, 0), sizeof channels);
    // With an offset for each texel, each is the one that a plain gather gives last.
    for (uint32_t corner = 0; use.offsets && corner < MOST_COMPONENTS; corner++)
        channels[corner] = sample_at(&use, how, corner)[3];
    set_channels(decoder, channels);
    trace_sample(decoder, use.pointer.label, operand(decoder, 4), operand(decoder, 2));
}

static void regroup(Decoder *decoder, const Register *regions, uint32_t count) {
    const Pointer *pointer = operand(decoder, 3)->pointer;
    set_result(decoder, regions, count);
    decoder->values[word(decoder, 2)].pointer = pointer;
}

bool decode_image(Decoder *decoder) {
    SpvOp code = opcode(decoder->instruction);
    switch (code) {
    case SpvOpSampledImage:
        regroup(decoder, OPERANDS(component(decoder, operand(decoder, 3), 0),
                                  component(decoder, operand(decoder, 4), 0)));
        return true;
    case SpvOpImage: regroup(decoder, OPERANDS(component(decoder, operand(decoder, 3), 0))); return true;
    case SpvOpImageRead:
    case SpvOpImageFetch: read_texel(decoder); return true;
    case SpvOpImageWrite: write_texel(decoder); return true;
    case SpvOpImageTexelPointer: texel_pointer(decoder); return true;
    case SpvOpImageQuerySize:
    case SpvOpImageQuerySizeLod:
    case SpvOpImageQueryLevels: query(decoder, code); return true;
    case SpvOpImageSampleExplicitLod: sample(decoder, (SampleKind){0}); return true;
    case SpvOpImageSampleProjExplicitLod: sample(decoder, (SampleKind){.projects = true}); return true;
    case SpvOpImageSampleDrefExplicitLod: sample(decoder, (SampleKind){.compares = true}); return true;
    case SpvOpImageSampleProjDrefExplicitLod:
        sample(decoder, (SampleKind){.projects = true, .compares = true});
        return true;
    case SpvOpImageGather: sample(decoder, (SampleKind){.gathers = true}); return true;
    case SpvOpImageDrefGather: sample(decoder, (SampleKind){.compares = true, .gathers = true}); return true;
    default: return false;
    }
}
