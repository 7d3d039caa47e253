// Tells where a barrier is needed: between a write and any later use, and between a read and a later write.
#pragma once

#include "vkrun/arena.h"

typedef struct {
    uint64_t epoch; // the number of barriers so far, plus 1
    uint64_t *last_read, *last_written;
} Hazards;

static inline Hazards hazards_new(Arena *arena, size_t storages) {
    return (Hazards){1, NEW_ARRAY(arena, uint64_t, storages), NEW_ARRAY(arena, uint64_t, storages)};
}

static inline bool hazard_exists(const Hazards *hazards, size_t storage, bool writes) {
    return hazards->last_written[storage] == hazards->epoch ||
           (writes && hazards->last_read[storage] == hazards->epoch);
}

static inline void hazard_add(Hazards *hazards, size_t storage, bool writes) {
    (writes ? hazards->last_written : hazards->last_read)[storage] = hazards->epoch;
}

static inline void hazards_clear(Hazards *hazards) {
    hazards->epoch++;
}
