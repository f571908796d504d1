/* The part of the encoder that writes Lua functions by value: prototype, environment, globals and upvalues. */
#include "lua/encode/encoder.h"

#define NOT_WRITTEN UINT32_MAX

/* What the encoder knows of all the closures that have one dump. */
typedef struct prototype {
    word dump;
    int upvalue_count;
    bool uses_globals;
    uint32_t number;         /* as an object, or NOT_WRITTEN */
    word scope;              /* the _G or overlay in which its globals were last looked up, or nil */
    uint32_t globals_number; /* of the form that lists them, or NOT_WRITTEN if none travel */
} prototype;

static prototype *prototype_at(encoder *e, uint32_t index)
{
    return BUFFER_ITEMS(prototype, &e->prototypes) + index;
}

/* The policy's list of the dump, the count of upvalues, and whether there are globals. It lives as long as `key`. */
static word facts_of(encoder *e, word function, word key)
{
    word facts = encoder_look_up(e, e->options->strip ? POLICY_STRIPPED_PROTOTYPES : POLICY_PROTOTYPES, key);
    if (facts != WORD_NIL) return facts;
    encoder_prepare_call(e, function);
    codec_state_push(e->heap.L, e->state, POLICY_PROTOTYPE);
    heap_push(&e->heap, function);
    heap_push(&e->heap, key);
    lua_pushboolean(e->heap.L, e->options->strip);
    lua_call(e->heap.L, 3, 1);
    return heap_pop(&e->heap);
}

/* Adds a prototype, unless another function had the same dump. */
static uint32_t learn_prototype(encoder *e, word function, word key)
{
    word facts = facts_of(e, function, key);
    prototype found = {.dump = heap_get_item(&e->heap, facts, 1),
                       .upvalue_count = word_to_int(heap_get_item(&e->heap, facts, 2)),
                       .uses_globals = heap_get_item(&e->heap, facts, 3) == WORD_TRUE,
                       .number = NOT_WRITTEN,
                       .scope = WORD_NIL};
    word dump_key = WORD(KIND_NOTE, found.dump & WORD_PAYLOAD); /* the value may also hold the dump as a string */
    identity_entry *entry = encoder_find(e, dump_key);
    if (!identity_map_holds(&e->numbers, entry)) {
        identity_map_fill(&e->numbers, entry, dump_key, (uint32_t)BUFFER_COUNT(prototype, &e->prototypes));
        *(prototype *)encoder_extend(e, &e->prototypes, sizeof found) = found;
    }
    return entry->number;
}

static uint32_t prototype_index(encoder *e, word function, word own)
{
    word key = WORD(KIND_NOTE, own & WORD_PAYLOAD); /* the value may also hold the prototype, from jit.util */
    const identity_entry *entry = encoder_find(e, key);
    if (identity_map_holds(&e->numbers, entry)) return entry->number;
    uint32_t index = learn_prototype(e, function, own);
    identity_map_fill(&e->numbers, encoder_find(e, key), key, index);
    return index;
}

/* The public API does not show a function's prototype, so the portable path dumps every closure. */
static prototype *find_prototype(encoder *e, word function)
{
    if (!e->heap.tuned) return prototype_at(e, learn_prototype(e, function, function));
    word own = vm_prototype(function);
    if (own != e->progress.latest_prototype) {
        e->progress.latest_prototype_index = prototype_index(e, function, own);
        e->progress.latest_prototype = own;
    }
    return prototype_at(e, e->progress.latest_prototype_index);
}

static void write_prototype(encoder *e, prototype *code)
{
    if (code->number != NOT_WRITTEN) {
        encoder_write_mark(e, WIRE_REFERENCE, code->number);
        return;
    }
    code->number = encoder_count_object(e, WORD_NIL);
    heap_string dump = heap_string_of(&e->heap, code->dump);
    encoder_write_form(e, WIRE_PROTOTYPE, 0, 2);
    encoder_write_label(e, e->state->vm_version, strlen(e->state->vm_version));
    encoder_write_label(e, dump.bytes, dump.length);
}

/* The policy's list, at the top of the stack, has names and values in turn. The list itself stands for "assigned". */
static void write_globals(encoder *e, uint32_t overlay)
{
    lua_State *L = e->heap.L;
    int count = (int)lua_objlen(L, -1);
    encoder_write_form(e, WIRE_GLOBALS, overlay, (size_t)count);
    for (int i = count; i > 0; i--) {
        lua_rawgeti(L, -1, i);
        bool is_assigned = lua_rawequal(L, -1, -2);
        word item = heap_pop(&e->heap);
        encoder_schedule_at(e, is_assigned ? ENCODER_NOTE(NOTE_MARK, WIRE_ASSIGNED_GLOBAL) : item, PLACE_GLOBAL);
    }
}

static bool is_global_table(encoder *e, word environment)
{
    return environment == codec_state_word(e->state, &e->heap, POLICY_GLOBAL_TABLE);
}

static bool carries_globals(encoder *e, word scope)
{
    return (e->options->carries_globals && !e->options->names_globals) ||
           (e->options->narrows && !is_global_table(e, scope));
}

/* Whether the policy need not be asked about the globals of a function that runs in _G, or in the overlay of an earlier
 * message. If so, they have been written. */
