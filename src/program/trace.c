// The ops that show values: debugPrintfEXT, and the trace that `vkrun debug` asks for.
#include "decoder.h"

// Larger arguments are not shown.
enum { MOST_SCALARS_SHOWN = 64 };

typedef struct {
    Arguments arguments;
    LIST(Register) operands;
} Shown;

static void show(Decoder *decoder, Shown *shown, const char *name, const Value *value) {
    *APPEND(decoder->arena, shown->arguments) = (Argument){name, type_of(decoder, value->type, false)};
    for (uint32_t index = 0; index < value->count; index++)
        *APPEND(decoder->scratch, shown->operands) = value->scalars[index];
}

static Shown shown_at(Decoder *decoder, const Register where[2]) {
    Shown shown = {0};
    for (size_t index = 0; index < 2; index++)
        *APPEND(decoder->scratch, shown.operands) = where ? where[index] : 0;
    return shown;
}

static Op *emit_shown(Decoder *decoder, OpKind kind, const Shown *shown, const char *text) {
    Op *op = emit(decoder, kind, 0, shown->operands.items, (uint32_t)shown->operands.count);
    op->print.text = arena_strdup(decoder->arena, text);
    op->print.arguments = shown->arguments;
    return op;
}

void decode_printf(Decoder *decoder) {
    Shown shown = {0};
    for (uint32_t position = 6; position < word_count(decoder->instruction); position++)
        show(decoder, &shown, NULL, operand(decoder, position));
    emit_shown(decoder, OP_PRINTF, &shown, string_of(decoder, word(decoder, 5)));
}

static Op *emit_trace(Decoder *decoder, TraceKind kind, const Register where[2], const Value *value,
                      const char *text) {
    Shown shown = shown_at(decoder, where);
    if (value)
        show(decoder, &shown, NULL, value);
    Op *op = emit_shown(decoder, OP_TRACE, &shown, text);
    op->print.kind = kind;
    return op;
}

void trace_line(Decoder *decoder) {
    if (decoder->options->traced)
        emit_trace(decoder, TRACE_LINE, NULL, NULL, "");
}

// Around the statements of an `each`, only what is assigned to their variables and resources is shown.
static bool is_generated(const Decoder *decoder) {
    return decoder->line && decoder->line->is_generated;
}

// Of reads, only those of memory that other invocations or the job can write are worth showing.
void trace_access(Decoder *decoder, TraceKind kind, const Pointer *pointer, const Register where[2],
                  const Value *value) {
    const DeclaredVariable *declared = pointer->declared;
    if (!decoder->options->traced || pointer->storage == SpvStorageClassInput ||
        (kind == TRACE_READ && is_generated(decoder)) ||
        (kind == TRACE_READ && storage_class_of(pointer) >= STORAGE_LOCAL &&
         pointer->storage != SpvStorageClassPushConstant) ||
        (declared && ((declared->is_argument && !declared->is_passed) || *declared->variable.name == '%') &&
         declared->variable.storage == STORAGE_LOCAL))
        return;
    Op *op = emit_trace(decoder, kind, where, value, pointer->label ? pointer->label : "");
    op->print.variable = declared ? &declared->variable : NULL;
}

void trace_sample(Decoder *decoder, const char *image, const Value *coordinate, const Value *result) {
    if (!decoder->options->traced)
        return;
    Shown shown = shown_at(decoder, NULL);
    show(decoder, &shown, NULL, coordinate);
    show(decoder, &shown, NULL, result);
    emit_shown(decoder, OP_TRACE, &shown, image ? image : "")->print.kind = TRACE_SAMPLE;
}

static void show_parameter(Decoder *decoder, Shown *shown, uint32_t id) {
    const Value *value = id_value(decoder, id);
    const Pointer *pointer = value->pointer;
    const char *name = spirv_name(decoder->arena, decoder->spirv, id, WHOLE);
    name = name ? name : arena_printf(decoder->arena, "%%%u", id);
    if (pointer && pointer->storage == SpvStorageClassFunction &&
        pointer->type->scalars <= MOST_SCALARS_SHOWN) {
        Value pointee = load_through(decoder, value);
        show(decoder, shown, name, &pointee);
    } else if (!pointer && value->count <= MOST_SCALARS_SHOWN) {
        show(decoder, shown, name, value);
    }
}

// glslang appends the types of the parameters to a function's name.
void trace_call(Decoder *decoder, Instruction function) {
    if (!decoder->options->traced || is_generated(decoder))
        return;
    Shown shown = shown_at(decoder, NULL);
    for (Instruction in = function; opcode(in) != SpvOpLabel; in += word_count(in))
        if (opcode(in) == SpvOpFunctionParameter)
            show_parameter(decoder, &shown, in[2]);
    const char *name = (const char *)spirv_decoration(decoder->spirv, function[2], WHOLE, DECORATION_NAME);
    name = name ? arena_copy(decoder->scratch, name, strcspn(name, "("))
                : arena_printf(decoder->scratch, "%%%u", function[2]);
    emit_shown(decoder, OP_TRACE, &shown, name)->print.kind = TRACE_CALL;
}

void trace_return(Decoder *decoder, const Value *value) {
    if (decoder->options->traced)
        emit_trace(decoder, TRACE_RETURN, NULL, value, "");
}
