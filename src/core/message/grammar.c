#include "core/message/grammar.h"

/* FFI data */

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

static const char *check_scalar(const wire_token *labels, uint32_t count)
{
    (void)count;
    return labels[1].count > 0 && labels[1].count == scalar_size(&labels[0])
               ? NULL
               : "an FFI scalar of the wrong type or size";
}

static const char *check_array(const wire_token *labels, uint32_t count)
{
    uint64_t row_size = scalar_size(&labels[0]);
    if (row_size == 0) return "an FFI array of no known type";
    for (uint32_t i = 2; i < count; i++) {
        uint32_t end = 0;
        uint64_t dimension = read_decimal(&labels[i], &end);
        if (end < labels[i].count || dimension == 0 || dimension > INT32_MAX / row_size)
            return "an FFI array of the wrong shape";
        row_size *= dimension;
    }
    return labels[1].count % row_size == 0 ? NULL : "an FFI array of the wrong size";
}

/* A layout's second word is its size. One without is no receiver's. */
static const char *check_struct(const wire_token *labels, uint32_t count)
{
    (void)count;
    const uint8_t *space = memchr(labels[1].bytes, ' ', labels[1].count);
    uint32_t start = space ? (uint32_t)(space + 1 - labels[1].bytes) : labels[1].count, end = start;
    return read_decimal(&labels[1], &end) == labels[2].count || end == start ? NULL : "an FFI struct of the wrong size";
}

const char *grammar_read_labels(wire_reader *reader, const wire_token *leaf, wire_token labels[WIRE_MAX_LABELS])
{
    for (uint32_t i = 0; i < leaf->count; i++)
        if (wire_read(reader, &labels[i]) != WIRE_BINARY) return grammar_places[PLACE_LABEL].fault;
    const tag_rule *rule = &grammar_tags[leaf->tag];
    return rule->check_labels ? rule->check_labels(labels, leaf->count) : NULL;
}

/* The grammar */

#define ITEMS(fewest, limit, ...) .least = (fewest), .most = (limit), .items = {__VA_ARGS__}
#define LABELS(fewest, limit) ITEMS(fewest, limit, PLACE_LABEL)

