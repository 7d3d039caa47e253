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

void pending_pack(Text *out, const PendingFiles *files) {
    PACK(out, files->count);
    EACH (file, *files) {
        PACK(out, file->role);
        PACK(out, file->holds_several);
        pack_string(out, file->path);
        pack_bytes(out, file->content.data, file->content.size);
    }
}

PendingFiles pending_unpack(Arena *arena, Blob *in) {
    PendingFiles files = {0};
    size_t count = 0;
    for (UNPACK(in, count); count; count--) {
        PendingFile *file = APPEND(arena, files);
        UNPACK(in, file->role);
        UNPACK(in, file->holds_several);
        file->path = unpack_string(in);
        file->content = unpack_bytes(in);
    }
    return files;
}

// The reply goes as it is, and each thing that it points to follows.
void reply_pack(Text *out, const Reply *reply) {
    PACK(out, *reply);
    pack_string(out, reply->file);
    pack_string(out, reply->message);
    pack_string(out, reply->printed);
    EACH (path, reply->failed_goldens)
        pack_string(out, *path);
    pending_pack(out, &reply->pending);
    EACH (finding, reply->findings) {
        PACK(out, *finding);
        pack_string(out, finding->file);
        pack_string(out, finding->message);
    }
    EACH (count, reply->coverage) {
        PACK(out, *count);
        pack_string(out, count->file);
    }
}

void reply_unpack(Arena *arena, Blob in, Reply *reply) {
    UNPACK(&in, *reply);
    reply->file = unpack_string(&in);
    reply->message = unpack_string(&in);
    reply->printed = unpack_string(&in);
    Strings failed_goldens = {0};
    while (failed_goldens.count < reply->failed_goldens.count)
        *APPEND(arena, failed_goldens) = unpack_string(&in);
    reply->failed_goldens = failed_goldens;
    reply->pending = pending_unpack(arena, &in);
    reply->uses = (FileUses){0};
    reply->findings.items = NEW_ARRAY(arena, Finding, reply->findings.count);
    EACH (finding, reply->findings) {
        UNPACK(&in, *finding);
        finding->file = unpack_string(&in);
        finding->message = unpack_string(&in);
    }
    reply->coverage.items = NEW_ARRAY(arena, CoverageCount, reply->coverage.count);
    EACH (count, reply->coverage) {
        UNPACK(&in, *count);
        count->file = unpack_string(&in);
    }
}

void reply_check_device(const Reply *reply) {
    if (!reply->has_no_device)
        return;
    Failure failure = {.status = STATUS_DEVICE};
    failure_note(&failure, "%s", reply->message);
    fail_again(&failure);
}

void use_pack(Text *out, const FileUse *use) {
    PACK(out, use->role);
    PACK(out, use->stamp);
    pack_string(out, use->path);
}

FileUse use_unpack(Blob *in) {
    FileUse use = {0};
    UNPACK(in, use.role);
    UNPACK(in, use.stamp);
    use.path = unpack_string(in);
    return use;
}
