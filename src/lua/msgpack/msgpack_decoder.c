/* Builds Lua values from plain MessagePack that nobody vouches for, without recursion. A table is stored in
 * its parent before it is filled, so the root keeps all alive but a key that awaits its value. */
#include <lauxlib.h>
#include <string.h>

#include "core/message/wire_reader.h"
#include "lua/decode/collector.h"
#include "lua/msgpack/msgpack_codec.h"
#include "lua/raise.h"
#include "lua/vm/collisions.h"

/* The stack of the protected call: copies of the upvalues that it needs. */
enum {
    EXTENSION = 1,
    MAP,
    MAKE_INTEGER
};

/* In bytes. A hash part has room for up to twice its pairs. */
enum {
    TABLE_COST = 80,
    ITEM_COST = 8,
    PAIR_COST = 48,
    STRING_COST = 40
};

typedef struct frame {
    word table;
    word key;       /* that awaits its value */
    uint32_t count; /* items; of a map, keys and values */
    uint32_t done;
    bool is_map;
    bool is_like_array; /* whether each key so far is one of 1 to the number of pairs */
} frame;

typedef struct decoder {
    heap heap;
    codec_state *state;
    buffer frames; /* of the tables that are still owed items, but the innermost */
    collision_guard guard;
    wire_reader reader;
    const uint8_t *start;
    const uint8_t *token; /* that is being read */
    word null;
    word table_keys; /* a set, which keeps those alive while they are filled */
    uint64_t budget; /* the bytes that may still be allocated */
} decoder;

static COLD _Noreturn void fail(const decoder *self, holdall_status status, const char *what)
{
    raise_status(self->heap.L, status, "%s, at byte %zu of the MessagePack", what, (size_t)(self->token - self->start));
}

static COLD _Noreturn void fail_as_short(const decoder *self)
{
    fail(self, HOLDALL_CORRUPT, "the bytes are cut short: they cannot hold what is announced");
}

static void require_whole(const decoder *self, bool is_whole)
{
    if (!is_whole) fail_as_short(self);
}

static void charge(decoder *self, uint64_t bytes)
{
    if (bytes > self->budget) fail(self, HOLDALL_TOO_LARGE, "the value takes more memory than max_bytes allows");
    self->budget -= bytes;
}

static uint64_t take(decoder *self, unsigned width)
{
    uint64_t number = 0;
    require_whole(self, wire_take(&self->reader, width, &number));
    return number;
}

static OUT_OF_LINE word make_wide_integer(decoder *self, uint64_t bits, bool is_signed)
{
    lua_State *L = self->heap.L;
    charge(self, STRING_COST);
    lua_pushvalue(L, MAKE_INTEGER);
    lua_pushboolean(L, is_signed);
    lua_call(L, 1, 1);
    memcpy((void *)lua_topointer(L, -1), &bits, sizeof bits);
    return heap_pop(&self->heap);
}

static ALWAYS_INLINE word make_integer(decoder *self, uint64_t bits, bool is_negative)
{
    if ((is_negative ? -bits : bits) > UINT64_C(1) << 53)
        return make_wide_integer(self, bits, is_negative || bits <= INT64_MAX);
    return word_from_decoded((int64_t)bits, self->state->has_integers || !self->heap.tuned);
}

static ALWAYS_INLINE word make_string(decoder *self, const wire_token *token, bool is_cached)
{
    charge(self, STRING_COST + (uint64_t)token->count);
    if (is_cached) return key_cache_make(&self->state->keys, &self->heap, token->bytes, token->count);
    lua_pushlstring(self->heap.L, (const char *)token->bytes, token->count);
    return heap_pop(&self->heap);
}

static OUT_OF_LINE word read_extension(decoder *self, uint64_t size)
{
    lua_State *L = self->heap.L;
    int8_t type = (int8_t)take(self, 1);
    wire_token body = {0};
    require_whole(self, wire_read_body(&self->reader, &body, WIRE_BINARY, size) == WIRE_BINARY);
    charge(self, TABLE_COST + PAIR_COST + STRING_COST + (uint64_t)body.count);
    lua_createtable(L, 0, 2);
    lua_pushinteger(L, type);
    lua_setfield(L, -2, "type");
    lua_pushlstring(L, (const char *)body.bytes, body.count);
    lua_setfield(L, -2, "bytes");
    lua_pushvalue(L, EXTENSION);
    lua_setmetatable(L, -2);
    return heap_pop(&self->heap);
}

