/* Builds Lua values from plain MessagePack that nobody vouches for, without recursion. */
#include <lauxlib.h>
#include <math.h>
#include <string.h>

#include "core/message/wire_reader.h"
#include "lua/msgpack/msgpack_codec.h"
#include "lua/raise.h"

/* The Lua stack. The value just read lies above these. */
enum {
    INPUT = 1,
    SCRATCH,
    RESULT,  /* an array of one item, the root */
    WAITING, /* for each table that is still owed items, but the innermost: the table, and its KEY */
    TABLE,   /* the innermost */
    KEY      /* the key that awaits its value */
};

/* In bytes. A hash part has room for up to twice its pairs. */
enum {
    TABLE_COST = 80,
    ITEM_COST = 8,
    PAIR_COST = 48,
    STRING_COST = 40
};

typedef struct frame {
    uint32_t count; /* items; of a map, keys and values */
    uint32_t done;
    bool is_map;
    bool is_like_array; /* whether each key so far is one of 1 to the number of pairs */
} frame;

typedef struct decoder {
    lua_State *L;
    buffer *frames;
    collision_guard *guard;
    wire_reader reader;
    const uint8_t *start;
    size_t offset; /* of the token being read */
    frame open;
    double budget; /* the bytes that may still be allocated */
} decoder;

static COLD _Noreturn void fail(const decoder *self, holdall_status status, const char *what)
{
    raise_status(self->L, status, "%s, at byte %zu of the MessagePack", what, self->offset);
}

static void require_whole(const decoder *self, bool is_whole)
{
    if (!is_whole) fail(self, HOLDALL_CORRUPT, "the bytes are cut short: they cannot hold what is announced");
}

static void charge(decoder *self, uint64_t bytes)
{
    self->budget -= (double)bytes;
    if (self->budget < 0) fail(self, HOLDALL_TOO_LARGE, "the value takes more memory than max_bytes allows");
}

static uint64_t take(decoder *self, unsigned width)
{
    uint64_t number = 0;
    require_whole(self, wire_take(&self->reader, width, &number));
    return number;
}

static void push_integer(decoder *self, uint64_t bits, bool is_negative)
{
    lua_State *L = self->L;
    uint64_t magnitude = is_negative ? -bits : bits;
    if (magnitude <= UINT64_C(1) << 53) {
        lua_pushinteger(L, (lua_Integer)bits);
        return;
    }
    charge(self, STRING_COST);
    lua_pushvalue(L, MSGPACK_MAKE_INTEGER);
    lua_pushboolean(L, is_negative || bits <= INT64_MAX);
    lua_call(L, 1, 1);
    memcpy((void *)lua_topointer(L, -1), &bits, sizeof bits);
}

static void push_extension(decoder *self, uint64_t size)
{
    lua_State *L = self->L;
    int8_t type = (int8_t)take(self, 1);
    wire_token body = {0};
    require_whole(self, wire_read_body(&self->reader, &body, WIRE_BINARY, size) == WIRE_BINARY);
    charge(self, TABLE_COST + PAIR_COST + STRING_COST + (uint64_t)body.count);
    lua_createtable(L, 0, 2);
    lua_pushinteger(L, type);
    lua_setfield(L, -2, "type");
    lua_pushlstring(L, (const char *)body.bytes, body.count);
    lua_setfield(L, -2, "bytes");
    lua_pushvalue(L, MSGPACK_EXTENSION);
    lua_setmetatable(L, -2);
}

static void mark_as_map(lua_State *L, int index)
{
    lua_pushvalue(L, MSGPACK_MAP);
    lua_setmetatable(L, index);
}

static frame push_array(decoder *self, uint64_t count)
{
    require_whole(self, wire_claim(&self->reader, count));
    if (count > WIRE_MAX_ITEMS) fail(self, HOLDALL_TOO_LARGE, "an array has more items than a table holds");
    charge(self, TABLE_COST + count * ITEM_COST);
    lua_createtable(self->L, (int)count, 0);
    return (frame){.count = (uint32_t)count};
}

static frame push_map(decoder *self, uint32_t pairs)
{
    if (pairs > WIRE_MAX_PAIRS) fail(self, HOLDALL_TOO_LARGE, "a map has more pairs than a table holds");
    charge(self, TABLE_COST + (uint64_t)pairs * PAIR_COST);
    lua_createtable(self->L, 0, (int)pairs);
    if (pairs == 0) mark_as_map(self->L, lua_gettop(self->L));
    return (frame){.count = 2 * pairs, .is_map = true, .is_like_array = true};
}

/* The types that mean here what they mean in holdall's own format. */
static frame push_shared(decoder *self)
{
    lua_State *L = self->L;
    wire_token token;
    switch (wire_read(&self->reader, &token)) {
    case WIRE_NIL: lua_pushlightuserdata(L, NULL); break;
    case WIRE_FALSE: lua_pushboolean(L, false); break;
    case WIRE_TRUE: lua_pushboolean(L, true); break;
    case WIRE_INTEGER: push_integer(self, (uint64_t)token.integer, token.integer < 0); break;
    case WIRE_DOUBLE: lua_pushnumber(L, token.number); break;
    case WIRE_STRING:
    case WIRE_BINARY:
        charge(self, STRING_COST + (uint64_t)token.count);
        lua_pushlstring(L, (const char *)token.bytes, token.count);
        break;
    case WIRE_MAP: return push_map(self, token.count);
    default: require_whole(self, false);
    }
    return (frame){0};
}

