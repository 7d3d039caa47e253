// The check `race`. A cell of memory keeps, for each kind of access, the latest one and the farthest that is
// not ordered with it. Whatever barriers order after those two, they order after all the others as well, so
// the order in which invocations happen to run does not decide what is found.
#include "internal.h"

static const unsigned conflicts[ACCESS_KINDS] = {
    [ACCESS_READ] = WRITING_KINDS,
    [ACCESS_WRITE] = (1 << ACCESS_KINDS) - 1,
    [ACCESS_ATOMIC_READ] = 1 << ACCESS_WRITE,
    [ACCESS_ATOMIC_WRITE] = 1 << ACCESS_READ | 1 << ACCESS_WRITE,
};
static const char *const actions[ACCESS_KINDS] = {"read", "written", "read atomically", "written atomically"};

// One lane's access to one cell.
typedef struct {
    Sanitizer *sanitizer;
    const Accesses *accesses;
    Record settled; // all before it are ordered before any access now
    Chunk *chunk;
    uint32_t cell; // in the chunk
    Record own;
} Visit;

static const Site *site_of(const Visit *visit, Record record) {
    return visit->sanitizer->now.program->sites.items[record_site(record)];
}

static bool is_before(const Visit *visit, Record record) {
    return record < visit->settled ||
           happens_before(visit->sanitizer, site_of(visit, record)->storage, record, record_lane(visit->own));
}

// Vulkan's location order also takes a write to be made available, and then visible to a read.
static bool is_coherent(const Visit *visit, Record record, AccessKind kind) {
    const Site *earlier = site_of(visit, record);
    const Site *later = visit->accesses->site;
    MemoryScope distance = distance_to(visit->sanitizer, record, record_lane(visit->own));
    if (distance == SCOPE_INVOCATION)
        return true;
    return !earlier->is_private && !later->is_private &&
           (!access_writes(kind) ||
            (earlier->coherence >= distance &&
             (visit->accesses->kind == ACCESS_WRITE || later->coherence >= distance)));
}

static const char *cause_of(const Visit *visit, Record record) {
    const Sanitizer *sanitizer = visit->sanitizer;
    StorageClass storage = site_of(visit, record)->storage;
    if (is_before(visit, record))
        return "which comes first, but the accesses are not both coherent";
    if (record_clock(record) < sanitizer->workgroup_clock)
        return "with no fences and atomics to order them";
    if (record_clock(record) >= sanitizer->barrier_clock)
        return "with no barrier between";
    if (storage != STORAGE_SHARED && runs_hlsl(sanitizer))
        return "and the barrier between does not order buffers or images; AllMemoryBarrierWithGroupSync() "
               "does";
    static const char *const lacks[] = {
        "and the barrier between does not order buffers; that takes memoryBarrierBuffer() before it",
        "and the barrier between does not order shared memory",
        "and the barrier between does not order images; that takes memoryBarrierImage() before it"};
    return lacks[storage];
}

static void report_race(const Visit *visit, Record record, AccessKind kind) {
    Sanitizer *sanitizer = visit->sanitizer;
    const Accesses *accesses = visit->accesses;
    const Line *other = site_of(visit, record)->line;
    Text *text = finding_begin(sanitizer, CHECK_RACE, accesses->site->line, other, record_lane(visit->own));
    if (!text)
        return;
    Arena *scratch = sanitizer->scratch;
    uint32_t lane = record_lane(visit->own);
    uint32_t workgroup[3];
    bool is_far = record_clock(record) < sanitizer->workgroup_clock;
    bool is_known = workgroup_of(sanitizer, record, workgroup) != NULL;
    text_printf(text, "data race on %s", range_path(scratch, accesses->range, accesses->offsets[lane], NULL));
    finding_place(sanitizer, actions[accesses->kind], lane);
    text_printf(text, "  %s at %s by %s%s, %s\n", actions[kind], line_place(scratch, other),
                invocation_name(scratch, sanitizer->now.program, record_lane(record),
                                is_far && is_known ? workgroup : NULL),
                is_far && !is_known ? " of an earlier workgroup" : "", cause_of(visit, record));
}

static Record second_record(const Visit *visit, AccessKind kind, Record first) {
    return first & SPREAD_MASK ? visit->chunk->planes[2 * kind + 1][visit->cell] : 0;
}

// Gives true if there is a race.
static bool check_kind(const Visit *visit, AccessKind kind) {
    const Accesses *accesses = visit->accesses;
    if (kind == ACCESS_WRITE && accesses->kind == ACCESS_WRITE &&
        accesses->is_unchanged[record_lane(visit->own)])
        return false;
    Record first = visit->chunk->planes[2 * (size_t)kind][visit->cell];
    Record records[] = {first, second_record(visit, kind, first)};
    for (size_t index = 0; index < COUNT_OF(records); index++)
        if (records[index] >= visit->settled &&
            !(is_before(visit, records[index]) && is_coherent(visit, records[index], kind))) {
            report_race(visit, records[index], kind);
            return true;
        }
    return false;
}

