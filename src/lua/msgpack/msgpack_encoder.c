/* Writes a tree of Lua values as plain MessagePack, without recursion. */
#include <lauxlib.h>
#include <math.h>
#include <string.h>

#include "core/message/wire_writer.h"
#include "core/utf8.h"
#include "lua/msgpack/msgpack_codec.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

/* The Lua stack. The value being written lies above these. */
enum {
    ROOT = 1,
    SCRATCH,
    TRAIL, /* for each open table, from the root: the table, and the key being written */
    OPEN,  /* the set of the open tables */
    TABLE, /* the innermost of them */
    KEY    /* its key being written, if it is a map */
};

typedef struct frame {
    uint32_t count;
    uint32_t begun; /* items, or pairs */
    bool is_map;
    bool in_key;
} frame;

typedef struct encoder {
    lua_State *L;
    msgpack_scratch *scratch;
    frame open;
    int depth;
} encoder;

static void record_position(const encoder *self)
{
    if (self->depth == 0) return;
    if (self->open.is_map)
        lua_pushvalue(self->L, KEY);
    else
        lua_pushnumber(self->L, self->open.begun);
    lua_rawseti(self->L, TRAIL, 2 * self->depth);
}

static COLD _Noreturn void refuse(const encoder *self, const char *what)
{
    lua_State *L = self->L;
    record_position(self);
    lua_pushvalue(L, MSGPACK_REFUSE);
    lua_pushfstring(L, self->open.in_key ? "a key that is %s" : "%s", what);
    lua_pushvalue(L, TRAIL);
    lua_pushinteger(L, self->depth - self->open.in_key);
    lua_call(L, 3, 0);
    __builtin_unreachable();
}

/* Returns a cursor with room for a header and `size` bytes. `commit` takes it back. */
static uint8_t *reserve(const encoder *self, size_t size)
{
    buffer *bytes = &self->scratch->bytes;
    if (bytes->size + size + WIRE_MAX_HEADER > WIRE_MAX_STRING) {
        msgpack_scratch_free(self->scratch);
        raise_status(self->L, HOLDALL_TOO_LARGE,
                     "the MessagePack passes 2 GiB, where Lua strings end; write it in parts");
    }
    if (!buffer_reserve(bytes, size + WIRE_MAX_HEADER)) raise_no_memory(self->L);
    return bytes->data + bytes->size;
}

static void commit(const encoder *self, const uint8_t *cursor)
{
    self->scratch->bytes.size = (size_t)(cursor - self->scratch->bytes.data);
}

static void write_string(const encoder *self)
{
    size_t size;
    const uint8_t *bytes = (const uint8_t *)lua_tolstring(self->L, -1, &size);
    uint8_t *cursor = reserve(self, size);
    if (utf8_is_valid(bytes, size))
        pack_str(&cursor, size);
    else
        pack_bin(&cursor, size);
    pack_bytes(&cursor, bytes, size);
    commit(self, cursor);
}

static void pack_number(uint8_t **cursor, double number)
{
    if (number != 0 && fabs(number) <= 0x1p53 && number == (double)(int64_t)number)
        pack_int64(cursor, (int64_t)number);
    else
        wire_write_number(cursor, number);
}

static void pack_cdata(const encoder *self, uint8_t **cursor)
{
    lua_State *L = self->L;
    lua_pushvalue(L, MSGPACK_IS_SIGNED);
    lua_pushvalue(L, -2);
    lua_call(L, 1, 1);
    if (lua_isnil(L, -1)) refuse(self, "an FFI value other than a 64-bit integer");
    uint64_t bits;
    memcpy(&bits, lua_topointer(L, -2), sizeof bits);
    if (lua_toboolean(L, -1))
        pack_int64(cursor, (int64_t)bits);
    else
        pack_uint64(cursor, bits);
    lua_pop(L, 1);
}

static COLD const char *name_of_stranger(lua_State *L, int type)
{
    if (type == LUA_TFUNCTION) return "a function";
    if (type == LUA_TTHREAD) return "a coroutine";
    holdall_tensor *tensor;
    tensor_role role = tensor_object_test(L, lua_gettop(L), &tensor);
    return role == ROLE_TENSOR ? "a tensor" : role == ROLE_STORAGE ? "a storage" : "a userdata";
}

static void write_scalar(const encoder *self, int type)
{
    lua_State *L = self->L;
    uint8_t *cursor = reserve(self, 0);
    if (type == LUA_TNUMBER)
        pack_number(&cursor, lua_tonumber(L, -1));
    else if (type == LUA_TBOOLEAN && lua_toboolean(L, -1))
        pack_true(&cursor);
    else if (type == LUA_TBOOLEAN)
        pack_false(&cursor);
    else if (type == LUA_TNIL || (type == LUA_TLIGHTUSERDATA && !lua_touserdata(L, -1)))
        pack_nil(&cursor);
    else if (type == LUA_TCDATA)
        pack_cdata(self, &cursor);
    else
        refuse(self, name_of_stranger(L, type));
    commit(self, cursor);
}

static void write_extension(const encoder *self)
{
    lua_State *L = self->L;
    lua_getfield(L, -1, "type");
    lua_getfield(L, -2, "bytes");
    double type = lua_type(L, -2) == LUA_TNUMBER ? lua_tonumber(L, -2) : NAN;
    if (!(type >= INT8_MIN && type <= INT8_MAX && type == (int8_t)type) || lua_type(L, -1) != LUA_TSTRING)
        refuse(self, "an extension without a valid type and bytes");
    size_t size;
    const char *bytes = lua_tolstring(L, -1, &size);
    uint8_t *cursor = reserve(self, size);
    pack_ext(&cursor, size, (int8_t)type);
    pack_bytes(&cursor, bytes, size);
    commit(self, cursor);
    lua_pop(L, 3);
}

