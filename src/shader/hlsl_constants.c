// Which of a shader's expressions glslang computes as it parses. Those may be needed as constants, such as
// the size of an array, so a correction must leave them constant wherever they are right.
#include "hlsl.h"

#define INTEGER_TYPES "int uint dword bool min16int min12int min16uint uint64_t"
#define FLOAT_TYPES "float half double min16float min10float"
#define FOLDED_INTEGER_FUNCTIONS "min max clamp abs"
#define FOLDED_FLOAT_FUNCTIONS "floor ceil round trunc pow exp2 log2 sqrt"

typedef struct Declaration {
    const Token *name;
    uint8_t type, contents;
    size_t scope;                 // how many are open around it
    struct Declaration *shadowed; // of the same name
    struct Declaration *earlier;
} Declaration;

// The text between two brackets.
typedef struct {
    const Token *opening;
    uint8_t *expression; // the contents of the one in hand
    uint8_t contents, initializer;
    bool is_declaring, is_constant; // in the statement in hand
    uint8_t type;
    Declaration *declared;
} Group;

typedef struct {
    Arena *arena;
    LIST(Group) groups;
    Map by_name;
    Declaration *latest;
    size_t scopes, parentheses;
} Scan;

static Group *innermost(const Scan *scan) {
    return &scan->groups.items[scan->groups.count - 1];
}

int built_in_type(Token token) {
    int matrix = token.length > 3 && token.start[token.length - 2] == 'x' ? HOLDS_MATRIX : 0;
    if (token.length && strchr("1234", token.start[token.length - 1]))
        token.length -= matrix ? 3 : 1;
    else
        matrix = 0;
    if (token_is_one_of(token, INTEGER_TYPES))
        return matrix;
    return token_is_one_of(token, FLOAT_TYPES) ? HOLDS_FLOAT | matrix : NO_TYPE;
}

static uint8_t contents_of_name(const Scan *scan, Token name, uint8_t otherwise) {
    const Declaration *declaration = map_get(&scan->by_name, name.start, name.length);
    int type = built_in_type(name);
    return declaration ? declaration->contents : type == NO_TYPE ? otherwise : (uint8_t)type;
}

static uint8_t contents_of_token(const Scan *scan, const Token *at) {
    if (is_digit(*at->start) || (*at->start == '.' && at->length > 1)) {
        bool is_hexadecimal = (at->start[1] | 0x20) == 'x';
        return is_hexadecimal || strspn(at->start, "0123456789uUlL") == at->length ? 0 : HOLDS_FLOAT;
    }
    if (!identifier_length(at->start) || token_is(at[-1], ".") || token_is(at[1], "::") ||
        token_is_one_of(*at, "case true false unsigned " FOLDED_INTEGER_FUNCTIONS))
        return token_is_one_of(*at, "++ --") ? HOLDS_VARIABLE : 0;
    return contents_of_name(scan, *at,
                            token_is_one_of(*at, FOLDED_FLOAT_FUNCTIONS) ? HOLDS_FLOAT : HOLDS_VARIABLE);
}

static void hold(Group *group, uint8_t contents) {
    *group->expression |= contents;
    group->contents |= contents;
    group->initializer |= contents;
}

// ---- Declarations

static bool is_qualified(const Token *name, const char *qualifier) {
    const Token *at = name - 1;
    while (identifier_length(at->start) && !token_is(*at, qualifier))
        at--;
    return token_is(*at, qualifier);
}

static bool is_declarator(const Group *group, const Token *at) {
    return identifier_length(at->start) && token_is_one_of(at[1], "= ; , ) [ :") &&
           (token_follows_type(at) || (group->is_declaring && token_is(at[-1], ",")));
}

