/* The grammar of the graph bytes, as one table of tags and one of places. The decoder and the graph's reader both go by
 * them, so that what one calls corrupt, the other does. */
#pragma once

#include <stdbool.h>

#include "core/message/wire_reader.h"

/* What a token stands for. */
typedef enum wire_type {
    TYPE_TABLE,
    TYPE_FUNCTION,
    TYPE_STRING,
    TYPE_TENSOR,
    TYPE_STORAGE,
    TYPE_COROUTINE, /* or the function that coroutine.wrap made of one */
    TYPE_FRAME,
    TYPE_CDATA,
    TYPE_BUILT, /* by the receiver's hooks; like the next, it may turn out to be of any type */
    TYPE_NAME,
    TYPE_BLOCKER,
    /* Parts of functions, which users never see. */
    TYPE_PROTOTYPE,
    TYPE_GLOBALS,
    /* The rest are no objects. */
    TYPE_NIL,
    TYPE_NAN,
    TYPE_SCALAR,
    TYPE_REFERENCE, /* has the type of its object */
    TYPE_CELL,
    TYPE_GLOBAL_MARK
} wire_type;

/* What a value is to that which holds it. */
typedef enum wire_place {
    PLACE_NONE,
    PLACE_LABEL,
    PLACE_ITEM,
    PLACE_KEY,
    PLACE_FIELD,
    PLACE_NAME,
    PLACE_NEW_TABLE,
    PLACE_METATABLE,
    PLACE_PROTOTYPE,
    PLACE_ENVIRONMENT,
    PLACE_UPVALUE,
    PLACE_GLOBAL,
    PLACE_CLASS,
    PLACE_CLASS_NAME,
    PLACE_DEFINITION,
    PLACE_THREAD_GLOBALS,
    PLACE_FRAME,
    PLACE_FRAME_LABEL,
    PLACE_RUNNING
} wire_place;

typedef enum wire_argument {
    ARGUMENT_NONE,   /* it is 0 */
    ARGUMENT_NUMBER, /* of an object, a cell, a view, a shape, an overlay or an instruction */
    ARGUMENT_ITEMS,  /* so many items come first, then pairs */
    ARGUMENT_KEYS    /* so many keys come first, then their values, then items */
} wire_argument;

typedef struct tag_rule {
    const char *name; /* null for a tag that is not in use */
    wire_type type;
    wire_argument argument;
    uint32_t least, most;            /* items of a form */
    wire_place items[3];             /* of the first, the second and the rest; or of keys and values; or of all */
    bool is_data;                    /* if not, only trusted input may have it */
    const char *danger, *wrong_size; /* what errors call it, if more than its name */
    const char *(*check_labels)(const wire_token *labels, uint32_t count); /* returns a fault, or null */
} tag_rule;

typedef struct place_rule {
    uint32_t types; /* a bit for each that may stand here */
    const char *fault;
} place_rule;

const char *labels_check_scalar(const wire_token *labels, uint32_t count);
const char *labels_check_array(const wire_token *labels, uint32_t count);
const char *labels_check_struct(const wire_token *labels, uint32_t count);
const char *labels_check_structs(const wire_token *labels, uint32_t count);

/* The tables stand here so that the compiler folds the checks of a tag that it knows. */
#define ITEMS(fewest, limit, ...) .least = (fewest), .most = (limit), .items = {__VA_ARGS__}
#define LABELS(fewest, limit) ITEMS(fewest, limit, PLACE_LABEL)

