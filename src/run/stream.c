// --stream. One thread reads records, this one runs them, and a third writes the results, so that none of
// the three waits while it has work. A record passes through all three in one of a few slots.
#include "execution.h"
#include "vkrun/thread.h"
#include "vkrun/timing.h"

#include <inttypes.h>
#include <pthread.h>

enum { FEWEST_SLOTS = 3, MOST_SLOTS = 512 };
#define LONGEST_HOLD_NS 20000000U
#define SLOT_BUDGET (16 * MIB)

typedef struct {
    uint8_t *input;
    uint64_t count;
    const Plan *plan;
    uint8_t **results; // by resource
} Record;

// Records before `passed` have been through the stage.
typedef struct {
    uint64_t passed;
    bool ended;
} Stage;

typedef struct {
    Execution *execution;
    RecordReader *reader;
    Task *reading;
    RecordWriter **writers; // by resource; null for one that has no file for its records
    Arena *writer_scratch;
    Record *slots;
    uint64_t slot_count;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Stage read, run, written;
    uint64_t held; // records that have been run, and whose results are still on their way
    bool has_failed;
    Failure failure; // the first, of any of the three
} Stream;

// Waits until `stage` has passed more than `position` records; false if it never will.
static bool await(Stream *stream, const Stage *stage, uint64_t position) {
    pthread_mutex_lock(&stream->lock);
    while (stage->passed <= position && !stage->ended && !stream->written.ended)
        pthread_cond_wait(&stream->changed, &stream->lock);
    bool is_there = stage->passed > position && !stream->written.ended;
    pthread_mutex_unlock(&stream->lock);
    return is_there;
}

static void advance(Stream *stream, Stage *stage, uint64_t records, bool ends, const Failure *failure) {
    pthread_mutex_lock(&stream->lock);
    stage->passed += records;
    stage->ended = ends;
    if (failure && !stream->has_failed)
        stream->failure = *failure;
    stream->has_failed |= failure != NULL;
    pthread_mutex_unlock(&stream->lock);
    pthread_cond_broadcast(&stream->changed);
}

static void read_records(void *argument) {
    Stream *stream = argument;
    assert(stream->slot_count);
    for (uint64_t next = 0;
         next < stream->slot_count || await(stream, &stream->written, next - stream->slot_count); next++) {
        Record *record = &stream->slots[next % stream->slot_count];
        record->count = records_next(stream->reader, record->input);
        if (record->count == 0)
            return;
        advance(stream, &stream->read, 1, false, NULL);
    }
}

static void write_records(void *argument) {
    Stream *stream = argument;
    for (uint64_t next = 0; await(stream, &stream->run, next); next++) {
        const Record *record = &stream->slots[next % stream->slot_count];
        if (stream->execution->request->overrides->stream == STREAM_EACH)
            print_results(stream->execution, stream->writer_scratch, record->plan, record->results, next > 0);
        EACH (resource, record->plan->resources)
            if (stream->writers[(*resource)->index])
                record_writer_add(stream->writers[(*resource)->index], stream->writer_scratch,
                                  &(*resource)->layout, record->results[(*resource)->index]);
        arena_reset(stream->writer_scratch);
        advance(stream, &stream->written, 1, false, NULL);
    }
}

static void reader_thread(void *argument) {
    Failure failure;
    bool done = attempt(read_records, argument, &failure);
    advance(argument, &((Stream *)argument)->read, 0, true, done ? NULL : &failure);
}

static void writer_thread(void *argument) {
    Failure failure;
    bool done = attempt(write_records, argument, &failure);
    advance(argument, &((Stream *)argument)->written, 0, true, done ? NULL : &failure);
}

static bool is_written_each_time(const Stream *stream, const Resource *resource) {
    return stream->writers[resource->index] ||
           (is_printed(resource) && stream->execution->request->overrides->stream == STREAM_EACH);
}

static void make_slots(Stream *stream) {
    Arena *arena = stream->execution->arena;
    const Plan *plan = stream->execution->plan;
    uint64_t size = plan->streamed->layout.bytes;
    EACH (resource, plan->resources)
        size += is_written_each_time(stream, *resource) ? (*resource)->layout.bytes : 0;
    stream->slot_count = MAX(FEWEST_SLOTS, MIN(SLOT_BUDGET / size, MOST_SLOTS));
    stream->slots = NEW_ARRAY(arena, Record, stream->slot_count);
    for (Record *record = stream->slots; record < stream->slots + stream->slot_count; record++) {
        record->input = arena_alloc(arena, plan->streamed->layout.bytes);
        record->results = NEW_ARRAY(arena, uint8_t *, plan->resources.count);
        EACH (resource, plan->resources)
            if (is_written_each_time(stream, *resource))
                record->results[(*resource)->index] = arena_alloc(arena, (*resource)->layout.bytes);
    }
}

