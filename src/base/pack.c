#include "vkrun/pack.h"

#include <string.h>

void pack_bytes(Text *out, const void *data, size_t size) {
    PACK(out, size);
    text_append(out, data, size);
}

void pack_string(Text *out, const char *string) {
    pack_bytes(out, string, string ? strlen(string) + 1 : 0);
}

static Blob take(Blob *in, size_t size) {
    if (size > in->size)
        fail(STATUS_RUN, NOWHERE, "a message from another process of vkrun is cut short");
    Blob taken = {.data = in->data, .size = size};
    *in = blob_slice(*in, size, in->size - size);
    return taken;
}

void unpack_into(Blob *in, void *value, size_t size) {
    memcpy(value, take(in, size).data, size);
}

Blob unpack_bytes(Blob *in) {
    size_t size = 0;
    UNPACK(in, size);
    return take(in, size);
}

const char *unpack_string(Blob *in) {
    Blob bytes = unpack_bytes(in);
    if (bytes.size && bytes.data[bytes.size - 1])
        fail(STATUS_RUN, NOWHERE, "a message from another process of vkrun holds a text with no end");
    return bytes.size ? (const char *)bytes.data : NULL;
}
