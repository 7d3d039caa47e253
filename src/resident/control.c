// Listing and stopping residents.
#include "internal.h"

#include <signal.h>
#include <stdlib.h>

static int by_pid(const void *a, const void *b) {
    int64_t first = ((const ResidentStatus *)a)->pid;
    int64_t second = ((const ResidentStatus *)b)->pid;
    return (first > second) - (first < second);
}

Residents residents_list(Arena *arena) {
    Residents residents = {0};
    const Folder *folder = folder_open(arena, false);
    Strings names = folder ? folder_names(arena, folder, "") : (Strings){0};
    EACH (name, names) {
        Channel *channel = folder_ask(arena, folder, *name, (Request){REQUEST_STATUS, 0});
        Frame answer;
        if (channel && channel_receive(channel, &answer) && answer.kind == REPLY_DONE) {
            ResidentStatus *status = APPEND(arena, residents);
            UNPACK(&answer.payload, status->pid);
            UNPACK(&answer.payload, status->jobs);
            status->device = arena_copy(arena, answer.payload.data, answer.payload.size);
        } else if (channel && process_is_stopped(channel->watched)) {
            *APPEND(arena, residents) = (ResidentStatus){channel->watched, "", 0};
        }
    }
    if (residents.count)
        qsort(residents.items, residents.count, sizeof *residents.items, by_pid);
    return residents;
}

// A resident leaves the connection open, so that its end tells that the process has gone.
static void await_end(Channel *channel) {
    Frame ignored;
    while (channel_receive(channel, &ignored)) {
    }
}

void residents_stop(Arena *arena) {
    const Folder *folder = folder_open(arena, false);
    Strings names = folder ? folder_names(arena, folder, "") : (Strings){0};
    LIST(Channel *) asked = {0};
    EACH (name, names) {
        Channel *channel = folder_ask(arena, folder, *name, (Request){REQUEST_STOP, 0});
        if (!channel)
            continue;
        // A process that is stopped cannot act on the request.
        if (process_is_stopped(channel->watched))
            kill(channel->watched, SIGCONT);
        *APPEND(arena, asked) = channel;
    }
    EACH (channel, asked)
        await_end(*channel);
}
