// What the formats that write text share.
#include "internal.h"
#include "vkrun/thread.h"
#include "vkrun/timing.h"

#include <inttypes.h>
#include <math.h>

enum { PIECES_AT_ONCE = 32 };

static bool print_address(Text *text, uint64_t address, const AddressBook *addresses, const char *quote) {
    const AddressRange *found = address_range(addresses, address);
    if (found)
        text_printf(text, "%s%s.address%s%.0" PRIu64 "%s", quote, found->name,
                    address == found->address ? "" : " + ", address - found->address, quote);
    return found != NULL;
}

void print_scalar(Text *text, Leaf leaf, Number value, const AddressBook *addresses, bool as_json) {
    if (leaf.scalar == SCALAR_ADDRESS && addresses &&
        print_address(text, value.bits, addresses, as_json ? "\"" : ""))
        return;
    bool quoted = as_json && number_is_real(value) && !isfinite(real_of(value));
    if (quoted)
        text_char(text, '"');
    text->size += number_format(value, leaf.scalar, text_reserve(text, NUMBER_TEXT_SIZE));
    if (quoted)
        text_char(text, '"');
}

typedef struct {
    void (*print)(const void *, Text *, uint64_t, uint64_t);
    const void *context;
    uint64_t first, grain;
    Text *texts[PIECES_AT_ONCE];
} Pieces;

static void print_piece(void *context, uint64_t first, uint64_t count) {
    const Pieces *pieces = context;
    // The texts lie side by side, and threads that update neighbours would slow each other down.
    Text *shared = pieces->texts[first / pieces->grain];
    Text text = *shared;
    pieces->print(pieces->context, &text, pieces->first + first, count);
    *shared = text;
}

void print_in_pieces(Arena *arena, Sink *sink, uint64_t count, uint64_t scalars_each,
                     void (*print)(const void *, Text *, uint64_t, uint64_t), const void *context) {
    Pieces pieces = {.print = print, .context = context, .grain = ceil_div(PIECE_SCALARS, scalars_each)};
    for (uint64_t index = 0; index < MIN(PIECES_AT_ONCE, ceil_div(count, pieces.grain)); index++)
        pieces.texts[index] = text_new(arena);
    for (; pieces.first < count; pieces.first += PIECES_AT_ONCE * pieces.grain) {
        uint64_t round = MIN(PIECES_AT_ONCE * pieces.grain, count - pieces.first);
        parallel_for(round, pieces.grain, print_piece, &pieces);
        for (uint64_t index = 0; index < ceil_div(round, pieces.grain); index++) {
            sink_write(sink, pieces.texts[index]->data, pieces.texts[index]->size);
            pieces.texts[index]->size = 0;
        }
        if (!sink_is_terminal(sink))
            progress_show("writing: %" PRIu64 "%%", (pieces.first + round) * 100 / count);
    }
    progress_clear();
}
