// --watch. Files are looked at again and again, since that works alike for an editor that saves by renaming,
// a link that is pointed elsewhere, a folder that is yet to be made, and a network mount, which sends no
// events.
#include "runner.h"
#include "vkrun/signals.h"
#include "vkrun/timing.h"

#include <poll.h>
#include <sys/stat.h>

// A save may be several calls, and a file's time changes only with the kernel's tick, which is at most 10 ms.
enum { PAUSE_MS = 10 };
// With thousands of files, looking takes no more than this part of the time.
enum { PAUSE_PER_LOOK = 20 };

static bool is_watched(const FileUse *use) {
    return !file_is_written(use) &&
           (!use->stamp.mode || S_ISREG(use->stamp.mode) || S_ISDIR(use->stamp.mode));
}

bool use_has_changed(const FileUse *use) {
    FileStamp now = is_watched(use) ? file_stamp(use->path) : use->stamp;
    return memcmp(&now, &use->stamp, sizeof now) != 0;
}

static bool any_changed(const FileUses *uses) {
    EACH (use, *uses)
        if (use_has_changed(use))
            return true;
    return false;
}

static Hash state_of(const FileUses *uses) {
    struct {
        Hash hash;
        FileStamp stamp;
    } state = {0};
    EACH (use, *uses) {
        state.stamp = is_watched(use) && !S_ISDIR(use->stamp.mode) ? file_stamp(use->path) : use->stamp;
        state.hash = hash_bytes(&state, sizeof state);
    }
    return state.hash;
}

void watch_files(const FileUses *uses) {
    // A file that is written without a pause, as a log is, must not keep the job from running.
    enum { MOST_PAUSES = 50 };
    for (uint64_t start = clock_ns(); !interruption() && !any_changed(uses); start = clock_ns())
        poll(NULL, 0, (int)MAX(PAUSE_MS, (clock_ns() - start) * PAUSE_PER_LOOK / 1000000));
    Hash before = state_of(uses);
    for (int pause = 0; pause < MOST_PAUSES && !interruption(); pause++) {
        poll(NULL, 0, PAUSE_MS);
        Hash after = state_of(uses);
        if (memcmp(&before, &after, sizeof after) == 0)
            return;
        before = after;
    }
}

static void keep_reply(Arena *arena, Suite *suite, Test *test, const Test *earlier) {
    test->is_kept = true;
    test->reply = (Blob){.data = arena_copy(arena, earlier->reply.data, earlier->reply.size),
                         .size = earlier->reply.size};
    EACH (note, earlier->notes)
        *APPEND(arena, test->notes) = arena_strdup(arena, *note);
    test->uses.count = 0;
    EACH (use, earlier->uses)
        test_add_use(arena, suite, test, *use);
}

bool suite_keep_replies(Arena *arena, Suite *suite, const Suite *earlier) {
    Map by_name = {0};
    EACH (test, earlier->tests)
        map_set(arena, &by_name, test->name, test);
    bool differs = suite->tests.count != earlier->tests.count;
    EACH (test, suite->tests) {
        const Test *before = map_find(&by_name, test->name);
        if (before && before->reply.size && !any_changed(&before->uses))
            keep_reply(arena, suite, test, before);
        differs |= !before || (before->reply.size && !test->is_kept);
    }
    return differs;
}

static void serve_job(Service *service) {
    const SuiteOptions *options = service->options;
    service->inputs->stdin_reader = "--watch";
    RunRequest request = {.job = job_to_run(service->arena, options->paths.items[0], &options->overrides),
                          .overrides = &options->overrides,
                          .inputs = service->inputs};
    limit_waiting(service->arena, request.job, request.overrides);
    service->outcome = run_job(service->sessions->first, service->arena, &request);
}

// A job that writes over its own input would otherwise start itself for ever.
static void pass_over_own_writes(FileUses *uses) {
    EACH (output, *uses) {
        if (!file_is_written(output) || !output->stamp.mode)
            continue;
        EACH (use, *uses)
            if (use->role == FILE_INPUT && use->stamp.inode == output->stamp.inode &&
                use->stamp.device == output->stamp.device)
                use->stamp = file_stamp(use->path);
    }
}

void watch_job(Arena *arena, const SuiteOptions *options, void (*report)(void *, Status, const char *),
               void *context) {
    signals_defer_interruption();
    Pool *pool = pool_new(arena, options, 1, serve_job);
    while (!interruption()) {
        Reply reply;
        pool_submit(pool, 0, (Blob){0});
        while (pool_wait(pool, -1, &reply) != POOL_REPLY)
            if (interruption())
                return;
        reply_check_device(&reply);
        pass_over_own_writes(&reply.uses);
        report(context, reply.status, reply.message);
        // The device of a worker that died is opened while the user mends the shader.
        pool_warm_up(pool);
        watch_files(&reply.uses);
    }
}
