/* The decoder's loop, and its tables and strings. */
#include "lua/decode/decoder.h"

#include <inttypes.h>

#include "lua/raise.h"

/* What LuaJIT allocates, in bytes. An object also takes a word here, and up to two among the anchors. */
enum {
    OBJECT_COST = 3 * sizeof(word),
    STRING_COST = 32,
    LONG_RUN = 4
};

_Static_assert(WIRE_MAX_SHAPE_KEYS <= INT16_MAX, "a vm_place reaches every node of a record");

typedef struct shape {
    uint32_t first_key;
    uint32_t key_count;
    bool has_places;
} shape;

/* Errors */

static size_t offset_of(const decoder *d)
{
    return (size_t)(d->reader.at - d->origin);
}

void decoder_corrupt(const decoder *d, const char *what)
{
    raise_status(d->heap.L, HOLDALL_CORRUPT, "%s before byte %zu; holdall did not write these bytes", what,
                 offset_of(d));
}

void decoder_misplaced(const decoder *d, wire_place place, word value)
{
    for (size_t i = 0; value != WORD_NIL && i < BUFFER_COUNT(word, &d->made); i++)
        if (BUFFER_ITEMS(word, &d->made)[i] == value)
            raise_status(d->heap.L, HOLDALL_INCOMPATIBLE,
                         "a name or a hook here gave %s, before byte %zu; register it alike on both sides",
                         grammar_places[place].fault, offset_of(d));
    decoder_corrupt(d, grammar_places[place].fault);
}

void decoder_untrusted(const decoder *d, wire_tag tag)
{
    const tag_rule *rule = &grammar_tags[tag];
    raise_status(d->heap.L, HOLDALL_UNTRUSTED,
                 "%s at byte %zu; pass { trusted = true } if you would run code from whoever wrote it",
                 rule->danger ? rule->danger : rule->name, offset_of(d));
}

void decoder_over_budget(const decoder *d)
{
    bool is_option = d->allowance == d->options->max_bytes;
    raise_status(d->heap.L, HOLDALL_TOO_LARGE, "the value needs more than %" PRIu64 " bytes by byte %zu; %s",
                 d->allowance, offset_of(d),
                 is_option ? "raise max_bytes" : "nothing that holdall writes grows so much");
}

void decoder_too_deep(const decoder *d)
{
    raise_status(d->heap.L, HOLDALL_TOO_LARGE,
                 "the value is nested more than %" PRIu64 " deep at byte %zu; raise max_depth", d->options->max_depth,
                 offset_of(d));
}

/* Every item of these buffers stands for a byte of input or more, so the input's size bounds them. */
void decoder_grow(decoder *d, buffer *items, size_t item_size)
{
    if (!buffer_grow(items, item_size, (d->graph_size + 1) * item_size)) raise_no_memory(d->heap.L);
}

/* Strings */

static ALWAYS_INLINE word make_string(decoder *d, const uint8_t *bytes, uint32_t size)
{
    decoder_charge(d, STRING_COST + (uint64_t)size);
    if (UNLIKELY(size > WIRE_MAX_STRING)) decoder_corrupt(d, "a string longer than Lua's");
    lua_pushlstring(d->heap.L, (const char *)bytes, size);
    word string = heap_pop(&d->heap);
    if (size >= WIRE_LONG_STRING) decoder_add_object(d, string);
    return string;
}

static ALWAYS_INLINE word make_key(decoder *d, const uint8_t *bytes, uint32_t size)
{
    if (size > KEY_CACHE_LONGEST || !d->heap.tuned) return make_string(d, bytes, size);
    decoder_charge(d, STRING_COST + (uint64_t)size);
    return key_cache_get(&d->state->keys, d->heap.L, bytes, size);
}

