/* Writes a tree of Lua values as plain MessagePack, without recursion. The collector is held back throughout, so no
 * finalizer can change a table, and the root keeps every word alive. */
#include <lauxlib.h>
#include <math.h>

#include "core/utf8.h"
#include "lua/encode/scalars.h"
#include "lua/msgpack/msgpack_codec.h"
#include "lua/state/codec_state.h"
#include "lua/tensor/tensor_object.h"

/* The stack of the protected call: the value, and copies of the upvalues that it needs. */
enum {
    ROOT = 1,
    EXTENSION,
    MAP,
    IS_SIGNED,
    KEYS_DIFFER,
    REFUSE
};

/* An open table. Its items, or its keys and values in turn, are the contents from `first` to `end`. */
typedef struct frame {
    word table;
    size_t first, next, end;
    bool is_map;
} frame;

typedef struct encoder {
    heap heap;
    codec_state *state;
    buffer bytes, frames, contents;
} encoder;

/* The first `depth` frames lead to what is refused. */
static COLD _Noreturn void refuse_at(encoder *self, size_t depth, const char *what)
{
    lua_State *L = self->heap.L;
    const frame *frames = BUFFER_ITEMS(frame, &self->frames);
    bool is_key = depth > 0 && frames[depth - 1].is_map && (frames[depth - 1].next - frames[depth - 1].first) % 2 == 1;
    lua_pushvalue(L, REFUSE);
    lua_pushfstring(L, is_key ? "a key that is %s" : "%s", what);
    lua_newtable(L);
    for (size_t i = 0; i < depth - is_key; i++) {
        size_t index = frames[i].next - 1 - frames[i].first;
        heap_push(&self->heap, frames[i].is_map ? BUFFER_ITEMS(word, &self->contents)[frames[i].first + index / 2 * 2]
                                                : word_from_integer((int64_t)index + 1));
        lua_rawseti(L, -2, (int)i + 1);
    }
    lua_call(L, 2, 0);
    __builtin_unreachable();
}

static COLD _Noreturn void refuse(encoder *self, const char *what)
{
    refuse_at(self, BUFFER_COUNT(frame, &self->frames), what);
}

static COLD void grow(encoder *self, size_t size)
{
    if (self->bytes.size + size > WIRE_MAX_STRING)
        raise_status(self->heap.L, HOLDALL_TOO_LARGE,
                     "the MessagePack passes 2 GiB, where Lua strings end; write it in parts");
    if (!buffer_grow(&self->bytes, size, WIRE_MAX_STRING)) raise_no_memory(self->heap.L);
}

/* Returns a cursor with room for a scalar and `size` more bytes. `commit` takes it back. */
static ALWAYS_INLINE uint8_t *reserve(encoder *self, size_t size)
{
    if (UNLIKELY(self->bytes.capacity - self->bytes.size < size + SCALAR_ROOM)) grow(self, size + SCALAR_ROOM);
    return self->bytes.data + self->bytes.size;
}

static ALWAYS_INLINE void commit(encoder *self, const uint8_t *cursor)
{
    self->bytes.size = (size_t)(cursor - self->bytes.data);
}

static void write_string(encoder *self, word value)
{
    heap_string string = heap_string_of(&self->heap, value);
    uint8_t *cursor = reserve(self, string.length);
    if (utf8_is_valid((const uint8_t *)string.bytes, string.length))
        pack_str(&cursor, string.length);
    else
        pack_bin(&cursor, string.length);
    pack_bytes(&cursor, string.bytes, string.length);
    commit(self, cursor);
}

/* Calls a function of the stack with one value, and leaves its result there. */
static void ask(encoder *self, int function, word value)
{
    lua_pushvalue(self->heap.L, function);
    heap_push(&self->heap, value);
    lua_call(self->heap.L, 1, 1);
}

