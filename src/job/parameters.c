// Parameters. A string is an expression if it has a value, and text if not.
#include "reader.h"

typedef struct Parameter {
    const char *name;
    const Json *value;
    const Scope *scope;
    enum { UNTRIED, IN_PROGRESS, IS_NUMBER, IS_TEXT } state;
    Number number;
    const struct Parameter *cause; // of being text: the first along its chain that has no value
    bool is_circular;
    struct Parameter *declared; // what the job says, where a setting has replaced that

    Arena *arena; // these four serve only until it is settled
    const Expr *expr;
    Dependencies dependencies;
    size_t dependencies_seen;
} Parameter;

typedef struct {
    Map by_name;
    LIST(Parameter *) all; // with those that settings have replaced
} Table;

const char *setting_value(const Settings *settings, const char *name) {
    const char *value = NULL;
    EACH (setting, *settings)
        value = same_string(setting->name, name) ? setting->value : value;
    return value;
}

static void check_value(const Json *value) {
    if (value->kind == JSON_NULL || value->kind >= JSON_ARRAY)
        refuse(value->span, "the value of a parameter is a number, an expression or text, not %s",
               json_kind_name(value->kind));
}

static void claim_parameter(Reader *reader, const Json *parameter) {
    claim_name(reader, parameter, "a parameter");
    if (same_string(parameter->key, "i"))
        refuse(parameter->key_span, "\"i\" is the index in \"fill\", and cannot be a parameter");
}

static void read_cases(Reader *reader, Parameters *parameters) {
    if (!parameters->cases)
        return;
    if (parameters->cases->count == 0)
        refuse(parameters->cases->span, "this list of cases is empty");
    JSON_EACH (one, parameters->cases)
        JSON_EACH (value, json_expect(one, JSON_OBJECT)) {
            claim_parameter(reader, value);
            check_value(value);
            if (json_get(parameters->matrix, value->key))
                refuse(value->key_span, "\"%s\" is an axis of the matrix, so a case cannot set it",
                       value->key);
            size_t *count = map_find(&parameters->case_names, value->key);
            count = count ? count : NEW(reader->arena, size_t);
            map_set(reader->arena, &parameters->case_names, value->key, count);
            ++*count;
        }
    JSON_EACH (one, parameters->cases)
        JSON_EACH (value, one) {
            const size_t *count = map_find(&parameters->case_names, value->key);
            if (*count == parameters->cases->count || json_get(parameters->defaults, value->key))
                continue;
            Suggestion suggestion = {.word = value->key};
            JSON_EACH (known, parameters->defaults)
                suggest(&suggestion, known->key);
            refuse(value->key_span, "not every case gives \"%s\" a value, and it has none in \"params\"%s",
                   value->key, suggestion.best ? suggestion_phrase(&suggestion) : "");
        }
}

void read_parameters(Reader *reader, const Json *root) {
    Parameters *parameters = NEW(reader->arena, Parameters);
    parameters->defaults = json_expect(json_get(root, "params"), JSON_OBJECT);
    parameters->matrix = json_expect(json_get(root, "matrix"), JSON_OBJECT);
    JSON_EACH (parameter, parameters->defaults) {
        claim_parameter(reader, parameter);
        check_value(parameter);
    }
    JSON_EACH (axis, parameters->matrix) {
        claim_parameter(reader, axis);
        if (json_expect(axis, JSON_ARRAY)->count == 0)
            refuse(axis->span, "the matrix has no values for \"%s\"", axis->key);
        JSON_EACH (value, axis)
            check_value(value);
    }
    parameters->cases = json_expect(json_get(root, "cases"), JSON_ARRAY);
    read_cases(reader, parameters);
    reader->job->parameters = parameters;
}

bool job_declares(const Job *job, const char *parameter) {
    return json_get(job->parameters->defaults, parameter) || job_varies(job, parameter);
}

// Without its place, since finding the line for a failure that nobody reads takes time.
static void try_parsing(void *context) {
    Parameter *parameter = context;
    Json unplaced = *parameter->value;
    unplaced.span = NOWHERE;
    parameter->expr = expr_parse(parameter->arena, &unplaced);
    expr_dependencies(parameter->arena, parameter->expr, &parameter->dependencies);
}

static void try_evaluating(void *context) {
    Parameter *parameter = context;
    parameter->number = expr_value(parameter->expr, SCALAR_F64, parameter->scope);
}

static void evaluate_in_place(void *context) {
    const Parameter *parameter = context;
    evaluate(parameter->value, SCALAR_F64, parameter->scope);
}