word decoder_read_name(decoder *d, wire_place place)
{
    wire_token token;
    wire_kind kind = wire_read(&d->reader, &token);
    if (kind == WIRE_STRING) return decoder_keep(d, make_key(d, token.bytes, token.count));
    if (kind == WIRE_FORM) decoder_admit(d, kind, &token, PLACE_ITEM); /* a lack of trust is said first */
    word name = kind == WIRE_MARK && token.tag == WIRE_REFERENCE ? decoder_object(d, token.argument) : WORD_NIL;
    if (!word_is(name, KIND_STRING)) decoder_misplaced(d, place, WORD_NIL);
    return name;
}

/* Tables */

static OUT_OF_LINE word make_table_by_api(decoder *d, uint32_t items, uint32_t pairs)
{
    huge_blocks_expect(&d->state->huge_blocks, d->heap.L, items * sizeof(word));
    lua_createtable(d->heap.L, (int)items, (int)pairs);
    huge_blocks_end(&d->state->huge_blocks, d->heap.L);
    return heap_pop(&d->heap);
}

static ALWAYS_INLINE word make_table(decoder *d, uint32_t items, uint32_t pairs)
{
    decoder_check_depth(d);
    if (UNLIKELY(items > WIRE_MAX_ITEMS || pairs > WIRE_MAX_PAIRS)) decoder_corrupt(d, "a table larger than Lua's");
    decoder_charge(d, OBJECT_COST + vm_table_size(items, pairs));
    word table = LIKELY(d->heap.tuned && vm_can_make_table(items))
                     ? vm_new_table(d->heap.L, d->state->no_nodes, items, pairs)
                     : make_table_by_api(d, items, pairs);
    decoder_add_object(d, table);
    return table;
}

static ALWAYS_INLINE word open_table(decoder *d, uint32_t items, uint32_t pairs)
{
    word table = make_table(d, items, pairs);
    if (items > 0)
        decoder_open(d, FRAME_ITEM, table, items, (uint64_t)pairs << 32 | 1);
    else if (pairs > 0)
        decoder_open(d, FRAME_KEY, table, pairs, 0);
    else
        return table;
    decoder_top(d)->detail = pairs > COLLISIONS_SAFE_PAIRS && !d->options->trusted ? (uint8_t)vm_hash_bits(pairs) : 0;
    return VALUE_PENDING;
}

/* Has the VM lay out the first record of a shape. The others then need no hashing, and no search for a free node. */
static OUT_OF_LINE void learn_places(decoder *d, word table, const word *keys, vm_place *places, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        heap_add(&d->heap, table, keys[i], WORD_TRUE);
    for (uint32_t i = 0; i < count; i++)
        places[i] = vm_place_of(table, keys[i]);
}

static ALWAYS_INLINE word open_record(decoder *d, uint32_t number, uint32_t count)
{
    if (UNLIKELY(number >= BUFFER_COUNT(shape, &d->shapes))) decoder_corrupt(d, "a record of no shape");
    shape *known = BUFFER_ITEMS(shape, &d->shapes) + number;
    if (UNLIKELY(count < known->key_count)) decoder_corrupt(d, "a record that does not fit its shape");
    uint32_t items = count - known->key_count;
    count = known->key_count;
    word table = make_table(d, items, count);
    if (LIKELY(d->heap.tuned)) {
        const word *keys = BUFFER_ITEMS(word, &d->shape_keys) + known->first_key;
        vm_place *places = BUFFER_ITEMS(vm_place, &d->shape_places) + known->first_key;
        if (UNLIKELY(!known->has_places)) learn_places(d, table, keys, places, count);
        known->has_places = true;
        vm_place_keys(table, keys, places, count);
    }
    return decoder_open(d, FRAME_FIELD, table, count, (uint64_t)items << 32 | known->first_key);
}

