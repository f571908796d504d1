/* The inside of the decoder: one loop that reads graph bytes and builds their values. tables.c has the loop and
 * tables, functions.c has closures, and policy.c all else that needs Lua.
 *
 * On the tuned path the collector is held back while only tables and closures are built: all of it is live, so marking
 * it would be wasted, and nothing needs an anchor. A call to Lua anchors what there is, and ends that.
 * Everything here runs in a protected call, and may raise. */
#pragma once

#include "core/message/grammar.h"
#include "lua/decode/decode.h"
#include "lua/state/codec_state.h"
#include "lua/vm/collisions.h"
#include "lua/vm/heap.h"

/* The stack of the protected call. */
enum decoder_slot {
    DECODER_SESSION = 1 /* a table for holdall.codec.policy, made when first needed */
};

/* What stands among the objects where there is no value to refer to. */
typedef enum decoder_note {
    NOTE_UNBORN,    /* an object that its hook has yet to make */
    NOTE_MADE,      /* a string that the policy made, with its index in `made` */
    NOTE_PROTOTYPE, /* with its index among the prototypes */
    NOTE_GLOBALS    /* with its overlay's number */
} decoder_note;

#define DECODER_NOTE(note, argument) WORD(KIND_NOTE, (uint64_t)(argument) << 8 | (note))

/* In place of a value that is not complete: a frame was opened for it. */
#define VALUE_PENDING DECODER_NOTE(NOTE_UNBORN, 1)

/* What an open object waits for, and what its frame's `extra` then holds. */
typedef enum frame_kind {
    FRAME_ROOT,
    FRAME_ITEM,        /* the next index; in the upper half, the pairs that follow the items */
    FRAME_FIELD,       /* the index of the next key among the shapes' keys; in the upper half, the items that follow */
    FRAME_KEY,         /* nothing */
    FRAME_VALUE,       /* the key */
    FRAME_WRAPPED,     /* nothing: it waits for the table that a metatable belongs to */
    FRAME_METATABLE,   /* nothing */
    FRAME_FUNCTION,    /* nothing: its environment, which may be no ordinary value, has yet to be looked at */
    FRAME_ENVIRONMENT, /* nothing */
    FRAME_UPVALUE,     /* the upvalue's slot */
    FRAME_GLOBAL,      /* the global's name */
    FRAME_COROUTINE,   /* nothing: coroutines.c keeps its own account */
    FRAME_CLASS,       /* the object's number */
    FRAME_STATE        /* the object's number */
} frame_kind;

typedef struct frame {
    word target; /* the object that is being filled; for one that a hook restores, its class */
    uint64_t extra;
    uint32_t remaining;
    uint8_t kind;
    uint8_t detail; /* a hooked form's tag; or log2 of a hash part whose keys are watched, else 0 */
} frame;

typedef struct decoder_prototype {
    word maker; /* on the tuned path a closure to copy, else a function that returns one */
    uint32_t upvalue_count;
} decoder_prototype;

enum {
    KNOWN_CDATA = 4,
    MOST_KNOWN_FLOATS = 16
};

/* FFI data that the policy made. What has the same labels, but for its own bytes at the end, is made like it. */
typedef struct known_cdata {
    const uint8_t *labels; /* in the input */
    uint32_t labels_size, size, type;
    uint8_t tag, float_count;
    uint16_t float_ends[MOST_KNOWN_FLOATS]; /* the offsets of their highest bytes */
} known_cdata;

/* A cell is known by the first function that has it. The others are listed too, as a frame may yet claim it. */
typedef struct decoder_cell {
    word function;
    int slot;
    uint32_t latest_sharer; /* an index into `cell_sharers`, plus one; there it leads to the sharer before */
} decoder_cell;

