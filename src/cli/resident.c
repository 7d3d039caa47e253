#include "cli.h"

Status command_resident(Invocation *invocation) {
    Arena *arena = invocation->arena;
    if (given(invocation, OPTION_STOP)) {
        residents_stop(arena);
        return STATUS_OK;
    }
    Residents residents = residents_list(arena);
    Text *text = text_new(arena);
    (given(invocation, OPTION_JSON) ? resident_list_json : resident_table)(text, &residents);
    print_text(text);
    return STATUS_OK;
}
