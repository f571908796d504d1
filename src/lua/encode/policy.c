/* The part of the encoder that asks holdall.codec.policy how an object travels, and writes the answer. */
#include <lauxlib.h>

#include "lua/bindings.h"
#include "lua/encode/encoder.h"
#include "lua/message/channel_object.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

static void anchor_from(encoder *e, const buffer *words, size_t *anchored)
{
    if (*anchored < words->size)
        heap_anchor(&e->heap, (const word *)(void *)(words->data + *anchored),
                    (words->size - *anchored) / sizeof(word));
    *anchored = words->size;
}

void encoder_prepare_call(encoder *e, word current)
{
    heap_start_anchoring(&e->heap);
    heap_anchor(&e->heap, &current, 1);
    anchor_from(e, &e->work, &e->progress.anchored_work);
    anchor_from(e, &e->objects, &e->progress.anchored_objects);
    anchor_from(e, &e->shape_keys, &e->progress.anchored_keys);
}

void encoder_push_session(encoder *e)
{
    lua_State *L = e->heap.L;
    if (lua_isnil(L, ENCODER_SESSION)) {
        lua_createtable(L, 0, 4);
        if (e->options->copies_storages) binding_set_boolean(L, "copies_storages", true);
        if (e->options->processes) binding_set_boolean(L, "processes", true);
        if (e->options->names_globals) binding_set_boolean(L, "names_globals", true);
        if (e->options->is_pooled) binding_set_boolean(L, "is_pooled", true);
        lua_pushvalue(L, ENCODER_SETTINGS);
        lua_setfield(L, -2, "settings");
        lua_replace(L, ENCODER_SESSION);
    }
    lua_pushvalue(L, ENCODER_SESSION);
}

word encoder_replace(encoder *e, word object, wire_place place)
{
    lua_State *L = e->heap.L;
    encoder_prepare_call(e, object);
    codec_state_push(L, e->state, POLICY_REPLACE);
    encoder_push_session(e);
    heap_push(&e->heap, object);
    lua_call(L, 2, 1);
    if ((place == PLACE_METATABLE || place == PLACE_ENVIRONMENT) && !lua_istable(L, -1))
        raise_status(L, HOLDALL_UNSENDABLE, "option 'replace' gave a %s for %s, which only a table can be",
                     luaL_typename(L, -1), place == PLACE_METATABLE ? "a metatable" : "an environment");
    if (lua_type(L, -1) == LUA_TNUMBER && word_from_double(lua_tonumber(L, -1)) == WORD_NAN)
        raise_status(L, HOLDALL_UNSENDABLE, "option 'replace' gave NaN, which no key can be");
    return heap_pop(&e->heap); /* the session keeps it alive */
}

/* Once in a walk, has the index of names made anew if modules were loaded since it was. */
static void update_names(encoder *e, word current, word metatable)
{
    lua_State *L = e->heap.L;
    codec_state *state = e->state;
    if (!encoder_names_are_current(e)) {
        encoder_prepare_call(e, current);
        heap_anchor(&e->heap, &metatable, 1);
        uint64_t fingerprint = names_fingerprint(state, &e->heap, POLICY_LOADED);
        codec_state_push(L, state, POLICY_REFRESH);
        lua_call(L, 0, 1);
        state->has_torch = lua_toboolean(L, -1);
        state->loaded_fingerprint = fingerprint;
        state->indexed_fingerprint = names_fingerprint(state, &e->heap, POLICY_INDEXED);
        lua_pop(L, 1);
    }
    e->progress.names_are_current = true;
}

static bool is_registered(encoder *e, policy_entry list, word key)
{
    return names_is_registered(e->state, &e->heap, list, key);
}

static bool may_have_name(encoder *e, word object)
{
    return e->options->names_globals || encoder_look_up(e, POLICY_NAMED, object) != WORD_NIL ||
           is_registered(e, POLICY_REGISTERED, object);
}

