// The job that `vkrun init` prints for a file of functions: it calls one of them on made-up values.
#include "vkrun/report.h"

enum { MOST_PARAMETERS = 16 };

typedef struct {
    const char *type, *name;
    bool is_input, is_output;
} Parameter;

typedef struct {
    const char *result, *name;
    size_t count;
    Parameter parameters[MOST_PARAMETERS];
} Function;

// The words and signs outside comments, directives and braces. An opening brace stands for its whole block.
static Strings outer_tokens(Arena *arena, const SourceText *source) {
    Strings tokens = {0};
    size_t depth = 0;
    for (const char *at = arena_copy(arena, source->text, source->size); *at;) {
        size_t length = MAX(identifier_length(at), 1);
        const char *close = starts_with(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (close || *at == '#' || starts_with(at, "//")) {
            at = close ? close + 2 : at + strcspn(at, "\n");
            continue;
        }
        if (!depth && !is_space(*at))
            *APPEND(arena, tokens) = arena_copy(arena, at, length);
        depth += *at == '{';
        depth -= depth && *at == '}';
        at += length;
    }
    *APPEND(arena, tokens) = NULL;
    return tokens;
}

static bool is_number_type(Arena *arena, const char *name) {
    const Type *type = name ? type_builtin(arena, name) : NULL;
    return type && type->leaf.scalar != SCALAR_BOOL;
}

// False unless these tokens start the definition of a function of numbers.
static bool read_function(Arena *arena, const char *const *token, Function *function) {
    *function = (Function){.result = token[0], .name = token[1]};
    if (!token[1] || !same_string(token[2], "("))
        return false;
    bool has_output = is_number_type(arena, token[0]) || same_string(token[0], "bool");
    if (!has_output && !same_string(token[0], "void"))
        return false;
    for (token += 2; *token && **token != ')'; token += 2) {
        Parameter parameter = {.is_input = true};
        for (token++;
             word_index(WORDS("const", "in", "out", "inout", "highp", "mediump", "lowp"), *token) >= 0;
             token++) {
            parameter.is_input &= !same_string(*token, "out");
            parameter.is_output |= same_string(*token, "out") || same_string(*token, "inout");
        }
        if (function->count == MOST_PARAMETERS || !is_number_type(arena, *token) || !token[1] ||
            !is_identifier(token[1]) || word_index(WORDS(",", ")"), token[2]) < 0)
            return false;
        parameter.type = token[0];
        parameter.name = same_string(token[1], "i") || same_string(token[1], "result")
                             ? arena_printf(arena, "%s_", token[1])
                             : token[1];
        function->parameters[function->count++] = parameter;
        has_output |= parameter.is_output;
    }
    return has_output && *token && same_string(token[1], "{");
}

// The one that the request names, else the last.
static Function choose_function(Arena *arena, const Strings *tokens, const ShaderRequest *request) {
    Function chosen = {0};
    Suggestion suggestion = {.word = request->entry ? request->entry : ""};
    EACH (token, *tokens) {
        Function function;
        if (!*token || !read_function(arena, token, &function))
            continue;
        suggest(&suggestion, function.name);
        chosen = !request->entry || same_string(request->entry, function.name) ? function : chosen;
    }
    if (!chosen.name)
        refuse(NOWHERE,
               "%s has no #version, so it is taken for a file of functions; but it has none%s%s that takes "
               "and gives only numbers, vectors and matrices%s",
               request->path, request->entry ? " called " : "", suggestion.word,
               suggestion_phrase(&suggestion));
    return chosen;
}

static void add_call(Text *text, const Function *function) {
    bool is_bool = same_string(function->result, "bool");
    text_printf(text, "  \"each\": \"%s%s%s(",
                same_string(function->result, "void") ? "" : "result = ", is_bool ? "uint(" : "",
                function->name);
    for (size_t index = 0; index < function->count; index++)
        text_printf(text, "%s%s", index ? ", " : "", function->parameters[index].name);
    text_printf(text, "%s)\",\n", is_bool ? ")" : "");
}

void starter_for_functions(Arena *arena, Text *text, const SourceText *source, const ShaderRequest *request) {
    Strings tokens = outer_tokens(arena, source);
    Function function = choose_function(arena, &tokens, request);
    text_add(text,
             "// Paths start in this file's folder. vkrun-job(5) explains every key.\n{\n  \"include\": ");
    text_json(text, request->path);
    starter_add_options(text, request);
    add_call(text, &function);
    text_add(text, "  // Add \"expect\" to a result to make this a test.\n  \"buffers\": {");
    for (size_t index = 0; index < function.count; index++) {
        const Parameter *parameter = &function.parameters[index];
        text_printf(text, "%s\n    \"%s\": {\"type\": \"%s\", \"count\": 8%s}", index ? "," : "",
                    parameter->name, parameter->type,
                    parameter->is_input ? ", \"random\": {\"min\": 1, \"max\": 4}" : "");
    }
    if (!same_string(function.result, "void"))
        text_printf(text, ",\n    \"result\": {\"type\": \"%s\"}",
                    same_string(function.result, "bool") ? "uint" : function.result);
    text_add(text, "\n  }\n}\n");
}
