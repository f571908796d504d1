#include "lua/decode/decoder.h"

#include <inttypes.h>

#include "core/message/envelope.h"
#include "lua/raise.h"

/* What LuaJIT allocates, in bytes. An object also takes a word here, and up to two among the anchors. */
enum {
    OBJECT_COST = 3 * sizeof(word),
    TABLE_COST = 64 + OBJECT_COST,
    STRING_COST = 32,
    MOST_CACHED_KEYS = 32, /* of one table; more are a dictionary's, and would only churn the cache */
    MOST_TABLE_SLOTS = 1 << 26
};

_Static_assert(WIRE_MAX_SHAPE_KEYS <= INT16_MAX, "a vm_place reaches every node of a record");

typedef struct shape {
    uint32_t first_key;
    uint32_t key_count;
    bool has_places;
} shape;

/* Errors */

static size_t offset_of(const assembly *a)
{
    return (size_t)(a->reader.at - a->origin);
}

void assembly_corrupt(const assembly *a, const char *what)
{
    raise_status(a->heap.L, HOLDALL_CORRUPT, "%s before byte %zu; holdall did not write these bytes", what,
                 offset_of(a));
}

void assembly_require_trust(assembly *a, const char *what)
{
    if (a->options->trusted) return;
    raise_status(a->heap.L, HOLDALL_UNTRUSTED,
                 "%s at byte %zu; pass { trusted = true } if you would run code from whoever wrote it", what,
                 offset_of(a));
}

void assembly_over_budget(const assembly *a)
{
    bool is_option = a->allowance == a->options->max_bytes;
    raise_status(a->heap.L, HOLDALL_TOO_LARGE, "the value needs more than %" PRIu64 " bytes by byte %zu; %s",
                 a->allowance, offset_of(a),
                 is_option ? "raise max_bytes" : "nothing that holdall writes grows so much");
}

void assembly_too_deep(const assembly *a)
{
    raise_status(a->heap.L, HOLDALL_TOO_LARGE,
                 "the value is nested more than %" PRIu64 " deep at byte %zu; raise max_depth", a->options->max_depth,
                 offset_of(a));
}

/* Every item of these buffers stands for a byte of input or more, so the input's size bounds them. */
void assembly_grow(assembly *a, buffer *items, size_t item_size)
{
    if (!buffer_grow(items, item_size, (a->graph_size + 1) * item_size)) raise_no_memory(a->heap.L);
}

/* Strings */

static ALWAYS_INLINE word make_string(assembly *a, const uint8_t *bytes, uint32_t size)
{
    assembly_charge(a, STRING_COST + (uint64_t)size);
    if (UNLIKELY(size > ENVELOPE_MAX_SIZE)) assembly_corrupt(a, "a string longer than Lua's");
    lua_pushlstring(a->heap.L, (const char *)bytes, size);
    word string = heap_pop(&a->heap);
    if (size >= WIRE_LONG_STRING) assembly_add_object(a, string);
    return string;
}

static ALWAYS_INLINE word make_key(assembly *a, const uint8_t *bytes, uint32_t size)
{
    if (size > KEY_CACHE_LONGEST || !a->heap.tuned) return make_string(a, bytes, size);
    assembly_charge(a, STRING_COST + (uint64_t)size);
    return key_cache_get(&a->state->keys, a->heap.L, bytes, size);
}

word assembly_read_name(assembly *a)
{
    wire_token token;
    wire_kind kind = wire_read(&a->reader, &token);
    if (kind == WIRE_STRING) return assembly_keep(a, make_key(a, token.bytes, token.count));
    word name = kind == WIRE_MARK && token.tag == WIRE_REFERENCE ? assembly_object(a, token.argument) : WORD_NIL;
    if (!word_is(name, KIND_STRING)) assembly_corrupt(a, "a name that is no string");
    return name;
}

/* Tables */

static OUT_OF_LINE word make_table_by_api(assembly *a, uint32_t items, uint32_t pairs)
{
    huge_blocks_expect(&a->state->huge_blocks, a->heap.L, items * sizeof(word));
    lua_createtable(a->heap.L, (int)items, (int)pairs);
    huge_blocks_end(&a->state->huge_blocks, a->heap.L);
    return heap_pop(&a->heap);
}