static void write_tensor(encoder *e, word object, wire_tag tag, holdall_tensor *tensor)
{
    size_t index = BUFFER_COUNT(holdall_tensor *, &e->tensors);
    holdall_tensor **slot = encoder_extend(e, &e->tensors, sizeof(holdall_tensor *));
    *slot = holdall_tensor_retain(tensor);
    if (tag == WIRE_TENSOR || tag == WIRE_STORAGE)
        encoder_add_object(e, object);
    else
        encoder_add_notable(e, object);
    encoder_write_mark(e, tag, (uint32_t)index);
}

void encoder_write_blocker(encoder *e, word object, const char *what, const char *advice)
{
    e->progress.has_blocker = true;
    encoder_add_notable(e, object);
    encoder_write_form(e, WIRE_BLOCKER, 0, 2);
    encoder_write_label(e, what, strlen(what));
    encoder_write_label(e, advice, strlen(advice));
}

/* The labels are the stack's values from `first` on. */
static void write_labels(encoder *e, wire_tag tag, int first)
{
    lua_State *L = e->heap.L;
    int last = lua_gettop(L);
    encoder_write_form(e, tag, 0, (size_t)last + 1 - (size_t)first);
    for (int index = first; index <= last; index++) {
        size_t size;
        const char *label = luaL_checklstring(L, index, &size);
        encoder_write_label(e, label, size);
    }
}

/* The class and the state are the stack's values from `first` on. */
static void write_hooked(encoder *e, word object, wire_tag tag, int first)
{
    encoder_progress *progress = &e->progress;
    if (++progress->open_hooked > WIRE_DEFAULT_MAX_DEPTH)
        raise_status(e->heap.L, HOLDALL_TOO_LARGE,
                     "hooks' states are nested %d deep; does a `save` put a new object of its own kind in each?",
                     WIRE_DEFAULT_MAX_DEPTH);
    uint32_t number = encoder_add_notable(e, object);
    bool is_acyclic = tag == WIRE_RESTORED || tag == WIRE_TORCH_OBJECT;
    if (is_acyclic) {
        progress->open_acyclic++;
        progress->last_acyclic = number;
    }
    encoder_write_form(e, tag, 0, 2);
    encoder_schedule(e, ENCODER_NOTE(NOTE_HOOKED_END, is_acyclic));
    encoder_schedule(e, heap_word_at(&e->heap, first + 1));
    encoder_schedule(e, heap_word_at(&e->heap, first));
}

/* Only the receiver's own program can have set such a global, so it is the receiver's that counts. */
static bool is_receivers_global(encoder *e, word object, wire_place place)
{
    if (place != PLACE_GLOBAL || word_is(object, KIND_CDATA) || word_is(object, KIND_THREAD)) return false;
    holdall_tensor *tensor;
    heap_push(&e->heap, object);
    bool is_ours = tensor_object_test(e->heap.L, -1, &tensor) != ROLE_NONE;
    lua_pop(e->heap.L, 1);
    return !is_ours && !word_is(object, KIND_TABLE);
}

/* The cdata was written from `start` on, and its bytes are the label at the top of the stack. */
static void learn_ctype(encoder *e, word cdata, size_t start)
{
    if (!e->heap.tuned) return;
    uint32_t id = vm_ctype_of(cdata), size = (uint32_t)lua_objlen(e->heap.L, -1);
    if (heap_get(&e->heap, codec_state_word(e->state, &e->heap, POLICY_PLAIN_CTYPES), word_from_integer(id)) !=
        WORD_TRUE)
        return;
    e->ctypes[id % KNOWN_CTYPES] = (known_ctype){id, size, (uint32_t)start, (uint32_t)(e->output.size - size - start)};
    e->progress.known_ctypes |= 1U << id % KNOWN_CTYPES;
}

/* Pushes the policy's answer, and returns the index below it. */
static int push_description(encoder *e, word object, wire_place place)
{
    lua_State *L = e->heap.L;
    encoder_prepare_call(e, object);
    int top = lua_gettop(L);
    codec_state_push(L, e->state, POLICY_DESCRIBE);
    encoder_push_session(e);
    heap_push(&e->heap, object);
    lua_pushboolean(L, place == PLACE_METATABLE);
    lua_pushboolean(L, e->objects.size == 0);
    lua_call(L, 4, LUA_MULTRET);
    return top;
}

