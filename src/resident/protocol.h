// What passes between a command and a resident. Both are the same program, so structs go as they are.
//
// A connection starts with one Request. A job then sends its calls as frames without waiting, except where it
// needs an answer, and ends by closing the connection. A failure is the last frame that a resident sends.
// A run of the compiler sends its input, answers for each include, and gets the output.
#pragma once

#include "vkrun/pack.h"
#include "vkrun/resident.h"

#include <sys/types.h>

// The first three keep their numbers and their answers, since they also reach residents of other builds.
typedef enum {
    REQUEST_STATUS,
    REQUEST_STOP,
    REQUEST_STOP_IF_IDLE,
    REQUEST_DESCRIPTION,
    REQUEST_LIST,
    REQUEST_COMPILE,
    REQUEST_JOB, // waits in the queue for a while
    REQUEST_JOB_IF_IDLE,
} RequestKind;

typedef struct {
    uint32_t kind;
    uint32_t linger_ms;
} Request;

typedef enum {
    REPLY_DONE, // with what was asked for
    REPLY_BUSY,
    REPLY_FAILURE,   // a Status, the number of a place or 0, and the cause
    REPLY_PROGRESS,  // a line
    REPLY_CHATTER,   // what the driver wrote to standard error
    REPLY_PIECE,     // the size of the next piece in the ring; the first brings the ring's descriptor
    REPLY_INCLUDE,   // an Include, which the command is to find
    CALL_COMPILE,    // a CompilerInput
    CALL_INCLUDE,    // the text that was found
    CALL_BEGIN,      // a workload
    CALL_ADOPT,      // a workload
    CALL_ZERO,       // all from here on start with a Call
    CALL_WRITE,      // and the bytes
    CALL_WRITE_FILE, // and a descriptor
    CALL_DISPATCH,   // and the push constants
    CALL_COPY,
    CALL_SWAP,
    CALL_READ,
    CALL_FINISH,
    CALL_PIECE_TAKEN,
} FrameKind;

typedef struct {
    uint32_t subject;    // a resource or a command
    uint32_t other;      // the second resource of a swap
    uint64_t numbers[3]; // the workgroups; or a size, and an offset in a file
} Call;

// Up to this size, bytes travel in a frame. A larger result passes through a ring of pieces in shared memory.
#define LARGEST_INLINE (256 * KIB)
#define PIECE_SIZE MIB
enum { RING_PIECES = 4 };
#define RING_SIZE (RING_PIECES * PIECE_SIZE)

// ---- Frames

typedef struct {
    uint32_t kind, size;
} FrameHeader;

typedef struct {
    uint32_t kind;
    Blob payload;
} Frame;

// Starts a frame, and gives what frame_end takes once the payload has been appended.
size_t frame_begin(Text *out, FrameKind kind);
void frame_end(Text *out, size_t start);
void frame_add(Text *out, FrameKind kind, const void *payload, size_t size);
// Takes the first frame off `in`; false if that is not all there yet.
bool frame_take(Blob *in, Frame *frame);

// ---- Data. Unpacking fails with STATUS_RUN unless every index and size is in range.

void pack_workload(Text *out, const Workload *workload);
// A Span cannot leave its process. In an unpacked workload each has no source, and its offset is a number.
const Workload *unpack_workload(Arena *arena, Blob in);
// The place that such a number stands for; 0 is nowhere.
Span workload_place(const Workload *workload, size_t number);

void pack_device(Text *out, const DeviceInfo *device);
// Points into the packed bytes.
DeviceInfo unpack_device(Arena *arena, Blob *in);

void pack_source(Text *out, const SourceText *source);
SourceText unpack_source(Arena *arena, Blob *in);
void pack_include(Text *out, const Include *include);
// Points into the packed bytes.
Include unpack_include(Blob in);
void pack_compiler_input(Text *out, const CompilerInput *input);
CompilerInput unpack_compiler_input(Arena *arena, Blob in);
void pack_compiler_output(Text *out, const CompilerOutput *output);
CompilerOutput unpack_compiler_output(Arena *arena, Blob in);

// ---- Carrying calls out: in a resident, and in a command that repeats them because its resident has gone

typedef struct {
    Arena *arena; // lasts as long as the work
    const Backend *backend;
    void *work;
    const Workload *first, *current;
    // Gives the descriptor that came with a call, or -1. It stays the giver's.
    int (*next_file)(void *context);
    TakeBytes *take; // gets what is read; null where reads are left out
    void *context;
} Callee;

// Any call of a job but CALL_BEGIN and CALL_PIECE_TAKEN.
void perform_call(Callee *callee, Frame frame);
_Noreturn void fail_protocol(void);
