// Finds a request's module in memory or on disk, or has it made.
#include "internal.h"
#include "vkrun/cache.h"
#include "vkrun/pack.h"
#include "vkrun/platform.h"
#include "vkrun/timing.h"

enum { MOST_KEPT = 512 };

static void refuse_without_program(Translation *translation) {
    const ShaderRequest *request = translation->request;
    refuse(request->span, "%s needs a compiler of its own; add to the job %s", request->path,
           compiler_advice(translation->arena, request, path_extension(request->path)));
}

static const Language by_program = {"compiler", NULL, false, translate_with_program};
static const Language languages[] = {
    {"slang", "slang", true, refuse_without_program}, {"wgsl", "wgsl", true, refuse_without_program},
    {"hlsl", "hlsl", true, translate_hlsl},           {"spvasm", "spvasm", true, translate_assembly},
    {"spv", "spv", false, translate_binary},          {"glsl", NULL, true, translate_glsl},
};

typedef struct {
    const Module *module;
    Compiled compiled; // for its dependencies
    uint64_t only_job; // if not 0, the one job that it may serve
} Loaded;

struct Shaders {
    Arena *kept;
    Map loaded;
    size_t count;
    uint64_t job; // counts from 1
    Compilers compilers;
    ShaderFiles files;
    Hash toolchain;
};

Shaders *shaders_new(Arena *arena) {
    Shaders *shaders = NEW(arena, Shaders);
    shaders->job = 1;
    shaders->kept = arena_new(arena);
    shaders->files.arena = arena_new(arena);
    shaders->compilers.arena = arena_new(arena);
    shaders->toolchain = platform_code_identity(WORDS("libshaderc", "libglslang", "libSPIRV"));
    return shaders;
}

void shaders_compile_elsewhere(Shaders *shaders, CompileElsewhere *compile, void *context) {
    shaders->compilers.elsewhere = compile;
    shaders->compilers.context = context;
}

void shaders_trim(Shaders *shaders) {
    shaders->job++;
    arena_reset(shaders->files.arena);
    shaders->files.by_path = (Map){0};
    if (shaders->count < MOST_KEPT)
        return;
    arena_reset(shaders->kept);
    shaders->loaded = (Map){0};
    shaders->count = 0;
}

static const Language *language_of(const ShaderRequest *request) {
    if (request->compiler.count)
        return &by_program;
    const char *extension = request->path ? path_extension(request->path) : "";
    extension = request->language ? request->language : extension;
    const Language *language = languages;
    while (language->extension && !same_string(language->extension, extension))
        language++;
    return language;
}

static const SourceText *read_file(Shaders *shaders, Arena *arena, const ShaderRequest *request,
                                   bool is_text) {
    const ShaderFile *file = shader_file(&shaders->files, request->path);
    const char *problem = shader_file_problem(arena, file, is_text);
    if (problem)
        refuse(request->span, "%s", problem);
    return source_text_of(arena, path_label(file->path), file->bytes.data, file->bytes.size);
}

static const SourceText *join_lines(Arena *arena, const ShaderRequest *request) {
    Text *text = text_new(arena);
    for (size_t index = 0; index < json_loose_count(request->source); index++) {
        text_add(text, json_string(json_loose_at(request->source, index)));
        text_char(text, '\n');
    }
    return source_text_of(arena, INLINE_NAME, text_string(text), text->size);
}

// Includes are found by relative paths, and are checked again by those on every hit.
Hash shader_request_key(Arena *arena, const ShaderRequest *request, Hash content) {
    Text *key = text_new(arena);
    uint32_t options[] = {request->vulkan_minor, request->optimize, request->debug_info,
                          (uint32_t)request->defines.count, (uint32_t)request->compiler.count};
    pack_bytes(key, &content, sizeof content);
    pack_bytes(key, options, sizeof options);
    pack_string(key, request->path);
    pack_string(key, request->path && !request->compiler.count ? NULL : request->folder);
    pack_string(key, request->entry);
    pack_string(key, request->language);
    EACH (argument, request->compiler)
        pack_string(key, *argument);
    EACH (define, request->defines) {
        pack_string(key, define->name);
        pack_string(key, define->value);
    }
    EACH (folder, request->include_dirs)
        pack_string(key, *folder);
    return hash_bytes(key->data, key->size);
}

static bool is_current(Shaders *shaders, const Compiled *compiled) {
    EACH (dependency, compiled->dependencies) {
        const ShaderFile *file = shader_file(&shaders->files, dependency->path);
        bool is_same = dependency->exists
                           ? !file->error && memcmp(&file->content, &dependency->content, sizeof(Hash)) == 0
                           : shader_file_is_absent(file);
        if (!is_same)
            return false;
    }
    return true;
}

