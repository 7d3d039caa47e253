// Crashes, hangs and interruptions. These settings are the whole process's, and its main thread makes them.
#pragma once

#include "vkrun/failure.h"

// A crash becomes a message and STATUS_RUN; an interruption removes the unfinished file.
void signals_install(void);
// What a crash would be blamed on from now on; null for nothing. The text is copied.
// `advice` is a lasting text, or null, that ends the message if the crash is a bad memory access.
void crash_blame(const char *activity, const char *advice);
// Sends the crash message to this memory, of MESSAGE_SIZE bytes, instead of standard error.
void crash_report_into(char *message);
// Ends the process with this message unless called again within so many seconds; 0 disarms. The text is
// copied.
void hang_alarm(unsigned seconds, const char *message);
// Other threads get theirs as they start.
void crash_stack_for_main_thread(void);
// From now on an interruption only sets what `interruption` gives: the signal, or 0.
void signals_defer_interruption(void);
int interruption(void);
// Ends the process as the signal's default action does.
_Noreturn void die_by_signal(int signal_number);

// The system takes memory and a device back faster than the program can give them, so the arena is freed
// only where that has an effect. A null arena must be left alone.
_Noreturn void end_process(Arena *arena, bool must_free, Status status);
