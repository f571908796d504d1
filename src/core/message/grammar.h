/* The grammar of the graph bytes, as one table of tags and one of places. The decoder and the graph's reader both go by
 * them, so that what one calls corrupt, the other does. */
#ifndef HOLDALL_CORE_MESSAGE_GRAMMAR_H
#define HOLDALL_CORE_MESSAGE_GRAMMAR_H

#include <stdbool.h>

#include "core/message/wire_reader.h"

/* What a token stands for. */
typedef enum wire_type {
    TYPE_TABLE,
    TYPE_FUNCTION,
    TYPE_STRING,
    TYPE_TENSOR,
    TYPE_STORAGE,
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
    PLACE_CLASS_NAME
} wire_place;

typedef enum wire_argument {
    ARGUMENT_NONE,   /* it is 0 */
    ARGUMENT_NUMBER, /* of an object, a cell, a view, a shape or an overlay, which the reader counts */
    ARGUMENT_ITEMS,  /* so many items come first, then pairs */
    ARGUMENT_KEYS    /* so many keys come first, then their values */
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

extern const tag_rule grammar_tags[UINT8_MAX + 1];
extern const place_rule grammar_places[];

static inline bool grammar_fits(wire_place place, wire_type type)
{
    return grammar_places[place].types >> type & 1;
}

static inline bool grammar_is_leaf(wire_tag tag)
{
    return grammar_tags[tag].items[0] == PLACE_LABEL;
}

/* Whether a mark or a form is one of the format's, with such an argument. */
static inline bool grammar_knows(wire_kind kind, const wire_token *token)
{
    const tag_rule *rule = &grammar_tags[token->tag];
    return rule->name && (kind == WIRE_FORM) == (token->tag >= WIRE_FIRST_FORM) &&
           (rule->argument != ARGUMENT_NONE || token->argument == 0);
}

/* Null if a form has as many items as its tag and its argument say. */
static inline const char *grammar_size_fault(const wire_token *form)
{
    const tag_rule *rule = &grammar_tags[form->tag];
    uint64_t count = form->count, first = rule->argument == ARGUMENT_ITEMS ? form->argument : 0;
    bool fits = count >= rule->least && count <= rule->most;
    if (rule->argument == ARGUMENT_KEYS) fits &= count == 2 * (uint64_t)form->argument;
    if (rule->items[0] == PLACE_KEY || rule->items[0] == PLACE_NAME) fits &= first <= count && (count - first) % 2 == 0;
    return fits ? NULL : rule->wrong_size ? rule->wrong_size : "a form of the wrong size";
}

/* Only such a table may be given a metatable, or input could set that of one which the receiver owns. */
static inline bool grammar_is_new_table(wire_kind kind, const wire_token *token)
{
    return kind == WIRE_ARRAY || kind == WIRE_MAP || (kind == WIRE_FORM && token->tag <= WIRE_RECORD);
}

/* Reads the labels of a leaf of the right size, and returns what is wrong with them, or null. */
const char *grammar_read_labels(wire_reader *reader, const wire_token *leaf, wire_token labels[WIRE_MAX_LABELS]);

#endif
