#include "lua/vm/heap.h"

#include "lua/raise.h"

enum {
    FIRST_ANCHORS = 15,
    MANY_ANCHORS = 256,
    MOST_IN_A_LIST = 8192 /* LuaJIT maps a longer one anew, and each of its pages then faults */
};

static void *extend(heap *values, buffer *items, size_t size)
{
    void *space = buffer_extend(items, size);
    if (!space) raise_no_memory(values->L);
    return space;
}

void heap_open_portable(heap *values, bool is_reader)
{
    heap_start_anchoring(values);
    if (!is_reader) return;
    values->strings.size = 0;
    lua_newtable(values->L);
    values->indices = lua_gettop(values->L);
}

static void push_list(heap *values, size_t count)
{
    bool was_paused = values->is_paused;
    heap_pause(values);
    lua_createtable(values->L, (int)count, 0);
    if (!was_paused) heap_resume(values);
}

void heap_start_anchoring(heap *values)
{
    if (values->anchors) return;
    push_list(values, FIRST_ANCHORS);
    values->anchors = lua_gettop(values->L);
}

/* They get a list of their own, as growing the one list by steps would take several times as long. */
static void anchor_many(heap *values, const word *words, size_t count)
{
    push_list(values, count);
    word list = heap_pop(values), *slots = vm_item_slots(list, 1, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        slots[i] = word_is(words[i], KIND_NOTE) ? WORD_NIL : words[i];
    heap_set_item(values, heap_word_at(values, values->anchors), (uint32_t)++values->anchor_count, list);
}

void heap_anchor(heap *values, const word *words, size_t count)
{
    if (!values->tuned) return;
    while (count >= MANY_ANCHORS) {
        size_t taken = count < MOST_IN_A_LIST ? count : MOST_IN_A_LIST;
        anchor_many(values, words, taken);
        words += taken;
        count -= taken;
    }
    word anchors = heap_word_at(values, values->anchors);
    for (size_t i = 0; i < count; i++)
        if (word_is_object(words[i])) heap_set_item(values, anchors, (uint32_t)++values->anchor_count, words[i]);
}

void heap_free(heap *values)
{
    buffer_free(&values->strings);
    buffer_free(&values->items);
    buffer_free(&values->nodes);
}

void heap_push_portable(heap *values, word value)
{
    switch (word_kind_of(value)) {
    case KIND_NIL: lua_pushnil(values->L); break;
    case KIND_FALSE:
    case KIND_TRUE: lua_pushboolean(values->L, value == WORD_TRUE); break;
    case KIND_INTEGER: lua_pushinteger(values->L, word_to_int(value)); break;
    case KIND_DOUBLE: lua_pushnumber(values->L, word_to_double(value)); break;
    default: lua_rawgeti(values->L, values->anchors, (int)((value & WORD_PAYLOAD) >> HEAP_INDEX_SHIFT));
    }
}

/* The place among the anchors of the object at the top of the stack, which is added if it is new. */
static int place_of_top(heap *values)
{
    lua_State *L = values->L;
    if (values->indices) {
        lua_pushvalue(L, -1);
        lua_rawget(L, values->indices);
        int known = (int)lua_tointeger(L, -1);
        lua_pop(L, 1);
        if (known) return known;
        heap_string string = {0};
        if (lua_type(L, -1) == LUA_TSTRING) string.bytes = lua_tolstring(L, -1, &string.length);
        *(heap_string *)extend(values, &values->strings, sizeof string) = string;
        lua_pushvalue(L, -1);
        lua_pushinteger(L, values->anchor_count + 1);
        lua_rawset(L, values->indices);
    }
    lua_pushvalue(L, -1);
    lua_rawseti(L, values->anchors, ++values->anchor_count);
    return values->anchor_count;
}

static word_kind kind_of_object(int type)
{
    switch (type) {
    case LUA_TLIGHTUSERDATA: return KIND_LIGHT_USERDATA;
    case LUA_TSTRING: return KIND_STRING;
    case LUA_TTABLE: return KIND_TABLE;
    case LUA_TFUNCTION: return KIND_FUNCTION;
    case LUA_TUSERDATA: return KIND_USERDATA;
    case LUA_TTHREAD: return KIND_THREAD;
    default: return KIND_CDATA;
    }
}

word heap_pop_portable(heap *values)
{
    lua_State *L = values->L;
    int type = lua_type(L, -1);
    word value;
    switch (type) {
    case LUA_TNIL: value = WORD_NIL; break;
    case LUA_TBOOLEAN: value = lua_toboolean(L, -1) ? WORD_TRUE : WORD_FALSE; break;
    case LUA_TNUMBER: value = word_from_double(lua_tonumber(L, -1)); break;
    default: value = WORD(kind_of_object(type), (uint64_t)place_of_top(values) << HEAP_INDEX_SHIFT);
    }
    lua_pop(L, 1);
    return value;
}

/* The API does not show where the array part ends. It comes first, so take rising keys while they are fairly dense. */
static bool add_item(heap *values, word key, word value, size_t present)
{
    size_t count = BUFFER_COUNT(word, &values->items);
    double index = word_is_double(key) ? word_to_double(key) : 0;
    if (values->nodes.size > 0 || !(index > (double)count && index <= 4.0 * (double)present + 8)) return false;
    if (index != (double)(size_t)index) return false;
    while (++count < (size_t)index)
        *(word *)extend(values, &values->items, sizeof(word)) = WORD_NIL;
    *(word *)extend(values, &values->items, sizeof(word)) = value;
    return true;
}

void heap_view_portable(heap *values, word table, heap_table *view)
{
    lua_State *L = values->L;
    values->items.size = values->nodes.size = 0;
    view->item_zero = WORD_NIL;
    heap_push_portable(values, table);
    lua_pushnil(L);
    for (size_t present = 0; lua_next(L, -2); present++) {
        word value = heap_pop_portable(values), key = heap_word_at(values, -1);
        if (key == word_from_double(0))
            view->item_zero = value;
        else if (!add_item(values, key, value, present))
            *(vm_node *)extend(values, &values->nodes, sizeof(vm_node)) = (vm_node){.pair = {value, key}};
    }
    view->metatable = lua_getmetatable(L, -1) ? heap_pop_portable(values) : WORD_NIL;
    lua_pop(L, 1);
    view->items = BUFFER_ITEMS(word, &values->items);
    view->item_count = BUFFER_COUNT(word, &values->items);
    view->nodes = BUFFER_ITEMS(vm_node, &values->nodes);
    view->node_count = BUFFER_COUNT(vm_node, &values->nodes);
}

/* Takes the value at the top of the stack, and drops the one below it. */
static word pop_result(heap *values)
{
    word value = heap_pop_portable(values);
    lua_pop(values->L, 1);
    return value;
}

word heap_get_portable(heap *values, word table, word key)
{
    heap_push_portable(values, table);
    heap_push_portable(values, key);
    lua_rawget(values->L, -2);
    return pop_result(values);
}

word heap_part_portable(heap *values, word function, heap_part part, int slot)
{
    lua_State *L = values->L;
    heap_push_portable(values, function);
    switch (part) {
    case PART_IS_NATIVE: lua_pushboolean(L, lua_iscfunction(L, -1)); break;
    case PART_ENVIRONMENT: lua_getfenv(L, -1); break;
    case PART_UPVALUE: lua_getupvalue(L, -1, slot); break;
    case PART_CELL: lua_pushnumber(L, (lua_Number)((uintptr_t)lua_upvalueid(L, -1, slot) & WORD_PAYLOAD)); break;
    }
    word found = pop_result(values);
    return part == PART_CELL ? WORD(KIND_CELL, (uint64_t)word_to_double(found)) : found;
}

void heap_set_portable(heap *values, word table, word key, word value)
{
    heap_push_portable(values, table);
    heap_push_portable(values, key);
    heap_push_portable(values, value);
    lua_rawset(values->L, -3);
    lua_pop(values->L, 1);
}

uint64_t heap_fingerprint(heap *values, word table)
{
    uint64_t sum = 0;
    if (values->tuned) {
        heap_table view = heap_view_tuned(table);
        uint64_t other_sum = 0; /* which the processor adds up side by side with the first */
#pragma GCC unroll 8
        for (size_t i = 1; i < view.node_count; i += 2) {
            sum += heap_pair_in(&view, i - 1)->value;
            other_sum += heap_pair_in(&view, i)->value;
        }
        return sum + other_sum - (view.node_count & ~(size_t)1) * WORD_NIL;
    }
    heap_push_portable(values, table);
    for (lua_pushnil(values->L); lua_next(values->L, -2); lua_pop(values->L, 1))
        sum += (uintptr_t)lua_topointer(values->L, -1) + 1;
    lua_pop(values->L, 1);
    return sum;
}

uint64_t heap_function_fingerprint(lua_State *L, bool tuned, int index)
{
    uint64_t sum = 0;
    if (tuned) {
        heap_table view = heap_view_tuned(*vm_stack_slot(L, index));
        for (size_t i = 0; i < view.node_count; i++)
            if (word_is(heap_pair_in(&view, i)->value, KIND_FUNCTION)) sum += heap_pair_in(&view, i)->value;
        return sum;
    }
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        if (lua_isfunction(L, -1)) sum += (uintptr_t)lua_topointer(L, -1);
    return sum;
}