typedef struct decoder {
    heap heap;
    codec_state *state;
    const decode_options *options;
    wire_reader reader;
    const uint8_t *origin; /* where offsets in errors count from */
    size_t graph_size;
    uint64_t budget, allowance; /* the bytes that may still be allocated, and that might at the start */
    bool is_anchoring;
    bool makes_integers;                    /* which the heap has beside doubles */
    unsigned pauses;                        /* of the collector, after the first */
    size_t anchored_objects, anchored_keys; /* before the latest of those */
    unsigned cdata_count;
    known_cdata cdata[KNOWN_CDATA];
    size_t wrappers; /* frames that add nothing to the depth */
    holdall_tensor *const *tensors;
    size_t tensor_count, tensors_used;
    const message_parts *parts; /* for the channels */
    collision_guard collisions;
    buffer frames;
    buffer objects; /* words, by object number */
    buffer shapes, shape_keys;
    buffer shape_places; /* a vm_place for each key, which is a guess until its shape has had a record */
    buffer prototypes, cells, cell_sharers;
    buffer revivals; /* of the open coroutines */
    buffer overlays; /* words */
    buffer made;     /* words: what the policy has made */
} decoder;

/* Reads the whole graph. */
word decoder_run(decoder *d);

/* The `open` and `read` functions follow their token. They return a value, or else open a frame and return
 * VALUE_PENDING. The `start` and `continue` ones work on the top frame, and return what the then top frame waits for,
 * or VALUE_PENDING. */
word decoder_open_function(decoder *d, const wire_token *form);
word decoder_start_function(decoder *d);
void decoder_join_cell(decoder *d, word function, int slot, word owner, int owners_slot);
word decoder_continue_function(decoder *d, word value);
word decoder_continue_globals(decoder *d, word value);
word decoder_open_coroutine(decoder *d, const wire_token *form);
word decoder_continue_coroutine(decoder *d, word value);
word decoder_open_hooked(decoder *d, const wire_token *form);
word decoder_continue_hooked(decoder *d, word value);
word decoder_read_leaf(decoder *d, const wire_token *form);
word decoder_read_tensor(decoder *d, const wire_token *mark);
word decoder_read_channel(decoder *d, const wire_token *mark);

/* With the value at the top of the stack: raises `missing` for a global that the receiver was to have. Only at the end
 * is it known that no function assigns it.
 */
void decoder_check_overlays(decoder *d);

/* Reads a string, or a reference to one, and keeps it alive. */
word decoder_read_name(decoder *d, wire_place place);

void decoder_read_labels(decoder *d, const wire_token *form, wire_token labels[WIRE_MAX_LABELS]);

void decoder_push_session(decoder *d);

/* Makes it safe to run Lua code, from now on. `current` is anchored too. */
void decoder_prepare_call(decoder *d, word current);

/* Raises `corrupt`; or `incompatible` if it is the receiver's own name or hook that gave a value of the wrong type. */
COLD _Noreturn void decoder_misplaced(const decoder *d, wire_place place, word value);

/* After a call that was prepared while nothing was being anchored, and of which nothing is left open. */
void decoder_pause_again(decoder *d);

COLD _Noreturn void decoder_untrusted(const decoder *d, wire_tag tag);
COLD _Noreturn void decoder_corrupt(const decoder *d, const char *what);
COLD _Noreturn void decoder_over_budget(const decoder *d);
COLD _Noreturn void decoder_too_deep(const decoder *d);
COLD void decoder_grow(decoder *d, buffer *items, size_t item_size);

/* Checks a mark or a form against the grammar. */
static ALWAYS_INLINE void decoder_admit(const decoder *d, wire_kind kind, const wire_token *token, wire_place place)
{
    if (UNLIKELY(!grammar_knows(kind, token) || !grammar_fits(place, grammar_tags[token->tag].type)))
        decoder_corrupt(d, kind == WIRE_FORM ? "a form that cannot stand here" : "a mark that cannot stand here");
    if (UNLIKELY(!d->options->trusted && !grammar_tags[token->tag].is_data)) decoder_untrusted(d, token->tag);
    const char *fault = kind == WIRE_FORM ? grammar_size_fault(token) : NULL;
    if (UNLIKELY(fault)) decoder_corrupt(d, fault);
}