// clang-format off
static const tag_rule grammar_tags[WIRE_TAG_LIMIT] = {
    [WIRE_REFERENCE] = {"reference", TYPE_REFERENCE, ARGUMENT_NUMBER, .is_data = true},
    [WIRE_CELL] = {"cell", TYPE_CELL, .argument = ARGUMENT_NUMBER},
    [WIRE_TENSOR] = {"tensor", TYPE_TENSOR, ARGUMENT_NUMBER, .is_data = true},
    [WIRE_STORAGE] = {"storage", TYPE_STORAGE, ARGUMENT_NUMBER, .is_data = true},
    [WIRE_TORCH_TENSOR] = {"torch tensor", TYPE_TENSOR, ARGUMENT_NUMBER, .is_data = true},
    [WIRE_TORCH_STORAGE] = {"torch storage", TYPE_STORAGE, ARGUMENT_NUMBER, .is_data = true},
    [WIRE_ASSIGNED_GLOBAL] = {"assigned global", .type = TYPE_GLOBAL_MARK},
    [WIRE_RECEIVERS_GLOBAL] = {"receiver's global", .type = TYPE_GLOBAL_MARK},
    [WIRE_NULL] = {"null", TYPE_SCALAR, .is_data = true},
    [WIRE_CHANNEL] = {"channel", TYPE_SCALAR, ARGUMENT_NUMBER, .is_data = true},

    [WIRE_TABLE] = {"table", TYPE_TABLE, ARGUMENT_ITEMS, ITEMS(0, UINT32_MAX, PLACE_KEY, PLACE_FIELD),
                    .is_data = true, .wrong_size = "a table of the wrong size"},
    [WIRE_SHAPE] = {"shape", TYPE_TABLE, ARGUMENT_KEYS, ITEMS(2, WIRE_MAX_ITEMS, PLACE_NAME, PLACE_FIELD),
                    .is_data = true, .wrong_size = "a shape of the wrong size"},
    [WIRE_RECORD] = {"record", TYPE_TABLE, ARGUMENT_NUMBER, ITEMS(0, UINT32_MAX, PLACE_FIELD), .is_data = true},
    [WIRE_METATABLE] = {"metatable", TYPE_TABLE, ITEMS(2, 2, PLACE_NEW_TABLE, PLACE_METATABLE),
                        .is_data = true, .wrong_size = "a metatable form of the wrong size"},
    [WIRE_FUNCTION] = {"function", TYPE_FUNCTION,
                       ITEMS(2, 2 + WIRE_MAX_UPVALUES, PLACE_PROTOTYPE, PLACE_ENVIRONMENT, PLACE_UPVALUE),
                       .danger = "a function", .wrong_size = "a function of the wrong size"},
    [WIRE_GLOBALS] = {"globals", TYPE_GLOBALS, ARGUMENT_NUMBER, ITEMS(0, UINT32_MAX, PLACE_NAME, PLACE_GLOBAL),
                      .wrong_size = "a wrong list of globals"},
    [WIRE_COROUTINE] = {"coroutine", TYPE_COROUTINE, ITEMS(1, UINT32_MAX, PLACE_THREAD_GLOBALS, PLACE_FRAME, PLACE_FRAME),
                        .danger = "a coroutine"},
    [WIRE_IDLE_COROUTINE] = {"idle coroutine", TYPE_COROUTINE, ITEMS(1, 2, PLACE_THREAD_GLOBALS, PLACE_ITEM),
                            .danger = "a coroutine"},
    [WIRE_WRAPPED_COROUTINE] = {"wrapped coroutine", TYPE_COROUTINE, ITEMS(1, 1, PLACE_ITEM), .danger = "a coroutine"},
    [WIRE_FRAME] = {"frame", TYPE_FRAME, ARGUMENT_NUMBER,
                    ITEMS(2, UINT32_MAX, PLACE_FRAME_LABEL, PLACE_RUNNING, PLACE_ITEM)},
    [WIRE_PROTECTED_CALL] = {"protected call", TYPE_FRAME, ITEMS(0, 1, PLACE_ITEM)},

    [WIRE_PROTOTYPE] = {"prototype", TYPE_PROTOTYPE, LABELS(2, 2), .wrong_size = "a function without a prototype"},
    [WIRE_REGISTERED] = {"registered", TYPE_NAME, LABELS(1, 1), .is_data = true},
    [WIRE_MODULE] = {"module", TYPE_NAME, LABELS(1, WIRE_MAX_LABELS), .danger = "a module's name"},
    [WIRE_FFI_SCALAR] = {"FFI scalar", TYPE_CDATA, LABELS(2, 2), .is_data = true, .check_labels = labels_check_scalar},
    [WIRE_FFI_ARRAY] = {"FFI array", TYPE_CDATA, LABELS(2, WIRE_MAX_LABELS),
                        .danger = "an FFI array, which has no bounds checks,", .check_labels = labels_check_array},
    [WIRE_FFI_STRUCT] = {"FFI struct", TYPE_CDATA, LABELS(3, 3), .is_data = true, .check_labels = labels_check_struct},
    [WIRE_TORCH_CLASS] = {"torch class", TYPE_NAME, LABELS(2, 3), .is_data = true},
    [WIRE_BLOCKER] = {"blocker", TYPE_BLOCKER, LABELS(2, 2)},
    [WIRE_EXPORT] = {"export", TYPE_NAME, LABELS(3, WIRE_MAX_LABELS), .danger = "a module's name"},
    [WIRE_MARKER] = {"marker", TYPE_NAME, LABELS(1, WIRE_MAX_LABELS), .is_data = true},
    [WIRE_LOCAL] = {"local", TYPE_NAME, LABELS(1, WIRE_MAX_LABELS), .danger = "a module's local"},
    [WIRE_REGISTERED_PART] = {"registered part", TYPE_NAME, LABELS(2, 2), .is_data = true},
    [WIRE_FFI_STRUCTS] = {"FFI structs", TYPE_CDATA, LABELS(3, WIRE_MAX_LABELS),
                          .danger = "an FFI array, which has no bounds checks,", .check_labels = labels_check_structs},
    [WIRE_RECORDS] = {"records", TYPE_NAME, LABELS(4, 4), .danger = "the path of a file of records"},

    [WIRE_RESTORED] = {"restored", TYPE_BUILT, ITEMS(2, 2, PLACE_CLASS_NAME, PLACE_ITEM), .is_data = true},
    [WIRE_FILLED] = {"filled", TYPE_BUILT, ITEMS(2, 2, PLACE_CLASS_NAME, PLACE_ITEM), .is_data = true},
    [WIRE_TORCH_OBJECT] = {"torch object", TYPE_BUILT, ITEMS(2, 2, PLACE_CLASS, PLACE_ITEM), .is_data = true},
    [WIRE_TORCH_DEFINITION] = {"torch definition", TYPE_BUILT, ITEMS(2, 2, PLACE_CLASS_NAME, PLACE_DEFINITION),
                               .danger = "a Torch7 class that a script defined"},
    [WIRE_KNOWN_TABLE] = {"known table", TYPE_BUILT, ITEMS(2, 2, PLACE_CLASS_NAME, PLACE_DEFINITION),
                          .danger = "a table with private fields"},
    [WIRE_GMATCH] = {"gmatch", TYPE_BUILT, ITEMS(2, 2, PLACE_CLASS_NAME, PLACE_DEFINITION), .danger = "a function"},
};
// clang-format on

