#include "vkrun/library.h"

#include <dlfcn.h>

void *library_symbol(Library *library, const char *name) {
    void *handle = library->handle;
    if (!handle)
        library->handle = handle = dlopen(library->soname, RTLD_LAZY | RTLD_LOCAL);
    void *symbol = handle ? dlsym(handle, name) : NULL;
    if (!symbol)
        fail(STATUS_DEVICE, NOWHERE, "%s needs a library that cannot be loaded: %s", library->purpose,
             dlerror());
    return symbol;
}