// Keeps, beside the new record, the farthest of the old ones that are not ordered before it. A write that
// changes the bytes has been checked against all earlier writes, and takes their place.
static void add_record(const Visit *visit, Record *latest) {
    const Accesses *accesses = visit->accesses;
    uint32_t lane = record_lane(visit->own);
    Record records[] = {second_record(visit, accesses->kind, *latest), *latest};
    bool replaces = accesses->kind == ACCESS_WRITE && !accesses->is_unchanged[lane];
    MemoryScope spread = SCOPE_INVOCATION;
    Record farthest = 0;
    for (size_t index = 0; !replaces && index < COUNT_OF(records); index++) {
        MemoryScope distance = distance_to(visit->sanitizer, records[index], lane);
        if (distance > spread && !is_before(visit, records[index])) {
            spread = distance;
            farthest = records[index];
        }
    }
    *latest = visit->own | spread;
    if (spread)
        chunk_plane(accesses->range->memory->shadow->pool, visit->chunk,
                    2 * accesses->kind + 1)[visit->cell] = farthest;
}

// What the loop over lanes needs, apart from the Visit so that it can stay in registers.
typedef struct {
    Record settled, workgroup, now;
    uint32_t subgroup_size;
    unsigned rival_count;
    AccessKind rival_kinds[ACCESS_KINDS];
    const Record *rivals[ACCESS_KINDS];
    Record *latest;
} Planes;

static void open_chunk(Visit *visit, Planes *planes, uint64_t index) {
    const Accesses *accesses = visit->accesses;
    const Memory *memory = accesses->range->memory;
    Chunk *chunk = visit->chunk = shadow_chunk(memory->shadow, index, visit->sanitizer->dispatch_clock);
    planes->latest = chunk_plane(memory->shadow->pool, chunk, 2 * accesses->kind);
    planes->rival_count = 0;
    for (size_t kind = 0; kind < ACCESS_KINDS; kind++)
        if ((conflicts[accesses->kind] & memory->access_kinds) >> kind & 1 && chunk->planes[2 * kind]) {
            planes->rival_kinds[planes->rival_count] = (AccessKind)kind;
            planes->rivals[planes->rival_count++] = chunk->planes[2 * kind];
        }
}

// Whether a record is settled, or is this lane's own and has no second one.
static inline bool is_harmless(const Planes *planes, Record record, Record own) {
    return record < planes->settled || (record >= planes->workgroup && !((record ^ own) & LANE_AND_SPREAD));
}

// Whether two lanes that are as far apart as this one is from them have made such an access since the last
// tick.
static inline bool adds_nothing(const Planes *planes, Record latest, Record own) {
    unsigned distance = record_lane(latest ^ own) < planes->subgroup_size ? SCOPE_SUBGROUP : SCOPE_WORKGROUP;
    return latest >= planes->now && (latest & SPREAD_MASK) >= distance;
}

static void check_cell(Visit *visit, const Planes *planes, uint32_t cell, Record own) {
    visit->cell = cell;
    visit->own = own;
    for (unsigned rival = 0; rival < planes->rival_count; rival++)
        if (!is_harmless(planes, planes->rivals[rival][cell], own) &&
            check_kind(visit, planes->rival_kinds[rival]))
            break;
    add_record(visit, &planes->latest[cell]);
}

static inline void access_cell(Visit *visit, const Planes *planes, uint32_t cell, Record own,
                               bool is_shareable) {
    bool is_clear = true;
    for (unsigned rival = 0; rival < planes->rival_count; rival++)
        is_clear &= is_harmless(planes, planes->rivals[rival][cell], own);
    Record latest = planes->latest[cell];
    if (is_clear && is_harmless(planes, latest, own))
        planes->latest[cell] = own;
    else if (!is_clear || !is_shareable || !adds_nothing(planes, latest, own))
        check_cell(visit, planes, cell, own);
}

static uint64_t settled_clock(const Sanitizer *sanitizer, StorageClass storage) {
    if (storage != STORAGE_SHARED)
        return sanitizer->dispatch_clock;
    uint64_t visible =
        sanitizer->is_shared_coherent ? sanitizer->orderings[STORAGE_SHARED].visible[1].all : 0;
    return MAX(sanitizer->workgroup_clock, visible);
}

void check_races(Sanitizer *sanitizer, const Accesses *accesses) {
    const Range *range = accesses->range;
    Planes planes = {.settled = settled_clock(sanitizer, accesses->site->storage) << CLOCK_SHIFT,
                     .workgroup = sanitizer->workgroup_clock << CLOCK_SHIFT,
                     .now = sanitizer->clock << CLOCK_SHIFT,
                     .subgroup_size = sanitizer->now.program->subgroup_size};
    Visit visit = {sanitizer, accesses, planes.settled, NULL, 0, 0};
    Record site = planes.now | (Record)accesses->site->index << SITE_SHIFT;
    unsigned shift = range->memory->shadow->shift;
    // The last atomic write must be the latest record, to say who wrote a resource's value.
    bool is_shareable = !access_writes(accesses->kind) ||
                        (accesses->kind == ACCESS_ATOMIC_WRITE && !range->memory->is_resource);
    uint64_t open = 0;
    sanitizer->orderings[accesses->site->storage].has_accesses = true;
    for (uint64_t byte = 0; byte < accesses->size; byte += (uint64_t)1 << shift)
        for (const uint16_t *lane = accesses->lanes.items;
             lane < accesses->lanes.items + accesses->lanes.count; lane++) {
            uint64_t cell = (range->start + byte + accesses->offsets[*lane]) >> shift;
            if (!planes.latest || cell / CHUNK_CELLS != open)
                open_chunk(&visit, &planes, open = cell / CHUNK_CELLS);
            access_cell(&visit, &planes, cell % CHUNK_CELLS, site | (Record)*lane << LANE_SHIFT,
                        is_shareable);
        }
}
