// Who wrote a resource's bytes last. The records that the race check keeps say so, and copies take them
// along.
#include "internal.h"

static const unsigned write_planes[] = {2 * ACCESS_WRITE, 2 * ACCESS_ATOMIC_WRITE};

// Gives `to`, whose cells are no larger, the last write to each of the first so many bytes of `from`.
static void copy_records(const Sanitizer *sanitizer, Shadow *to, Shadow *from, uint64_t bytes) {
    unsigned finer = from->shift - to->shift;
    uint64_t cells = ceil_div(bytes, (uint64_t)1 << to->shift);
    for (uint64_t index = 0; index * CHUNK_CELLS < cells; index++) {
        if (!from->chunks[index >> finer].dispatch && !to->chunks[index].dispatch)
            continue;
        Record last[CHUNK_CELLS] = {0};
        uint64_t first = index * CHUNK_CELLS;
        uint64_t count = MIN(cells - first, (uint64_t)CHUNK_CELLS);
        const Chunk *source = shadow_chunk(from, index >> finer, sanitizer->dispatch_clock);
        for (const unsigned *plane = write_planes; plane < write_planes + COUNT_OF(write_planes); plane++)
            for (uint64_t cell = 0; source->planes[*plane] && cell < count; cell++)
                last[cell] = MAX(last[cell], source->planes[*plane][((first + cell) >> finer) % CHUNK_CELLS] &
                                                 ~(Record)SPREAD_MASK);
        Chunk *target = shadow_chunk(to, index, sanitizer->dispatch_clock);
        memcpy(chunk_plane(to->pool, target, write_planes[0]), last, count * sizeof *last);
        if (target->planes[write_planes[1]])
            memset(target->planes[write_planes[1]], 0, count * sizeof *last);
    }
}

static void require_shadow(Sanitizer *sanitizer, Arena *arena, Memory *memory, unsigned shift) {
    Shadow *coarser = memory->shadow;
    if (coarser && coarser->shift <= shift)
        return;
    memory->shadow = shadow_new(arena, sanitizer->pool, memory->size, shift);
    if (coarser) {
        copy_records(sanitizer, memory->shadow, coarser, memory->size);
        shadow_clear(coarser);
    }
}

// A cell is as large as the smallest write allows.
void watch_memory(Sanitizer *sanitizer, Arena *arena, Memory *memory, unsigned access_kinds,
                  unsigned write_sizes) {
    bool is_written = access_kinds & WRITING_KINDS;
    memory->access_kinds = is_written ? access_kinds : 0;
    if (is_written)
        require_shadow(sanitizer, arena, memory, (unsigned)__builtin_ctz(write_sizes | 16));
}

void forget_writers(Memory *memory) {
    if (memory->shadow)
        shadow_clear(memory->shadow);
}

void copy_writers(Sanitizer *sanitizer, Arena *arena, Memory *to, const Memory *from, uint64_t bytes) {
    if (!from->shadow) {
        forget_writers(to);
        return;
    }
    require_shadow(sanitizer, arena, to, from->shadow->shift);
    copy_records(sanitizer, to->shadow, from->shadow, bytes);
}

bool find_writer(Sanitizer *sanitizer, Arena *arena, const Memory *memory, uint64_t offset, Writer *writer) {
    if (!memory->shadow)
        return false;
    uint64_t cell = offset >> memory->shadow->shift;
    const Chunk *chunk = shadow_chunk(memory->shadow, cell / CHUNK_CELLS, sanitizer->dispatch_clock);
    Record last = 0;
    for (const unsigned *plane = write_planes; plane < write_planes + COUNT_OF(write_planes); plane++)
        last = MAX(last, chunk->planes[*plane] ? chunk->planes[*plane][cell % CHUNK_CELLS] : 0);
    uint32_t id[3];
    const Workgroups *workgroups = last ? workgroup_of(sanitizer, last, id) : NULL;
    *writer = (Writer){.text = "written too many dispatches ago to tell where"};
    if (!workgroups)
        return last != 0;
    const Program *program = workgroups->program;
    writer->dispatch = workgroups->dispatch;
    for (uint32_t axis = 0, rest = record_lane(last); axis < 3; rest /= program->local_size[axis++])
        writer->invocation[axis] =
            (uint64_t)id[axis] * program->local_size[axis] + rest % program->local_size[axis];
    writer->text = arena_printf(
        arena, "written at %s by %s, in %s", line_place(arena, program->sites.items[record_site(last)]->line),
        invocation_name(arena, program, record_lane(last), id), workgroups->command->title);
    return true;
}
