/* The inside of the encoder: one depth-first walk that writes graph bytes. walk.c has the loop and tables,
 * walk_sprint.c a quicker way through plain data, walk_functions.c has closures, and walk_policy.c all that needs a
 * decision from Lua.
 *
 * A table is read at one go, and what cannot be written at once waits on the work stack. So the walk holds no place in
 * any table, and a hook may change whatever it likes. Everything here runs in a protected call, and may raise. */
#ifndef HOLDALL_LUA_ENCODE_ENCODER_H
#define HOLDALL_LUA_ENCODE_ENCODER_H

#include "core/collections/address_map.h"
#include "core/message/wire_writer.h"
#include "lua/encode/scalars.h"
#include "lua/options.h"
#include "lua/state/codec_state.h"
#include "lua/vm/heap.h"

/* The stack of the protected call. */
enum walk_slot {
    WALK_REPLACE = 1,
    WALK_RECEIVER_GLOBALS,
    WALK_ROOT_NAMES,
    WALK_SESSION, /* a table for holdall.codec.policy, made when first needed */
    WALK_FIRST_VALUE
};

/* What a value is to the object that holds it. */
typedef enum walk_place {
    PLACE_ITEM,
    PLACE_METATABLE,
    PLACE_ENVIRONMENT,
    PLACE_GLOBAL
} walk_place;

/* A note on the work stack. */
typedef enum walk_note {
    NOTE_PLACE,   /* the value below it has this walk_place */
    NOTE_UPVALUE, /* write this upvalue of the function below it */
    NOTE_MARK,    /* write this mark */
    NOTE_HOOKED_END
} walk_note;

#define WALK_NOTE(note, argument) WORD(KIND_NOTE, (uint64_t)(argument) << 8 | (note))

enum {
    LAYOUT_MOST_NODES = 32,
    LAYOUT_BITS = 6
};

/* Where the fields of a shape lie in a hash part. Tables that were built the same way have the same layout. */
typedef struct record_layout {
    uint64_t signature;
    uint8_t header[16]; /* of the record form */
    uint8_t header_size;
    uint8_t field_count;
    uint8_t node_mask;
    /* In bytes: of each field's node, in the order of writing, and then of the other nodes. */
    uint16_t offsets[LAYOUT_MOST_NODES];
    word keys[LAYOUT_MOST_NODES];
} record_layout;

/* What starts at zero in each walk. */
typedef struct walk_progress {
    size_t anchored_work, anchored_objects, anchored_keys; /* in bytes */
    uint32_t cell_count;
    uint32_t open_hooked;  /* objects whose hooks' state is being written */
    uint32_t open_acyclic; /* those of them that no cycle may pass through */
    uint32_t last_acyclic; /* the number of the latest of those */
    bool may_hold_cycle, has_blocker, has_wide_shape, names_are_current;
    uint64_t known_layouts; /* a bit for each */
    word plain_metatable;   /* the latest that proved to have no hooks */
    word written_metatable; /* the latest of those that was met again */
    word latest_prototype;  /* the VM's own */
    uint32_t latest_prototype_index;
} walk_progress;

typedef struct walk {
    heap heap;
    codec_state *state;
    const encode_options *options;
    walk_progress progress;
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
    record_layout layouts[1 << LAYOUT_BITS];
} walk;

/* Writes what the work stack holds. */
void walk_run(walk *w);

/* Takes from the work stack for as long as that holds scalars, references, short arrays and records of known layout,
 * and the buffers have room. It writes what walk_run would, and does nothing on the portable path. */
void walk_sprint(walk *w);

/* Tells walk_sprint that tables laid out like this one are records of a shape. */
void walk_learn_layout(walk *w, word table, uint32_t shape, const word *keys, size_t count);

/* Writes any object but a string or a table. */
void walk_write_special(walk *w, word object, walk_place place);

/* Writes a table that goes by name or through hooks; returns false for any other. */
bool walk_write_named_table(walk *w, word table, word metatable, walk_place place);

/* Writes a Lua function by value. */
void walk_write_function(walk *w, word function);
void walk_write_upvalue(walk *w, word function, int slot);

void walk_write_label(walk *w, const char *bytes, size_t size);
void walk_write_blocker(walk *w, word object, const char *what, const char *advice);

/* What the option `replace` sends for an object. */
word walk_replace(walk *w, word object, walk_place place);

/* Makes it safe to run Lua code: anchors all that the walk still needs, and `current`. The stack is as the walk's
 * protected call found it, but for what the heap has pushed. */
void walk_prepare_call(walk *w, word current);

void walk_push_session(walk *w);

/* Looks a key up in one of the policy's tables. Once the policy is loaded, this runs no Lua code. */
static inline word walk_look_up(walk *w, policy_entry table, word key)
{
    return heap_get(&w->heap, codec_state_word(w->state, &w->heap, table), key);
}

COLD _Noreturn void walk_out_of_memory(walk *w);
COLD void walk_grow_output(walk *w, size_t size);

