// Shared libraries that are loaded on first use, as few jobs need them and linking would slow every start.
// Any thread may call into one.
#pragma once

#include "vkrun/failure.h"

typedef struct {
    const char *soname;
    const char *purpose; // for the message if it is missing
    void *_Atomic handle;
} Library;

__attribute__((returns_nonnull)) void *library_symbol(Library *library, const char *name);
// The function of that name, with the type that its header gives it.
#define LIBRARY_FUNCTION(library, name) ((__typeof__(&(name)))library_symbol(&(library), #name))