static word open_shape(decoder *d, const wire_token *form)
{
    shape keys = {(uint32_t)BUFFER_COUNT(word, &d->shape_keys), form->argument, false};
    uint32_t items = form->count - 2 * keys.key_count;
    word table = make_table(d, items, keys.key_count);
    for (uint32_t i = 0; i < keys.key_count; i++) {
        word key = decoder_read_name(d, PLACE_NAME);
        *(word *)decoder_extend(d, &d->shape_keys, sizeof key) = key;
        *(vm_place *)decoder_extend(d, &d->shape_places, sizeof(vm_place)) = (vm_place){0};
    }
    *(shape *)decoder_extend(d, &d->shapes, sizeof keys) = keys;
    return decoder_open(d, FRAME_FIELD, table, keys.key_count, (uint64_t)items << 32 | keys.first_key);
}

static ALWAYS_INLINE void await_metatable(decoder *d, frame *top, word table)
{
    d->wrappers--;
    top->target = table;
    top->kind = FRAME_METATABLE;
}

static ALWAYS_INLINE word set_metatable(decoder *d, word metatable)
{
    if (!word_is(metatable, KIND_TABLE)) decoder_misplaced(d, PLACE_METATABLE, metatable);
    word table = decoder_close(d);
    heap_set_metatable(&d->heap, table, metatable);
    return table;
}

static OUT_OF_LINE void watch_key(decoder *d, const frame *top, word value)
{
    if (!word_is_double(value) && !word_is(value, KIND_INTEGER)) return;
    double key = word_is_double(value) ? word_to_double(value) : word_to_int(value);
    holdall_status status = collision_guard_add(&d->collisions, top->target, UINT64_C(1) << top->detail, key);
    if (status == HOLDALL_NO_MEMORY) raise_no_memory(d->heap.L);
    if (status != HOLDALL_OK)
        raise_status(d->heap.L, status,
                     "a table's number keys collide, at byte %zu, and would take very long to store; pass "
                     "{ trusted = true } if they are meant to",
                     offset_of(d));
}

static ALWAYS_INLINE void set_pair(decoder *d, word table, word key, word value)
{
    if (UNLIKELY(value == WORD_NIL)) decoder_misplaced(d, PLACE_FIELD, WORD_NIL);
    heap_add(&d->heap, table, key, value);
}

static ALWAYS_INLINE void set_field(decoder *d, word table, size_t key_index, word value)
{
    word key = BUFFER_ITEMS(word, &d->shape_keys)[key_index];
    uint32_t node = BUFFER_ITEMS(vm_place, &d->shape_places)[key_index].node;
    if (UNLIKELY(value == WORD_NIL || !d->heap.tuned || !vm_store_field(table, node, key, value)))
        set_pair(d, table, key, value);
}

/* The loop */

static OUT_OF_LINE word open_rare_form(decoder *d, const wire_token *form)
{
    if (form->tag == WIRE_FUNCTION) {
        decoder_admit(d, WIRE_FORM, form, PLACE_ITEM); /* which then takes a few instructions */
        return decoder_open_function(d, form);
    }
    if (form->tag == WIRE_TABLE) {
        decoder_admit(d, WIRE_FORM, form, PLACE_ITEM);
        return open_table(d, form->argument, (form->count - form->argument) / 2);
    }
    decoder_admit(d, WIRE_FORM, form, PLACE_ITEM);
    if (form->tag == WIRE_SHAPE) return open_shape(d, form);
    if (grammar_tags[form->tag].type == TYPE_COROUTINE) return decoder_open_coroutine(d, form);
    return grammar_is_leaf(form->tag) ? decoder_read_leaf(d, form) : decoder_open_hooked(d, form);
}

static OUT_OF_LINE word read_rare_mark(decoder *d, wire_token mark)
{
    decoder_admit(d, WIRE_MARK, &mark, PLACE_ITEM);
    if (mark.tag == WIRE_CHANNEL) return decoder_read_channel(d, &mark);
    if (mark.tag != WIRE_NULL) return decoder_read_tensor(d, &mark);
    lua_pushlightuserdata(d->heap.L, NULL);
    return heap_pop(&d->heap);
}

