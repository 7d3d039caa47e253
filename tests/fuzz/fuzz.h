// A target defines `fuzz`. A refusal is a good outcome; a crash, a leak or a failed `require` is a finding.
#pragma once

#include "vkrun/plan.h"

void fuzz(Arena *arena, Blob input);
void require(bool holds);
// Reads the file into one of several types, as the first byte chooses, and writes it out again.
void fuzz_file(Arena *arena, Blob input, const char *format);
