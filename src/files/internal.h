// What the files of this folder share. It keeps no state, so any thread may call it.
#pragma once

#include "vkrun/files.h"

// What the destination holds now, as in "a job", if that alone is a reason to keep it; else null.
const char *precious_content(Arena *scratch, const FileUse *destination);