static OUT_OF_LINE void mark_as_map(decoder *self, word table)
{
    heap_set_metatable(&self->heap, table, heap_word_at(&self->heap, MAP));
}

static ALWAYS_INLINE word open_array(decoder *self, uint64_t count, frame *inner)
{
    require_whole(self, wire_claim(&self->reader, count));
    if (count > WIRE_MAX_ITEMS) fail(self, HOLDALL_TOO_LARGE, "an array has more items than a table holds");
    charge(self, TABLE_COST + count * ITEM_COST);
    *inner = (frame){heap_new_table(&self->heap, self->state->no_nodes, (uint32_t)count, 0), .count = (uint32_t)count};
    return inner->table;
}

static ALWAYS_INLINE word open_map(decoder *self, uint32_t pairs, frame *inner)
{
    if (pairs > WIRE_MAX_PAIRS) fail(self, HOLDALL_TOO_LARGE, "a map has more pairs than a table holds");
    charge(self, TABLE_COST + (uint64_t)pairs * PAIR_COST);
    *inner = (frame){heap_new_table(&self->heap, self->state->no_nodes, 0, pairs), .count = 2 * pairs, .is_map = true,
                     .is_like_array = true};
    if (pairs == 0) mark_as_map(self, inner->table);
    return inner->table;
}

/* The types that mean here what they mean in holdall's own format. */
static ALWAYS_INLINE word read_shared(decoder *self, bool is_cached, frame *inner)
{
    wire_token token;
    switch (wire_read(&self->reader, &token)) {
    case WIRE_NIL: return self->null;
    case WIRE_FALSE: return WORD_FALSE;
    case WIRE_TRUE: return WORD_TRUE;
    case WIRE_INTEGER: return make_integer(self, (uint64_t)token.integer, token.integer < 0);
    case WIRE_DOUBLE: return word_from_double(token.number);
    case WIRE_STRING:
    case WIRE_BINARY: return make_string(self, &token, is_cached);
    case WIRE_MAP: return open_map(self, token.count, inner);
    default: fail_as_short(self);
    }
}

/* A table is still empty, and `inner` then says what it is owed. May run the collector. */
static ALWAYS_INLINE word read_value(decoder *self, bool is_cached, frame *inner)
{
    self->token = self->reader.at;
    unsigned type = *self->token;
    if (type < 0x90 || (type >= 0xa0 && type <= 0xc0)) return read_shared(self, is_cached, inner);
    self->reader.at++;
    if (type <= 0x9f) return open_array(self, type & 0x0f, inner);
    if (type == 0xdc || type == 0xdd) return open_array(self, take(self, 2U << (type - 0xdc)), inner);
    if (type == 0xc1) fail(self, HOLDALL_CORRUPT, "0xc1 is no type");
    if (type >= 0xc7 && type <= 0xc9) return read_extension(self, take(self, 1U << (type - 0xc7)));
    if (type >= 0xd4 && type <= 0xd8) return read_extension(self, 1U << (type - 0xd4));
    if (type == 0xcf) return make_integer(self, take(self, 8), false);
    self->reader.at--;
    return read_shared(self, is_cached, inner);
}

/* Returns whether it is one of 1 to the number of pairs. */
static OUT_OF_LINE bool accept_other_key(decoder *self, word table, uint32_t pairs, word key)
{
    if (key == WORD_NAN) fail(self, HOLDALL_INCOMPATIBLE, "a key is NaN, which a table cannot hold");
    if (word_is(key, KIND_TABLE)) heap_set(&self->heap, self->table_keys, key, WORD_TRUE);
    if (!word_is_double(key) && !word_is(key, KIND_INTEGER)) return false;
    double number = word_is_double(key) ? word_to_double(key) : word_to_int(key);
    holdall_status status = collision_guard_add(&self->guard, table, pairs, number);
    if (status == HOLDALL_NO_MEMORY) raise_no_memory(self->heap.L);
    if (status != HOLDALL_OK) fail(self, status, "too many of a map's number keys collide");
    return number >= 1 && number <= pairs && number == (int32_t)number;
}

