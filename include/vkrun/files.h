// Every file that a command reads or writes, and the one rule for what a destination may replace.
// A list of files belongs to one thread.
//
// To add a destination: files_add and files_check it before the work starts, so that a mistake costs nothing,
// and write it with files_write, which checks it again against what was read meanwhile.
#pragma once

#include "vkrun/file.h"
#include "vkrun/job.h"

typedef enum {
    FILE_READ, // a job, a shader, an include, or anything else that is read and is not one of the next two
    FILE_INPUT,
    FILE_GOLDEN,
    FILE_OUTPUT, // may replace an input
    FILE_UPDATE, // may replace a golden file
    FILE_ARTIFACT,
    FILE_REPORT,
    FILE_ROLES
} FileRole;

typedef struct {
    FileRole role;
    const char *path;
    const char *owner; // for messages: who reads it, or what is written, as in "the trace"
    Span span;
    const char *signature; // of a report: a lasting text that each of its kind starts with
    bool is_member;        // of a file that holds several resources, so other members may share it
    FileStamp stamp;       // from before its first use; files_add takes it, unless it is given
} FileUse;
typedef LIST(FileUse) FileUses;

static inline bool file_is_written(const FileUse *use) {
    return use->role >= FILE_OUTPUT;
}

typedef struct Files Files;
Files *files_new(Arena *arena);
// Adds each file that this thread reads from now on, until the list's arena ends or another list is observed.
// An input or golden file has to be added as such before it is read.
void files_observe(Files *files);
// Has `added` told of each use that is new from now on.
void files_listen(Files *files, void (*added)(void *context, const FileUse *use), void *context);
// Copies the use, unless it is known or is standard input or output. A null list takes nothing.
void files_add(Files *files, FileUse use);
const FileUses *files_uses(const Files *files);
// Refuses the first destination that would replace what it must not.
void files_check(Files *files);
// Whether this destination may be written; if not, `refusal` says why.
bool files_allow(Files *files, FileUse destination, Failure *refusal);
// Refuses the destination, or adds and writes it.
void files_write(Files *files, FileUse destination, Blob content);

// The shaders, inputs and golden files of a job, as far as its parameters tell them without planning it. A
// path that takes more, such as a loop's index, stands for each existing file that has numbers in those
// places.
FileUses files_of_job(Arena *arena, const Job *job, const Settings *parameters);