/* Opens the table too. */
static OUT_OF_LINE word open_instance(decoder *d, uint32_t argument, uint32_t count)
{
    decoder_admit(d, WIRE_FORM, &(wire_token){.tag = WIRE_METATABLE, .argument = argument, .count = count}, PLACE_ITEM);
    wire_token token;
    wire_reader reader = d->reader;
    wire_kind kind = wire_read(&reader, &token);
    if (!grammar_is_new_table(kind, &token)) decoder_misplaced(d, PLACE_NEW_TABLE, WORD_NIL);
    d->reader = reader;
    d->wrappers++;
    decoder_open(d, FRAME_WRAPPED, WORD_NIL, 0, 0);
    word table = kind == WIRE_ARRAY         ? open_table(d, token.count, 0)
                 : kind == WIRE_MAP         ? open_table(d, 0, token.count)
                 : token.tag == WIRE_RECORD ? open_record(d, token.argument, token.count)
                                            : open_rare_form(d, &token);
    if (table != VALUE_PENDING) await_metatable(d, decoder_top(d), table);
    return VALUE_PENDING;
}

/* Returns VALUE_PENDING if it opened a frame. */
static ALWAYS_INLINE word read_value(decoder *d, bool is_cached_key)
{
    wire_token token;
    wire_reader reader = d->reader;
    wire_kind kind = wire_read(&reader, &token);
    d->reader = reader;
    switch (kind) {
    case WIRE_NIL: return WORD_NIL;
    case WIRE_FALSE: return WORD_FALSE;
    case WIRE_TRUE: return WORD_TRUE;
    case WIRE_INTEGER:
        if (UNLIKELY(!WIRE_IS_GRAPH_INTEGER(token.integer))) decoder_corrupt(d, "too large an integer");
        return word_from_decoded(token.integer, d->makes_integers);
    case WIRE_DOUBLE: return word_from_double(token.number);
    case WIRE_STRING:
        return is_cached_key ? make_key(d, token.bytes, token.count) : make_string(d, token.bytes, token.count);
    case WIRE_ARRAY: return open_table(d, token.count, 0);
    case WIRE_MAP: return open_table(d, 0, token.count);
    case WIRE_MARK:
        if (LIKELY(token.tag == WIRE_REFERENCE)) return decoder_referent(d, token.argument);
        return read_rare_mark(d, (wire_token){.tag = token.tag, .argument = token.argument});
    case WIRE_FORM:
        if (LIKELY(token.tag == WIRE_RECORD)) return open_record(d, token.argument, token.count);
        if (token.tag == WIRE_METATABLE) return open_instance(d, token.argument, token.count);
        return open_rare_form(d, &(wire_token){.tag = token.tag, .argument = token.argument, .count = token.count});
    default: decoder_corrupt(d, "a value that is cut short, or of no type that the format has,");
    }
}

/* Each `fill` function starts with the value that the top frame waited for, or with VALUE_PENDING if that is yet to be
 * read. It returns the finished table, or VALUE_PENDING when another frame is on top. A frame does not move until then.
 */

static ALWAYS_INLINE word fill_record(decoder *d, frame *top, word value)
{
    for (;; value = VALUE_PENDING) {
        if (value == VALUE_PENDING && (value = read_value(d, false)) == VALUE_PENDING) return VALUE_PENDING;
        set_field(d, top->target, (uint32_t)top->extra++, value);
        if (--top->remaining == 0) break;
    }
    if (top->extra >> 32 == 0) return decoder_close(d);
    top->remaining = (uint32_t)(top->extra >> 32);
    top->extra = 1;
    top->kind = FRAME_ITEM;
    return VALUE_PENDING;
}