/* Reads on in a table, until it is full or another is opened. */
static ALWAYS_INLINE void fill(decoder *self, frame *open, frame *inner)
{
    heap *values = &self->heap;
    while (open->done < open->count && inner->count == 0) {
        if (open->is_map && open->done % 2 == 0) {
            open->key = read_value(self, open->count <= 2 * KEY_CACHE_MOST_KEYS, inner);
            open->is_like_array &=
                !word_is(open->key, KIND_STRING) && accept_other_key(self, open->table, open->count / 2, open->key);
            if (heap_get(values, open->table, open->key) != WORD_NIL)
                fail(self, HOLDALL_CORRUPT, "a map has the same key twice");
            open->done++;
            if (inner->count > 0) return;
        }
        heap_push(values, open->is_map ? open->key : WORD_NIL);
        word value = read_value(self, false, inner);
        heap_drop(values, 1);
        open->done++;
        if (open->is_map)
            heap_add(values, open->table, open->key, value);
        else
            heap_set_item(values, open->table, open->done, value);
    }
    if (open->is_like_array && open->done == open->count) mark_as_map(self, open->table);
}

static int read_root(lua_State *L, void *context)
{
    decoder *self = context;
    heap_open(&self->heap, L, self->state->tuned, false);
    lua_newtable(L);
    self->table_keys = heap_word_at(&self->heap, -1);
    lua_pushlightuserdata(L, NULL);
    self->null = heap_pop(&self->heap);
    lua_createtable(L, 1, 0); /* of one item, the root */
    collector_pause(&self->heap, self->state);
    for (frame open = {heap_word_at(&self->heap, -1), .count = 1};;) {
        frame inner = {0};
        fill(self, &open, &inner);
        if (inner.count > 0) {
            /* A full table does not wait, so a chain costs no memory. */
            if (open.done < open.count && !buffer_append(&self->frames, &open, sizeof open)) raise_no_memory(L);
            open = inner;
        } else if (self->frames.size > 0) {
            self->frames.size -= sizeof open;
            open = BUFFER_ITEMS(frame, &self->frames)[BUFFER_COUNT(frame, &self->frames)];
        } else {
            break;
        }
    }
    self->token = self->reader.at;
    if (self->reader.spare > 0) fail(self, HOLDALL_CORRUPT, "more bytes follow the value");
    lua_rawgeti(L, -1, 1);
    if (lua_islightuserdata(L, -1)) lua_pushnil(L);
    return 1;
}

static int decode(lua_State *L, uint64_t max_bytes)
{
    luaL_checktype(L, 1, LUA_TSTRING);
    size_t size;
    const uint8_t *bytes = (const uint8_t *)lua_tolstring(L, 1, &size);
    if (size == 0) raise_status(L, HOLDALL_CORRUPT, "the string is empty, so there is no MessagePack at byte 0");
    decoder self = {.state = codec_state_get(L), .guard.input_size = size, .start = bytes, .budget = max_bytes};
    self.reader = wire_reader_start(bytes, size, 1);
    codec_state_push_runner(L, self.state);
    lua_pushvalue(L, MSGPACK_EXTENSION);
    lua_pushvalue(L, MSGPACK_MAP);
    lua_pushvalue(L, MSGPACK_MAKE_INTEGER);
    int status = codec_state_run(L, self.state, read_root, &self, MAKE_INTEGER, 1);
    collector_resume(&self.heap, self.state, max_bytes - self.budget);
    buffer_free(&self.frames);
    collision_guard_free(&self.guard);
    if (status != 0) codec_state_raise(L, status);
    return 1;
}

int msgpack_decode(lua_State *L)
{
    return decode(L, UINT64_MAX);
}

int msgpack_decode_within(lua_State *L)
{
    double max_bytes = luaL_checknumber(L, 2);
    return decode(L, max_bytes < 0x1p63 ? (uint64_t)(max_bytes > 0 ? max_bytes : 0) : UINT64_MAX);
}
