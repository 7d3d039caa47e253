#include "lines.h"

#include <string.h>

void add_plain(Text *text, const char *string, size_t size) {
    for (size_t index = 0; index < size && string[index]; index++) {
        bool is_control = (uint8_t)string[index] < ' ' || string[index] == 0x7F;
        // GitHub's older form of commands, ##[name], counts anywhere in a line.
        if (index >= 2 && strncmp(string + index - 2, "##[", 3) == 0)
            text_char(text, ' ');
        text_char(text, (char)(is_control ? ' ' : string[index]));
    }
}

void add_prefixed_lines(Text *text, const char *prefix, const char *message) {
    while (*message) {
        size_t length = strcspn(message, "\n");
        text_add(text, prefix);
        add_plain(text, message, length);
        text_char(text, '\n');
        message += length + (message[length] != '\0');
    }
}
