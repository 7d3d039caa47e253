// What the memory model says of each access, and the instructions that order accesses: barriers and atomics.
#include "decoder.h"

MemoryScope scope_of(const Decoder *decoder, uint32_t id) {
    switch (constant_of(decoder, id)) {
    case SpvScopeInvocation: return SCOPE_INVOCATION;
    case SpvScopeSubgroup: return SCOPE_SUBGROUP;
    case SpvScopeWorkgroup: return SCOPE_WORKGROUP;
    default: return SCOPE_DEVICE;
    }
}

static bool is_atomic(SpvOp code) {
    return (code >= SpvOpAtomicLoad && code <= SpvOpAtomicXor) || code == SpvOpAtomicFAddEXT ||
           code == SpvOpAtomicFMinEXT || code == SpvOpAtomicFMaxEXT;
}

// The word with the memory scope, which the semantics follow; 0 if the instruction has none.
static uint32_t scope_position(SpvOp code) {
    if (code == SpvOpMemoryBarrier)
        return 1;
    if (code == SpvOpControlBarrier || code == SpvOpAtomicStore)
        return 2;
    return is_atomic(code) ? 4 : 0;
}

// Availability and visibility that barriers give are granted to every non-private access of the module.
void find_memory_model(Decoder *decoder) {
    EACH_INSTRUCTION (in, decoder->spirv->code, decoder->spirv->words) {
        uint32_t position = scope_position(opcode(in));
        if (!position || !decoder->values[in[position]].scalars || !decoder->values[in[position + 1]].scalars)
            continue;
        uint64_t semantics = constant_of(decoder, in[position + 1]);
        if (semantics & SpvMemorySemanticsMakeAvailableMask)
            decoder->made_available = MAX(decoder->made_available, scope_of(decoder, in[position]));
        if (semantics & SpvMemorySemanticsMakeVisibleMask)
            decoder->made_visible = MAX(decoder->made_visible, scope_of(decoder, in[position]));
    }
}

StorageClass storage_class_of(const Pointer *pointer) {
    if (pointer->declared)
        return pointer->declared->variable.storage;
    if (pointer->storage == SpvStorageClassUniformConstant || pointer->storage == SpvStorageClassImage)
        return STORAGE_IMAGE;
    return pointer->storage == SpvStorageClassWorkgroup ? STORAGE_SHARED : STORAGE_BUFFER;
}

static void note_access(Decoder *decoder, const Pointer *pointer, AccessKind kind, unsigned size) {
    Program *program = decoder->program;
    Variable *variable =
        pointer->storage == SpvStorageClassWorkgroup ? &program->any_shared : &program->any_descriptor;
    variable = pointer->storage == SpvStorageClassPhysicalStorageBuffer ? &program->addressed : variable;
    variable = pointer->declared ? &pointer->declared->variable : variable;
    variable->access_kinds |= 1U << kind;
    if (access_writes(kind))
        variable->write_sizes |= size;
}

// A whole block that is loaded or stored is as coherent as its most coherent member.
static bool is_coherent(const Decoder *decoder, const Pointer *pointer) {
    for (uint64_t member = 0;
         pointer->type && pointer->type->role == ROLE_STRUCT && member < pointer->type->count; member++)
        if (spirv_decoration(decoder->spirv, pointer->type_id, (int64_t)member, SpvDecorationCoherent))
            return true;
    return pointer->is_coherent;
}

