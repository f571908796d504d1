/* The part of the walk that asks holdall.codec.policy how an object travels, and writes the answer. */
#include <lauxlib.h>

#include "lua/encode/encoder.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

static void anchor_from(walk *w, const buffer *words, size_t *anchored)
{
    if (*anchored < words->size)
        heap_anchor(&w->heap, (const word *)(void *)(words->data + *anchored),
                    (words->size - *anchored) / sizeof(word));
    *anchored = words->size;
}

void walk_prepare_call(walk *w, word current)
{
    heap_start_anchoring(&w->heap);
    heap_anchor(&w->heap, &current, 1);
    anchor_from(w, &w->work, &w->progress.anchored_work);
    anchor_from(w, &w->objects, &w->progress.anchored_objects);
    anchor_from(w, &w->shape_keys, &w->progress.anchored_keys);
}

static void set_boolean(lua_State *L, const char *name, bool value)
{
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}

void walk_push_session(walk *w)
{
    lua_State *L = w->heap.L;
    if (lua_isnil(L, WALK_SESSION)) {
        lua_createtable(L, 0, 4);
        if (w->options->copies_storages) set_boolean(L, "copies_storages", true);
        if (w->options->processes) set_boolean(L, "processes", true);
        lua_replace(L, WALK_SESSION);
    }
    lua_pushvalue(L, WALK_SESSION);
}

word walk_replace(walk *w, word object, walk_place place)
{
    lua_State *L = w->heap.L;
    walk_prepare_call(w, object);
    codec_state_push(L, w->state, POLICY_REPLACE);
    walk_push_session(w);
    lua_pushvalue(L, WALK_REPLACE);
    heap_push(&w->heap, object);
    lua_call(L, 3, 1);
    if ((place == PLACE_METATABLE || place == PLACE_ENVIRONMENT) && !lua_istable(L, -1))
        raise_status(L, HOLDALL_UNSENDABLE, "option 'replace' gave a %s for %s, which only a table can be",
                     luaL_typename(L, -1), place == PLACE_METATABLE ? "a metatable" : "an environment");
    word replacement = heap_pop(&w->heap); /* the session keeps it alive */
    if (replacement == WORD_NAN) raise_status(L, HOLDALL_UNSENDABLE, "option 'replace' gave NaN, which no key can be");
    return replacement;
}

/* Once in a walk, has the index of names made anew if modules were loaded since it was. */
static void update_names(walk *w, word current)
{
    lua_State *L = w->heap.L;
    codec_state *state = w->state;
    if (!state->has_policy) walk_prepare_call(w, current);
    uint64_t fingerprint = heap_fingerprint(&w->heap, codec_state_word(state, &w->heap, POLICY_LOADED));
    if (fingerprint != state->loaded_fingerprint) {
        walk_prepare_call(w, current);
        codec_state_push(L, state, POLICY_REFRESH);
        lua_call(L, 0, 1);
        state->describes_everything = lua_toboolean(L, -1);
        state->loaded_fingerprint = fingerprint;
        lua_pop(L, 1);
    }
    w->progress.names_are_current = true;
}

static bool is_registered(walk *w, policy_entry list, word key)
{
    return w->state->has_registrations && walk_look_up(w, list, key) != WORD_NIL;
}

static bool may_have_name(walk *w, word object)
{
    return walk_look_up(w, POLICY_NAMED, object) != WORD_NIL || is_registered(w, POLICY_REGISTERED, object);
}

static void write_tensor(walk *w, word object, wire_tag tag, holdall_tensor *tensor)
{
    size_t index = BUFFER_COUNT(holdall_tensor *, &w->tensors);
    holdall_tensor **slot = walk_extend(w, &w->tensors, sizeof(holdall_tensor *));
    *slot = holdall_tensor_retain(tensor);
    if (tag == WIRE_TENSOR || tag == WIRE_STORAGE)
        walk_add_object(w, object);
    else
        walk_add_notable(w, object);
    walk_write_mark(w, tag, (uint32_t)index);
}

void walk_write_blocker(walk *w, word object, const char *what, const char *advice)
{
    w->progress.has_blocker = true;
    walk_add_notable(w, object);
    walk_write_form(w, WIRE_BLOCKER, 0, 2);
    walk_write_label(w, what, strlen(what));
    walk_write_label(w, advice, strlen(advice));
}

/* The labels are the stack's values from `first` on. */
static void write_leaf(walk *w, word object, wire_tag tag, int first)
{
    lua_State *L = w->heap.L;
    int last = lua_gettop(L);
    walk_add_notable(w, object);
    walk_write_form(w, tag, 0, (size_t)last + 1 - (size_t)first);
    for (int index = first; index <= last; index++) {
        size_t size;
        const char *label = luaL_checklstring(L, index, &size);
        walk_write_label(w, label, size);
    }
}

