// --update. On their first run, tests propose new contents for the golden files that fail. Every test that
// uses one then runs again with the proposal in its place, and the file is written only if all of them agree.
// So a green update is a green test, whatever the format loses and however loops and variants share a file.
#include "runner.h"
#include "vkrun/signals.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

typedef struct {
    const char *path;
    const Test *proposer;
    size_t offset, size;  // in the spool
    const char *obstacle; // null while it may still be written
} Proposal;

struct Updates {
    LIST(Proposal *) proposals;
    Map by_identity;
    // The contents wait in a file without a name, as they may be more than memory holds.
    FILE *spool;
    Blob spooled;
    size_t spool_size;
    LIST(Test *) contributors; // whose tensors belong in a file that another test has proposed
    UpdateStage stage;
};

static void unmap_spool(Updates *updates) {
    if (updates->spooled.size)
        munmap((void *)updates->spooled.data, updates->spooled.size);
    updates->spooled = (Blob){0};
}

static void close_spool(void *argument) {
    Updates *updates = argument;
    unmap_spool(updates);
    if (updates->spool)
        fclose(updates->spool);
}

Updates *updates_new(Arena *arena) {
    Updates *updates = NEW(arena, Updates);
    arena_defer(arena, close_spool, updates);
    return updates;
}

UpdateStage updates_stage(const Updates *updates) {
    return updates->stage;
}

static Proposal *proposal_for(Runner *runner, const char *path) {
    return map_find(&runner->updates->by_identity, path_identity(runner->scratch, path));
}

static Proposal *proposal_used(Runner *runner, const FileUse *use) {
    return use->role == FILE_GOLDEN ? proposal_for(runner, use->path) : NULL;
}

static _Noreturn void cannot_spool(void) {
    fail(STATUS_RUN, NOWHERE, "cannot keep the new golden files in a temporary file: %s", strerror(errno));
}

// Of several proposals for one file, that of the earliest test counts, whichever worker is faster.
void updates_propose(Runner *runner, Test *test, const PendingFile *file) {
    Updates *updates = runner->updates;
    Proposal *proposal = proposal_for(runner, file->path);
    test->has_proposed = true;
    if (proposal && file->holds_several && updates->stage == PROPOSING) {
        *APPEND(runner->arena, updates->contributors) = test;
        return;
    }
    if (proposal && !file->holds_several && (updates->stage == MERGING || proposal->proposer <= test))
        return;
    if (!proposal) {
        proposal = *APPEND(runner->arena, updates->proposals) = NEW(runner->arena, Proposal);
        map_set(runner->arena, &updates->by_identity, path_identity(runner->scratch, file->path), proposal);
    }
    *proposal = (Proposal){arena_strdup(runner->arena, file->path), test, updates->spool_size,
                           file->content.size, NULL};
    updates->spool = updates->spool ? updates->spool : tmpfile();
    if (!updates->spool || !write_fully(fileno(updates->spool), file->content.data, file->content.size))
        cannot_spool();
    updates->spool_size += file->content.size;
}

// One byte more, because a mapping cannot be empty.
static void map_spool(Updates *updates) {
    unmap_spool(updates);
    void *spooled = mmap(NULL, updates->spool_size + 1, PROT_READ, MAP_PRIVATE, fileno(updates->spool), 0);
    if (spooled == MAP_FAILED)
        cannot_spool();
    updates->spooled = (Blob){.data = spooled, .size = updates->spool_size + 1};
}

static Blob content_of(const Updates *updates, const Proposal *proposal) {
    return (Blob){.data = updates->spooled.data + proposal->offset, .size = proposal->size};
}

PendingFiles updates_stand_ins(Runner *runner, const Test *test) {
    PendingFiles stand_ins = {0};
    Map listed = {0};
    EACH (use, test->uses) {
        const Proposal *proposal = proposal_used(runner, use);
        if (!proposal || proposal->obstacle || map_find(&listed, use->path))
            continue;
        map_set(runner->scratch, &listed, use->path, use);
        *APPEND(runner->scratch, stand_ins) =
            (PendingFile){.path = use->path, .content = content_of(runner->updates, proposal)};
    }
    return stand_ins;
}

static void block(Proposal *proposal, const char *obstacle) {
    if (proposal && !proposal->obstacle)
        proposal->obstacle = obstacle;
}

static void block_all_of(Runner *runner, const Test *test, const char *obstacle) {
    EACH (use, test->uses)
        block(proposal_used(runner, use), obstacle);
    arena_reset(runner->scratch);
}

