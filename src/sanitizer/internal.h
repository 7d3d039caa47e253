// What the checks share.
#pragma once

#include "vkrun/sanitizer.h"

// ---- Records of accesses

// One access: the clock, its site and lane, and how far off the second record of its kind is, if there is
// one. The clock never goes back, so what earlier workgroups and dispatches left needs no clearing.
typedef uint64_t Record;
enum {
    LANE_SHIFT = 2,
    SITE_SHIFT = 12,
    CLOCK_SHIFT = 28,
    SPREAD_MASK = 3,
    LANE_AND_SPREAD = (1 << SITE_SHIFT) - 1
};

static inline uint64_t record_clock(Record record) {
    return record >> CLOCK_SHIFT;
}

static inline uint32_t record_lane(Record record) {
    return (uint32_t)(record & LANE_AND_SPREAD) >> LANE_SHIFT;
}

static inline uint32_t record_site(Record record) {
    return (uint32_t)(record >> SITE_SHIFT) % MOST_SITES;
}

// ---- shadow.c

enum { CHUNK_CELLS = 1024, PLANES = 2 * ACCESS_KINDS };

// The records of so many cells. Each kind of access has two planes: the latest, and one that it is not
// ordered with.
typedef struct Chunk {
    Record *planes[PLANES];      // each null until it is needed
    struct PackedChunk *packed;  // then the planes are in there
    struct Chunk *older, *newer; // among those that have planes
    uint64_t dispatch;           // the clock at the start of the last one that used it
    unsigned unpacked;           // times in that dispatch
} Chunk;

typedef struct ShadowPool ShadowPool;

struct Shadow {
    ShadowPool *pool;
    Chunk *chunks;
    size_t chunk_count;
    unsigned shift; // from a byte to its cell
};

ShadowPool *shadow_pool_new(Arena *arena, uint64_t resource_bytes);
Shadow *shadow_new(Arena *arena, ShadowPool *pool, uint64_t size, unsigned shift);
void shadow_clear(Shadow *shadow);
Chunk *shadow_open_chunk(Shadow *shadow, Chunk *chunk, uint64_t dispatch);
Record *chunk_add_plane(ShadowPool *pool, Chunk *chunk, unsigned plane);

// Makes the chunk's planes usable, until the next call for another chunk.
static inline Chunk *shadow_chunk(Shadow *shadow, uint64_t index, uint64_t dispatch) {
    Chunk *chunk = &shadow->chunks[index];
    return chunk->dispatch == dispatch && !chunk->packed ? chunk : shadow_open_chunk(shadow, chunk, dispatch);
}

static inline Record *chunk_plane(ShadowPool *pool, Chunk *chunk, unsigned plane) {
    return chunk->planes[plane] ? chunk->planes[plane] : chunk_add_plane(pool, chunk, plane);
}

// ---- releases.c

// What fences and atomics pass from one invocation to another is a node of a graph; 0 is nothing.
typedef uint32_t Knowledge;

// A release fence. It covers its own lane's earlier accesses, and those that barriers had ordered before it.
typedef struct {
    uint64_t clock, subgroup_clock, workgroup_clock;
    Knowledge acquired;
    uint16_t lane;
    uint8_t scope;
} Release;

typedef struct {
    Arena *arena;
    LIST(struct ReleaseNode) nodes;
    Map heads; // of the release sequence at each atomic location
    LIST(Knowledge) pending;
    uint32_t search;
    bool is_full;
} Releases;

void releases_clear(Releases *releases);
// All of `a`, and as much of `b` as comes from within the scope.
Knowledge knowledge_join(const Sanitizer *sanitizer, Releases *releases, Knowledge a, Knowledge b,
                         MemoryScope scope);
Knowledge knowledge_at(const Releases *releases, const uint8_t *location);
// An atomic write. `release` is null if it carries none.
void release_at(const Sanitizer *sanitizer, Releases *releases, const uint8_t *location,
                const Release *release, bool replaces);
bool knowledge_covers(const Sanitizer *sanitizer, Releases *releases, Knowledge knowledge, Record record,
                      MemoryScope distance);

// ---- ordering.c

// A clock for each lane, which is cheap to set for all of them.
typedef struct {
    uint64_t all, latest;
    uint64_t lanes[MOST_LANES];
} Clocks;

// How the accesses to one storage class are ordered. Each pair is for the subgroup, then for the workgroup: a
// lane's accesses before such a clock have been released, have then met a barrier, and have then been
// acquired.
typedef struct {
    Clocks released[2], arrived[2], visible[2];
    bool has_accesses, has_knowledge; // in this workgroup
    uint64_t device_release;          // the clock of the last
    Release releases[MOST_LANES];
    Knowledge read[MOST_LANES], acquired[MOST_LANES];
    Releases graph;
} Ordering;

void tick(Sanitizer *sanitizer);
void ordering_begin_workgroup(Sanitizer *sanitizer);
// The narrowest scope that holds both the record's invocation and this lane.
MemoryScope distance_to(const Sanitizer *sanitizer, Record record, uint32_t lane);
bool happens_before(Sanitizer *sanitizer, StorageClass storage, Record record, uint32_t lane);

// ---- history.c

// Consecutive workgroups of one dispatch that each took as many ticks.
typedef struct {
    uint64_t clock, ticks, first, count;
    uint64_t groups[2], dispatch;
    const Program *program;
    const DeviceCommand *command;
} Workgroups;

// The workgroup in which a record was made; null if that is too long ago.
const Workgroups *workgroup_of(const Sanitizer *sanitizer, Record record, uint32_t id[3]);

// ---- range.c

void write_coordinates(Text *text, ImageShape shape, const int32_t at[3]);
void texel_path(Text *text, const Range *range, uint32_t offset);

// ---- findings.c

typedef struct Report Report;

// Counts a finding at a line; `other` is a second line that it is about, or null. If it is the first one
// there and not suppressed, gives the text in which to go on with its headline.
Text *finding_begin(Sanitizer *sanitizer, Check check, const Line *line, const Line *other, uint32_t lane);
// Ends the headline, and adds the source and "`action` by invocation ..., in step ...".
void finding_place(Sanitizer *sanitizer, const char *action, uint32_t lane);
// So that advice is in the language of the shader.
bool runs_hlsl(const Sanitizer *sanitizer);
void report_barrier(Sanitizer *sanitizer, const Op *op, Lanes lanes);

struct Sanitizer {
    Arena *arena, *scratch; // the second is for the parts of one message
    Suppressions suppressions;

    Workgroups now; // only its dispatch is set
    uint32_t workgroup[3];
    uint64_t clock, dispatch_clock, workgroup_clock, barrier_clock;
    bool is_shared_coherent; // every access to shared memory reaches the whole workgroup
    LIST(Workgroups) history;

    uint16_t every_lane[MOST_LANES];
    ShadowPool *pool;
    Ordering *orderings; // by storage class

    LIST(Origin) origins; // in this workgroup
    Map spare_origins;    // by op, once there are too many

    LIST(Report *) reports;
    Map reports_by_cause, reports_by_place, job_lines;
    Report *latest;
    Text *text;   // of the finding that is being written
    Text *repeat; // for one in the watched lane that is not the first at its place
    uint32_t watched_lane;
    Text *news;
};
