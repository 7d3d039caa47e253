// What run --watch and test --watch share.
#include "cli.h"
#include "vkrun/signals.h"

#include <stdio.h>
#include <sys/stat.h>

void check_watch(const Invocation *invocation) {
    static const OptionId excluded[] = {OPTION_STREAM, OPTION_TRACE, OPTION_UPDATE, OPTION_LIST};
    for (size_t index = 0; index < COUNT_OF(excluded); index++)
        if (given(invocation, excluded[index]))
            refuse(NOWHERE, "--watch does not go with %s",
                   option_spelling(invocation->arena, excluded[index]));
    EACH (path, invocation->operands)
        if (path_is_stdin(*path) || S_ISFIFO(file_stamp(*path).mode))
            refuse(NOWHERE, "--watch reads the job again and again, so it cannot come through a pipe");
}

void say_watching(const Invocation *invocation, Status status) {
    if (!given(invocation, OPTION_QUIET) && !interruption())
        fprintf(stderr, "vkrun: exit %d; watching for changes\n", (int)status);
}
