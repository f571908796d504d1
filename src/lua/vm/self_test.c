#include "lua/vm/self_test.h"

#include <lauxlib.h>
#include <stdlib.h>

#include "lua/raise.h"
#include "lua/vm/objects.h"

/* Whether the top of the stack, as we read it, is the object that the API sees there. */
static bool top_is(lua_State *L, word_kind kind)
{
    return *vm_top_slot(L) == WORD(kind, (uintptr_t)lua_topointer(L, -1));
}

static bool stack_is_known(lua_State *L)
{
    const vm_thread *thread = vm_thread_of(L);
    uintptr_t before = (uintptr_t)thread->top;
    lua_pushnumber(L, 0.5);
    uintptr_t base = (uintptr_t)thread->base, top = (uintptr_t)thread->top, last = (uintptr_t)thread->last;
    return top == before + sizeof(word) && top == base + (size_t)lua_gettop(L) * sizeof(word) && last > top &&
           last - top < (1 << 20) * sizeof(word) && *vm_top_slot(L) == word_from_double(0.5);
}

static bool scalars_are_known(lua_State *L)
{
    lua_pushnil(L);
    lua_pushboolean(L, 0);
    lua_pushboolean(L, 1);
    lua_pushinteger(L, -7);
    const word *top = vm_thread_of(L)->top;
    return top[-4] == WORD_NIL && top[-3] == WORD_FALSE && top[-2] == WORD_TRUE &&
           (top[-1] == word_from_double(-7) || top[-1] == WORD(KIND_INTEGER, (uint32_t)-7));
}

static bool strings_are_known(lua_State *L)
{
    lua_pushliteral(L, "holdall");
    const vm_string *string = vm_object(*vm_top_slot(L));
    return word_is(*vm_top_slot(L), KIND_STRING) && string->bytes == lua_tostring(L, -1) && string->length == 7;
}

static bool other_objects_are_known(lua_State *L)
{
    lua_newuserdata(L, 1);
    lua_pushlightuserdata(L, NULL);
    lua_pushthread(L);
    const word *top = vm_thread_of(L)->top;
    return word_is(top[-3], KIND_USERDATA) && word_is(top[-2], KIND_LIGHT_USERDATA) && top_is(L, KIND_THREAD);
}

/* LuaJIT allocates a small array part right behind its table, which confirms the layout before a pointer is followed.
 */
static bool tables_are_known(lua_State *L)
{
    lua_createtable(L, 3, 4);
    if (!top_is(L, KIND_TABLE)) return false;
    word table_word = *vm_top_slot(L);
    const vm_table *table = vm_object(table_word);
    if ((const char *)table->array != (const char *)table + 64 || table->array_size != 4 || table->node_mask != 3 ||
        table->metatable || (table->header.colour & VM_BLACK))
        return false;
    lua_pushvalue(L, -1);
    lua_setmetatable(L, -2);
    lua_pushnumber(L, 0.25);
    lua_pushboolean(L, 1);
    lua_rawset(L, -3);
    if (table->metatable != table || !vm_store_item(table_word, 2, WORD_FALSE)) return false;
    lua_rawgeti(L, -1, 2);
    if (lua_type(L, -1) != LUA_TBOOLEAN) return false;
    int entries = 0, matches = 0;
    for (const vm_node *node = table->nodes; node <= table->nodes + table->node_mask; node++) {
        entries += node->pair.value != WORD_NIL;
        matches += node->pair.value == WORD_TRUE && node->pair.key == word_from_double(0.25);
    }
    return entries == 1 && matches == 1;
}

static bool closure_is_known(lua_State *L)
{
    const vm_closure *closure = vm_object(*vm_top_slot(L));
    const vm_cell *cell = lua_upvalueid(L, -1, 1);
    lua_getfenv(L, -1);
    return closure->environment == lua_topointer(L, -1) && closure->cells[0] == cell &&
           cell->value == &cell->closed_value && *cell->value == WORD_TRUE;
}

