// Where instructions come from, by OpLine or by the debug information that DXC and Slang write.
#include "decoder.h"

#include <spirv/unified1/NonSemanticShaderDebugInfo100.h>

#define DEBUG_INFO "NonSemantic.Shader.DebugInfo.100"

// Kept by the id of the file's name.
typedef struct {
    Text *text;
    Strings lines; // once one has been asked for
} SourceFile;

const char *opcode_name(Arena *arena, SpvOp code) {
    static const struct {
        SpvOp code;
        const char *name;
    } names[] = {
#include "opcode_names.inc"
    };
    for (size_t index = 0; index < COUNT_OF(names); index++)
        if (names[index].code == code)
            return names[index].name;
    return arena_printf(arena, "the opcode %u", code);
}

static Instruction defined_as(const Decoder *decoder, uint32_t id, SpvOp code) {
    Instruction in = id < decoder->spirv->code[3] ? spirv_definition(decoder->spirv, id) : NULL;
    return in && opcode(in) == code ? in : NULL;
}

const char *string_of(const Decoder *decoder, uint32_t id) {
    Instruction in = defined_as(decoder, id, SpvOpString);
    return in ? (const char *)(in + 2) : "";
}

bool is_from_set(const Decoder *decoder, Instruction in, const char *prefix) {
    Instruction set = opcode(in) == SpvOpExtInst ? defined_as(decoder, in[3], SpvOpExtInstImport) : NULL;
    return set && starts_with((const char *)(set + 2), prefix);
}

static bool is_debug_info(const Decoder *decoder, Instruction in, uint32_t number, uint32_t words) {
    return in && is_from_set(decoder, in, DEBUG_INFO) && in[4] == number && word_count(in) >= words;
}

bool states_line(const Decoder *decoder, Instruction in) {
    return opcode(in) == SpvOpLine || is_debug_info(decoder, in, NonSemanticShaderDebugInfo100DebugLine, 7);
}

static SourceFile *source_file(Decoder *decoder, const char *name) {
    SourceFile **file = (SourceFile **)map_slot(decoder->scratch, &decoder->sources, name, strlen(name));
    if (!*file) {
        *file = NEW(decoder->scratch, SourceFile);
        (*file)->text = text_new(decoder->scratch);
    }
    return *file;
}

void keep_source(Decoder *decoder, Instruction in) {
    bool is_core = opcode(in) == SpvOpSource && word_count(in) > 4;
    if (is_core || is_debug_info(decoder, in, NonSemanticShaderDebugInfo100DebugSource, 7)) {
        decoder->continued = source_file(decoder, string_of(decoder, in[is_core ? 3 : 5]))->text;
        decoder->continued->size = 0;
        text_add(decoder->continued, is_core ? (const char *)(in + 4) : string_of(decoder, in[6]));
    } else if (decoder->continued && opcode(in) == SpvOpSourceContinued) {
        text_add(decoder->continued, (const char *)(in + 1));
    } else if (decoder->continued &&
               is_debug_info(decoder, in, NonSemanticShaderDebugInfo100DebugSourceContinued, 6)) {
        text_add(decoder->continued, string_of(decoder, in[5]));
    }
}

// For SPIR-V 1.0, glslang puts its options before the text. After any other #line, numbers no longer tell
// which text is meant.
static void split_lines(Decoder *decoder, SourceFile *file) {
    char *text = (char *)text_string(file->text);
    char *start = starts_with(text, "// OpModuleProcessed") ? strstr(text, "#line 1\n") : NULL;
    text = start ? start + strlen("#line 1\n") : text;
    *APPEND(decoder->scratch, file->lines) = "";
    for (char *line = strsep(&text, "\n"); line && !starts_with(line + strspn(line, " \t"), "#line");
         line = strsep(&text, "\n"))
        *APPEND(decoder->scratch, file->lines) = line;
    file->lines.count = text ? 1 : file->lines.count;
}

static const char *text_of_line(Decoder *decoder, const char *name, uint32_t number) {
    SourceFile *file = source_file(decoder, name);
    if (!file->lines.count)
        split_lines(decoder, file);
    if (number >= file->lines.count)
        return NULL;
    const char *start = file->lines.items[number] + strspn(file->lines.items[number], " \t");
    size_t size = strlen(start);
    while (size && is_space(start[size - 1]))
        size--;
    return size ? arena_copy(decoder->arena, start, size) : NULL;
}

// The id is what a reader can find in a disassembly: the result, or the pointer of a store.
static const char *instruction_text(Decoder *decoder, uint32_t position) {
    Instruction in = decoder->instruction;
    const char *name = opcode_name(decoder->scratch, opcode(in));
    if (word_count(in) > 2 && spirv_definition(decoder->spirv, in[2]) == in)
        return arena_printf(decoder->arena, "%%%u = %s at word %u", in[2], name, position);
    if (opcode(in) == SpvOpStore)
        return arena_printf(decoder->arena, "%s at word %u, to %%%u", name, position, in[1]);
    return arena_printf(decoder->arena, "%s at word %u", name, position);
}

// An instruction with no line is kept under the file id 0 and its position.
static const Line *line_at(Decoder *decoder, uint32_t file, uint32_t number) {
    uint32_t key[] = {file, number};
    Line **known = (Line **)map_slot(decoder->scratch, &decoder->lines, key, sizeof key);
    if (*known)
        return *known;
    Line *line = *known = NEW(decoder->arena, Line);
    *line =
        (Line){.file = file ? arena_strdup(decoder->arena, string_of(decoder, file)) : decoder->program->name,
               .line = file ? number : 0,
               .index = (uint32_t)decoder->program->lines.count};
    const InlineLines *in_job = &decoder->kernel->inline_lines;
    if (file)
        line->text = text_of_line(decoder, line->file, number);
    else
        line->instruction = instruction_text(decoder, number);
    if (file && same_string(line->file, in_job->name) && number <= in_job->lines.count) {
        line->file = in_job->file;
        line->is_generated = !in_job->lines.items[number - 1];
        line->line = line->is_generated ? in_job->first : in_job->lines.items[number - 1];
        // Numbers within a source that starts with generated lines would mean nothing to the user.
        line->inline_line = in_job->lines.items[0] && !line->is_generated ? number : 0;
        line->text = line->is_generated ? NULL : line->text;
    }
    return *APPEND(decoder->arena, decoder->program->lines) = line;
}

void set_line(Decoder *decoder, Instruction in) {
    uint32_t file = in[1];
    uint32_t number = in[2];
    if (opcode(in) != SpvOpLine) {
        Instruction source = defined_as(decoder, in[5], SpvOpExtInst);
        Instruction start = defined_as(decoder, in[6], SpvOpConstant);
        file = is_debug_info(decoder, source, NonSemanticShaderDebugInfo100DebugSource, 6) ? source[5] : 0;
        number = start ? start[3] : 0;
    }
    decoder->line = file && number ? line_at(decoder, file, number) : NULL;
}

const Line *current_line(Decoder *decoder) {
    return decoder->line ? decoder->line : line_at(decoder, 0, decoder->position);
}

void note_line(Decoder *decoder) {
    Block *block = current_block(decoder);
    if (!decoder->line || decoder->line->is_generated ||
        (block->lines.count && block->lines.items[block->lines.count - 1] == decoder->line))
        return;
    *APPEND(decoder->arena, block->lines) = decoder->line;
    trace_line(decoder);
}