static bool write_known_scope(encoder *e, const prototype *code, word scope)
{
    bool travels = code->uses_globals && carries_globals(e, scope);
    if (travels && code->scope != scope) return false;
    if (travels && code->globals_number != NOT_WRITTEN)
        encoder_write_reference(e, code->globals_number);
    else
        encoder_write_scalar(e, WORD_NIL);
    return true;
}

static void write_new_scope(encoder *e, prototype *code, word scope)
{
    lua_State *L = e->heap.L;
    encoder_prepare_call(e, scope);
    codec_state_push(L, e->state, POLICY_GLOBALS);
    encoder_push_session(e);
    heap_push(&e->heap, code->dump);
    heap_push(&e->heap, scope);
    lua_call(L, 3, 2);
    code->scope = scope;
    code->globals_number = lua_isnil(L, -1) ? NOT_WRITTEN : encoder_count_object(e, WORD_NIL);
    if (lua_isnil(L, -1))
        encoder_schedule(e, WORD_NIL);
    else
        write_globals(e, (uint32_t)lua_tointeger(L, -2));
    lua_pop(L, 2);
}

static COLD bool is_module(encoder *e, word table)
{
    heap_table loaded;
    heap_view(&e->heap, codec_state_word(e->state, &e->heap, POLICY_LOADED), &loaded);
    for (size_t i = 0; i < loaded.node_count; i++)
        if (heap_pair_in(&loaded, i)->value == table) return true;
    return false;
}

static bool is_scope(encoder *e, word environment)
{
    return is_global_table(e, environment) || encoder_look_up(e, POLICY_OVERLAYS, environment) != WORD_NIL ||
           (e->options->narrows && !is_module(e, environment));
}

/* The environment of a job's function may fall back on _G. The policy notes the globals for the end of the job. */
static void note_fallbacks(encoder *e, prototype *code, word environment)
{
    if (!e->options->is_job || !code->uses_globals || !carries_globals(e, environment) || code->scope == environment)
        return;
    encoder_prepare_call(e, environment);
    codec_state_push(e->heap.L, e->state, POLICY_FALLBACKS);
    encoder_push_session(e);
    heap_push(&e->heap, code->dump);
    heap_push(&e->heap, environment);
    lua_call(e->heap.L, 3, 0);
    code->scope = environment;
}

/* LuaJIT's compiler takes two upvalues of one function to be distinct, so no receiver could run such a function. */
static bool has_one_cell_twice(encoder *e, word function, int upvalue_count)
{
    if (upvalue_count < 2) return false;
    word cells[WIRE_MAX_UPVALUES];
    for (int i = 0; i < upvalue_count; i++) {
        cells[i] = heap_cell(&e->heap, function, i + 1);
        for (int earlier = 0; earlier < i; earlier++)
            if (cells[earlier] == cells[i]) return true;
    }
    return false;
}

/* Returns false if the upvalue is new, and holds an object that has yet to be written. */
static ALWAYS_INLINE bool write_upvalue(encoder *e, word function, int slot)
{
    uint32_t *number_plus_one = encoder_cell_slot(e, heap_cell(&e->heap, function, slot));
    if (*number_plus_one != 0) {
        e->progress.may_hold_cycle |= e->progress.open_acyclic > 0;
        encoder_write_mark(e, WIRE_CELL, *number_plus_one - 1);
        return true;
    }
    *number_plus_one = ++e->progress.cell_count;
    if (UNLIKELY(e->options->names_globals) && encoder_write_local(e, function, slot)) return true;
    return encoder_write_scalar(e, heap_upvalue(&e->heap, function, slot));
}

void encoder_write_upvalue(encoder *e, word function, int slot)
{
    if (!write_upvalue(e, function, slot)) encoder_schedule(e, heap_upvalue(&e->heap, function, slot));
}

static void schedule_upvalues(encoder *e, word function, int first, int last)
{
    for (int slot = last; slot >= first; slot--) {
        encoder_schedule(e, function);
        encoder_schedule(e, ENCODER_NOTE(NOTE_UPVALUE, slot));
    }
}

static void write_upvalues(encoder *e, word function, int count)
{
    for (int slot = 1; slot <= count; slot++) {
        if (write_upvalue(e, function, slot)) continue;
        schedule_upvalues(e, function, slot + 1, count);
        encoder_schedule(e, heap_upvalue(&e->heap, function, slot));
        return;
    }
}

void encoder_write_function(encoder *e, word function)
{
    prototype *code = find_prototype(e, function);
    if (has_one_cell_twice(e, function, code->upvalue_count)) {
        encoder_write_blocker(e, function, "a function with two upvalues joined into one",
                              "LuaJIT compiles that wrongly, so use a single upvalue");
        return;
    }
    encoder_add_notable(e, function);
    encoder_write_form(e, WIRE_FUNCTION, 0, 2 + (size_t)code->upvalue_count);
    write_prototype(e, code);
    word environment = heap_environment(&e->heap, function);
    bool has_scope = is_scope(e, environment);
    if (has_scope && write_known_scope(e, code, environment)) {
        write_upvalues(e, function, code->upvalue_count);
        return;
    }
    schedule_upvalues(e, function, 1, code->upvalue_count);
    if (has_scope) {
        write_new_scope(e, code, environment);
    } else {
        encoder_schedule_at(e, environment, PLACE_ENVIRONMENT);
        note_fallbacks(e, code, environment);
    }
}
