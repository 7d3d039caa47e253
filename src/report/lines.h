// Users' text in reports that are read line by line. These keep no state.
#pragma once

#include "vkrun/text.h"

// Appends up to `size` bytes on one line, with nothing in them that a terminal or a CI runner would obey.
void add_plain(Text *text, const char *string, size_t size);
// Appends each line of a message after `prefix`.
void add_prefixed_lines(Text *text, const char *prefix, const char *message);
