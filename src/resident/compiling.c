// A run of the built-in compiler in a resident, where glslang has parsed its built-in functions already. The
// command finds and reads the includes.
#include "internal.h"
#include "vkrun/platform.h"

#include <fcntl.h>
#include <pthread.h>

// ---- In a command

static bool send_frame(Channel *channel, Text *out, size_t start) {
    frame_end(out, start);
    bool is_sent = channel_send(channel, out->data, out->size, -1);
    out->size = 0;
    return is_sent;
}

static bool send_include(Channel *channel, Text *out, Includer includer, Blob asked) {
    Include include = unpack_include(asked);
    SourceText found = includer.find(includer.context, &include);
    size_t start = frame_begin(out, CALL_INCLUDE);
    pack_source(out, &found);
    return send_frame(channel, out, start);
}

bool compile_remotely(Channel *channel, Arena *arena, const CompilerInput *input, Includer includer,
                      CompilerOutput *output) {
    // A large shader takes no less time here than there.
    channel->deadline_ns = 0;
    Text *out = text_new(arena);
    size_t start = frame_begin(out, CALL_COMPILE);
    pack_compiler_input(out, input);
    Frame frame;
    bool is_there = send_frame(channel, out, start) && channel_receive(channel, &frame);
    while (is_there && frame.kind == REPLY_INCLUDE)
        is_there = send_include(channel, out, includer, frame.payload) && channel_receive(channel, &frame);
    channel_close(channel);
    if (!is_there || frame.kind != REPLY_DONE)
        return false;
    *output = unpack_compiler_output(arena, frame.payload);
    return true;
}

// ---- In a resident

typedef struct {
    Arena *arena;
    Channel *channel;
    Text *out;
} Compilation;

// It lasts as long as the process, since glslang's built-in functions would go with it.
static const Compiler *compiler;

static void make_compiler(void *context) {
    static Arena *lasting;
    (void)context;
    lasting = arena_new(NULL);
    compiler = compiler_new(lasting);
}

static void try_making_compiler(void) {
    Failure failure;
    attempt(make_compiler, NULL, &failure);
}

static Blob receive(const Compilation *compilation, FrameKind kind) {
    Frame frame;
    if (!channel_receive(compilation->channel, &frame) || frame.kind != kind)
        fail_protocol();
    return frame.payload;
}

static SourceText ask_for_include(void *context, const Include *include) {
    const Compilation *compilation = context;
    size_t start = frame_begin(compilation->out, REPLY_INCLUDE);
    pack_include(compilation->out, include);
    send_frame(compilation->channel, compilation->out, start);
    Blob answer = receive(compilation, CALL_INCLUDE);
    return unpack_source(compilation->arena, &answer);
}

static void compile_for_command(Arena *arena, void *socket) {
    Compilation compilation = {arena, channel_new(arena, fcntl(*(int *)socket, F_DUPFD_CLOEXEC, 0)),
                               text_new(arena)};
    CompilerInput input = unpack_compiler_input(arena, receive(&compilation, CALL_COMPILE));
    CompilerOutput output = compiler_run(compiler, arena, &input, (Includer){ask_for_include, &compilation});
    size_t start = frame_begin(compilation.out, REPLY_DONE);
    pack_compiler_output(compilation.out, &output);
    send_frame(compilation.channel, compilation.out, start);
}

static void compile_in_scratch(void *socket) {
    with_scratch(compile_for_command, socket);
}

// After a failure the command hears nothing, and compiles by itself.
void serve_compilation(int socket) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, try_making_compiler);
    Failure failure;
    if (compiler)
        attempt(compile_in_scratch, &socket, &failure);
    platform_trim_heap();
}