static void block_for_absent(Runner *runner, const Tests *tests) {
    EACH (test, *tests)
        if (!test->reply.size)
            block_all_of(runner, test,
                         arena_printf(runner->arena, "%s uses it too, and is not in this run\n", test->name));
}

static FileUse destination_for(const Proposal *proposal) {
    return (FileUse){.role = FILE_UPDATE, .path = proposal->path, .owner = "the update"};
}

static const char *reason_of(Runner *runner, const Failure *failure) {
    return arena_strdup(runner->arena, strstr(failure->message, "error: ") + strlen("error: "));
}

static void block_by_rule(Runner *runner) {
    EACH (proposal, runner->updates->proposals) {
        Failure refusal;
        if (!files_allow(runner->suite->files, destination_for(*proposal), &refusal))
            block(*proposal, reason_of(runner, &refusal));
    }
    block_for_absent(runner, &runner->suite->left_out);
    block_for_absent(runner, &runner->suite->tests);
}

// A test that ended early may not have compared its files at all, so it speaks against each of them.
static void block_by_failure(Runner *runner, const Test *test) {
    Reply reply = reply_of(runner, test);
    if (reply.status == STATUS_OK || reply.status == STATUS_SKIP || is_expected_to_fail(runner, test))
        return;
    const char *obstacle = arena_printf(runner->arena, "%s would still fail with the new values:\n%s",
                                        test->name, reply.message);
    EACH (path, reply.failed_goldens)
        block(proposal_for(runner, *path), obstacle);
    if (reply.status != STATUS_MISMATCH)
        block_all_of(runner, test, obstacle);
    arena_reset(runner->scratch);
}

static bool uses_proposal(Runner *runner, const Test *test, bool blocked) {
    bool found = false;
    EACH (use, test->uses) {
        const Proposal *proposal = proposal_used(runner, use);
        found |= proposal && (proposal->obstacle != NULL) == blocked;
    }
    arena_reset(runner->scratch);
    return found;
}

static void run_users_again(Runner *runner, bool blocked) {
    for (Test *test = runner->suite->tests.items; test < runner->suite->tests.items + runner->reached; test++)
        if (uses_proposal(runner, test, blocked))
            test->reply.size = 0;
    run_tests_without_reply(runner);
}

typedef struct {
    Runner *runner;
    const Proposal *proposal;
} Writing;

static void write_proposal(void *argument) {
    const Writing *writing = argument;
    files_write(writing->runner->suite->files, destination_for(writing->proposal),
                content_of(writing->runner->updates, writing->proposal));
}

static void write_proposals(Runner *runner) {
    EACH (item, runner->updates->proposals) {
        Proposal *proposal = *item;
        Failure failure;
        if (!proposal->obstacle && interruption())
            proposal->obstacle = "the run was interrupted\n";
        if (!proposal->obstacle && !attempt(write_proposal, &(Writing){runner, proposal}, &failure))
            proposal->obstacle = reason_of(runner, &failure);
    }
}

static void add_notes(Runner *runner, Test *test) {
    Map noted = {0};
    EACH (use, test->uses) {
        const Proposal *proposal = proposal_used(runner, use);
        if (!proposal || map_find(&noted, proposal->path))
            continue;
        map_set(runner->scratch, &noted, proposal->path, proposal);
        *APPEND(runner->arena, test->notes) =
            proposal->obstacle
                ? arena_printf(runner->arena, "not updated: %s, because %s", use->path, proposal->obstacle)
                : arena_printf(runner->arena, "updated %s\n", use->path);
    }
    arena_reset(runner->scratch);
}

void updates_settle(Runner *runner) {
    Updates *updates = runner->updates;
    if (!updates->proposals.count)
        return;
    map_spool(updates);
    // One at a time, each adds its tensors to the file as the one before has left it.
    updates->stage = MERGING;
    EACH (test, updates->contributors) {
        (*test)->reply.size = 0;
        run_tests_without_reply(runner);
        map_spool(updates);
    }
    block_by_rule(runner);
    updates->stage = TRYING;
    run_users_again(runner, false);
    for (size_t index = 0; index < runner->reached; index++)
        block_by_failure(runner, &runner->suite->tests.items[index]);
    write_proposals(runner);
    // The verdicts are those that a plain test would now give.
    updates->stage = SETTLED;
    run_users_again(runner, true);
    EACH (test, runner->suite->tests)
        if (test->has_proposed)
            add_notes(runner, test);
}