// A name in parentheses is a parameter or a loop's variable, and belongs to the block that follows.
static void declare(Scan *scan, Group *group, const Token *at) {
    if (token_follows_type(at)) {
        group->is_declaring = true;
        group->is_constant = !scan->parentheses && is_qualified(at, "const");
        group->type = contents_of_name(scan, at[-1], HOLDS_FLOAT | HOLDS_MATRIX);
    }
    Declaration **slot = (Declaration **)map_slot(scan->arena, &scan->by_name, at->start, at->length);
    Declaration *declaration = NEW(scan->arena, Declaration);
    *declaration = (Declaration){at,
                                 group->type,
                                 is_qualified(at, "typedef") ? group->type : HOLDS_VARIABLE,
                                 scan->scopes + (scan->parentheses != 0),
                                 *slot,
                                 scan->latest};
    *slot = scan->latest = group->declared = declaration;
    group->initializer = HOLDS_VARIABLE;
}

static void end_declarator(Group *group) {
    if (group->declared && group->is_constant)
        group->declared->contents = group->type | (group->initializer & HOLDS_VARIABLE);
    group->declared = NULL;
}

static void forget_inner_names(Scan *scan) {
    for (; scan->latest && scan->latest->scope > scan->scopes; scan->latest = scan->latest->earlier)
        *map_slot(scan->arena, &scan->by_name, scan->latest->name->start, scan->latest->name->length) =
            scan->latest->shadowed;
}

// ---- Brackets and separators

static bool opens_scope(const Token *at) {
    return token_is(*at, "{") && !token_is(at[-2], "namespace");
}

static void open_group(Scan *scan, const Token *at) {
    scan->scopes += opens_scope(at);
    scan->parentheses += token_is(*at, "(");
    *APPEND(scan->arena, scan->groups) = (Group){.opening = at, .expression = NEW(scan->arena, uint8_t)};
}

static void close_group(Scan *scan) {
    Group inner = scan->groups.items[--scan->groups.count];
    Group *outer = innermost(scan);
    scan->scopes -= opens_scope(inner.opening);
    scan->parentheses -= token_is(*inner.opening, "(");
    bool makes_integers = built_in_type(inner.opening[-1]) == 0;
    hold(outer, inner.contents & (makes_integers ? HOLDS_VARIABLE : UINT8_MAX));
    if (token_is(*inner.opening, "{")) {
        forget_inner_names(scan);
        outer->expression = NEW(scan->arena, uint8_t);
    }
}

static void separate(Scan *scan, Group *group, const Token *at) {
    if (token_is_one_of(*at, ", ;"))
        end_declarator(group);
    if (token_is(*at, "="))
        group->initializer = 0;
    group->is_declaring &= !token_is(*at, ";");
    if (token_is(*at, ";") && !scan->parentheses)
        forget_inner_names(scan);
    group->expression = NEW(scan->arena, uint8_t);
    // What is assigned to is a variable.
    if (!token_is_one_of(*at, ", ; : ="))
        hold(group, HOLDS_VARIABLE);
}

static void scan_token(Scan *scan, const Token *at) {
    Group *group = innermost(scan);
    if (token_is_one_of(*at, "( [ {"))
        open_group(scan, at);
    else if (token_is_one_of(*at, ") ] }") && scan->groups.count > 1)
        close_group(scan);
    else if (token_is_one_of(*at, ", ; : " ASSIGNMENTS))
        separate(scan, group, at);
    else if (is_declarator(group, at))
        declare(scan, group, at);
    else
        hold(group, contents_of_token(scan, at));
}

void hlsl_find_constants(Arena *arena, Token *tokens) {
    Scan scan = {.arena = arena};
    open_group(&scan, tokens - 1);
    for (Token *at = tokens; at->length; at++) {
        scan_token(&scan, at);
        const Declaration *declaration = map_get(&scan.by_name, at->start, at->length);
        at->declaration = declaration ? declaration->name : NULL;
        at->type = declaration ? declaration->type : NO_TYPE;
        at->type = is_digit(*at->start) ? contents_of_token(&scan, at) : at->type;
        at->contents = innermost(&scan)->expression;
    }
}