#define ONLY(type) (1U << TYPE_##type)
#define ANY_TABLE (ONLY(TABLE) | ONLY(BUILT) | ONLY(NAME))
#define ANY_KEY                                                                                                        \
    (ANY_TABLE | ONLY(FUNCTION) | ONLY(STRING) | ONLY(TENSOR) | ONLY(STORAGE) | ONLY(CDATA) | ONLY(SCALAR) |           \
     ONLY(COROUTINE))
#define ANY_VALUE (ANY_KEY | ONLY(NAN))

static const place_rule grammar_places[] = {
    [PLACE_ITEM] = {ANY_VALUE | ONLY(NIL), "an item that is no value"},
    [PLACE_KEY] = {ANY_KEY, "a key that is nil or NaN"},
    [PLACE_FIELD] = {ANY_VALUE, "a key without a value"},
    [PLACE_NAME] = {ONLY(STRING), "a name that is no string"},
    [PLACE_NEW_TABLE] = {ONLY(TABLE), "a metatable for something that is no new table"},
    [PLACE_METATABLE] = {ANY_TABLE, "a metatable that is no table"},
    [PLACE_PROTOTYPE] = {ONLY(PROTOTYPE), "a function without a prototype"},
    [PLACE_ENVIRONMENT] = {ANY_TABLE | ONLY(NIL) | ONLY(GLOBALS), "an environment that is no table"},
    [PLACE_UPVALUE] = {ANY_VALUE | ONLY(NIL) | ONLY(CELL), "an upvalue that is no value"},
    [PLACE_GLOBAL] = {ANY_VALUE | ONLY(GLOBAL_MARK), "a global without a value"},
    [PLACE_CLASS] = {ANY_TABLE, "a class that is no table"},
    [PLACE_CLASS_NAME] = {ONLY(STRING), "a class that is not a name"},
    [PLACE_DEFINITION] = {ANY_TABLE, "a definition that is no table"},
    [PLACE_THREAD_GLOBALS] = {ANY_TABLE | ONLY(NIL), "an environment that is no table"},
    [PLACE_FRAME] = {ONLY(FRAME), "a coroutine's item that is no frame"},
    [PLACE_RUNNING] = {ONLY(FUNCTION), "a frame without a function of its own"},
};

