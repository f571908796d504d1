#include "lua/vm/loops.h"

#include <lauxlib.h>
#include <luajit.h>

#include "core/bytecode/opcodes.h"
#include "lua/vm/coroutine_layout.h"

#define NO_POSITION UINT64_MAX

/* The items of the table that a rebuilt loop has as its state. */
enum {
    STATE_TABLE = 1,
    STATE_KEYS,
    STATE_PASSED /* the count of keys */
};

int loop_next_listed_key(lua_State *L)
{
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 1);
    for (int item = STATE_TABLE; item <= STATE_PASSED; item++)
        lua_rawgeti(L, 1, item);
    luaL_argcheck(L, lua_istable(L, 1 + STATE_TABLE) && lua_istable(L, 1 + STATE_KEYS), 1, "table expected");
    int passed = (int)lua_tointeger(L, 1 + STATE_PASSED);
    do {
        lua_settop(L, 1 + STATE_KEYS);
        lua_rawgeti(L, 1 + STATE_KEYS, ++passed);
        if (lua_isnil(L, -1)) return 1;
        lua_pushvalue(L, -1);
        lua_rawget(L, 1 + STATE_TABLE);
    } while (lua_isnil(L, -1));
    lua_pushinteger(L, passed);
    lua_rawseti(L, 1, STATE_PASSED);
    return 2;
}

void loop_rebuild(heap *values, const coroutine_builder *build, uint32_t slot, word iterator)
{
    lua_createtable(values->L, STATE_PASSED, 0);
    word state = heap_pop(values), *variables = vm_coroutine_of(build->thread)->stack + build->base + slot;
    heap_set_item(values, state, STATE_TABLE, variables[1]);
    heap_set_item(values, state, STATE_KEYS, variables[0]);
    heap_set_item(values, state, STATE_PASSED, word_from_integer(0));
    variables[0] = iterator;
    variables[1] = state;
}

static void add_word(heap *values, buffer *words, word value)
{
    if (!buffer_append(words, &value, sizeof value)) raise_no_memory(values->L);
}

static loop_kind add_listed_keys(heap *values, word state, buffer *words)
{
    word table = heap_get_item(values, state, STATE_TABLE), list = heap_get_item(values, state, STATE_KEYS);
    if (!word_is(table, KIND_TABLE) || !word_is(list, KIND_TABLE)) return LOOP_LOST;
    add_word(values, words, table);
    uint32_t passed = (uint32_t)word_to_int(heap_get_item(values, state, STATE_PASSED)), end = passed;
    while (heap_get_item(values, list, end + 1) != WORD_NIL)
        end++;
    for (; end > passed; end--) {
        word key = heap_get_item(values, list, end);
        if (heap_get(values, table, key) != WORD_NIL) add_word(values, words, key);
    }
    return LOOP_OVER_KEYS;
}

/* lj_tab_keyindex: where the search for the next key starts. A key that was removed keeps its node. */
static uint64_t position_after(const vm_table *table, word control)
{
    if (control == WORD_NIL) return 0;
    if (control >> 32 == KEY_INDEX_MARK) return (uint32_t)control;
    if (word_is(control, KIND_INTEGER)) control = word_from_integer((int32_t)control);
    double number = word_is_double(control) ? word_to_double(control) : -1;
    if (number >= 0 && number < table->array_size && number == (uint32_t)number) return (uint64_t)number + 1;
    if (number == 0) control = word_from_integer(0);
    uint64_t position = NO_POSITION;
    for (uint64_t i = 0; i <= table->node_mask; i++) {
        const word_pair *pair = &table->nodes[i].pair;
        if (pair->key == control && (position == NO_POSITION || pair->value != WORD_NIL))
            position = table->array_size + i + 1;
    }
    return position;
}

loop_kind loop_remaining_keys(heap *values, const coroutine_facts *facts, const word *variables, buffer *words)
{
    if (!word_is(variables[0], KIND_FUNCTION) || !word_is(variables[1], KIND_TABLE)) return LOOP_ORDINARY;
    const vm_native *iterator = vm_object(variables[0]);
    if (iterator->header.builtin != 0 && iterator->function == loop_next_listed_key)
        return add_listed_keys(values, variables[1], words);
    if (!vm_is_builtin(facts, variables[0], BUILTIN_NEXT)) return LOOP_ORDINARY;
    const vm_table *table = vm_object(variables[1]);
    uint64_t first = position_after(table, variables[2]);
    if (first == NO_POSITION) return LOOP_LOST;
    add_word(values, words, variables[1]);
    for (uint64_t at = (uint64_t)table->array_size + table->node_mask + 1; at-- > first;) {
        word_pair pair = at < table->array_size ? (word_pair){table->array[at], word_from_integer((int64_t)at)}
                                                : table->nodes[at - table->array_size].pair;
        if (pair.value != WORD_NIL) add_word(values, words, pair.key);
    }
    return LOOP_OVER_KEYS;
}

bool loop_slot_is_value(word slot)
{
    return slot >> 32 != KEY_INDEX_MARK && !word_is(slot, KIND_NOTE) && !word_is(slot, KIND_CELL);
}

static void set_opcode(uint32_t *instruction, opcode_name op)
{
    *instruction = (*instruction & ~UINT32_C(0xff)) | op;
}

/* All traces go, which also undoes a JLOOP. Any of them may contain the loop, and LuaJIT has twice mended faults in
 * those that outlive such a change: upstream's 1cdff194 and 27f169c6. */
bool loop_despecialize(lua_State *L, word function, const call_site *site)
{
    uint32_t *code = vm_code_of(function);
    for (const site_loop *loop = site->loops; loop < site->loops + site->loop_count; loop++) {
        if (operation_of(code[loop->step]).op == OP_ITERC) continue;
        luaJIT_setmode(L, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_FLUSH);
        if (operation_of(code[loop->step]).op != OP_ITERN || operation_of(code[loop->entry]).op != OP_ISNEXT)
            return false;
        set_opcode(&code[loop->entry], OP_JMP);
        set_opcode(&code[loop->step], OP_ITERC);
    }
    return true;
}