static ALWAYS_INLINE word make_table(assembly *a, uint32_t items, uint32_t pairs)
{
    assembly_check_depth(a);
    if (UNLIKELY(items > 2 * MOST_TABLE_SLOTS || pairs > MOST_TABLE_SLOTS))
        assembly_corrupt(a, "a table larger than Lua's");
    assembly_charge(a, TABLE_COST + (items ? (items + UINT64_C(1)) * sizeof(word) : 0) +
                           (pairs ? (uint64_t)sizeof(vm_node) << vm_hash_bits(pairs) : 0));
    word table = LIKELY(a->heap.tuned && items < VM_INNER_SLOTS)
                     ? vm_new_table(a->heap.L, a->state->no_nodes, items, pairs)
                     : make_table_by_api(a, items, pairs);
    assembly_add_object(a, table);
    return table;
}

static ALWAYS_INLINE word open_table(assembly *a, uint32_t items, uint32_t pairs)
{
    word table = make_table(a, items, pairs);
    if (items > 0)
        assembly_open(a, FRAME_ITEM, table, items, (uint64_t)pairs << 32 | 1);
    else if (pairs > 0)
        assembly_open(a, FRAME_KEY, table, pairs, 0);
    else
        return table;
    assembly_top(a)->detail = pairs > COLLISIONS_SAFE_PAIRS && !a->options->trusted ? (uint8_t)vm_hash_bits(pairs) : 0;
    return VALUE_PENDING;
}

/* Has the VM lay out the first record of a shape. The others then need no hashing, and no search for a free node. */
static OUT_OF_LINE void learn_places(assembly *a, word table, const word *keys, vm_place *places, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        heap_add(&a->heap, table, keys[i], WORD_TRUE);
    for (uint32_t i = 0; i < count; i++)
        places[i] = vm_place_of(table, keys[i]);
}

static ALWAYS_INLINE word open_record(assembly *a, uint32_t number, uint32_t count)
{
    if (UNLIKELY(number >= BUFFER_COUNT(shape, &a->shapes))) assembly_corrupt(a, "a record of no shape");
    shape *known = BUFFER_ITEMS(shape, &a->shapes) + number;
    if (UNLIKELY(count != known->key_count)) assembly_corrupt(a, "a record that does not fit its shape");
    word table = make_table(a, 0, count);
    if (LIKELY(a->heap.tuned)) {
        const word *keys = BUFFER_ITEMS(word, &a->shape_keys) + known->first_key;
        vm_place *places = BUFFER_ITEMS(vm_place, &a->shape_places) + known->first_key;
        if (UNLIKELY(!known->has_places)) learn_places(a, table, keys, places, count);
        known->has_places = true;
        vm_place_keys(table, keys, places, count);
    }
    return assembly_open(a, FRAME_FIELD, table, count, known->first_key);
}

static word open_shape(assembly *a, const wire_token *form)
{
    shape keys = {(uint32_t)BUFFER_COUNT(word, &a->shape_keys), form->argument, false};
    if (keys.key_count == 0 || keys.key_count > WIRE_MAX_SHAPE_KEYS || form->count != 2 * keys.key_count)
        assembly_corrupt(a, "a shape of the wrong size");
    word table = make_table(a, 0, keys.key_count);
    for (uint32_t i = 0; i < keys.key_count; i++) {
        word key = assembly_read_name(a);
        *(word *)assembly_extend(a, &a->shape_keys, sizeof key) = key;
        *(vm_place *)assembly_extend(a, &a->shape_places, sizeof(vm_place)) = (vm_place){0};
    }
    *(shape *)assembly_extend(a, &a->shapes, sizeof keys) = keys;
    return assembly_open(a, FRAME_FIELD, table, keys.key_count, keys.first_key);
}

static word open_mixed_table(assembly *a, const wire_token *form)
{
    if (form->argument > form->count || (form->count - form->argument) % 2 != 0)
        assembly_corrupt(a, "a table of the wrong size");
    return open_table(a, form->argument, (form->count - form->argument) / 2);
}

/* Only a new table may follow, or input could set the metatable of one that the receiver owns. */
static word open_metatable(assembly *a, const wire_token *form)
{
    if (form->count != 2) assembly_corrupt(a, "a metatable form of the wrong size");
    wire_reader ahead = a->reader;
    wire_token token;
    wire_kind kind = wire_read(&ahead, &token);
    if (kind != WIRE_ARRAY && kind != WIRE_MAP && !(kind == WIRE_FORM && token.tag <= WIRE_RECORD))
        assembly_corrupt(a, "a metatable for something that is no new table");
    a->wrappers++;
    return assembly_open(a, FRAME_WRAPPED, WORD_NIL, 0, 0);
}

