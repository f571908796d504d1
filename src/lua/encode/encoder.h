/* The inside of the encoder: one depth-first walk that writes graph bytes. tables.c has the loop and tables, shapes.c
 * their lists of keys, plain.c the loop's inner part for the tuned path, functions.c has closures, and policy.c all
 * that needs a decision from Lua.
 *
 * A table is read at one go, and what cannot be written at once waits on the work stack. So the walk holds no place in
 * any table, and a hook may change whatever it likes. Everything here runs in a protected call, and may raise. */
#pragma once

#include "core/collections/address_map.h"
#include "core/message/grammar.h"
#include "core/message/wire_writer.h"
#include "lua/encode/encode.h"
#include "lua/encode/names.h"
#include "lua/encode/scalars.h"
#include "lua/state/codec_state.h"
#include "lua/vm/heap.h"

/* The stack of the protected call. */
enum encoder_slot {
    ENCODER_SETTINGS = 1,
    ENCODER_ROOT_NAMES,
    ENCODER_SESSION, /* a table for holdall.codec.policy, made when first needed */
    ENCODER_FIRST_VALUE
};

/* A note on the work stack. */
typedef enum encoder_note {
    NOTE_PLACE,   /* the value below it has this wire_place */
    NOTE_UPVALUE, /* write this upvalue of the function below it */
    NOTE_MARK,    /* write this mark */
    NOTE_CLASS,   /* write a reference to this object */
    NOTE_HOOKED_END,
    NOTE_COROUTINE, /* write a piece of one */
    NOTE_JOB_END    /* write what the policy has yet to say of a job's globals */
} encoder_note;

#define ENCODER_NOTE(note, argument) WORD(KIND_NOTE, (uint64_t)(argument) << 8 | (note))

enum {
    SMALL_TABLE = 32, /* the most items, and the most nodes */
    KNOWN_CTYPES = 8,
    KNOWN_KEYS = 1024,
    MOST_UNUSED_SHAPES = 64
};

/* A table's hash part as it lies on the work stack, where the last pair is written first. */
typedef struct pair_list {
    word_pair *pairs;
    size_t count;
    uint32_t value_kinds; /* a bit for each word_kind among the values */
} pair_list;

typedef struct shape {
    uint32_t first_key; /* among the shapes' keys, which also lie last first */
    uint32_t key_count;
} shape;

typedef struct opened_record {
    uint32_t words, shape;
} opened_record;

/* An FFI type whose values are written alike, but for their own bytes at the end. */
typedef struct known_ctype {
    uint32_t id, size;
    uint32_t head_at, head_size; /* in the output */
} known_ctype;

/* What starts at zero in each walk. */
typedef struct encoder_progress {
    size_t anchored_work, anchored_objects, anchored_keys; /* in bytes */
    uint32_t cell_count;
    uint32_t open_hooked;  /* objects whose hooks' state is being written */
    uint32_t open_acyclic; /* those of them that no cycle may pass through */
    uint32_t last_acyclic; /* the number of the latest of those */
    bool may_hold_cycle, has_blocker, has_wide_shape, has_side_tables, names_are_current;
    uint32_t known_ctypes;    /* a bit for each */
    uint32_t unused_shapes;   /* how many were defined since one was last used */
    uint32_t latest_template; /* its offset */
    word latest_prototype;    /* the VM's own */
    uint32_t latest_prototype_index;
    word omitted; /* the set of the option `omit` */
} encoder_progress;

typedef struct encoder {
    heap heap;
    codec_state *state;
    const encode_options *options;
    encoder_progress progress;
    buffer output;  /* room for the envelope's header, then the graph */
    buffer work;    /* words: what is still to be written, last first */
    buffer objects; /* words, by object number */
    address_map table_numbers, function_numbers, string_numbers, cdata_numbers, cell_numbers; /* each plus one */
    identity_map numbers;       /* of other objects, and of prototypes */
    identity_map shape_numbers; /* by the hash of their keys; and templates' offsets, by that of their layout */
    buffer shapes, shape_keys, templates;
    buffer prototypes;
    buffer frame_starts; /* of the coroutines' frames on the work stack */
    buffer tensors;      /* holdall_tensor pointers, retained */
    buffer channels;     /* likewise */
    buffer notable;      /* uint32_t: the objects that are no plain table, string or tensor of ours */
    known_ctype ctypes[KNOWN_CTYPES];
    uint32_t recent_keys[KNOWN_KEYS];
} encoder;

/* Writes what the work stack holds. */
void encoder_run(encoder *e);