bool encoder_names_function(encoder *e, word function)
{
    if (!may_have_name(e, function)) return false;
    int top = push_description(e, function, PLACE_ITEM);
    bool has_name = !lua_isnoneornil(e->heap.L, top + 1);
    lua_settop(e->heap.L, top);
    return has_name;
}

/* Returns false if the policy leaves the object to go by value. */
static bool write_described(encoder *e, word object, wire_place place)
{
    lua_State *L = e->heap.L;
    int top = push_description(e, object, place), first = top + 2;
    bool is_described = lua_gettop(L) > top && !lua_isnil(L, top + 1);
    wire_tag tag = is_described ? (wire_tag)lua_tointeger(L, top + 1) : WIRE_REFERENCE;
    if (tag == WIRE_BLOCKER && encoder_takes_coroutine(e, object)) {
        is_described = false; /* it has neither a name nor hooks */
    } else if (tag == WIRE_BLOCKER && is_receivers_global(e, object, place)) {
        encoder_write_mark(e, WIRE_RECEIVERS_GLOBAL, 0);
    } else if (tag == WIRE_BLOCKER) {
        encoder_write_blocker(e, object, luaL_checkstring(L, first), luaL_checkstring(L, first + 1));
    } else if (grammar_is_leaf(tag)) {
        encoder_add_notable(e, object);
        size_t start = e->output.size;
        write_labels(e, tag, first);
        if (tag == WIRE_FFI_SCALAR || tag == WIRE_FFI_STRUCT) learn_ctype(e, object, start);
    } else if (grammar_tags[tag].type == TYPE_BUILT) {
        lua_settop(L, first + 1);
        write_hooked(e, object, tag, first);
    } else if (is_described) {
        write_tensor(e, object, tag, tensor_object_check(L, first, ROLE_NONE));
        tensor_object_release(L, first); /* it was made for this alone, and should not wait for the collector */
    }
    lua_settop(L, top);
    return is_described;
}

bool encoder_write_registered(encoder *e, word object)
{
    word name = names_registered_name(e->state, &e->heap, object);
    if (name == WORD_NIL) return false;
    heap_string label = heap_string_of(&e->heap, name);
    encoder_add_notable(e, object);
    encoder_write_form(e, WIRE_REGISTERED, 0, 1);
    encoder_write_label(e, label.bytes, label.length);
    return true;
}

bool encoder_write_named_table(encoder *e, word table, word metatable, wire_place place, bool has_metamethod)
{
    if (!e->progress.names_are_current) update_names(e, table, metatable);
    bool is_special = metatable == WORD_NIL ? e->options->names_globals : !encoder_is_plain_class(e, metatable);
    is_special = is_special || (encoder_minds_classes(e) && (has_metamethod || place == PLACE_METATABLE)) ||
                 (e->state->has_torch && names_field(e->state, &e->heap, table, POLICY_TYPENAME_KEY) != WORD_NIL) ||
                 !names_is_plain_instance(e->state, &e->heap, table) || is_registered(e, POLICY_REGISTERED, table);
    return is_special && write_described(e, table, place);
}

bool encoder_write_local(encoder *e, word function, int slot)
{
    lua_State *L = e->heap.L;
    encoder_prepare_call(e, function);
    int top = lua_gettop(L);
    codec_state_push(L, e->state, POLICY_LOCAL);
    encoder_push_session(e);
    heap_push(&e->heap, function);
    lua_pushinteger(L, slot);
    lua_call(L, 3, LUA_MULTRET);
    bool is_local = lua_gettop(L) > top;
    if (is_local) {
        encoder_count_object(e, WORD_NIL);
        write_labels(e, WIRE_LOCAL, top + 2);
    }
    lua_settop(L, top);
    return is_local;
}