// Without Vulkan's memory model, an access that is not `coherent` still reaches its own workgroup: HLSL
// promises that, and its compilers give drivers the same SPIR-V for it.
const Site *site_of(Decoder *decoder, const Pointer *pointer, AccessKind kind, MemoryScope coherence,
                    bool is_non_private, unsigned size) {
    note_access(decoder, pointer, kind, size);
    if (!decoder->has_vulkan_memory_model && kind <= ACCESS_WRITE) {
        is_non_private = true;
        coherence = is_coherent(decoder, pointer) ? SCOPE_DEVICE : SCOPE_WORKGROUP;
    }
    if (is_non_private)
        coherence = MAX(coherence, kind == ACCESS_READ ? decoder->made_visible : decoder->made_available);
    uint32_t key[] = {decoder->position, storage_class_of(pointer), coherence, is_non_private};
    Site **site = (Site **)map_slot(decoder->scratch, &decoder->sites, key, sizeof key);
    if (*site)
        return *site;
    Program *program = decoder->program;
    if (program->sites.count == MOST_SITES)
        lacks(decoder, "more than %d instructions that access memory", MOST_SITES);
    *site = NEW(decoder->arena, Site);
    **site =
        (Site){current_line(decoder), (uint32_t)program->sites.count, key[1], coherence, !is_non_private};
    return *APPEND(decoder->arena, program->sites) = *site;
}

static Semantics semantics_of(const Decoder *decoder, uint32_t position) {
    uint64_t mask = constant_of(decoder, word(decoder, position + 1));
    uint64_t both = SpvMemorySemanticsAcquireReleaseMask | SpvMemorySemanticsSequentiallyConsistentMask;
    return (Semantics){.classes = (mask & SpvMemorySemanticsUniformMemoryMask ? 1U << STORAGE_BUFFER : 0) |
                                  (mask & SpvMemorySemanticsWorkgroupMemoryMask ? 1U << STORAGE_SHARED : 0) |
                                  (mask & SpvMemorySemanticsImageMemoryMask ? 1U << STORAGE_IMAGE : 0),
                       .scope = scope_of(decoder, word(decoder, position)),
                       .releases = mask & (both | SpvMemorySemanticsReleaseMask),
                       .acquires = mask & (both | SpvMemorySemanticsAcquireMask)};
}

static void emit_fence(Decoder *decoder, Semantics semantics) {
    if (semantics.classes && (semantics.releases || semantics.acquires))
        emit(decoder, OP_FENCE, 0, NULL, 0)->barrier.semantics = semantics;
}

bool decode_barrier(Decoder *decoder) {
    SpvOp code = opcode(decoder->instruction);
    if (code == SpvOpMemoryBarrier)
        emit_fence(decoder, semantics_of(decoder, 1));
    if (code != SpvOpControlBarrier)
        return code == SpvOpMemoryBarrier;
    MemoryScope execution = MIN(scope_of(decoder, word(decoder, 1)), SCOPE_WORKGROUP);
    // Subgroups that have drifted apart wait here for each other, which they can only do between blocks.
    if (execution == SCOPE_WORKGROUP) {
        uint32_t label = new_label(decoder);
        end_with_jump(decoder, label);
        begin_block(decoder, label);
        current_block(decoder)->is_barrier = true;
    }
    Semantics semantics = semantics_of(decoder, 2);
    Op *op = emit(decoder, OP_BARRIER, 0, NULL, 0);
    op->barrier.semantics = semantics;
    op->barrier.execution = execution;
    return true;
}

typedef struct {
    SpvOp code;
    AtomicKind kind;
    Operator name, on_halves;
    uint32_t value; // the word that holds it, or 0 for the constant 1
} Atomic;