static void check_keys_differ(const encoder *self)
{
    lua_pushvalue(self->L, MSGPACK_KEYS_DIFFER);
    lua_pushvalue(self->L, -2);
    lua_call(self->L, 1, 1);
    if (!lua_toboolean(self->L, -1)) refuse(self, "a table with two keys that are the same integer");
    lua_pop(self->L, 1);
}

/* Counts the table at the top. It is an array if its keys are 1 to n. */
static frame survey(const encoder *self, bool is_map)
{
    lua_State *L = self->L;
    uint32_t count = 0;
    double highest = 0;
    bool has_cdata = false;
    for (lua_pushnil(L); lua_next(L, -2); count++) {
        lua_pop(L, 1);
        int type = lua_type(L, -1);
        double key = type == LUA_TNUMBER ? lua_tonumber(L, -1) : 0;
        is_map |= !(key >= 1 && key <= INT32_MAX && key == (int32_t)key);
        has_cdata |= type == LUA_TCDATA;
        if (key > highest) highest = key;
    }
    if (has_cdata) check_keys_differ(self);
    return (frame){.count = count, .is_map = is_map || highest != count};
}

/* Makes the table at the top the innermost one, and pops it. */
static void open_table(encoder *self, bool is_map)
{
    lua_State *L = self->L;
    lua_pushvalue(L, -1);
    lua_rawget(L, OPEN);
    if (lua_toboolean(L, -1)) refuse(self, "a table that contains itself");
    lua_pop(L, 1);
    frame inner = survey(self, is_map);
    uint8_t *cursor = reserve(self, 0);
    if (inner.is_map)
        pack_map(&cursor, inner.count);
    else
        pack_array(&cursor, inner.count);
    commit(self, cursor);

    record_position(self);
    if (!buffer_append(&self->scratch->frames, &self->open, sizeof self->open)) raise_no_memory(L);
    self->open = inner;
    self->depth++;
    lua_replace(L, TABLE);
    lua_pushnil(L);
    lua_replace(L, KEY);
    lua_pushvalue(L, TABLE);
    lua_rawseti(L, TRAIL, 2 * self->depth - 1);
    lua_pushvalue(L, TABLE);
    lua_pushboolean(L, true);
    lua_rawset(L, OPEN);
}

static void close_table(encoder *self)
{
    lua_State *L = self->L;
    lua_pushvalue(L, TABLE);
    lua_pushnil(L);
    lua_rawset(L, OPEN);
    buffer *frames = &self->scratch->frames;
    frames->size -= sizeof self->open;
    memcpy(&self->open, frames->data + frames->size, sizeof self->open);
    self->depth--;
    lua_settop(L, OPEN);
    lua_rawgeti(L, TRAIL, 2 * self->depth - 1);
    lua_rawgeti(L, TRAIL, 2 * self->depth);
}

static void write_table(encoder *self)
{
    lua_State *L = self->L;
    bool is_map = false, is_extension = false;
    if (lua_getmetatable(L, -1)) {
        is_map = lua_rawequal(L, -1, MSGPACK_MAP);
        is_extension = lua_rawequal(L, -1, MSGPACK_EXTENSION);
        if (!is_map && !is_extension) refuse(self, "a table with a metatable");
        lua_pop(L, 1);
    }
    if (is_extension)
        write_extension(self);
    else
        open_table(self, is_map);
}

/* Writes and pops the value at the top; of a table, only the header. */
static void write_value(encoder *self)
{
    int type = lua_type(self->L, -1);
    if (type == LUA_TTABLE) {
        write_table(self);
        return;
    }
    if (type == LUA_TSTRING)
        write_string(self);
    else
        write_scalar(self, type);
    lua_pop(self->L, 1);
}

/* Pushes the next key or value of the innermost table, which has one unless a finalizer took it. */
static void push_next(encoder *self)
{
    lua_State *L = self->L;
    frame *open = &self->open;
    if (!open->is_map) {
        lua_rawgeti(L, TABLE, (int)++open->begun);
    } else if (open->in_key) {
        lua_pushvalue(L, KEY);
        lua_rawget(L, TABLE);
        open->in_key = false;
    } else {
        if (!lua_next(L, TABLE)) raise_status(L, HOLDALL_UNSENDABLE, "a table changed while it was being written");
        lua_pop(L, 1);
        lua_pushvalue(L, KEY);
        open->begun++;
        open->in_key = true;
    }
}

int msgpack_encode(lua_State *L)
{
    luaL_checkany(L, ROOT);
    lua_settop(L, ROOT);
    encoder self = {.L = L, .scratch = msgpack_scratch_push(L)};
    lua_newtable(L);
    lua_newtable(L);
    lua_settop(L, KEY);
    lua_pushvalue(L, ROOT);
    write_value(&self);
    while (self.depth > 0) {
        if (self.open.begun == self.open.count && !self.open.in_key) {
            close_table(&self);
        } else {
            push_next(&self);
            write_value(&self);
        }
    }
    lua_pushlstring(L, (const char *)self.scratch->bytes.data, self.scratch->bytes.size);
    msgpack_scratch_free(self.scratch);
    return 1;
}
