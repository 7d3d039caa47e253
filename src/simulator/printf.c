// debugPrintfEXT, which goes to standard error, one invocation after another.
#include "machine.h"

#include <stdio.h>

typedef struct {
    char flags[16]; // with the width and the precision, as C has them
    char letter;
} Specifier;

// Reads what follows a %. Null if it is no specifier. The argument's own type says how wide and how long it
// is.
static const char *read_specifier(const char *text, Specifier *specifier) {
    size_t flags = strspn(text, "-+ #0");
    size_t width = strspn(text + flags, "0123456789");
    size_t precision = text[flags + width] == '.' ? 1 + strspn(text + flags + width + 1, "0123456789") : 0;
    if (flags > 5 || width > 3 || precision > 4)
        return NULL;
    *specifier = (Specifier){{0}, 0};
    memcpy(specifier->flags, text, flags + width + precision);
    text += flags + width + precision;
    text += text[0] == 'v' && is_digit(text[1]) ? 2 : 0;
    text += starts_with(text, "ul") ? 0 : strspn(text, "lh");
    specifier->letter = *text;
    return *text && strchr("diouxXaAeEfFgGp", *text) ? text + 1 + starts_with(text, "ul") : NULL;
}

// As on a device, the letter says how the bits are read.
static void print_bits(Text *text, const Specifier *specifier, uint64_t bits, unsigned size) {
    char format[sizeof specifier->flags + 8];
    bool is_float = strchr("aAeEfFgG", specifier->letter);
    bool is_address = specifier->letter == 'p';
    Scalar type = SCALAR_U64;
    if (!scalar_of((char)(is_float ? 'f' : "ui"[strchr("di", specifier->letter) != NULL]), size, &type))
        type = SCALAR_U8;
    Number number = scalar_load(type, (const uint8_t *)&bits);
    snprintf(format, sizeof format, "%s%%%s%s%c", is_address ? "0x" : "", specifier->flags,
             is_float ? "" : "ll", is_address ? 'x' : specifier->letter);
    if (is_float)
        text_printf(text, format, real_of(number));
    else
        text_printf(text, format, (unsigned long long)number.bits);
}

static void print_lane(const Machine *machine, const Op *op, uint32_t lane, Text *text) {
    const Argument *argument = op->print.arguments.items;
    const Register *value = op->operands;
    for (const char *c = op->print.text; *c;) {
        Specifier specifier;
        const char *end =
            *c == '%' && value < op->operands + op->operand_count ? read_specifier(c + 1, &specifier) : NULL;
        if (!end) {
            text_char(text, *c);
            c += starts_with(c, "%%") ? 2 : 1;
            continue;
        }
        for (uint64_t index = 0; index < argument->type->scalars; index++) {
            Leaf leaf = type_place(argument->type, index).leaf;
            uint64_t bits = lane_value(machine, *value++, lane);
            text_add(text, index ? ", " : "");
            print_bits(text, &specifier, leaf.scalar == SCALAR_BOOL ? bits != 0 : bits, leaf.size);
        }
        argument++;
        c = end;
    }
    if (!text->size || text->data[text->size - 1] != '\n')
        text_char(text, '\n');
}

void run_printf(Machine *machine, const Op *op) {
    Lanes lanes = active_lanes(machine);
    machine->printed->size = 0;
    EACH_LANE (lane, lanes)
        print_lane(machine, op, lane, machine->printed);
    fwrite(machine->printed->data, 1, machine->printed->size, stderr);
}
