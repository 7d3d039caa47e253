// The sanitizer's checks. The simulator tells them of each access and barrier, and they collect findings.
// A Sanitizer, with all memory that it watches, belongs to one thread.
#pragma once

#include "vkrun/program.h"

typedef struct Sanitizer Sanitizer;
typedef struct Shadow Shadow;

// Says of a scalar, or of four bytes of memory, which bytes are undefined and where those came from. 0 if
// none is.
typedef uint32_t Undefined;
// The low bits have one for each byte, and the rest number an origin.
enum { UNDEFINED_BYTES = 0xFF, ORIGIN_SHIFT = 8, NEVER_WRITTEN = 1 << ORIGIN_SHIFT | 0xF };

// A resource, a shared or local variable, or constants.
typedef struct {
    const char *name; // of a resource
    uint8_t *bytes;
    uint64_t size;
    uint32_t lane_stride; // if each lane has a copy of its own
    Undefined *undefined; // for each four bytes; null if all are always defined
    bool is_resource;
    Shadow *shadow;        // the latest accesses; null until a shader may write it
    unsigned access_kinds; // in this dispatch; 0 if nothing writes it, so that there can be no race
    unsigned write_sizes;  // in this dispatch, joined by bitwise or
} Memory;

// The part of a memory that a region stands for in a dispatch.
typedef struct {
    Memory *memory; // null if nothing is bound
    uint64_t start;
    uint32_t size;
    const Region *region; // null if it is reached by address
    const DeviceDescriptor *descriptor;
    const DeviceResource *resource;
    const TexelFormat *format; // these two are for an image or a texel buffer
    const TexelCodec *codec;
} Range;

// Of a range with texels. Levels count from the first that is bound.
uint32_t range_levels(const Range *range);
Extent range_extent(const Range *range, uint32_t level);
uint32_t range_level_offset(const Range *range, uint32_t level);

// The lanes that run an op, in rising order.
typedef struct {
    const uint16_t *items;
    uint32_t count;
} Lanes;

// What some lanes do to one range in one op. They are all within it.
typedef struct {
    const Range *range;
    const Site *site;
    AccessKind kind;
    uint32_t size;
    Lanes lanes;
    const uint32_t *offsets;  // by lane
    const bool *is_unchanged; // by lane: whether a write left the bytes as they were
} Accesses;

Sanitizer *sanitizer_new(Arena *arena, const Workload *workload);
void sanitizer_begin_dispatch(Sanitizer *sanitizer, const Program *program, const DeviceCommand *command,
                              const uint64_t groups[3]);
void sanitizer_begin_workgroup(Sanitizer *sanitizer, const uint32_t id[3]);
void collect_findings(const Sanitizer *sanitizer, Arena *arena, Findings *findings);
// From now on each finding in this lane is put into words, even at a place that has one. MOST_LANES is none.
void sanitizer_watch(Sanitizer *sanitizer, uint32_t lane);
// The last of those, or null if there was none since the last call.
const char *sanitizer_news(Sanitizer *sanitizer);
// "invocation 9", and " of workgroup (...)" if `workgroup` is not null.
const char *invocation_name(Arena *arena, const Program *program, uint32_t lane, const uint32_t *workgroup);
// "reduce.comp:14"
const char *line_place(Arena *arena, const Line *line);
// "shared s[9]". With a `part`, the name ends at a value of that type.
const char *range_path(Arena *arena, const Range *range, uint32_t offset, const Type *part);

// ---- Races

// Prepares for a dispatch that makes such accesses. The shadow ends with the arena.
void watch_memory(Sanitizer *sanitizer, Arena *arena, Memory *memory, unsigned access_kinds,
                  unsigned write_sizes);
void check_races(Sanitizer *sanitizer, const Accesses *accesses);
// Whether fences have released anything that an atomic could pass on.
bool atomics_order(const Sanitizer *sanitizer);
// After check_races, for one lane. `replaces` says that it writes without reading.
void order_atomic(Sanitizer *sanitizer, const Accesses *access, bool replaces);
void order_fence(Sanitizer *sanitizer, Semantics semantics, Lanes lanes);
void order_barrier(Sanitizer *sanitizer, const Op *op, Lanes lanes);

// ---- Who wrote last

// False if no shader has.
bool find_writer(Sanitizer *sanitizer, Arena *arena, const Memory *memory, uint64_t offset, Writer *writer);
void forget_writers(Memory *memory);
void copy_writers(Sanitizer *sanitizer, Arena *arena, Memory *to, const Memory *from, uint64_t bytes);

// ---- Undefined values

// Where an undefined value comes from. An index that is out of bounds makes its pointer undefined, so that it
// is reported only if the pointer is used.
typedef struct {
    const Op *op;
    const Range *range;
    uint32_t lane;
    uint32_t level;
    uint64_t details[3]; // the offset that was read, the operand or index, or the coordinates
    bool allows_branches;
} Origin;

Undefined undefined_from(Sanitizer *sanitizer, const Origin *origin, unsigned bytes);
const Origin *origin_of(const Sanitizer *sanitizer, Undefined undefined);
bool is_out_of_bounds(const Sanitizer *sanitizer, Undefined undefined);
// "uninitialized" or "undefined"
const char *undefined_word(const Sanitizer *sanitizer, Undefined undefined);
Undefined undefined_result(const Arithmetic *operation, const uint64_t values[3],
                           const Undefined operands[3]);
// `offset` counts from the start of the memory. The origin has all but the bytes that are undefined.
Undefined undefined_in_memory(Sanitizer *sanitizer, const Memory *memory, uint64_t offset, unsigned size,
                              const Origin *origin);
void set_undefined(Memory *memory, uint64_t offset, unsigned size, Undefined undefined);
bool has_unwritten(const Memory *memory, uint64_t offset, uint64_t size);
void make_uninitialized(Memory *memory, uint64_t offset, uint64_t size);

// Whether the value is uninitialised because it was read where this lane now accesses.
bool was_read_at(const Sanitizer *sanitizer, Undefined undefined, const Accesses *accesses, uint32_t lane);
// For the values of a loop that retries a compare-and-swap, whose outcome does not depend on them.
void allow_branches(Sanitizer *sanitizer, Undefined undefined);
// Reports the use, if it is one. Gives the bytes that are undefined afterwards.
Undefined store_in_resource(Sanitizer *sanitizer, const Op *op, const Accesses *accesses, uint32_t lane,
                            Undefined undefined);

typedef enum { USE_BRANCH, USE_ADDRESS, USE_STORE } UseKind;
// `range` and `offset` say where a value is stored.
void report_use(Sanitizer *sanitizer, const Op *op, uint32_t lane, Undefined undefined, UseKind use,
                const Range *range, uint32_t offset);
void report_unreachable(Sanitizer *sanitizer, const Op *op, uint32_t lane);
// A use of an uninitialised resource by the job itself, at a place in it.
void report_unwritten(Sanitizer *sanitizer, Span span, const char *headline, const char *detail);

// ---- Bounds

void report_index(Sanitizer *sanitizer, const Op *op, uint32_t lane, Undefined pointer);
void report_outside(Sanitizer *sanitizer, const Op *op, uint32_t lane, const Range *range, uint32_t offset);