static const Atomic atomics[] = {
    {SpvOpAtomicLoad, ATOMIC_LOAD, OR, OR, 0},
    {SpvOpAtomicStore, ATOMIC_STORE, OR, OR, 4},
    {SpvOpAtomicExchange, ATOMIC_EXCHANGE, OR, OR, 6},
    {SpvOpAtomicCompareExchange, ATOMIC_COMPARE, OR, OR, 7},
    {SpvOpAtomicIIncrement, ATOMIC_COMBINE, IADD, IADD, 0},
    {SpvOpAtomicIDecrement, ATOMIC_COMBINE, ISUB, ISUB, 0},
    {SpvOpAtomicIAdd, ATOMIC_COMBINE, IADD, IADD, 6},
    {SpvOpAtomicISub, ATOMIC_COMBINE, ISUB, ISUB, 6},
    {SpvOpAtomicSMin, ATOMIC_COMBINE, SMIN, SMIN, 6},
    {SpvOpAtomicUMin, ATOMIC_COMBINE, UMIN, UMIN, 6},
    {SpvOpAtomicSMax, ATOMIC_COMBINE, SMAX, SMAX, 6},
    {SpvOpAtomicUMax, ATOMIC_COMBINE, UMAX, UMAX, 6},
    {SpvOpAtomicAnd, ATOMIC_COMBINE, AND, AND, 6},
    {SpvOpAtomicOr, ATOMIC_COMBINE, OR, OR, 6},
    {SpvOpAtomicXor, ATOMIC_COMBINE, XOR, XOR, 6},
    {SpvOpAtomicFAddEXT, ATOMIC_COMBINE, FADD, HALF_ADD, 6},
    {SpvOpAtomicFMinEXT, ATOMIC_COMBINE, FMIN, HALF_MIN, 6},
    {SpvOpAtomicFMaxEXT, ATOMIC_COMBINE, FMAX, HALF_MAX, 6},
};

static void emit_atomic(Decoder *decoder, const Atomic *atomic, uint32_t position, MemoryScope scope) {
    const Value *target = operand(decoder, position - 1);
    Pointer pointer = pointer_of(decoder, target);
    if (pointer.type->role != ROLE_SCALAR || storage_class_of(&pointer) >= STORAGE_LOCAL)
        lacks(decoder, "an atomic operation on a vector or on private memory");
    unsigned size = pointer.type->leaf.size;
    bool is_wide = size == sizeof(uint64_t);
    Register where[2];
    locate(decoder, target, 0, where);
    Register value = atomic->value ? component(decoder, operand(decoder, atomic->value), 0)
                                   : constant(decoder, is_wide, 1);
    Register comparator = atomic->kind == ATOMIC_COMPARE ? component(decoder, operand(decoder, 8), 0) : 0;
    if (atomic->kind == ATOMIC_COMPARE)
        note_access(decoder, &pointer, ACCESS_ATOMIC_READ, size);
    const Site *site =
        site_of(decoder, &pointer, atomic->kind == ATOMIC_LOAD ? ACCESS_ATOMIC_READ : ACCESS_ATOMIC_WRITE,
                scope, true, size);
    Op *op = emit(decoder, OP_ATOMIC, 1, OPERANDS(where[0], where[1], value, comparator));
    op->access.site = site;
    op->access.size = size;
    op->access.atomic = atomic->kind;
    op->access.combine = &arithmetic[size == 2 ? atomic->on_halves : atomic->name][is_wide];
    Register old = result_of(op, is_wide);
    if (atomic->kind == ATOMIC_STORE) {
        trace_access(decoder, TRACE_ASSIGN, &pointer, where, operand(decoder, atomic->value));
        return;
    }
    set_result(decoder, &old, 1);
    trace_access(decoder, TRACE_ATOMIC, &pointer, where, operand(decoder, 2));
}

// An atomic that releases or acquires is taken as a relaxed one between two fences.
bool decode_atomic(Decoder *decoder) {
    SpvOp code = opcode(decoder->instruction);
    const Atomic *atomic = atomics;
    while (atomic < atomics + COUNT_OF(atomics) && atomic->code != code)
        atomic++;
    if (atomic == atomics + COUNT_OF(atomics))
        return false;
    Semantics semantics = semantics_of(decoder, scope_position(code));
    decoder->program->has_atomics = true;
    emit_fence(decoder, (Semantics){semantics.classes, semantics.scope, semantics.releases, false});
    emit_atomic(decoder, atomic, scope_position(code), semantics.scope);
    emit_fence(decoder, (Semantics){semantics.classes, semantics.scope, false, semantics.acquires});
    return true;
}