// True if results are still on their way.
static bool run_record(Stream *stream, Record *record) {
    Execution *execution = stream->execution;
    if (record->count != type_count(execution->plan->streamed->layout.type))
        begin_short_record(execution, record->count);
    execution->records++;
    const Resource *streamed = execution->plan->streamed;
    Values values = {.layout = streamed->layout, .bytes = record->input};
    execution_write(execution, streamed, &values, NULL);
    execution_steps(execution);
    check_record_expectations(execution);
    record->plan = execution->plan;
    bool is_held = false;
    EACH (resource, execution->plan->resources)
        if (is_written_each_time(stream, *resource))
            is_held |= work_read_soon(execution->work, *resource, record->results[(*resource)->index]);
    return is_held;
}

static void release_held(void *argument) {
    Stream *stream = argument;
    if (!stream->held)
        return;
    work_finish(stream->execution->work);
    advance(stream, &stream->run, stream->held, false, NULL);
    stream->held = 0;
}

static bool has_been_read(Stream *stream, uint64_t position) {
    pthread_mutex_lock(&stream->lock);
    bool is_there = stream->read.passed > position;
    pthread_mutex_unlock(&stream->lock);
    return is_there;
}

static void run_records(void *argument) {
    Stream *stream = argument;
    stream->reading = task_start(stream->execution->arena, reader_thread, stream);
    uint64_t bytes = 0;
    uint64_t released_ns = clock_ns();
    for (uint64_t next = 0; await(stream, &stream->read, next); next++) {
        if (run_record(stream, &stream->slots[next % stream->slot_count]) || stream->held)
            stream->held++;
        else
            advance(stream, &stream->run, 1, false, NULL);
        // Small records that are there already share one wait for the device. No result waits for further
        // input.
        if (stream->held >= stream->slot_count / 2 || !has_been_read(stream, next + 1) ||
            clock_ns() - released_ns > LONGEST_HOLD_NS) {
            release_held(stream);
            released_ns = clock_ns();
        }
        bytes += stream->execution->plan->streamed->layout.bytes;
        progress_show("%" PRIu64 " records, %" PRIu64 " MiB", next + 1, bytes / MIB);
    }
}

static void open_writers(Stream *stream, Arena *arena) {
    const Plan *plan = stream->execution->plan;
    stream->writers = NEW_ARRAY(arena, RecordWriter *, plan->resources.count);
    EACH (resource, plan->resources)
        if (has_file_for_records(*resource))
            stream->writers[(*resource)->index] =
                record_writer_open(arena, (*resource)->output, &(*resource)->layout);
}

static void close_writers(const Stream *stream) {
    work_finish(stream->execution->work);
    for (size_t index = 0; index < stream->execution->plan->resources.count; index++)
        if (stream->writers[index])
            record_writer_close(stream->writers[index]);
}

// If the stream fails, the end of `files` removes what has been written of each.
static void stream_into(Arena *files, void *context) {
    Execution *execution = context;
    const Resource *streamed = execution->plan->streamed;
    Stream *stream = NEW(execution->arena, Stream);
    *stream = (Stream){.execution = execution,
                       .reader = records_open(arena_new(execution->arena), streamed->stream_source,
                                              &streamed->layout, &execution->request->inputs->lookahead),
                       .writer_scratch = arena_new(execution->arena),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER};
    open_writers(stream, files);
    make_slots(stream);
    if (stdout_is_terminal() && execution->request->overrides->stream == STREAM_EACH)
        progress_disable();
    Task *writer = task_start(execution->arena, writer_thread, stream);
    Failure failure;
    bool ran = attempt(run_records, stream, &failure);
    // Records that are finished are written, whatever became of the next.
    Failure of_device;
    attempt(release_held, stream, &of_device);
    advance(stream, &stream->run, 0, true, ran ? NULL : &failure);
    task_join(writer);
    // After a failure the reader may be waiting for input that never comes.
    records_stop(stream->reader);
    if (stream->reading)
        task_join(stream->reading);
    if (stream->has_failed)
        fail_again(&stream->failure);
    close_writers(stream);
}

void run_stream(Execution *execution) {
    execution->is_streaming = true;
    with_scratch(stream_into, execution);
    execution->is_streaming = false;
}
