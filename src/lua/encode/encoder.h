/* The inside of the encoder: one depth-first walk that writes graph bytes. tables.c has the loop and tables,
 * fast_path.c a quicker way through plain data, functions.c has closures, and policy.c all that needs a
 * decision from Lua.
 *
 * A table is read at one go, and what cannot be written at once waits on the work stack. So the walk holds no place in
 * any table, and a hook may change whatever it likes. Everything here runs in a protected call, and may raise. */
#pragma once

#include "core/collections/address_map.h"
#include "core/message/grammar.h"
#include "core/message/wire_writer.h"
#include "lua/encode/encode.h"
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
    NOTE_HOOKED_END,
    NOTE_JOB_END /* write what the policy has yet to say of a job's globals */
} encoder_note;

#define ENCODER_NOTE(note, argument) WORD(KIND_NOTE, (uint64_t)(argument) << 8 | (note))

enum {
    TEMPLATE_MOST_NODES = 32,
    TEMPLATE_BITS = 6
};

/* Where the fields of a shape lie in a hash part. Tables that were built the same way have the same layout. */
typedef struct record_template {
    uint64_t signature;
    uint8_t header[16]; /* of the record form */
    uint8_t header_size;
    uint8_t field_count;
    uint8_t node_mask;
    /* In bytes: of each field's node, in the order of writing, and then of the other nodes. */
    uint16_t offsets[TEMPLATE_MOST_NODES];
    word keys[TEMPLATE_MOST_NODES];
} record_template;

/* What starts at zero in each walk. */
typedef struct encoder_progress {
    size_t anchored_work, anchored_objects, anchored_keys; /* in bytes */
    uint32_t cell_count;
    uint32_t open_hooked;  /* objects whose hooks' state is being written */
    uint32_t open_acyclic; /* those of them that no cycle may pass through */
    uint32_t last_acyclic; /* the number of the latest of those */
    bool may_hold_cycle, has_blocker, has_wide_shape, names_are_current;
    uint64_t known_templates; /* a bit for each */
    word plain_metatable;     /* the latest that proved to have no hooks */
    word written_metatable;   /* the latest of those that was met again */
    word latest_prototype;    /* the VM's own */
    uint32_t latest_prototype_index;
    word omitted; /* the set of the option `omit` */
} encoder_progress;

typedef struct encoder {
    heap heap;
    codec_state *state;
    const encode_options *options;
    encoder_progress progress;
    buffer output;                                             /* room for the envelope's header, then the graph */
    buffer work;                                               /* words: what is still to be written, last first */
    buffer objects;                                            /* words, by object number */
    address_map table_numbers, function_numbers, cell_numbers; /* each plus one */
    identity_map numbers;                                      /* of other objects, and of prototypes */
    identity_map shape_numbers;                                /* by the hash of their keys */
    buffer shapes, shape_keys;
    buffer prototypes;
    buffer tensors; /* holdall_tensor pointers, retained */
    buffer notable; /* uint32_t: the objects that are no plain table, string or tensor of ours */
    record_template templates[1 << TEMPLATE_BITS];
} encoder;

/* Writes what the work stack holds. */
void encoder_run(encoder *e);

/* Takes from the work stack for as long as that holds scalars, references, short arrays and records that fit a
 * template, and the buffers have room. It writes what encoder_run would, and does nothing on the portable path. */
void encoder_run_fast_path(encoder *e);

/* Tells encoder_run_fast_path that tables laid out like this one are records of a shape. */
void encoder_learn_template(encoder *e, word table, uint32_t shape, const word *keys, size_t count);

/* Writes any object but a string or a table. */
void encoder_write_special(encoder *e, word object, wire_place place);

/* Writes a table that goes by name or through hooks; returns false for any other. */
bool encoder_write_named_table(encoder *e, word table, word metatable, wire_place place, bool has_metamethod);

/* Whether the policy has something to say of a table that is no class. The names must be current. */
bool encoder_knows_instance(encoder *e, word table);

/* Writes an upvalue whose cell the receiver has for itself; returns false for any other. */
bool encoder_write_local(encoder *e, word function, int slot);

void encoder_end_job(encoder *e);

/* Writes a Lua function by value. */
void encoder_write_function(encoder *e, word function);
void encoder_write_upvalue(encoder *e, word function, int slot);

void encoder_write_label(encoder *e, const char *bytes, size_t size);
void encoder_write_blocker(encoder *e, word object, const char *what, const char *advice);

/* What the option `replace` sends for an object. */
word encoder_replace(encoder *e, word object, wire_place place);

/* Makes it safe to run Lua code: anchors all that the walk still needs, and `current`. The stack is as the walk's
 * protected call found it, but for what the heap has pushed. */
void encoder_prepare_call(encoder *e, word current);

void encoder_push_session(encoder *e);

/* Looks a key up in one of the policy's tables. Once the policy is loaded, this runs no Lua code. */
static inline word encoder_look_up(encoder *e, policy_entry table, word key)
{
    return heap_get(&e->heap, codec_state_word(e->state, &e->heap, table), key);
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

/* Functions and cells may lie half as far apart as a map allows, so their addresses are doubled. */
static inline uint32_t *encoder_cell_slot(encoder *e, word cell)
{
    return encoder_address_slot(e, &e->cell_numbers, cell << 1);
}

/* Null for an object whose number is in `numbers`. */
static inline uint32_t *encoder_object_slot(encoder *e, word object)
{
    if (word_is(object, KIND_TABLE)) return encoder_table_slot(e, object);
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