/* The class and the state are the stack's values from `first` on. */
static void write_hooked(walk *w, word object, wire_tag tag, int first)
{
    walk_progress *progress = &w->progress;
    if (++progress->open_hooked > DEFAULT_MAX_DEPTH)
        raise_status(w->heap.L, HOLDALL_TOO_LARGE,
                     "hooks' states are nested %d deep; does a `save` put a new object of its own kind in each?",
                     DEFAULT_MAX_DEPTH);
    uint32_t number = walk_add_notable(w, object);
    bool is_acyclic = tag == WIRE_RESTORED || tag == WIRE_TORCH_OBJECT;
    if (is_acyclic) {
        progress->open_acyclic++;
        progress->last_acyclic = number;
    }
    walk_write_form(w, tag, 0, 2);
    walk_schedule(w, WALK_NOTE(NOTE_HOOKED_END, is_acyclic));
    walk_schedule(w, heap_word_at(&w->heap, first + 1));
    walk_schedule(w, heap_word_at(&w->heap, first));
}

/* Only the receiver's own program can have set such a global, so it is the receiver's that counts. */
static bool is_receivers_global(walk *w, word object, walk_place place)
{
    if (place != PLACE_GLOBAL || word_is(object, KIND_CDATA) || word_is(object, KIND_THREAD)) return false;
    holdall_tensor *tensor;
    heap_push(&w->heap, object);
    bool is_ours = tensor_object_test(w->heap.L, -1, &tensor) != ROLE_NONE;
    lua_pop(w->heap.L, 1);
    return !is_ours && !word_is(object, KIND_TABLE);
}

/* Returns false if the policy leaves the object to go by value. */
static bool write_described(walk *w, word object, walk_place place)
{
    lua_State *L = w->heap.L;
    walk_prepare_call(w, object);
    int top = lua_gettop(L), first = top + 2;
    codec_state_push(L, w->state, POLICY_DESCRIBE);
    walk_push_session(w);
    heap_push(&w->heap, object);
    lua_pushboolean(L, place == PLACE_METATABLE);
    lua_call(L, 3, LUA_MULTRET);
    bool is_described = lua_gettop(L) > top && !lua_isnil(L, top + 1);
    wire_tag tag = is_described ? (wire_tag)lua_tointeger(L, top + 1) : WIRE_REFERENCE;
    if (tag == WIRE_BLOCKER && is_receivers_global(w, object, place)) {
        walk_write_mark(w, WIRE_RECEIVERS_GLOBAL, 0);
    } else if (tag == WIRE_BLOCKER) {
        walk_write_blocker(w, object, luaL_checkstring(L, first), luaL_checkstring(L, first + 1));
    } else if (WIRE_IS_LEAF(tag)) {
        write_leaf(w, object, tag, first);
    } else if (WIRE_IS_BUILT(tag)) {
        lua_settop(L, first + 1);
        write_hooked(w, object, tag, first);
    } else if (WIRE_IS_TENSOR(tag)) {
        write_tensor(w, object, tag, tensor_object_check(L, first, ROLE_NONE));
        tensor_object_release(L, first); /* it was made for this alone, and should not wait for the collector */
    }
    lua_settop(L, top);
    return is_described;
}

bool walk_write_named_table(walk *w, word table, word metatable, walk_place place)
{
    if (!w->progress.names_are_current) {
        heap_start_anchoring(&w->heap);
        heap_anchor(&w->heap, &metatable, 1);
        update_names(w, table);
    }
    bool may_have_hooks = metatable != WORD_NIL && metatable != w->progress.plain_metatable;
    if (may_have_hooks && !is_registered(w, POLICY_HOOKED, metatable)) {
        w->progress.plain_metatable = metatable;
        may_have_hooks = false;
    }
    return (may_have_hooks || w->state->describes_everything || may_have_name(w, table)) &&
           write_described(w, table, place);
}

void walk_write_special(walk *w, word object, walk_place place)
{
    if (word_is(object, KIND_PROTOTYPE)) {
        walk_write_blocker(w, object, "a prototype of the VM's", "send a function instead");
        return;
    }
    holdall_tensor *tensor = NULL;
    tensor_role role = ROLE_NONE;
    if (word_is(object, KIND_USERDATA)) {
        heap_push(&w->heap, object);
        role = tensor_object_test(w->heap.L, -1, &tensor);
        heap_drop(&w->heap, 1);
    }
    if (role != ROLE_NONE && !tensor) {
        walk_write_blocker(w, object, "a released tensor", "release it only after it was sent, or remove it first");
    } else if (role != ROLE_NONE && !is_registered(w, POLICY_REGISTERED, object)) {
        write_tensor(w, object, role == ROLE_TENSOR ? WIRE_TENSOR : WIRE_STORAGE, tensor);
    } else {
        if (!w->progress.names_are_current) update_names(w, object);
        bool may_be_described = !heap_is_lua_function(&w->heap, object) || may_have_name(w, object);
        if (!may_be_described || !write_described(w, object, place)) walk_write_function(w, object);
    }
}