static inline void decoder_charge(decoder *d, uint64_t bytes)
{
    if (UNLIKELY(bytes > d->budget)) decoder_over_budget(d);
    d->budget -= bytes;
}

static inline void *decoder_extend(decoder *d, buffer *items, size_t item_size)
{
    if (UNLIKELY(items->capacity - items->size < item_size)) decoder_grow(d, items, item_size);
    items->size += item_size;
    return items->data + items->size - item_size;
}

static inline word decoder_keep(decoder *d, word value)
{
    if (UNLIKELY(d->is_anchoring) && word_is_object(value)) heap_anchor(&d->heap, &value, 1);
    return value;
}

/* Returns its number. */
static inline size_t decoder_add_object(decoder *d, word object)
{
    *(word *)decoder_extend(d, &d->objects, sizeof object) = decoder_keep(d, object);
    return BUFFER_COUNT(word, &d->objects) - 1;
}

static inline void decoder_add_cell(decoder *d, word function, int slot)
{
    *(decoder_cell *)decoder_extend(d, &d->cells, sizeof(decoder_cell)) = (decoder_cell){function, slot, 0};
}

static inline decoder_cell decoder_cell_at(const decoder *d, uint32_t number)
{
    if (number >= BUFFER_COUNT(decoder_cell, &d->cells)) decoder_corrupt(d, "a reference to no upvalue");
    return BUFFER_ITEMS(decoder_cell, &d->cells)[number];
}

/* Returns false for a token that is no number of the format's. */
static ALWAYS_INLINE bool decoder_number_of(bool makes_integers, wire_kind kind, const wire_token *token, word *number)
{
    if (kind == WIRE_DOUBLE)
        *number = word_from_double(token->number);
    else if (kind == WIRE_INTEGER && WIRE_IS_GRAPH_INTEGER(token->integer))
        *number = word_from_decoded(token->integer, makes_integers);
    else
        return false;
    return true;
}

/* The object, or the note in its place. */
static inline word decoder_object(const decoder *d, uint32_t number)
{
    if (UNLIKELY(number >= BUFFER_COUNT(word, &d->objects))) decoder_corrupt(d, "a reference to no object");
    return BUFFER_ITEMS(word, &d->objects)[number];
}

/* The value that a reference stands for. */
static ALWAYS_INLINE word decoder_referent(const decoder *d, uint32_t number)
{
    word object = decoder_object(d, number);
    if (LIKELY(!word_is(object, KIND_NOTE))) return object;
    if ((uint8_t)object != NOTE_MADE) decoder_corrupt(d, "a reference to what is not yet, or not, a value");
    return BUFFER_ITEMS(word, &d->made)[(uint32_t)(object >> 8)];
}

static inline frame *decoder_top(const decoder *d)
{
    return (frame *)(void *)(d->frames.data + d->frames.size) - 1;
}

/* Checks that one more level may open; the root's frame stands for it in the count. */
static inline void decoder_check_depth(const decoder *d)
{
    if (UNLIKELY(BUFFER_COUNT(frame, &d->frames) - d->wrappers > d->options->max_depth)) decoder_too_deep(d);
}

static inline word decoder_open(decoder *d, frame_kind kind, word target, uint32_t remaining, uint64_t extra)
{
    frame *opened = decoder_extend(d, &d->frames, sizeof(frame));
    opened->target = target;
    opened->extra = extra;
    opened->remaining = remaining;
    opened->kind = (uint8_t)kind;
    return VALUE_PENDING;
}

/* Returns the frame's target. */
static inline word decoder_close(decoder *d)
{
    word target = decoder_top(d)->target;
    d->frames.size -= sizeof(frame);
    return target;
}