/* On the tuned path: takes from the work stack for as long as that holds plain data, and the buffers have room. */
void encoder_write_plain_data(encoder *e);

/* Writes the header of a shape or a record, and rearranges the list into the words that must follow, before the items.
 * It has no words, and nothing is done, if the pairs are better written with their keys. */
opened_record encoder_open_record(encoder *e, uint8_t **cursor, word table, const pair_list *list, size_t items);

/* Writes any object but a string or a table. */
void encoder_write_special(encoder *e, word object, wire_place place);

/* Writes a table that goes by name or through hooks; returns false for any other. */
bool encoder_write_named_table(encoder *e, word table, word metatable, wire_place place, bool has_metamethod);

/* Writes nothing, and returns false, unless the object has a registered name of its own. */
bool encoder_write_registered(encoder *e, word object);

/* Writes an upvalue whose cell the receiver has for itself; returns false for any other. */
bool encoder_write_local(encoder *e, word function, int slot);

void encoder_end_job(encoder *e);

/* Writes a Lua function by value. */
void encoder_write_function(encoder *e, word function);
void encoder_write_upvalue(encoder *e, word function, int slot);

/* Whether an object is a coroutine, or a function from coroutine.wrap, and this VM's can be read. */
bool encoder_takes_coroutine(encoder *e, word object);

/* Writes such an object by value, or a blocker. The policy must be loaded. */
void encoder_write_coroutine(encoder *e, word object);
void encoder_continue_coroutine(encoder *e, uint32_t argument);

/* Whether a Lua function would go by name. The names must be current. */
bool encoder_names_function(encoder *e, word function);

void encoder_write_label(encoder *e, const char *bytes, size_t size);
void encoder_write_blocker(encoder *e, word object, const char *what, const char *advice);

/* What the option `replace` sends for an object. */
word encoder_replace(encoder *e, word object, wire_place place);

/* Makes it safe to run Lua code: anchors all that the walk still needs, and `current`. The stack is as the walk's
 * protected call found it, but for what the heap has pushed. */
void encoder_prepare_call(encoder *e, word current);

void encoder_push_session(encoder *e);

static inline word encoder_look_up(encoder *e, policy_entry table, word key)
{
    return names_look_up(e->state, &e->heap, table, key);
}

static inline bool encoder_names_are_current(encoder *e)
{
    if (!e->progress.names_are_current)
        e->progress.names_are_current =
            names_are_current(e->state, &e->heap) && !names_lost_a_module(e->state, &e->heap);
    return e->progress.names_are_current;
}

static inline bool encoder_minds_classes(const encoder *e)
{
    return e->options->is_pooled || e->options->names_globals;
}

static inline bool encoder_is_plain_class(encoder *e, word metatable)
{
    return names_is_plain_class(e->state, &e->heap, metatable, encoder_minds_classes(e));
}

static inline uint32_t *encoder_recent_key(encoder *e, word key)
{
    return &e->recent_keys[(key >> 4) % KNOWN_KEYS];
}

COLD _Noreturn void encoder_out_of_memory(encoder *e);
COLD void encoder_grow_output(encoder *e, size_t size);

/* Returns a cursor with room for `size` bytes, to be handed to encoder_commit. */
static inline uint8_t *encoder_reserve(encoder *e, size_t size)
{
    if (UNLIKELY(e->output.capacity - e->output.size < size)) encoder_grow_output(e, size);
    return e->output.data + e->output.size;
}

static inline void encoder_commit(encoder *e, const uint8_t *cursor)
{
    e->output.size = (size_t)(cursor - e->output.data);
}

static inline void *encoder_extend(encoder *e, buffer *items, size_t size)
{
    void *space = buffer_extend(items, size);
    if (UNLIKELY(!space)) encoder_out_of_memory(e);
    return space;
}

/* Returns the top of the work stack, with room for `count` words. The caller adds what it uses to `work.size`. */
static inline word *encoder_reserve_work(encoder *e, size_t count)
{
    if (UNLIKELY(!buffer_reserve(&e->work, count * sizeof(word) + 1))) encoder_out_of_memory(e);
    if (e->progress.anchored_work > e->work.size) e->progress.anchored_work = e->work.size;
    return (word *)(void *)(e->work.data + e->work.size);
}

static inline void encoder_schedule(encoder *e, word value)
{
    *encoder_reserve_work(e, 1) = value;
    e->work.size += sizeof value;
}

