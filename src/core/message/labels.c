/* Checks the labels of FFI data, for the grammar. */
#include "core/message/grammar.h"

/* 0 for a type that the format does not have. */
static uint64_t scalar_size(const wire_token *label)
{
    static const struct {
        const char *name;
        uint64_t size;
    } types[] = {{"bool", 1},    {"int8_t", 1},        {"int16_t", 2},        {"int32_t", 4},  {"int64_t", 8},
                 {"uint8_t", 1}, {"uint16_t", 2},      {"uint32_t", 4},       {"uint64_t", 8}, {"float", 4},
                 {"double", 8},  {"complex float", 8}, {"complex double", 16}};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (strlen(types[i].name) == label->count && memcmp(types[i].name, label->bytes, label->count) == 0)
            return types[i].size;
    return 0;
}

/* Reads digits from `*at` on, and stops once the number is past any size. */
static uint64_t read_decimal(const wire_token *label, uint32_t *at)
{
    uint64_t number = 0;
    while (*at < label->count && number <= INT32_MAX && label->bytes[*at] >= '0' && label->bytes[*at] <= '9')
        number = 10 * number + label->bytes[(*at)++] - '0';
    return number;
}

const char *labels_check_scalar(const wire_token *labels, uint32_t count)
{
    (void)count;
    return labels[1].count > 0 && labels[1].count == scalar_size(&labels[0])
               ? NULL
               : "an FFI scalar of the wrong type or size";
}

/* The labels are an array's bytes, and its dimensions but the first. */
static const char *check_rows(uint64_t row_size, const wire_token *labels, uint32_t count)
{
    if (row_size == 0) return "an FFI array of no known type";
    for (uint32_t i = 1; i < count; i++) {
        uint32_t end = 0;
        uint64_t dimension = read_decimal(&labels[i], &end);
        if (end < labels[i].count || dimension == 0 || dimension > INT32_MAX / row_size)
            return "an FFI array of the wrong shape";
        row_size *= dimension;
    }
    return labels[0].count % row_size == 0 ? NULL : "an FFI array of the wrong size";
}

const char *labels_check_array(const wire_token *labels, uint32_t count)
{
    return check_rows(scalar_size(&labels[0]), labels + 1, count - 1);
}

/* A layout's second word is its size. One without a size matches no registered type, so the policy refuses it. */
static uint64_t struct_size(const wire_token *layout, uint64_t otherwise)
{
    const uint8_t *space = memchr(layout->bytes, ' ', layout->count);
    uint32_t start = space ? (uint32_t)(space + 1 - layout->bytes) : layout->count, end = start;
    uint64_t size = read_decimal(layout, &end);
    return end == start ? otherwise : size;
}

const char *labels_check_struct(const wire_token *labels, uint32_t count)
{
    (void)count;
    return struct_size(&labels[1], labels[2].count) == labels[2].count ? NULL : "an FFI struct of the wrong size";
}

const char *labels_check_structs(const wire_token *labels, uint32_t count)
{
    return check_rows(struct_size(&labels[1], 1), labels + 2, count - 2);
}
