// Finds a request's module in memory or on disk, or has it made.
#include "internal.h"
#include "vkrun/cache.h"
#include "vkrun/platform.h"
#include "vkrun/timing.h"

enum { MOST_KEPT = 512 };

typedef struct {
    const Module *module;
    Compiled compiled; // for its dependencies
} Loaded;

struct Shaders {
    Arena *kept;
    Map loaded;
    size_t count;
    Compiler *compiler;
    Hash toolchain;
};

Shaders *shaders_new(Arena *arena) {
    Shaders *shaders = NEW(arena, Shaders);
    shaders->kept = arena_new(arena);
    shaders->compiler = compiler_new(arena);
    shaders->toolchain = platform_code_identity(WORDS("libshaderc", "libglslang", "libSPIRV"));
    return shaders;
}

void shaders_trim(Shaders *shaders) {
    if (shaders->count < MOST_KEPT)
        return;
    arena_reset(shaders->kept);
    shaders->loaded = (Map){0};
    shaders->count = 0;
}

static Language language_of(const ShaderRequest *request) {
    int index =
        request->path ? word_index(WORDS("hlsl", "spvasm", "spv"), path_extension(request->path)) : -1;
    return (Language)(index + 1);
}

static const SourceText *read_source(Arena *arena, const ShaderRequest *request, Language language) {
    if (language == LANGUAGE_BINARY) {
        Blob file = file_read(arena, request->path, SHADER_MAX_BYTES, request->span);
        return arena_copy(arena, &(SourceText){request->path, (const char *)file.data, file.size, 0},
                          sizeof(SourceText));
    }
    if (request->path)
        return source_text_read(arena, request->path, SHADER_MAX_BYTES, request->span);
    Text *text = text_new(arena);
    for (size_t index = 0; index < json_loose_count(request->source); index++) {
        text_add(text, json_string(json_loose_at(request->source, index)));
        text_char(text, '\n');
    }
    return source_text_of(arena, INLINE_NAME, text_string(text), text->size);
}

static void put_bytes(Text *out, const void *data, size_t size) {
    text_append(out, &size, sizeof size);
    text_append(out, data, size);
}

static void put_string(Text *out, const char *string) {
    put_bytes(out, string, string ? strlen(string) + 1 : 0);
}

static Blob take_bytes(Blob *in) {
    size_t size = 0;
    memcpy(&size, in->data, sizeof size);
    Blob taken = {.data = in->data + sizeof size, .size = size};
    *in = blob_slice(*in, sizeof size + size, in->size - sizeof size - size);
    return taken;
}

// Includes are found by relative paths, and are checked again by those on every hit.
Hash shader_request_key(Arena *arena, const ShaderRequest *request, Hash content) {
    Text *key = text_new(arena);
    uint32_t options[] = {request->vulkan_minor, request->optimize, request->debug_info,
                          (uint32_t)request->defines.count};
    put_bytes(key, &content, sizeof content);
    put_bytes(key, options, sizeof options);
    put_string(key, request->path);
    put_string(key, request->path ? NULL : request->folder);
    put_string(key, request->entry);
    EACH (define, request->defines) {
        put_string(key, define->name);
        put_string(key, define->value);
    }
    EACH (folder, request->include_dirs)
        put_string(key, *folder);
    return hash_bytes(key->data, key->size);
}

static bool is_current(Arena *arena, const Compiled *compiled) {
    EACH (dependency, compiled->dependencies) {
        Blob file;
        bool exists = file_try_read(arena, dependency->path, SHADER_MAX_BYTES, &file);
        Hash content = exists ? hash_bytes(file.data, file.size) : (Hash){0};
        if (exists != dependency->exists || memcmp(&content, &dependency->content, sizeof content) != 0)
            return false;
    }
    return true;
}

static void save(Arena *arena, Hash key, const Compiled *compiled) {
    Text *entry = text_new(arena);
    put_bytes(entry, compiled->reflected.data, compiled->reflected.size);
    put_bytes(entry, compiled->optimized.data, compiled->optimized.size);
    put_string(entry, compiled->scalar_layout ? "scalar" : NULL);
    EACH (dependency, compiled->dependencies) {
        put_string(entry, dependency->path);
        put_bytes(entry, &dependency->content, dependency->exists ? sizeof(Hash) : 0);
    }
    cache_put(key, entry->data, entry->size);
}

static bool restore(Arena *arena, Hash key, Compiled *compiled) {
    Blob entry;
    if (!cache_get(arena, key, &entry))
        return false;
    compiled->reflected = take_bytes(&entry);
    compiled->optimized = take_bytes(&entry);
    compiled->scalar_layout = take_bytes(&entry).size != 0;
    while (entry.size) {
        Dependency *dependency = APPEND(arena, compiled->dependencies);
        dependency->path = (const char *)take_bytes(&entry).data;
        Blob content = take_bytes(&entry);
        dependency->exists = content.size != 0;
        memcpy(&dependency->content, content.data, content.size);
    }
    return is_current(arena, compiled);
}

static Compiled make(Compiler *compiler, Arena *arena, const ShaderRequest *request, Language language,
                     const SourceText *source) {
    Compiled compiled = {0};
    if (language == LANGUAGE_BINARY)
        compiled.reflected = spirv_of_file(
            arena, request, (Blob){.data = (const uint8_t *)source->text, .size = source->size});
    else if (language == LANGUAGE_ASSEMBLY)
        compiled.reflected = spirv_assemble(arena, request, source);
    else
        compile_source(compiler, arena, request, language, source, &compiled);
    compiled.scalar_layout = spirv_validate(arena, request, compiled.reflected);
    return compiled;
}

const Module *module_of_spirv(Arena *arena, Blob spirv, const ShaderRequest *request) {
    Compiled compiled = make(NULL, arena, request, LANGUAGE_BINARY,
                             &(SourceText){.text = (const char *)spirv.data, .size = spirv.size});
    return reflect(arena, request, &compiled);
}

const Module *shader_load(Shaders *shaders, Arena *scratch, const ShaderRequest *request) {
    Language language = language_of(request);
    const SourceText *source = read_source(scratch, request, language);
    Hash content[] = {shaders->toolchain, hash_bytes(source->text, source->size)};
    Hash key = shader_request_key(scratch, request, hash_bytes(content, sizeof content));
    Loaded *loaded = map_get(&shaders->loaded, &key, sizeof key);
    if (loaded && is_current(scratch, &loaded->compiled))
        return loaded->module;
    Compiled compiled = {0};
    if (!restore(scratch, key, &compiled)) {
        uint64_t start = clock_ns();
        compiled = make(shaders->compiler, scratch, request, language, source);
        save(scratch, key, &compiled);
        phase_end(arena_printf(scratch, "compile %s", request_name(request)), start);
    }
    shaders->count++;
    loaded = NEW(shaders->kept, Loaded);
    loaded->module = reflect(shaders->kept, request, &compiled);
    EACH (dependency, compiled.dependencies)
        *APPEND(shaders->kept, loaded->compiled.dependencies) = (Dependency){
            arena_strdup(shaders->kept, dependency->path), dependency->exists, dependency->content};
    *map_slot(shaders->kept, &shaders->loaded, &key, sizeof key) = loaded;
    return loaded->module;
}
