/* The part of the walk that writes Lua functions by value: prototype, environment, globals and upvalues. */
#include "lua/encode/encoder.h"

#define NOT_WRITTEN UINT32_MAX

/* What the walk knows of all the closures that have one dump. */
typedef struct prototype {
    word dump;
    int upvalue_count;
    bool uses_globals;
    uint32_t number;         /* as an object, or NOT_WRITTEN */
    word scope;              /* the _G or overlay in which its globals were last looked up, or nil */
    uint32_t globals_number; /* of the form that lists them, or NOT_WRITTEN if none travel */
} prototype;

static prototype *prototype_at(walk *w, uint32_t index)
{
    return BUFFER_ITEMS(prototype, &w->prototypes) + index;
}

/* The policy's list of the dump, the count of upvalues, and whether there are globals. It lives as long as `key`. */
static word facts_of(walk *w, word function, word key)
{
    word facts = walk_look_up(w, w->options->strip ? POLICY_STRIPPED_PROTOTYPES : POLICY_PROTOTYPES, key);
    if (facts != WORD_NIL) return facts;
    walk_prepare_call(w, function);
    codec_state_push(w->heap.L, w->state, POLICY_PROTOTYPE);
    heap_push(&w->heap, function);
    heap_push(&w->heap, key);
    lua_pushboolean(w->heap.L, w->options->strip);
    lua_call(w->heap.L, 3, 1);
    return heap_pop(&w->heap);
}

/* Adds a prototype, unless another function had the same dump. */
static uint32_t learn_prototype(walk *w, word function, word key)
{
    word facts = facts_of(w, function, key);
    prototype found = {.dump = heap_get_item(&w->heap, facts, 1),
                       .upvalue_count = word_to_int(heap_get_item(&w->heap, facts, 2)),
                       .uses_globals = heap_get_item(&w->heap, facts, 3) == WORD_TRUE,
                       .number = NOT_WRITTEN,
                       .scope = WORD_NIL};
    word dump_key = WORD(KIND_NOTE, found.dump & WORD_PAYLOAD); /* the value may also hold the dump as a string */
    identity_entry *entry = walk_find(w, dump_key);
    if (!identity_map_holds(&w->numbers, entry)) {
        identity_map_fill(&w->numbers, entry, dump_key, (uint32_t)BUFFER_COUNT(prototype, &w->prototypes));
        *(prototype *)walk_extend(w, &w->prototypes, sizeof found) = found;
    }
    return entry->number;
}

static uint32_t prototype_index(walk *w, word function, word own)
{
    word key = WORD(KIND_NOTE, own & WORD_PAYLOAD); /* the value may also hold the prototype, from jit.util */
    const identity_entry *entry = walk_find(w, key);
    if (identity_map_holds(&w->numbers, entry)) return entry->number;
    uint32_t index = learn_prototype(w, function, own);
    identity_map_fill(&w->numbers, walk_find(w, key), key, index);
    return index;
}

/* The public API does not show a function's prototype, so the portable path dumps every closure. */
static prototype *find_prototype(walk *w, word function)
{
    if (!w->heap.tuned) return prototype_at(w, learn_prototype(w, function, function));
    word own = vm_prototype(function);
    if (own != w->progress.latest_prototype) {
        w->progress.latest_prototype_index = prototype_index(w, function, own);
        w->progress.latest_prototype = own;
    }
    return prototype_at(w, w->progress.latest_prototype_index);
}

static void write_prototype(walk *w, prototype *code)
{
    if (code->number != NOT_WRITTEN) {
        walk_write_mark(w, WIRE_REFERENCE, code->number);
        return;
    }
    code->number = walk_count_object(w, WORD_NIL);
    heap_string dump = heap_string_of(&w->heap, code->dump);
    walk_write_form(w, WIRE_PROTOTYPE, 0, 2);
    walk_write_label(w, w->state->vm_version, strlen(w->state->vm_version));
    walk_write_label(w, dump.bytes, dump.length);
}

/* The policy's list, at the top of the stack, has names and values in turn. The list itself stands for "assigned". */
static void write_globals(walk *w, uint32_t overlay)
{
    lua_State *L = w->heap.L;
    int count = (int)lua_objlen(L, -1);
    walk_write_form(w, WIRE_GLOBALS, overlay, (size_t)count);
    for (int i = count; i > 0; i--) {
        lua_rawgeti(L, -1, i);
        bool is_assigned = lua_rawequal(L, -1, -2);
        word item = heap_pop(&w->heap);
        walk_schedule_at(w, is_assigned ? WALK_NOTE(NOTE_MARK, WIRE_ASSIGNED_GLOBAL) : item, PLACE_GLOBAL);
    }
}