/* What is no table and no scalar of the codec's. */
static void write_other(encoder *self, word value)
{
    lua_State *L = self->heap.L;
    heap_push(&self->heap, value);
    uint8_t *cursor = reserve(self, 0);
    holdall_tensor *tensor;
    if (word_is(value, KIND_CDATA)) {
        ask(self, IS_SIGNED, value);
        if (lua_isnil(L, -1)) refuse(self, "an FFI value other than a 64-bit integer");
        uint64_t bits;
        memcpy(&bits, lua_topointer(L, -2), sizeof bits);
        if (lua_toboolean(L, -1))
            pack_int64(&cursor, (int64_t)bits);
        else
            pack_uint64(&cursor, bits);
        lua_pop(L, 1);
    } else if (lua_islightuserdata(L, -1) && !lua_touserdata(L, -1)) {
        pack_nil(&cursor);
    } else if (lua_isfunction(L, -1) || lua_isthread(L, -1)) {
        refuse(self, lua_isthread(L, -1) ? "a coroutine" : "a function");
    } else {
        tensor_role role = tensor_object_test(L, lua_gettop(L), &tensor);
        refuse(self, role == ROLE_TENSOR ? "a tensor" : role == ROLE_STORAGE ? "a storage" : "a userdata");
    }
    commit(self, cursor);
    lua_pop(L, 1);
}

static void write_extension(encoder *self, word table)
{
    lua_State *L = self->heap.L;
    heap_push(&self->heap, table);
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

/* A walk round a cycle repeats itself, so it meets the table that is half as deep. The first repeat is refused. */
static void check_for_cycle(encoder *self, word table)
{
    const frame *frames = BUFFER_ITEMS(frame, &self->frames);
    size_t depth = BUFFER_COUNT(frame, &self->frames), period = 1;
    if (LIKELY(depth == 0 || frames[depth / 2].table != table)) return;
    while (frames[depth - period].table != table)
        period++;
    while (depth > period && frames[depth - 1].table == frames[depth - 1 - period].table)
        depth--;
    refuse_at(self, depth, "a table that contains itself");
}

static ALWAYS_INLINE word *gather_pair(word *next, word key, word value)
{
    next[0] = key;
    next[1] = value;
    return next + 2 * (value != WORD_NIL);
}

/* Writes the keys and values in turn, and returns their end. */
static word *gather_pairs(word *next, heap_table view)
{
    next = gather_pair(next, word_from_double(0), view.item_zero);
    for (size_t i = 0; i < view.item_count; i++)
        next = gather_pair(next, word_from_integer((int64_t)i + 1), view.items[i]);
    for (size_t i = 0; i < view.node_count; i++)
        next = gather_pair(next, heap_pair_in(&view, i)->key, heap_pair_in(&view, i)->value);
    return next;
}

/* Whether the keys are 1 to n. */
static bool is_sequence(const word *pairs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double key = word_is_double(pairs[2 * i]) ? word_to_double(pairs[2 * i]) : 0;
        if (!(key >= 1 && key <= (double)count && key == (double)(int64_t)key)) return false;
    }
    return true;
}

static bool has_only_items(const heap_table *view)
{
    bool has_more = view->item_zero != WORD_NIL;
    for (size_t i = 0; i < view->node_count && !has_more; i++)
        has_more = heap_pair_in(view, i)->value != WORD_NIL;
    for (size_t i = 0; i < view->item_count && !has_more; i++)
        has_more = view->items[i] == WORD_NIL;
    return !has_more;
}

/* Copies a table's contents to `first`, and returns how many words they are. */
static size_t gather(encoder *self, frame *open, word *first, const heap_table *view)
{
    if (!open->is_map && has_only_items(view)) {
        if (view->item_count > 0) memcpy(first, view->items, view->item_count * sizeof(word));
        return view->item_count;
    }
    size_t pairs = (size_t)(gather_pairs(first, *view) - first) / 2;
    open->is_map = open->is_map || !is_sequence(first, pairs);
    bool has_cdata = false;
    for (size_t i = 0; i < pairs; i++)
        if (open->is_map)
            has_cdata |= word_is(first[2 * i], KIND_CDATA);
        else
            first[i] = heap_get_item(&self->heap, open->table, (uint32_t)i + 1);
    if (UNLIKELY(has_cdata)) {
        ask(self, KEYS_DIFFER, open->table);
        if (!lua_toboolean(self->heap.L, -1)) refuse(self, "a table with two keys that are the same integer");
        lua_pop(self->heap.L, 1);
    }
    return open->is_map ? 2 * pairs : pairs;
}