static void save(Arena *arena, Hash key, const Compiled *compiled) {
    Text *entry = text_new(arena);
    pack_bytes(entry, compiled->reflected.data, compiled->reflected.size);
    pack_bytes(entry, compiled->optimized.data, compiled->optimized.size);
    pack_string(entry, compiled->scalar_layout ? "scalar" : NULL);
    EACH (dependency, compiled->dependencies) {
        pack_string(entry, dependency->path);
        pack_bytes(entry, &dependency->content, dependency->exists ? sizeof(Hash) : 0);
    }
    cache_put(key, entry->data, entry->size);
}

static bool restore(Arena *arena, Hash key, Compiled *compiled) {
    Blob entry;
    if (!cache_get(arena, key, &entry))
        return false;
    compiled->reflected = unpack_bytes(&entry);
    compiled->optimized = unpack_bytes(&entry);
    compiled->scalar_layout = unpack_bytes(&entry).size != 0;
    while (entry.size) {
        FileDependency *dependency = APPEND(arena, compiled->dependencies);
        dependency->path = unpack_string(&entry);
        Blob content = unpack_bytes(&entry);
        dependency->exists = content.size != 0;
        memcpy(&dependency->content, content.data, content.size);
    }
    return true;
}

const Module *module_of_spirv(Arena *arena, Blob spirv, const ShaderRequest *request) {
    Translation translation = {.arena = arena,
                               .request = request,
                               .source = &(SourceText){.text = (const char *)spirv.data, .size = spirv.size}};
    translate_binary(&translation);
    return reflect(arena, request, &translation.compiled);
}

const Module *shader_load(Shaders *shaders, Arena *scratch, const ShaderRequest *request) {
    const Language *language = language_of(request);
    const SourceText *source = request->path ? read_file(shaders, scratch, request, language->is_text)
                                             : join_lines(scratch, request);
    Hash content[] = {shaders->toolchain, hash_bytes(source->text, source->size),
                      request->compiler.count ? program_identity(scratch, request) : (Hash){0}};
    Hash key = shader_request_key(scratch, request, hash_bytes(content, sizeof content));
    Loaded *loaded = map_get(&shaders->loaded, &key, sizeof key);
    if (loaded && (!loaded->only_job || loaded->only_job == shaders->job) &&
        is_current(shaders, &loaded->compiled))
        return loaded->module;
    Compiled compiled = {0};
    bool is_lasting = true;
    if (!restore(scratch, key, &compiled) || !is_current(shaders, &compiled)) {
        uint64_t start = clock_ns();
        Translation translation = {.arena = scratch,
                                   .request = request,
                                   .source = source,
                                   .compilers = &shaders->compilers,
                                   .files = &shaders->files};
        language->translate(&translation);
        compiled = translation.compiled;
        is_lasting = !translation.has_unknown_dependencies;
        if (is_lasting)
            save(scratch, key, &compiled);
        phase_end(arena_printf(scratch, "compile %s", request_name(request)), start);
    }
    shaders->count++;
    loaded = NEW(shaders->kept, Loaded);
    loaded->only_job = is_lasting ? 0 : shaders->job;
    loaded->module = reflect(shaders->kept, request, &compiled);
    EACH (dependency, compiled.dependencies)
        *APPEND(shaders->kept, loaded->compiled.dependencies) = (FileDependency){
            arena_strdup(shaders->kept, dependency->path), dependency->exists, dependency->content};
    *map_slot(shaders->kept, &shaders->loaded, &key, sizeof key) = loaded;
    return loaded->module;
}

typedef struct {
    Shaders *shaders;
    Arena *scratch;
    const char *extension;
} Probe;

static void compile_probe(void *context) {
    const Probe *probe = context;
    const char *text = arena_printf(probe->scratch, "#version 460\n#extension %s : require\nvoid main() {}",
                                    probe->extension);
    Text *json = text_new(probe->scratch);
    text_json(json, text);
    shader_load(
        probe->shaders, probe->scratch,
        &(ShaderRequest){.source = json_parse(probe->scratch, source_text_of(probe->scratch, "",
                                                                             text_string(json), json->size)),
                         .folder = "",
                         .vulkan_minor = DEFAULT_VULKAN_MINOR});
}

const char *shaders_lack_extension(Shaders *shaders, Arena *scratch, const char *extension) {
    Failure failure;
    if (attempt(compile_probe, &(Probe){shaders, scratch, extension}, &failure))
        return NULL;
    return arena_printf(scratch, "the built-in compiler lacks %s%s", extension, toolchain_advice);
}