static bool functions_are_known(lua_State *L)
{
    const char *source = "local function make(x) return function() return x end end return make, make(), make(true)";
    if (luaL_loadstring(L, source) != 0 || lua_pcall(L, 0, 3, 0) != 0 || !top_is(L, KIND_FUNCTION)) return false;
    const word *top = vm_thread_of(L)->top;
    word prototype = vm_prototype(top[-1]);
    if (prototype != vm_prototype(top[-2]) || prototype == vm_prototype(top[-3]) || !closure_is_known(L)) return false;
    /* Every object has its kind in its tenth byte, and a prototype its count of instructions from the thirteenth. */
    const uint8_t *header = vm_object(prototype);
    return header[9] == KIND_PROTOTYPE && header[12] == 3;
}

static bool collector_is_known(lua_State *L)
{
    vm_collector *collector = vm_thread_of(L)->collector;
    void *context;
    lua_Alloc allocate = lua_getallocf(L, &context);
    uint64_t total = (uint64_t)lua_gc(L, LUA_GCCOUNT, 0) * 1024 + (uint64_t)lua_gc(L, LUA_GCCOUNTB, 0);
    if (collector->allocate != allocate || collector->context != context || collector->total != total) return false;
    uint64_t threshold = collector->threshold;
    bool was_running = lua_gc(L, LUA_GCISRUNNING, 0);
    lua_gc(L, LUA_GCRESTART, 0);
    if (collector->threshold == total) {
        collector->threshold = threshold;
        return true;
    }
    if (!was_running) lua_gc(L, LUA_GCSTOP, 0);
    return false;
}

/* What objects.h makes */

static int check_births(lua_State *L);

/* The collector, and as much behind it as would hold any count of objects that a variant of LuaJIT keeps. */
typedef struct collector_state {
    vm_collector collector;
    uint64_t rest[16];
} collector_state;

/* Pushes a table that the VM makes, and checks that this changed what vm_new_object changes, and nothing else. */
static bool birth_is_known(lua_State *L, int items, int nodes)
{
    const vm_collector *collector = vm_thread_of(L)->collector;
    collector_state before, after;
    memcpy(&before, collector, sizeof before);
    lua_createtable(L, items, nodes);
    memcpy(&after, collector, sizeof after);
    const vm_table *table = vm_object(*vm_top_slot(L));
    size_t slots = items ? (size_t)items + 1 : 0;
    size_t size = sizeof *table + slots * sizeof(word) + (size_t)nodes * sizeof(vm_node);
    return after.collector.total == before.collector.total + size && after.collector.newest == &table->header &&
           memcmp(before.rest, after.rest, sizeof before.rest) == 0 && table->header.older == before.collector.newest &&
           table->header.colour == (collector->white & VM_WHITES) && table->header.kind == KIND_TABLE &&
           table->header.inner_slots == slots && table->free_nodes_end == table->nodes + nodes;
}

/* Fills the new table at the top of the stack to its last node, which takes some collisions. */
static bool chains_are_known(lua_State *L, int count)
{
    const vm_table *table = vm_object(*vm_top_slot(L));
    if (table->header.absent_metamethods == 0) return false;
    lua_pushliteral(L, "holdall");
    word string = *vm_top_slot(L);
    lua_pushboolean(L, 1);
    lua_rawset(L, -3);
    if (vm_home_of(table, string)->pair.key != string || table->header.absent_metamethods != 0) return false;
    for (int i = 1; i < count; i++) {
        lua_pushnumber(L, 1.0 / (i + 2));
        lua_pushboolean(L, 1);
        lua_rawset(L, -3);
        if (!vm_node_of(*vm_top_slot(L), word_from_double(1.0 / (i + 2)))) return false;
    }
    const vm_node *end = table->nodes + table->node_mask + 1;
    int links = 0;
    for (const vm_node *node = table->nodes; node < end; node++) {
        if (node->next && (node->next < table->nodes || node->next >= end)) return false;
        links += node->next != NULL;
    }
    return links > 0 && table->free_nodes_end >= table->nodes && table->free_nodes_end < end;
}

/* Fills a table with keys of each kind that vm_get takes, too many to be found by luck. The function at the top of the
 * stack brings a prototype. */