static void open_table(encoder *self, word table)
{
    heap_table view;
    heap_view(&self->heap, table, &view);
    if (UNLIKELY(view.metatable != WORD_NIL) && view.metatable != heap_word_at(&self->heap, MAP)) {
        if (view.metatable != heap_word_at(&self->heap, EXTENSION)) refuse(self, "a table with a metatable");
        write_extension(self, table);
        return;
    }
    check_for_cycle(self, table);
    if (!buffer_reserve(&self->contents, 2 * (view.item_count + view.node_count + 2) * sizeof(word)) ||
        !buffer_reserve(&self->frames, sizeof(frame)))
        raise_no_memory(self->heap.L);
    size_t first = BUFFER_COUNT(word, &self->contents);
    frame *open = BUFFER_ITEMS(frame, &self->frames) + BUFFER_COUNT(frame, &self->frames);
    open->table = table;
    open->first = open->next = first;
    open->is_map = view.metatable != WORD_NIL;
    size_t count = gather(self, open, BUFFER_ITEMS(word, &self->contents) + first, &view);
    open->end = first + count;
    self->contents.size = open->end * sizeof(word);
    self->frames.size += sizeof *open;
    uint8_t *cursor = reserve(self, 0);
    if (open->is_map)
        pack_map(&cursor, count / 2);
    else
        pack_array(&cursor, count);
    commit(self, cursor);
}

/* Returns false, and writes nothing, for an object, or for a string that is long or not ASCII. */
static ALWAYS_INLINE bool write_simple(const heap *reach, uint8_t **cursor, word value)
{
    if (word_is_double(value)) {
        double number = word_to_double(value);
        if (UNLIKELY(fabs(number) > INT32_MAX) && fabs(number) <= 0x1p53 && number == (double)(int64_t)number) {
            pack_int64(cursor, (int64_t)number);
            return true;
        }
    } else if (word_is(value, KIND_STRING)) {
        heap_string string = heap_string_of(reach, value);
        if (string.length >= WIRE_LONG_STRING || !utf8_is_ascii((const uint8_t *)string.bytes, string.length))
            return false;
    }
    return scalar_write(reach, cursor, value);
}

static void write_value(encoder *self, word value)
{
    uint8_t *cursor = reserve(self, 0);
    if (word_is(value, KIND_TABLE))
        open_table(self, value);
    else if (write_simple(&self->heap, &cursor, value))
        commit(self, cursor);
    else if (word_is(value, KIND_STRING))
        write_string(self, value);
    else
        write_other(self, value);
}

/* Goes on through a table for as long as it has simple values, and the output has room. */
static void write_simple_run(encoder *self, frame *open)
{
    const heap reach = self->heap; /* a copy, which the bytes that are written cannot alias */
    const word *contents = BUFFER_ITEMS(word, &self->contents);
    uint8_t *cursor = reserve(self, 0);
    size_t next = open->next, fit = (self->bytes.capacity - self->bytes.size) / SCALAR_ROOM;
    size_t end = open->end - next < fit ? open->end : next + fit;
    while (next < end && write_simple(&reach, &cursor, contents[next]))
        next++;
    open->next = next;
    commit(self, cursor);
}

static int encode(lua_State *L, void *context)
{
    encoder *self = context;
    heap_open(&self->heap, L, self->state->tuned, true);
    heap_pause(&self->heap);
    write_value(self, heap_word_at(&self->heap, ROOT));
    while (self->frames.size > 0) {
        frame *open = BUFFER_ITEMS(frame, &self->frames) + BUFFER_COUNT(frame, &self->frames) - 1;
        write_simple_run(self, open);
        if (open->next < open->end) {
            write_value(self, BUFFER_ITEMS(word, &self->contents)[open->next++]);
        } else {
            self->contents.size = open->first * sizeof(word);
            self->frames.size -= sizeof(frame);
        }
    }
    heap_resume(&self->heap);
    lua_pushlstring(L, (const char *)self->bytes.data, self->bytes.size);
    return 1;
}

int msgpack_encode(lua_State *L)
{
    static const int upvalues[] = {MSGPACK_EXTENSION, MSGPACK_MAP, MSGPACK_IS_SIGNED, MSGPACK_KEYS_DIFFER,
                                   MSGPACK_REFUSE};
    luaL_checkany(L, 1);
    encoder self = {.state = codec_state_get(L)};
    codec_state_push_runner(L, self.state);
    lua_pushvalue(L, 1);
    for (size_t i = 0; i < sizeof upvalues / sizeof *upvalues; i++)
        lua_pushvalue(L, upvalues[i]);
    int status = codec_state_run(L, self.state, encode, &self, REFUSE, 1);
    heap_resume(&self.heap);
    heap_free(&self.heap);
    buffer_free(&self.bytes);
    buffer_free(&self.frames);
    buffer_free(&self.contents);
    if (status != 0) codec_state_raise(L, status);
    return 1;
}