static word set_metatable(assembly *a, word metatable)
{
    if (!word_is(metatable, KIND_TABLE)) assembly_corrupt(a, "a metatable that is no table");
    word table = assembly_close(a);
    heap_push(&a->heap, table);
    heap_push(&a->heap, metatable);
    lua_setmetatable(a->heap.L, -2);
    lua_pop(a->heap.L, 1);
    return table;
}

static OUT_OF_LINE void watch_key(assembly *a, const frame *top, double key)
{
    holdall_status status = collision_guard_add(&a->collisions, top->target, UINT64_C(1) << top->detail, key);
    if (status == HOLDALL_NO_MEMORY) raise_no_memory(a->heap.L);
    if (status != HOLDALL_OK)
        raise_status(a->heap.L, status,
                     "a table's number keys collide, at byte %zu, and would take very long to store; pass "
                     "{ trusted = true } if they are meant to",
                     offset_of(a));
}

static ALWAYS_INLINE void set_pair(assembly *a, word table, word key, word value)
{
    if (UNLIKELY(value == WORD_NIL)) assembly_corrupt(a, "a key without a value");
    heap_add(&a->heap, table, key, value);
}

static ALWAYS_INLINE void set_field(assembly *a, word table, size_t key_index, word value)
{
    word key = BUFFER_ITEMS(word, &a->shape_keys)[key_index];
    uint32_t node = BUFFER_ITEMS(vm_place, &a->shape_places)[key_index].node;
    if (UNLIKELY(value == WORD_NIL || !a->heap.tuned || !vm_store_field(table, node, key, value)))
        set_pair(a, table, key, value);
}

/* The loop */

static OUT_OF_LINE word open_rare_form(assembly *a, const wire_token *form)
{
    if (form->tag == WIRE_SHAPE) return open_shape(a, form);
    if (form->tag == WIRE_TABLE) return open_mixed_table(a, form);
    if (form->argument != 0) assembly_corrupt(a, "a form that cannot stand here");
    if (form->tag == WIRE_METATABLE) return open_metatable(a, form);
    if (form->tag == WIRE_FUNCTION) return assembly_open_function(a, form);
    if (WIRE_IS_BUILT(form->tag)) return assembly_open_hooked(a, form);
    if (!WIRE_IS_LEAF(form->tag) || form->tag == WIRE_PROTOTYPE || form->tag == WIRE_BLOCKER)
        assembly_corrupt(a, "a form that cannot stand here");
    return assembly_read_leaf(a, form);
}

static OUT_OF_LINE word read_rare_mark(assembly *a, wire_token mark)
{
    if (!WIRE_IS_TENSOR(mark.tag)) assembly_corrupt(a, "a mark that cannot stand here");
    return assembly_read_tensor(a, &mark);
}

static ALWAYS_INLINE word read_reference(assembly *a, uint32_t number)
{
    word object = assembly_object(a, number);
    if (UNLIKELY(word_is(object, KIND_NOTE))) assembly_corrupt(a, "a reference to what is not yet, or not, a value");
    return object;
}

/* Returns VALUE_PENDING if it opened a frame. */
static ALWAYS_INLINE word read_value(assembly *a, bool is_cached_key)
{
    wire_token token;
    wire_reader reader = a->reader;
    wire_kind kind = wire_read(&reader, &token);
    a->reader = reader;
    switch (kind) {
    case WIRE_NIL: return WORD_NIL;
    case WIRE_FALSE: return WORD_FALSE;
    case WIRE_TRUE: return WORD_TRUE;
    case WIRE_INTEGER:
        if (UNLIKELY(!WIRE_IS_GRAPH_INTEGER(token.integer))) assembly_corrupt(a, "too large an integer");
        return word_from_integer(token.integer);
    case WIRE_DOUBLE: return word_from_double(token.number);
    case WIRE_STRING:
        return is_cached_key ? make_key(a, token.bytes, token.count) : make_string(a, token.bytes, token.count);
    case WIRE_ARRAY: return open_table(a, token.count, 0);
    case WIRE_MAP: return open_table(a, 0, token.count);
    case WIRE_MARK:
        if (LIKELY(token.tag == WIRE_REFERENCE)) return read_reference(a, token.argument);
        return read_rare_mark(a, (wire_token){.tag = token.tag, .argument = token.argument});
    case WIRE_FORM:
        if (LIKELY(token.tag == WIRE_RECORD)) return open_record(a, token.argument, token.count);
        return open_rare_form(a, &(wire_token){.tag = token.tag, .argument = token.argument, .count = token.count});
    default: assembly_corrupt(a, "a value that is cut short, or of no type that the format has,");
    }
}

