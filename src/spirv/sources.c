// Puts the text of source files into a module's debug information.
#include "pass.h"

// An instruction has at most 65,535 words.
enum { LONGEST_PIECE = 200000 };

static void emit_piece(Pass *pass, SpvOp op, Operands head, const char *text, size_t size) {
    size_t count = head.count + size / 4 + 1;
    uint32_t *words = NEW_ARRAY(pass->arena, uint32_t, count);
    for (size_t index = 0; index < head.count; index++)
        words[index] = head.words[index];
    memcpy(words + head.count, text, size);
    pass_emit(pass->code, op, (Operands){words, count});
}

static void emit_source(Pass *pass, SpvSourceLanguage language, uint32_t file, const SourceText *source) {
    emit_piece(pass, SpvOpSource, OPERANDS(language, 0, file), source->text,
               MIN(source->size, LONGEST_PIECE));
    for (size_t done = LONGEST_PIECE; done < source->size; done += LONGEST_PIECE)
        emit_piece(pass, SpvOpSourceContinued, (Operands){0}, source->text + done,
                   MIN(source->size - done, LONGEST_PIECE));
}

Blob spirv_with_sources(Arena *arena, Blob code, SpvSourceLanguage language, const Map *sources) {
    Pass *pass = pass_begin(arena, code, NULL);
    EACH_INSTRUCTION (in, pass->spirv->code, pass->spirv->words) {
        const SourceText *source =
            opcode(in) == SpvOpString ? map_find(sources, (const char *)(in + 2)) : NULL;
        if (source || opcode(in) == SpvOpSource || opcode(in) == SpvOpSourceContinued)
            pass_replace(pass, in);
        if (!source)
            continue;
        pass_emit(pass->code, SpvOpString, (Operands){in + 1, word_count(in) - 1});
        emit_source(pass, language, in[1], source);
    }
    return pass_end(pass);
}
