// Values as a run of bytes, for the cache and for other processes of this same program. They are taken out in
// the order in which they were put in, and point into the packed bytes.
#pragma once

#include "vkrun/file.h"

void pack_bytes(Text *out, const void *data, size_t size);
// The string may be null.
void pack_string(Text *out, const char *string);
#define PACK(out, value) text_append(out, &(value), sizeof(value))

// Each fails with STATUS_RUN where the bytes end too soon.
Blob unpack_bytes(Blob *in);
const char *unpack_string(Blob *in);
void unpack_into(Blob *in, void *value, size_t size);
#define UNPACK(in, value) unpack_into(in, &(value), sizeof(value))