// clang-format off
const tag_rule grammar_tags[UINT8_MAX + 1] = {
    [WIRE_REFERENCE] = {"reference", TYPE_REFERENCE, ARGUMENT_NUMBER, .is_data = true},
    [WIRE_CELL] = {"cell", TYPE_CELL, .argument = ARGUMENT_NUMBER},
    [WIRE_TENSOR] = {"tensor", TYPE_TENSOR, ARGUMENT_NUMBER, .is_data = true},
    [WIRE_STORAGE] = {"storage", TYPE_STORAGE, ARGUMENT_NUMBER, .is_data = true},
    [WIRE_TORCH_TENSOR] = {"torch tensor", TYPE_TENSOR, ARGUMENT_NUMBER, .is_data = true},
    [WIRE_TORCH_STORAGE] = {"torch storage", TYPE_STORAGE, ARGUMENT_NUMBER, .is_data = true},
    [WIRE_ASSIGNED_GLOBAL] = {"assigned global", .type = TYPE_GLOBAL_MARK},
    [WIRE_RECEIVERS_GLOBAL] = {"receiver's global", .type = TYPE_GLOBAL_MARK},

    [WIRE_TABLE] = {"table", TYPE_TABLE, ARGUMENT_ITEMS, ITEMS(0, UINT32_MAX, PLACE_KEY, PLACE_FIELD),
                    .is_data = true, .wrong_size = "a table of the wrong size"},
    [WIRE_SHAPE] = {"shape", TYPE_TABLE, ARGUMENT_KEYS, ITEMS(2, 2 * WIRE_MAX_SHAPE_KEYS, PLACE_NAME, PLACE_FIELD),
                    .is_data = true, .wrong_size = "a shape of the wrong size"},
    [WIRE_RECORD] = {"record", TYPE_TABLE, ARGUMENT_NUMBER, ITEMS(0, UINT32_MAX, PLACE_FIELD), .is_data = true},
    [WIRE_METATABLE] = {"metatable", TYPE_TABLE, ITEMS(2, 2, PLACE_NEW_TABLE, PLACE_METATABLE),
                        .is_data = true, .wrong_size = "a metatable form of the wrong size"},
    [WIRE_FUNCTION] = {"function", TYPE_FUNCTION,
                       ITEMS(2, 2 + WIRE_MAX_UPVALUES, PLACE_PROTOTYPE, PLACE_ENVIRONMENT, PLACE_UPVALUE),
                       .danger = "a function", .wrong_size = "a function of the wrong size"},
    [WIRE_GLOBALS] = {"globals", TYPE_GLOBALS, ARGUMENT_NUMBER, ITEMS(0, UINT32_MAX, PLACE_NAME, PLACE_GLOBAL),
                      .wrong_size = "a wrong list of globals"},

    [WIRE_PROTOTYPE] = {"prototype", TYPE_PROTOTYPE, LABELS(2, 2), .wrong_size = "a function without a prototype"},
    [WIRE_REGISTERED] = {"registered", TYPE_NAME, LABELS(1, 1), .is_data = true},
    [WIRE_MODULE] = {"module", TYPE_NAME, LABELS(1, WIRE_MAX_LABELS), .danger = "a module's name"},
    [WIRE_FFI_SCALAR] = {"FFI scalar", TYPE_CDATA, LABELS(2, 2), .is_data = true, .check_labels = check_scalar},
    [WIRE_FFI_ARRAY] = {"FFI array", TYPE_CDATA, LABELS(2, WIRE_MAX_LABELS),
                        .danger = "an FFI array, which has no bounds checks,", .check_labels = check_array},
    [WIRE_FFI_STRUCT] = {"FFI struct", TYPE_CDATA, LABELS(3, 3), .is_data = true, .check_labels = check_struct},
    [WIRE_TORCH_CLASS] = {"torch class", TYPE_NAME, LABELS(2, 3), .danger = "a Torch7 class"},
    [WIRE_BLOCKER] = {"blocker", TYPE_BLOCKER, LABELS(2, 2)},

    [WIRE_RESTORED] = {"restored", TYPE_BUILT, ITEMS(2, 2, PLACE_CLASS_NAME, PLACE_ITEM), .is_data = true},
    [WIRE_FILLED] = {"filled", TYPE_BUILT, ITEMS(2, 2, PLACE_CLASS_NAME, PLACE_ITEM), .is_data = true},
    [WIRE_TORCH_OBJECT] = {"torch object", TYPE_BUILT, ITEMS(2, 2, PLACE_CLASS, PLACE_ITEM),
                           .danger = "an object of a Torch7 class"},
    [WIRE_TORCH_DEFINITION] = {"torch definition", TYPE_BUILT, ITEMS(2, 2, PLACE_CLASS_NAME, PLACE_ITEM),
                               .danger = "an object of a Torch7 class"},
};
// clang-format on

#define ONLY(type) (1U << TYPE_##type)
#define TABLES (ONLY(TABLE) | ONLY(BUILT) | ONLY(NAME))
#define KEYS (TABLES | ONLY(FUNCTION) | ONLY(STRING) | ONLY(TENSOR) | ONLY(STORAGE) | ONLY(CDATA) | ONLY(SCALAR))
#define VALUES (KEYS | ONLY(NAN))

const place_rule grammar_places[] = {
    [PLACE_LABEL] = {0, "a label of the wrong type"},
    [PLACE_ITEM] = {VALUES | ONLY(NIL), "an item that is no value"},
    [PLACE_KEY] = {KEYS, "a key that is nil or NaN"},
    [PLACE_FIELD] = {VALUES, "a key without a value"},
    [PLACE_NAME] = {ONLY(STRING), "a name that is no string"},
    [PLACE_NEW_TABLE] = {ONLY(TABLE), "a metatable for something that is no new table"},
    [PLACE_METATABLE] = {TABLES, "a metatable that is no table"},
    [PLACE_PROTOTYPE] = {ONLY(PROTOTYPE), "a function without a prototype"},
    [PLACE_ENVIRONMENT] = {TABLES | ONLY(NIL) | ONLY(GLOBALS), "an environment that is no table"},
    [PLACE_UPVALUE] = {VALUES | ONLY(NIL) | ONLY(CELL), "an upvalue that is no value"},
    [PLACE_GLOBAL] = {VALUES | ONLY(GLOBAL_MARK), "a global without a value"},
    [PLACE_CLASS] = {TABLES, "a class that is no table"},
    [PLACE_CLASS_NAME] = {ONLY(STRING), "a class that is not a name"},
};