/* Stores a run of numbers straight into the array part, with everything in registers. */
static OUT_OF_LINE void fill_numbers(decoder *d, frame *top)
{
    uint32_t first = (uint32_t)top->extra, count = 0, most = top->remaining;
    word *slots = d->heap.tuned ? vm_item_slots(top->target, first, most) : NULL;
    if (!slots) return;
    wire_reader reader = d->reader;
    bool makes_integers = d->makes_integers;
    for (; count < most; count++) {
        wire_reader ahead = reader;
        wire_token token;
        wire_kind kind = wire_read(&ahead, &token);
        if (!decoder_number_of(makes_integers, kind, &token, &slots[count])) break;
        reader = ahead;
    }
    d->reader = reader;
    top->extra += count;
    top->remaining -= count;
}

static ALWAYS_INLINE word fill_items(decoder *d, frame *top, word value)
{
    if (value == VALUE_PENDING && top->remaining > LONG_RUN) fill_numbers(d, top);
    for (; top->remaining > 0; top->remaining--, value = VALUE_PENDING) {
        if (value == VALUE_PENDING && (value = read_value(d, false)) == VALUE_PENDING) return VALUE_PENDING;
        heap_set_item(&d->heap, top->target, (uint32_t)top->extra++, value);
    }
    top->remaining = (uint32_t)(top->extra >> 32);
    top->kind = FRAME_KEY;
    return top->remaining > 0 ? VALUE_PENDING : decoder_close(d);
}

static ALWAYS_INLINE word fill_pairs(decoder *d, frame *top, word value)
{
    for (;; value = VALUE_PENDING) {
        if (top->kind == FRAME_KEY) {
            if (value == VALUE_PENDING) value = read_value(d, top->remaining <= KEY_CACHE_MOST_KEYS);
            if (value == VALUE_PENDING) return VALUE_PENDING;
            if (UNLIKELY(value == WORD_NIL || value == WORD_NAN)) decoder_misplaced(d, PLACE_KEY, value);
            if (UNLIKELY(top->detail)) watch_key(d, top, value);
            top->extra = decoder_keep(d, value);
            top->kind = FRAME_VALUE;
            value = VALUE_PENDING;
        }
        if (value == VALUE_PENDING && (value = read_value(d, false)) == VALUE_PENDING) return VALUE_PENDING;
        set_pair(d, top->target, top->extra, value);
        top->kind = FRAME_KEY;
        if (--top->remaining == 0) return decoder_close(d);
    }
}

/* The table comes first, and then its metatable. */
static ALWAYS_INLINE word fill_instance(decoder *d, frame *top, word value)
{
    if (top->kind == FRAME_WRAPPED) {
        await_metatable(d, top, value);
        value = VALUE_PENDING;
    }
    if (value == VALUE_PENDING && (value = read_value(d, false)) == VALUE_PENDING) return VALUE_PENDING;
    return set_metatable(d, value);
}

static OUT_OF_LINE word fill_other(decoder *d, frame *top, word value)
{
    if (top->kind == FRAME_FUNCTION) return decoder_start_function(d);
    if (value == VALUE_PENDING) return read_value(d, false);
    switch ((frame_kind)top->kind) {
    case FRAME_ENVIRONMENT:
    case FRAME_UPVALUE: return decoder_continue_function(d, value);
    case FRAME_GLOBAL: return decoder_continue_globals(d, value);
    case FRAME_COROUTINE: return decoder_continue_coroutine(d, value);
    default: return decoder_continue_hooked(d, value);
    }
}

word decoder_run(decoder *d)
{
    word value = decoder_open(d, FRAME_ROOT, WORD_NIL, 0, 0);
    for (;;) {
        frame *top = decoder_top(d);
        if (top->kind == FRAME_FIELD)
            value = fill_record(d, top, value);
        else if (top->kind == FRAME_ITEM)
            value = fill_items(d, top, value);
        else if (top->kind == FRAME_KEY || top->kind == FRAME_VALUE)
            value = fill_pairs(d, top, value);
        else if (top->kind == FRAME_WRAPPED || top->kind == FRAME_METATABLE)
            value = fill_instance(d, top, value);
        else if (top->kind == FRAME_ROOT && value != VALUE_PENDING)
            return value;
        else
            value = fill_other(d, top, value);
    }
}
