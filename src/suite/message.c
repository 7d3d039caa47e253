// What passes between the supervisor and a worker.
#include "pool.h"

bool message_send(int socket, const void *data, size_t size) {
    return write_fully(socket, &size, sizeof size) && write_fully(socket, data, size);
}

bool message_receive(int socket, Arena *arena, Blob *message) {
    size_t size = 0;
    if (read_fully(socket, &size, sizeof size) != sizeof size)
        return false;
    uint8_t *data = arena_alloc(arena, size + 1);
    *message = (Blob){.data = data, .size = size};
    return read_fully(socket, data, size) == size;
}

// The reply goes as it is, and each thing that it points to follows.
void reply_pack(Text *out, const Reply *reply) {
    PACK(out, *reply);
    pack_string(out, reply->file);
    pack_string(out, reply->message);
    pack_string(out, reply->printed);
}

void reply_unpack(Blob *in, Reply *reply) {
    UNPACK(in, *reply);
    reply->file = unpack_string(in);
    reply->message = unpack_string(in);
    reply->printed = unpack_string(in);
}