static bool homes_are_known(lua_State *L)
{
    enum {
        KEYS = 24
    };
    word prototype = vm_prototype(*vm_top_slot(L));
    lua_createtable(L, 0, 2 * KEYS);
    word table = *vm_top_slot(L);
    bool known = true;
    for (int i = 0; i < KEYS && known; i++) {
        if (i == 0)
            *vm_push_slots(L, 1) = prototype;
        else if (i % 3 == 0)
            lua_newtable(L);
        else if (i % 3 == 1)
            lua_pushcfunction(L, check_births);
        else
            lua_pushfstring(L, "%d", i);
        word key = *vm_top_slot(L);
        lua_pushboolean(L, 1);
        lua_rawset(L, -3);
        known = vm_get(table, key) == WORD_TRUE;
    }
    lua_pop(L, 1);
    return known;
}

/* The function at the top of the stack makes a closure with one cell, which it assigns. */
static bool closure_birth_is_known(lua_State *L)
{
    const vm_collector *collector = vm_thread_of(L)->collector;
    const vm_header *newest = collector->newest;
    uint64_t total = collector->total;
    lua_pushvalue(L, -1);
    lua_call(L, 0, 1);
    const vm_closure *closure = vm_object(*vm_top_slot(L));
    const vm_cell *cell = closure->cells[0];
    return collector->total == total + sizeof *closure + sizeof(vm_cell *) + sizeof *cell &&
           collector->newest == &cell->header && cell->header.older == &closure->header &&
           closure->header.older == newest && closure->header.kind == KIND_FUNCTION && closure->header.builtin == 0 &&
           closure->header.cell_count == 1 && cell->header.kind == KIND_NOTE && cell->header.is_closed == 1 &&
           cell->header.is_constant == 0;
}

static int check_births(lua_State *L)
{
    enum {
        NODES = 16
    };
    bool *known = lua_touserdata(L, 1);
    *known = birth_is_known(L, 0, 0) && birth_is_known(L, VM_INNER_SLOTS - 1, 0) && birth_is_known(L, 0, NODES) &&
             chains_are_known(L, NODES) && luaL_loadstring(L, "local x return function() x = 1 end") == 0 &&
             homes_are_known(L) && closure_birth_is_known(L);
    return 0;
}

/* The collector and debug hooks stand still meanwhile, as they would change what is compared. */
static bool births_are_known(lua_State *L)
{
    vm_collector *collector = vm_thread_of(L)->collector;
    uint64_t threshold = collector->threshold;
    lua_Hook hook = lua_gethook(L);
    int mask = lua_gethookmask(L), count = lua_gethookcount(L);
    collector->threshold = INT64_MAX;
    if (hook) lua_sethook(L, NULL, 0, 0);
    bool known = false;
    lua_cpcall(L, check_births, &known);
    if (hook) lua_sethook(L, hook, mask, count);
    collector->threshold = threshold;
    return known;
}

static bool is_portable_wanted(void)
{
    const char *setting = getenv("HOLDALL_PORTABLE"); // NOLINT(concurrency-mt-unsafe): holdall never sets any
    return setting && *setting && strcmp(setting, "0") != 0;
}

bool vm_is_known(lua_State *L)
{
    if (is_portable_wanted()) return false;
    raise_unless_stack_fits(L, LUA_MINSTACK);
    int top = lua_gettop(L);
    bool known = sizeof(void *) == sizeof(word) && stack_is_known(L) && scalars_are_known(L) && strings_are_known(L) &&
                 other_objects_are_known(L) && tables_are_known(L) && functions_are_known(L) && collector_is_known(L) &&
                 births_are_known(L);
    lua_settop(L, top);
    return known;
}

/* It ends where the collector's state begins, in the same block; its size differs between builds. */
lua_State *vm_main_thread(lua_State *L)
{
    vm_collector *collector = vm_thread_of(L)->collector;
    for (size_t size = sizeof(vm_thread); size <= 2 * sizeof(vm_thread); size += sizeof(word)) {
        vm_thread *thread = (vm_thread *)((char *)collector - size);
        if (thread->collector == collector) return (lua_State *)thread;
    }
    return NULL;
}