/* Each `fill` function starts with the value that the top frame waited for, or with VALUE_PENDING if that is yet to be
 * read. It returns the finished table, or VALUE_PENDING when another frame is on top. A frame does not move until then.
 */

static ALWAYS_INLINE word fill_record(assembly *a, frame *top, word value)
{
    for (;; value = VALUE_PENDING) {
        if (value == VALUE_PENDING && (value = read_value(a, false)) == VALUE_PENDING) return VALUE_PENDING;
        set_field(a, top->target, top->extra++, value);
        if (--top->remaining == 0) return assembly_close(a);
    }
}

/* Stores a run of numbers straight into the array part, with everything in registers. */
static OUT_OF_LINE void fill_numbers(assembly *a, frame *top)
{
    uint32_t first = (uint32_t)top->extra, count = 0, most = top->remaining;
    word *slots = a->heap.tuned ? vm_item_slots(top->target, first, most) : NULL;
    if (!slots) return;
    wire_reader reader = a->reader;
    for (; count < most; count++) {
        wire_reader ahead = reader;
        wire_token token;
        wire_kind kind = wire_read(&ahead, &token);
        if (!assembly_number_of(kind, &token, &slots[count])) break;
        reader = ahead;
    }
    a->reader = reader;
    top->extra += count;
    top->remaining -= count;
}

static ALWAYS_INLINE word fill_items(assembly *a, frame *top, word value)
{
    if (value == VALUE_PENDING) fill_numbers(a, top);
    for (; top->remaining > 0; top->remaining--, value = VALUE_PENDING) {
        if (value == VALUE_PENDING && (value = read_value(a, false)) == VALUE_PENDING) return VALUE_PENDING;
        heap_set_item(&a->heap, top->target, (uint32_t)top->extra++, value);
    }
    top->remaining = (uint32_t)(top->extra >> 32);
    top->kind = FRAME_KEY;
    return top->remaining > 0 ? VALUE_PENDING : assembly_close(a);
}

static ALWAYS_INLINE word fill_pairs(assembly *a, frame *top, word value)
{
    for (;; value = VALUE_PENDING) {
        if (top->kind == FRAME_KEY) {
            if (value == VALUE_PENDING) value = read_value(a, top->remaining <= MOST_CACHED_KEYS);
            if (value == VALUE_PENDING) return VALUE_PENDING;
            if (UNLIKELY(value == WORD_NIL || value == WORD_NAN)) assembly_corrupt(a, "a key that is nil or NaN");
            if (UNLIKELY(word_is_double(value) && top->detail)) watch_key(a, top, word_to_double(value));
            top->extra = assembly_keep(a, value);
            top->kind = FRAME_VALUE;
            value = VALUE_PENDING;
        }
        if (value == VALUE_PENDING && (value = read_value(a, false)) == VALUE_PENDING) return VALUE_PENDING;
        set_pair(a, top->target, top->extra, value);
        top->kind = FRAME_KEY;
        if (--top->remaining == 0) return assembly_close(a);
    }
}

static OUT_OF_LINE word fill_other(assembly *a, frame *top, word value)
{
    if (top->kind == FRAME_FUNCTION) return assembly_start_function(a);
    if (value == VALUE_PENDING) return read_value(a, false);
    switch ((frame_kind)top->kind) {
    case FRAME_WRAPPED:
        a->wrappers--;
        *top = (frame){.target = value, .kind = FRAME_METATABLE};
        return VALUE_PENDING;
    case FRAME_METATABLE: return set_metatable(a, value);
    case FRAME_ENVIRONMENT:
    case FRAME_UPVALUE: return assembly_continue_function(a, value);
    case FRAME_GLOBAL: return assembly_continue_globals(a, value);
    default: return assembly_continue_hooked(a, value);
    }
}

word assembly_run(assembly *a)
{
    word value = assembly_open(a, FRAME_ROOT, WORD_NIL, 0, 0);
    for (;;) {
        frame *top = assembly_top(a);
        if (top->kind == FRAME_FIELD)
            value = fill_record(a, top, value);
        else if (top->kind == FRAME_ITEM)
            value = fill_items(a, top, value);
        else if (top->kind == FRAME_KEY || top->kind == FRAME_VALUE)
            value = fill_pairs(a, top, value);
        else if (top->kind == FRAME_ROOT && value != VALUE_PENDING)
            return value;
        else
            value = fill_other(a, top, value);
    }
}