static ALWAYS_INLINE bool grammar_fits(wire_place place, wire_type type)
{
    return grammar_places[place].types >> type & 1;
}

static ALWAYS_INLINE bool grammar_is_leaf(wire_tag tag)
{
    return grammar_tags[tag].items[0] == PLACE_LABEL;
}

/* Whether a mark or a form is one of the format's, with such an argument. */
static ALWAYS_INLINE bool grammar_knows(wire_kind kind, const wire_token *token)
{
    if ((int)token->tag >= WIRE_TAG_LIMIT) return false;
    const tag_rule *rule = &grammar_tags[token->tag];
    return rule->name && (kind == WIRE_FORM) == (token->tag >= WIRE_FIRST_FORM) &&
           (rule->argument != ARGUMENT_NONE || token->argument == 0);
}

/* Null if a form has as many items as its tag and its argument say. */
static ALWAYS_INLINE const char *grammar_size_fault(const wire_token *form)
{
    const tag_rule *rule = &grammar_tags[form->tag];
    uint64_t count = form->count, first = rule->argument == ARGUMENT_ITEMS ? form->argument : 0;
    bool fits = count >= rule->least && count <= rule->most;
    if (rule->argument == ARGUMENT_KEYS)
        fits &= form->argument - 1 < WIRE_MAX_SHAPE_KEYS && 2 * (uint64_t)form->argument <= count;
    else if (rule->items[0] == PLACE_KEY || rule->items[0] == PLACE_NAME)
        fits &= first <= count && (count - first) % 2 == 0;
    return fits ? NULL : rule->wrong_size ? rule->wrong_size : "a form of the wrong size";
}

/* Only such a table may be given a metatable, or input could set that of one which the receiver owns. */
static ALWAYS_INLINE bool grammar_is_new_table(wire_kind kind, const wire_token *token)
{
    return kind == WIRE_ARRAY || kind == WIRE_MAP || (kind == WIRE_FORM && token->tag <= WIRE_RECORD);
}

/* Reads the labels of a leaf of the right size, and returns what is wrong with them, or null. */
static ALWAYS_INLINE const char *grammar_read_labels(wire_reader *reader, const wire_token *leaf,
                                                     wire_token labels[WIRE_MAX_LABELS])
{
    for (uint32_t i = 0; i < leaf->count; i++)
        if (wire_read(reader, &labels[i]) != WIRE_BINARY) return "a label of the wrong type";
    const tag_rule *rule = &grammar_tags[leaf->tag];
    return rule->check_labels ? rule->check_labels(labels, leaf->count) : NULL;
}