/* Pushes the next value. A table is still empty, and the frame says what it is owed. */
static frame push_value(decoder *self)
{
    self->offset = (size_t)(self->reader.at - self->start);
    unsigned type = *self->reader.at++;
    if (type >= 0x90 && type <= 0x9f) return push_array(self, type & 0x0f);
    if (type == 0xdc || type == 0xdd) return push_array(self, take(self, 2U << (type - 0xdc)));
    if (type == 0xc1) fail(self, HOLDALL_CORRUPT, "0xc1 is no type");
    if (type >= 0xc7 && type <= 0xc9) {
        push_extension(self, take(self, 1U << (type - 0xc7)));
    } else if (type >= 0xd4 && type <= 0xd8) {
        push_extension(self, 1U << (type - 0xd4));
    } else if (type == 0xcf) {
        push_integer(self, take(self, 8), false);
    } else {
        self->reader.at--;
        return push_shared(self);
    }
    return (frame){0};
}

static void guard_key(const decoder *self, double key)
{
    uintptr_t table = (uintptr_t)lua_topointer(self->L, TABLE);
    holdall_status status = collision_guard_add(self->guard, table, self->open.count / 2, key);
    if (status == HOLDALL_NO_MEMORY) raise_no_memory(self->L);
    if (status != HOLDALL_OK) fail(self, status, "too many of a map's number keys collide");
}

static void accept_key(decoder *self)
{
    lua_State *L = self->L;
    bool is_number = lua_type(L, -1) == LUA_TNUMBER;
    double number = is_number ? lua_tonumber(L, -1) : 0;
    if (isnan(number)) fail(self, HOLDALL_INCOMPATIBLE, "a key is NaN, which a table cannot hold");
    if (is_number) guard_key(self, number);
    self->open.is_like_array &= number >= 1 && 2 * number <= self->open.count && number == (int32_t)number;
    lua_replace(L, KEY);
    lua_pushvalue(L, KEY);
    lua_rawget(L, TABLE);
    if (!lua_isnil(L, -1)) fail(self, HOLDALL_CORRUPT, "a map has the same key twice");
    lua_pop(L, 1);
}

/* Pops the value at the top into the innermost table. */
static void place(decoder *self)
{
    lua_State *L = self->L;
    frame *open = &self->open;
    open->done++;
    if (!open->is_map) {
        lua_rawseti(L, TABLE, (int)open->done);
    } else if (open->done % 2 == 1) {
        accept_key(self);
    } else {
        lua_pushvalue(L, KEY);
        lua_insert(L, -2);
        lua_rawset(L, TABLE);
        if (open->done == open->count && open->is_like_array) mark_as_map(L, TABLE);
    }
}

/* Makes the table at the top the innermost, and pops it. A full table does not wait, so a chain costs no memory. */
static void descend(decoder *self, frame inner)
{
    lua_State *L = self->L;
    if (self->open.done < self->open.count) {
        if (!buffer_append(self->frames, &self->open, sizeof self->open)) raise_no_memory(L);
        int waiting = (int)BUFFER_COUNT(frame, self->frames);
        lua_pushvalue(L, TABLE);
        lua_rawseti(L, WAITING, 2 * waiting - 1);
        lua_pushvalue(L, KEY);
        lua_rawseti(L, WAITING, 2 * waiting);
    }
    lua_replace(L, TABLE);
    self->open = inner;
}

/* Returns whether any table was waiting. */
static bool ascend(decoder *self)
{
    int waiting = (int)BUFFER_COUNT(frame, self->frames);
    if (waiting == 0) return false;
    self->open = BUFFER_ITEMS(frame, self->frames)[waiting - 1];
    self->frames->size -= sizeof(frame);
    lua_settop(self->L, WAITING);
    lua_rawgeti(self->L, WAITING, 2 * waiting - 1);
    lua_rawgeti(self->L, WAITING, 2 * waiting);
    return true;
}

static int decode(lua_State *L, double max_bytes)
{
    luaL_checktype(L, INPUT, LUA_TSTRING);
    lua_settop(L, INPUT);
    size_t size;
    const uint8_t *bytes = (const uint8_t *)lua_tolstring(L, INPUT, &size);
    if (size == 0) raise_status(L, HOLDALL_CORRUPT, "the string is empty, so there is no MessagePack at byte 0");
    msgpack_scratch *scratch = msgpack_scratch_push(L);
    decoder self = {.L = L, .frames = &scratch->frames, .guard = &scratch->guard, .start = bytes, .open = {.count = 1}};
    self.budget = max_bytes;
    scratch->guard.input_size = size;
    self.reader = wire_reader_start(bytes, size, 1);
    lua_createtable(L, 1, 0);
    lua_newtable(L);
    lua_pushvalue(L, RESULT);
    lua_pushboolean(L, false);
    do {
        frame inner = push_value(&self);
        if (inner.count > 0) lua_pushvalue(L, -1);
        place(&self);
        if (inner.count > 0) descend(&self, inner);
    } while (self.open.done < self.open.count || ascend(&self));
    msgpack_scratch_free(scratch);
    self.offset = size - self.reader.spare;
    if (self.reader.spare > 0) fail(&self, HOLDALL_CORRUPT, "more bytes follow the value");
    lua_rawgeti(L, RESULT, 1);
    if (lua_islightuserdata(L, -1)) lua_pushnil(L);
    return 1;
}

int msgpack_decode(lua_State *L)
{
    return decode(L, INFINITY);
}

int msgpack_decode_within(lua_State *L)
{
    return decode(L, luaL_checknumber(L, 2));
}
