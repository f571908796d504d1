#include "lua/assembly.h"

#include <inttypes.h>

#include "lua/raise.h"

/* What LuaJIT allocates, in bytes. An object also takes a word here, and up to two among the anchors. */
enum {
    OBJECT_COST = 3 * sizeof(word),
    TABLE_COST = 64 + OBJECT_COST,
    STRING_COST = 32,
    MOST_TABLE_SLOTS = 1 << 26
};

typedef struct shape {
    uint32_t first_key;
    uint32_t key_count;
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

static ALWAYS_INLINE word make_string(assembly *a, const wire_token *token)
{
    assembly_charge(a, STRING_COST + (uint64_t)token->count);
    if (UNLIKELY(token->count >= 0x7fffff00)) assembly_corrupt(a, "a string longer than Lua's");
    lua_pushlstring(a->heap.L, (const char *)token->bytes, token->count);
    word string = heap_pop(&a->heap);
    if (token->count >= WIRE_LONG_STRING) assembly_add_object(a, string);
    return string;
}

word assembly_read_name(assembly *a)
{
    wire_token token;
    wire_kind kind = wire_read(&a->reader, &token);
    if (kind == WIRE_STRING) return assembly_keep(a, make_string(a, &token));
    word name = kind == WIRE_MARK && token.tag == WIRE_REFERENCE ? assembly_object(a, token.argument) : WORD_NIL;
    if (!word_is(name, KIND_STRING)) assembly_corrupt(a, "a name that is no string");
    return name;
}

/* Tables */

static unsigned hash_bits(uint32_t pairs)
{
    return pairs <= 2 ? 1 : 32 - (unsigned)__builtin_clz(pairs - 1);
}

static ALWAYS_INLINE word make_table(assembly *a, uint32_t items, uint32_t pairs)
{
    assembly_check_depth(a);
    if (UNLIKELY(items > 2 * MOST_TABLE_SLOTS || pairs > MOST_TABLE_SLOTS))
        assembly_corrupt(a, "a table larger than Lua's");
    assembly_charge(a, TABLE_COST + (items ? (items + UINT64_C(1)) * sizeof(word) : 0) +
                           (pairs ? (uint64_t)sizeof(vm_node) << hash_bits(pairs) : 0));
    lua_createtable(a->heap.L, (int)items, (int)pairs);
    word table = heap_pop(&a->heap);
    assembly_add_object(a, table);
    return table;
}

static ALWAYS_INLINE word open_table(assembly *a, uint32_t items, uint32_t pairs)
{
    word table = make_table(a, items, pairs);
    uint8_t watch = pairs > COLLISIONS_SAFE_PAIRS && !a->options->trusted ? (uint8_t)hash_bits(pairs) : 0;
    if (items > 0) return assembly_open(a, (frame){table, (uint64_t)pairs << 32 | 1, items, FRAME_ITEM, watch});
    return pairs > 0 ? assembly_open(a, (frame){table, 0, pairs, FRAME_KEY, watch}) : table;
}

static ALWAYS_INLINE word open_record(assembly *a, const wire_token *form)
{
    if (UNLIKELY(form->argument >= BUFFER_COUNT(shape, &a->shapes))) assembly_corrupt(a, "a record of no shape");
    shape keys = BUFFER_ITEMS(shape, &a->shapes)[form->argument];
    if (UNLIKELY(form->count != keys.key_count)) assembly_corrupt(a, "a record that does not fit its shape");
    return assembly_open(a, (frame){make_table(a, 0, form->count), keys.first_key, form->count, FRAME_FIELD, 0});
}

static word open_shape(assembly *a, const wire_token *form)
{
    shape keys = {(uint32_t)BUFFER_COUNT(word, &a->shape_keys), form->argument};
    if (keys.key_count == 0 || keys.key_count > WIRE_MAX_SHAPE_KEYS || form->count != 2 * keys.key_count)
        assembly_corrupt(a, "a shape of the wrong size");
    word table = make_table(a, 0, keys.key_count);
    for (uint32_t i = 0; i < keys.key_count; i++) {
        word key = assembly_read_name(a);
        *(word *)assembly_extend(a, &a->shape_keys, sizeof key) = key;
    }
    *(shape *)assembly_extend(a, &a->shapes, sizeof keys) = keys;
    return assembly_open(a, (frame){table, keys.first_key, keys.key_count, FRAME_FIELD, 0});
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
    return assembly_open(a, (frame){WORD_NIL, 0, 0, FRAME_WRAPPED, 0});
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
    heap_set(&a->heap, table, key, value);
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

static ALWAYS_INLINE word read_mark(assembly *a, const wire_token *mark)
{
    if (UNLIKELY(mark->tag != WIRE_REFERENCE)) {
        if (!WIRE_IS_TENSOR(mark->tag)) assembly_corrupt(a, "a mark that cannot stand here");
        wire_token copy = *mark; /* so that the loop's own can stay in registers */
        return assembly_read_tensor(a, &copy);
    }
    word object = assembly_object(a, mark->argument);
    if (UNLIKELY(word_is(object, KIND_NOTE))) assembly_corrupt(a, "a reference to what is not yet, or not, a value");
    return object;
}

static ALWAYS_INLINE word read_value(assembly *a)
{
    wire_token token = {0};
    switch (wire_read(&a->reader, &token)) {
    case WIRE_NIL: return WORD_NIL;
    case WIRE_FALSE: return WORD_FALSE;
    case WIRE_TRUE: return WORD_TRUE;
    case WIRE_INTEGER:
        if (UNLIKELY(token.integer < INT32_MIN || token.integer > UINT32_MAX))
            assembly_corrupt(a, "too large an integer");
        return word_from_double((double)token.integer);
    case WIRE_DOUBLE: return word_from_double(token.number);
    case WIRE_STRING: return make_string(a, &token);
    case WIRE_ARRAY: return open_table(a, token.count, 0);
    case WIRE_MAP: return open_table(a, 0, token.count);
    case WIRE_MARK: return read_mark(a, &token);
    case WIRE_FORM: {
        if (LIKELY(token.tag == WIRE_RECORD)) return open_record(a, &token);
        wire_token copy = token;
        return open_rare_form(a, &copy);
    }
    default: assembly_corrupt(a, "a value that is cut short, or of no type that the format has,");
    }
}

static ALWAYS_INLINE word take_item(assembly *a, frame *top, word value)
{
    heap_set_item(&a->heap, top->target, (uint32_t)top->extra++, value);
    if (LIKELY(--top->remaining > 0)) return VALUE_PENDING;
    top->remaining = (uint32_t)(top->extra >> 32);
    top->kind = FRAME_KEY;
    return top->remaining > 0 ? VALUE_PENDING : assembly_close(a);
}

static ALWAYS_INLINE word take_key(assembly *a, frame *top, word key)
{
    if (UNLIKELY(key == WORD_NIL || key == WORD_NAN)) assembly_corrupt(a, "a key that is nil or NaN");
    if (UNLIKELY(word_is_double(key) && top->detail)) watch_key(a, top, word_to_double(key));
    top->extra = assembly_keep(a, key);
    top->kind = FRAME_VALUE;
    return VALUE_PENDING;
}

static OUT_OF_LINE word continue_rare_frame(assembly *a, frame *top, word value)
{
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
    assembly_open(a, (frame){.target = WORD_NIL, .kind = FRAME_ROOT});
    for (;;) {
        /* A value that completes its holder passes that on to the next frame down. */
        for (word value = read_value(a); value != VALUE_PENDING;) {
            frame *top = assembly_top(a);
            if (top->kind == FRAME_ITEM) {
                value = take_item(a, top, value);
            } else if (top->kind == FRAME_FIELD) {
                set_pair(a, top->target, BUFFER_ITEMS(word, &a->shape_keys)[top->extra++], value);
                value = --top->remaining > 0 ? VALUE_PENDING : assembly_close(a);
            } else if (top->kind == FRAME_KEY) {
                value = take_key(a, top, value);
            } else if (top->kind == FRAME_VALUE) {
                set_pair(a, top->target, top->extra, value);
                top->kind = FRAME_KEY;
                value = --top->remaining > 0 ? VALUE_PENDING : assembly_close(a);
            } else if (top->kind == FRAME_ROOT) {
                return value;
            } else {
                value = continue_rare_frame(a, top, value);
            }
        }
    }
}