/* Returns a cursor with room for `size` bytes, to be handed to walk_commit. */
static inline uint8_t *walk_reserve(walk *w, size_t size)
{
    if (UNLIKELY(w->output.capacity - w->output.size < size)) walk_grow_output(w, size);
    return w->output.data + w->output.size;
}

static inline void walk_commit(walk *w, const uint8_t *cursor)
{
    w->output.size = (size_t)(cursor - w->output.data);
}

static inline void *walk_extend(walk *w, buffer *items, size_t size)
{
    void *space = buffer_extend(items, size);
    if (UNLIKELY(!space)) walk_out_of_memory(w);
    return space;
}

/* Returns the top of the work stack, with room for `count` words. The caller adds what it uses to `work.size`. */
static inline word *walk_reserve_work(walk *w, size_t count)
{
    if (UNLIKELY(!buffer_reserve(&w->work, count * sizeof(word) + 1))) walk_out_of_memory(w);
    if (w->progress.anchored_work > w->work.size) w->progress.anchored_work = w->work.size;
    return (word *)(void *)(w->work.data + w->work.size);
}

static inline void walk_schedule(walk *w, word value)
{
    *walk_reserve_work(w, 1) = value;
    w->work.size += sizeof value;
}

static inline void walk_schedule_at(walk *w, word value, walk_place place)
{
    walk_schedule(w, value);
    if (word_is_object(value) && !word_is(value, KIND_STRING)) walk_schedule(w, WALK_NOTE(NOTE_PLACE, place));
}

/* Valid until the next call. */
static inline identity_entry *walk_find(walk *w, word key)
{
    if (UNLIKELY(!identity_map_reserve(&w->numbers))) walk_out_of_memory(w);
    return identity_map_find(&w->numbers, key);
}

/* Gives the next object number to `object`, without making it findable. */
static inline uint32_t walk_count_object(walk *w, word object)
{
    *(word *)walk_extend(w, &w->objects, sizeof object) = object;
    return (uint32_t)(BUFFER_COUNT(word, &w->objects) - 1);
}

static inline uint32_t *walk_address_slot(walk *w, address_map *numbers, uint64_t address)
{
    uint32_t *slot = address_map_slot(numbers, address);
    if (UNLIKELY(!slot)) walk_out_of_memory(w);
    return slot;
}

static inline uint32_t *walk_table_slot(walk *w, word table)
{
    return walk_address_slot(w, &w->table_numbers, table);
}

/* Functions and cells may lie half as far apart as a map allows, so their addresses are doubled. */
static inline uint32_t *walk_cell_slot(walk *w, word cell)
{
    return walk_address_slot(w, &w->cell_numbers, cell << 1);
}

/* Null for an object whose number is in `numbers`. */
static inline uint32_t *walk_object_slot(walk *w, word object)
{
    if (word_is(object, KIND_TABLE)) return walk_table_slot(w, object);
    return word_is(object, KIND_FUNCTION) ? walk_address_slot(w, &w->function_numbers, object << 1) : NULL;
}

/* Returns whether the object was met before. */
static inline bool walk_find_object(walk *w, word object, uint32_t *number)
{
    const uint32_t *slot = walk_object_slot(w, object);
    if (slot) {
        *number = *slot - 1;
        return *slot != 0;
    }
    const identity_entry *entry = walk_find(w, object);
    *number = entry->number;
    return identity_map_holds(&w->numbers, entry);
}

/* Numbers an object that was not met before. */
static inline uint32_t walk_add_object(walk *w, word object)
{
    uint32_t number = walk_count_object(w, object), *slot = walk_object_slot(w, object);
    if (slot)
        *slot = number + 1;
    else
        identity_map_fill(&w->numbers, walk_find(w, object), object, number);
    return number;
}

static inline uint32_t walk_add_notable(walk *w, word object)
{
    uint32_t number = walk_add_object(w, object);
    *(uint32_t *)walk_extend(w, &w->notable, sizeof number) = number;
    return number;
}

/* Returns false, and writes nothing, for an object. */
static ALWAYS_INLINE bool walk_write_scalar(walk *w, word value)
{
    uint8_t *cursor = walk_reserve(w, SCALAR_ROOM);
    bool is_scalar = scalar_write(&w->heap, &cursor, value);
    walk_commit(w, cursor);
    return is_scalar;
}

static inline void walk_write_mark(walk *w, wire_tag tag, uint32_t argument)
{
    uint8_t *cursor = walk_reserve(w, WIRE_MAX_HEADER);
    wire_write_mark(&cursor, tag, argument);
    walk_commit(w, cursor);
}

static inline void walk_write_form(walk *w, wire_tag tag, uint32_t argument, size_t count)
{
    uint8_t *cursor = walk_reserve(w, WIRE_MAX_HEADER);
    wire_write_form(&cursor, tag, argument, count);
    walk_commit(w, cursor);
}

/* A cycle through a restored object has to leave that object's state by a reference to something no younger. */
static inline void walk_write_reference(walk *w, uint32_t number)
{
    if (UNLIKELY(w->progress.open_acyclic > 0) && number <= w->progress.last_acyclic) w->progress.may_hold_cycle = true;
    walk_write_mark(w, WIRE_REFERENCE, number);
}

#endif