/* What the policy says may lead to more globals, so it is a chain of pairs that ends in nil. */
void encoder_end_job(encoder *e)
{
    word more = WORD_NIL;
    if (!lua_isnil(e->heap.L, ENCODER_SESSION)) {
        encoder_prepare_call(e, WORD_NIL);
        codec_state_push(e->heap.L, e->state, POLICY_END_JOB);
        encoder_push_session(e);
        lua_call(e->heap.L, 1, 1);
        more = heap_pop(&e->heap);
    }
    if (more != WORD_NIL) {
        encoder_count_object(e, WORD_NIL);
        encoder_write_form(e, WIRE_TABLE, 2, 2);
        encoder_schedule(e, ENCODER_NOTE(NOTE_JOB_END, 0));
    }
    encoder_schedule(e, more);
}

/* Only a message that stays in memory can hold a channel. */
static void write_channel(encoder *e, word object, channel *sent)
{
    if (!e->options->is_pooled && (e->options->copies_storages || e->options->processes)) {
        encoder_write_blocker(e, object, "a channel",
                              e->options->processes
                                  ? "only a pool's worker processes can use one, so leave it out"
                                  : "send it through a pool, a channel or holdall.share, or leave it out");
        return;
    }
    size_t index = BUFFER_COUNT(channel *, &e->channels);
    channel **slot = encoder_extend(e, &e->channels, sizeof(channel *));
    *slot = channel_retain(sent);
    encoder_write_mark(e, WIRE_CHANNEL, (uint32_t)index);
}

static bool is_null(encoder *e, word light_userdata)
{
    heap_push(&e->heap, light_userdata);
    bool is_zero = !lua_touserdata(e->heap.L, -1);
    heap_drop(&e->heap, 1);
    return is_zero;
}

/* A program can give all coroutines one metatable, and register that with hooks. */
static bool may_have_hooks(encoder *e, word object)
{
    heap_push(&e->heap, object);
    int found = lua_getmetatable(e->heap.L, -1);
    heap_drop(&e->heap, 1 + found);
    return found;
}

static void write_coroutine(encoder *e, word object, wire_place place)
{
    if (!e->progress.names_are_current) update_names(e, object, WORD_NIL);
    bool may_be_described = may_have_name(e, object) || may_have_hooks(e, object);
    if (!may_be_described || !write_described(e, object, place)) encoder_write_coroutine(e, object);
}

void encoder_write_special(encoder *e, word object, wire_place place)
{
    if (word_is(object, KIND_PROTOTYPE)) {
        encoder_write_blocker(e, object, "a prototype of the VM's", "send a function instead");
        return;
    }
    if (word_is(object, KIND_LIGHT_USERDATA) && is_null(e, object)) {
        encoder_write_mark(e, WIRE_NULL, 0);
        return;
    }
    if (!heap_is_lua_function(&e->heap, object) && encoder_takes_coroutine(e, object)) {
        write_coroutine(e, object, place);
        return;
    }
    holdall_tensor *tensor = NULL;
    tensor_role role = ROLE_NONE;
    channel *sent = NULL;
    if (word_is(object, KIND_USERDATA)) {
        heap_push(&e->heap, object);
        role = tensor_object_test(e->heap.L, -1, &tensor);
        if (role == ROLE_NONE) sent = channel_object_test(e->heap.L, -1);
        heap_drop(&e->heap, 1);
    }
    if (sent && !is_registered(e, POLICY_REGISTERED, object)) {
        write_channel(e, object, sent);
    } else if (role != ROLE_NONE && !tensor) {
        encoder_write_blocker(e, object, "a released tensor", "release it only after it was sent, or remove it first");
    } else if (role != ROLE_NONE && !is_registered(e, POLICY_REGISTERED, object)) {
        write_tensor(e, object, role == ROLE_TENSOR ? WIRE_TENSOR : WIRE_STORAGE, tensor);
    } else {
        if (!e->progress.names_are_current) update_names(e, object, WORD_NIL);
        bool may_be_described = !heap_is_lua_function(&e->heap, object) || may_have_name(e, object);
        if (!may_be_described || !write_described(e, object, place)) encoder_write_function(e, object);
    }
}