/* Whether the policy need not be asked about the globals of a function that runs in _G, or in the overlay of an earlier
 * message. If so, they have been written. */
static bool write_known_scope(walk *w, const prototype *code, word scope)
{
    bool travels = code->uses_globals && w->options->carries_globals;
    if (travels && code->scope != scope) return false;
    if (travels && code->globals_number != NOT_WRITTEN)
        walk_write_reference(w, code->globals_number);
    else
        walk_write_scalar(w, WORD_NIL);
    return true;
}

static void write_new_scope(walk *w, prototype *code, word scope)
{
    lua_State *L = w->heap.L;
    walk_prepare_call(w, scope);
    codec_state_push(L, w->state, POLICY_GLOBALS);
    walk_push_session(w);
    heap_push(&w->heap, code->dump);
    heap_push(&w->heap, scope);
    lua_pushvalue(L, WALK_RECEIVER_GLOBALS);
    lua_call(L, 4, 2);
    code->scope = scope;
    code->globals_number = lua_isnil(L, -1) ? NOT_WRITTEN : walk_count_object(w, WORD_NIL);
    if (lua_isnil(L, -1))
        walk_schedule(w, WORD_NIL);
    else
        write_globals(w, (uint32_t)lua_tointeger(L, -2));
    lua_pop(L, 2);
}

static bool is_scope(walk *w, word environment)
{
    return environment == codec_state_word(w->state, &w->heap, POLICY_GLOBAL_TABLE) ||
           walk_look_up(w, POLICY_OVERLAYS, environment) != WORD_NIL;
}

/* LuaJIT's compiler takes two upvalues of one function to be distinct, so no receiver could run such a function. */
static bool has_one_cell_twice(walk *w, word function, int upvalue_count)
{
    if (upvalue_count < 2) return false;
    word cells[WIRE_MAX_UPVALUES];
    for (int i = 0; i < upvalue_count; i++) {
        cells[i] = heap_cell(&w->heap, function, i + 1);
        for (int earlier = 0; earlier < i; earlier++)
            if (cells[earlier] == cells[i]) return true;
    }
    return false;
}

/* Returns false if the upvalue is new, and holds an object that has yet to be written. */
static ALWAYS_INLINE bool write_upvalue(walk *w, word function, int slot)
{
    uint32_t *number_plus_one = walk_cell_slot(w, heap_cell(&w->heap, function, slot));
    if (*number_plus_one != 0) {
        w->progress.may_hold_cycle |= w->progress.open_acyclic > 0;
        walk_write_mark(w, WIRE_CELL, *number_plus_one - 1);
        return true;
    }
    *number_plus_one = ++w->progress.cell_count;
    return walk_write_scalar(w, heap_upvalue(&w->heap, function, slot));
}

void walk_write_upvalue(walk *w, word function, int slot)
{
    if (!write_upvalue(w, function, slot)) walk_schedule(w, heap_upvalue(&w->heap, function, slot));
}

static void schedule_upvalues(walk *w, word function, int first, int last)
{
    for (int slot = last; slot >= first; slot--) {
        walk_schedule(w, function);
        walk_schedule(w, WALK_NOTE(NOTE_UPVALUE, slot));
    }
}

static void write_upvalues(walk *w, word function, int count)
{
    for (int slot = 1; slot <= count; slot++) {
        if (write_upvalue(w, function, slot)) continue;
        schedule_upvalues(w, function, slot + 1, count);
        walk_schedule(w, heap_upvalue(&w->heap, function, slot));
        return;
    }
}

void walk_write_function(walk *w, word function)
{
    prototype *code = find_prototype(w, function);
    if (has_one_cell_twice(w, function, code->upvalue_count)) {
        walk_write_blocker(w, function, "a function with two upvalues joined into one",
                           "LuaJIT compiles that wrongly, so use a single upvalue");
        return;
    }
    walk_add_notable(w, function);
    walk_write_form(w, WIRE_FUNCTION, 0, 2 + (size_t)code->upvalue_count);
    write_prototype(w, code);
    word environment = heap_environment(&w->heap, function);
    bool has_scope = is_scope(w, environment);
    if (has_scope && write_known_scope(w, code, environment)) {
        write_upvalues(w, function, code->upvalue_count);
        return;
    }
    schedule_upvalues(w, function, 1, code->upvalue_count);
    if (has_scope)
        write_new_scope(w, code, environment);
    else
        walk_schedule_at(w, environment, PLACE_ENVIRONMENT);
}
