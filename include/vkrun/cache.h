// The disk cache, which threads and processes may share. Whatever goes wrong with it is a miss.
#pragma once

#include "vkrun/file.h"

void cache_enable(void);
bool cache_get(Arena *arena, Hash key, Blob *value);
void cache_put(Hash key, const void *data, size_t size);
