#include "unit.h"
#include "vkrun/formats.h"

typedef struct {
    uint8_t flag;
    float at[3];
    int64_t count;
} Element;

static const Type *array_of_elements(Arena *arena, uint64_t count) {
    Type *members = NEW_ARRAY(arena, Type, 3);
    members[0] = *type_builtin(arena, "uint8");
    members[1] = *type_builtin(arena, "vec3");
    members[2] = *type_builtin(arena, "int64_t");
    members[0].name = "flag";
    members[1].name = "at";
    members[2].name = "count";
    members[1].offset = offsetof(Element, at);
    members[2].offset = offsetof(Element, count);
    return type_list(arena, ROLE_ARRAY, type_compound(arena, ROLE_STRUCT, members, 3), count,
                     sizeof(Element));
}

TEST(any_stretch_of_scalars_lands_where_c_puts_it) {
    enum { COUNT = 12, EACH_SCALARS = 5, SCALARS = COUNT * EACH_SCALARS };
    const Type *type = array_of_elements(arena, COUNT);
    Number values[SCALARS];
    for (int index = 0; index < SCALARS; index++)
        values[index] = number_integer(index + 1);
    for (uint64_t first = 0; first < SCALARS; first++)
        for (uint64_t end = first; end <= SCALARS; end++) {
            Element elements[COUNT] = {0};
            CHECK(values_put(type, (uint8_t *)elements, first, end - first, values + first) == end - first);
            for (uint64_t index = 0; index < SCALARS; index++) {
                const Element *element = &elements[index / EACH_SCALARS];
                double got[] = {element->flag, element->at[0], element->at[1], element->at[2],
                                (double)element->count};
                CHECK(got[index % EACH_SCALARS] == (index >= first && index < end ? (double)index + 1 : 0));
            }
        }
}

TEST(the_first_misfit_is_found_whatever_the_order_of_the_walk) {
    Number values[50] = {0};
    Element elements[10];
    values[45] = number_integer(256);
    values[14] = number_real(0.5);
    CHECK(values_put(array_of_elements(arena, 10), (uint8_t *)elements, 0, 50, values) == 14);
}

TEST(paths_and_names) {
    Text *path = text_new(arena);
    type_path(path, array_of_elements(arena, 20), 17 * 5 + 2);
    CHECK(same_string(text_string(path), "[17].at.y"));
    CHECK(same_string(type_text(arena, type_builtin(arena, "f64mat2x3")), "dmat2x3"));
    CHECK(type_builtin(arena, "u16vec3")->size == 6);
    CHECK(!type_builtin(arena, "imat2") && !type_builtin(arena, "vec5") && !type_builtin(arena, "float32_"));
}

static uint32_t packed(Arena *arena, const char *format, double red, double green, double blue) {
    uint32_t texel = 0;
    const Type *type = texel_type(arena, texel_format_named(json_string_of(arena, format, NOWHERE)));
    return values_put(type, (uint8_t *)&texel, 0, 3,
                      (Number[]){number_real(red), number_real(green), number_real(blue)}) == 3
               ? texel
               : 0xBAD;
}

TEST(packed_texels_follow_the_vulkan_specification) {
    CHECK(packed(arena, "R5G6B5_UNORM_PACK16", 31, 0, 1) == 0xF801);
    CHECK(packed(arena, "R5G6B5_UNORM_PACK16", 32, 0, 0) == 0xBAD);
    CHECK(packed(arena, "B8G8R8A8_UNORM", 1, 2, 3) == 0x010203);
    CHECK(packed(arena, "A2B10G10R10_SINT_PACK32", -1, 0, 1) == (0x3FF | 1U << 20));
    CHECK(packed(arena, "r11f_g11f_b10f", 1, 2, 0.5) == (15U << 6 | 16U << 17 | 14U << 27));
    CHECK(packed(arena, "r11f_g11f_b10f", -1, 0, 0) == 0xBAD);
    CHECK(packed(arena, "E5B9G9R9_UFLOAT_PACK32", 1, 0.5, 0) == (16U << 27 | 256 | 128U << 9));
}