static inline word encoder_next_work(encoder *e)
{
    e->work.size -= sizeof(word);
    return BUFFER_ITEMS(word, &e->work)[BUFFER_COUNT(word, &e->work)];
}

static inline void encoder_schedule_at(encoder *e, word value, wire_place place)
{
    encoder_schedule(e, value);
    if (word_is_object(value) && !word_is(value, KIND_STRING)) encoder_schedule(e, ENCODER_NOTE(NOTE_PLACE, place));
}

/* Valid until the next call. */
static inline identity_entry *encoder_find(encoder *e, word key)
{
    if (UNLIKELY(!identity_map_reserve(&e->numbers))) encoder_out_of_memory(e);
    return identity_map_find(&e->numbers, key);
}

/* Gives the next object number to `object`, without making it findable. */
static inline uint32_t encoder_count_object(encoder *e, word object)
{
    *(word *)encoder_extend(e, &e->objects, sizeof object) = object;
    return (uint32_t)(BUFFER_COUNT(word, &e->objects) - 1);
}

static inline uint32_t *encoder_address_slot(encoder *e, address_map *numbers, uint64_t address)
{
    uint32_t *slot = address_map_slot(numbers, address);
    if (UNLIKELY(!slot)) encoder_out_of_memory(e);
    return slot;
}

static inline uint32_t *encoder_table_slot(encoder *e, word table)
{
    return encoder_address_slot(e, &e->table_numbers, table);
}

/* Other objects may lie closer together than a map allows, so their addresses are spread. */
static inline uint32_t *encoder_cell_slot(encoder *e, word cell)
{
    return encoder_address_slot(e, &e->cell_numbers, cell << 1);
}

/* Null for an object whose number is in `numbers`. */
static ALWAYS_INLINE uint32_t *encoder_object_slot(encoder *e, word object)
{
    if (word_is(object, KIND_TABLE)) return encoder_table_slot(e, object);
    if (word_is(object, KIND_STRING)) return encoder_address_slot(e, &e->string_numbers, object << 1);
    if (word_is(object, KIND_CDATA)) return encoder_address_slot(e, &e->cdata_numbers, object << 2);
    return word_is(object, KIND_FUNCTION) ? encoder_address_slot(e, &e->function_numbers, object << 1) : NULL;
}

/* Returns whether the object was met before. */
static inline bool encoder_find_object(encoder *e, word object, uint32_t *number)
{
    const uint32_t *slot = encoder_object_slot(e, object);
    if (slot) {
        *number = *slot - 1;
        return *slot != 0;
    }
    const identity_entry *entry = encoder_find(e, object);
    *number = entry->number;
    return identity_map_holds(&e->numbers, entry);
}

/* Numbers an object that was not met before. */
static inline uint32_t encoder_add_object(encoder *e, word object)
{
    uint32_t number = encoder_count_object(e, object), *slot = encoder_object_slot(e, object);
    if (slot)
        *slot = number + 1;
    else
        identity_map_fill(&e->numbers, encoder_find(e, object), object, number);
    return number;
}

static inline uint32_t encoder_add_notable(encoder *e, word object)
{
    uint32_t number = encoder_add_object(e, object);
    *(uint32_t *)encoder_extend(e, &e->notable, sizeof number) = number;
    return number;
}

/* Returns false, and writes nothing, for an object. */
static ALWAYS_INLINE bool encoder_write_scalar(encoder *e, word value)
{
    uint8_t *cursor = encoder_reserve(e, SCALAR_ROOM);
    bool is_scalar = scalar_write(&e->heap, &cursor, value);
    encoder_commit(e, cursor);
    return is_scalar;
}

static inline void encoder_write_mark(encoder *e, wire_tag tag, uint32_t argument)
{
    uint8_t *cursor = encoder_reserve(e, WIRE_MAX_HEADER);
    wire_write_mark(&cursor, tag, argument);
    encoder_commit(e, cursor);
}

static inline void encoder_write_form(encoder *e, wire_tag tag, uint32_t argument, size_t count)
{
    uint8_t *cursor = encoder_reserve(e, WIRE_MAX_HEADER);
    wire_write_form(&cursor, tag, argument, count);
    encoder_commit(e, cursor);
}

/* A cycle through a restored object has to leave that object's state by a reference to something no younger. */
static inline void encoder_write_reference(encoder *e, uint32_t number)
{
    if (UNLIKELY(e->progress.open_acyclic > 0) && number <= e->progress.last_acyclic) e->progress.may_hold_cycle = true;
    encoder_write_mark(e, WIRE_REFERENCE, number);
}