static __attribute__((noinline)) _Noreturn void refuse_as_number(Parameter cause) {
    Failure failure;
    if (cause.is_circular || attempt(evaluate_in_place, &cause, &failure))
        refuse(cause.value->span, "the parameter \"%s\" depends on itself", cause.name);
    failure_note(&failure, "  in the value of the parameter \"%s\"", cause.name);
    fail_again(&failure);
}

static void suggest_parameters(const Table *table, Suggestion *suggestion) {
    EACH (parameter, table->all)
        if (map_find(&table->by_name, (*parameter)->name) == *parameter)
            suggest(suggestion, (*parameter)->name);
}

static bool look_up(const void *context, const Query *query, Answer *answer) {
    const Table *table = context;
    if (query->suggestion && query->ask == ASK_VALUE)
        suggest_parameters(table, query->suggestion);
    const Parameter *parameter = map_find(&table->by_name, query->name);
    if (!parameter)
        return false;
    if (query->ask == ASK_PROPERTY || query->ask == ASK_CONTENTS || query->has_axis)
        refuse(query->span, "\"%s\" is a parameter, not a resource", query->name);
    if (parameter->state == IS_TEXT && query->ask == ASK_VALUE)
        refuse_as_number(*parameter->cause);
    // What replaces text is text too, even if it reads as arithmetic, as the date 2027-1-4 does.
    bool is_text =
        parameter->state == IS_TEXT || (parameter->declared && parameter->declared->state == IS_TEXT);
    answer->value = parameter->number;
    answer->text = query->ask == ASK_TEXT && is_text ? parameter->value->text : NULL;
    return true;
}

// Gives a parameter that must be settled first, or null once this one is.
static Parameter *advance(const Table *table, Parameter *parameter) {
    Failure unread;
    if (parameter->state == UNTRIED && !attempt(try_parsing, parameter, &unread))
        parameter->cause = parameter;
    parameter->state = IN_PROGRESS;
    for (; !parameter->cause && parameter->dependencies_seen < parameter->dependencies.count;
         parameter->dependencies_seen++) {
        Parameter *needed =
            map_find(&table->by_name, parameter->dependencies.items[parameter->dependencies_seen].name);
        if (needed && needed->state == UNTRIED)
            return needed;
        parameter->is_circular = needed && needed->state == IN_PROGRESS;
        if (needed)
            parameter->cause = parameter->is_circular ? parameter : needed->cause;
    }
    if (!parameter->cause && !attempt(try_evaluating, parameter, &unread))
        parameter->cause = parameter;
    parameter->state = parameter->cause ? IS_TEXT : IS_NUMBER;
    if (parameter->cause && parameter->value->kind != JSON_STRING)
        refuse_as_number(*parameter);
    return NULL;
}

// With a stack of its own, so that a chain of parameters may have any length.
static void settle_all(Arena *arena, const Table *table) {
    LIST(Parameter *) waiting = {0};
    EACH (parameter, table->all) {
        if ((*parameter)->state == UNTRIED)
            *APPEND(arena, waiting) = *parameter;
        while (waiting.count) {
            Parameter *needed = advance(table, waiting.items[waiting.count - 1]);
            if (needed)
                *APPEND(arena, waiting) = needed;
            else
                waiting.count--;
        }
    }
}

static void declare(Arena *arena, Table *table, const Scope *scope, const char *name, const Json *value) {
    Parameter *earlier = map_find(&table->by_name, name);
    Parameter *parameter = *APPEND(arena, table->all) = NEW(arena, Parameter);
    *parameter = (Parameter){.name = name, .value = value, .scope = scope, .arena = arena};
    if (earlier && !value->span.source)
        parameter->declared = earlier->declared ? earlier->declared : earlier;
    map_set(arena, &table->by_name, name, parameter);
}

const Scope *job_parameters(Arena *arena, const Job *job, const Settings *settings) {
    Table *table = NEW(arena, Table);
    Scope *scope = NEW(arena, Scope);
    *scope = (Scope){.lookup = look_up, .context = table};
    JSON_EACH (axis, job->parameters->matrix)
        declare(arena, table, scope, axis->key, json_at(axis, 0));
    const Json *first_case = json_at(job->parameters->cases, 0);
    JSON_EACH (value, first_case)
        declare(arena, table, scope, value->key, value);
    JSON_EACH (value, job->parameters->defaults)
        declare(arena, table, scope, value->key, value);
    EACH (setting, *settings) {
        if (!map_find(&table->by_name, setting->name)) {
            Suggestion suggestion = {.word = setting->name};
            suggest_parameters(table, &suggestion);
            refuse(NOWHERE, "%s declares no parameter \"%s\"%s", job->name, setting->name,
                   suggestion_phrase(&suggestion));
        }
        declare(arena, table, scope, setting->name, json_string_of(arena, setting->value, NOWHERE));
    }
    settle_all(arena, table);
    return scope;
}
