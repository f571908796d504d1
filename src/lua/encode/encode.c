#include "lua/encode/encode.h"

#include <lauxlib.h>
#include <stdlib.h>

#include "core/message/envelope.h"
#include "lua/encode/encoder.h"
#include "lua/message/message_object.h"
#include "lua/raise.h"

typedef enum encoder_goal {
    GOAL_STRING,
    GOAL_MESSAGE,
    GOAL_SURVEY
} encoder_goal;

/* One call. What it holds is freed after the protected part, however that ends. */
typedef struct encoding {
    walk *walk;
    encoder_goal goal;
    int value_count;
    bool is_list;
    layout *plan;
    buffer string;
    holdall_message *message;
} encoding;

static message_parts parts_of(const walk *w)
{
    return (message_parts){w->output.data + ENVELOPE_HEADER_SIZE, w->output.size - ENVELOPE_HEADER_SIZE,
                           BUFFER_ITEMS(holdall_tensor *, &w->tensors), BUFFER_COUNT(holdall_tensor *, &w->tensors)};
}

static void make_message(lua_State *L, const walk *w, holdall_message **message)
{
    message_parts parts = parts_of(w);
    holdall_error error;
    if (message_new(&parts, message, &error) != HOLDALL_OK) raise_error(L, &error);
}

/* Pushes the message, and the notable objects by their numbers. */
static void push_survey(lua_State *L, walk *w)
{
    walk_prepare_call(w, WORD_NIL);
    make_message(L, w, message_object_push(L));
    lua_newtable(L);
    for (size_t i = 0; i < BUFFER_COUNT(uint32_t, &w->notable); i++) {
        uint32_t number = BUFFER_ITEMS(uint32_t, &w->notable)[i];
        lua_pushnumber(L, number);
        heap_push(&w->heap, BUFFER_ITEMS(word, &w->objects)[number]);
        lua_rawset(L, -3);
    }
}

/* Paths and sizes come from the audit of the bytes, so that a walk which succeeds keeps track of none. */
static COLD void check_with_audit(lua_State *L, walk *w, uint64_t bytes)
{
    push_survey(L, w);
    codec_state_push(L, w->state, POLICY_REFUSE);
    lua_insert(L, -3);
    lua_pushnumber(L, (double)bytes);
    if (w->options->max_bytes == UINT64_MAX)
        lua_pushnil(L);
    else
        lua_pushnumber(L, (double)w->options->max_bytes);
    lua_pushboolean(L, w->options->copies_storages);
    lua_pushboolean(L, w->options->compact);
    lua_pushvalue(L, WALK_ROOT_NAMES);
    lua_call(L, 7, 0);
}

static uint64_t bytes_to_copy(lua_State *L, encoding *call)
{
    const walk *w = call->walk;
    if (w->tensors.size == 0 || !w->options->copies_storages) return w->output.size;
    message_parts parts = parts_of(w);
    holdall_error error;
    if (layout_new(&parts, w->options->compact, &call->plan, &error) != HOLDALL_OK) raise_error(L, &error);
    return envelope_size(&parts, call->plan);
}

static void push_string(lua_State *L, encoding *call, uint64_t size)
{
    walk *w = call->walk;
    if (size > ENVELOPE_MAX_SIZE)
        raise_status(L, HOLDALL_TOO_LARGE, "%.1f GiB do not fit in a Lua string; use holdall.save or holdall.share",
                     (double)size / (1 << 30));
    uint8_t *bytes = w->output.data;
    if (call->plan) {
        message_parts parts = parts_of(w);
        bytes = walk_extend(w, &call->string, (size_t)size);
        envelope_write(&parts, call->plan, bytes);
    } else {
        envelope_seal_plain(bytes, (size_t)size);
    }
    huge_blocks_expect(&w->state->huge_blocks, L, (size_t)size);
    lua_pushlstring(L, (const char *)bytes, (size_t)size);
}

static int encode(lua_State *L, void *context)
{
    encoding *call = context;
    walk *w = call->walk;
    heap_open(&w->heap, L, w->state->tuned, true);
    uint8_t *cursor = walk_reserve(w, ENVELOPE_HEADER_SIZE + WIRE_MAX_HEADER) + ENVELOPE_HEADER_SIZE;
    if (call->is_list) {
        walk_count_object(w, WORD_NIL);
        pack_array(&cursor, (size_t)call->value_count);
    }
    walk_commit(w, cursor);
    for (int i = call->value_count; i-- > 0;)
        walk_schedule(w, heap_word_at(&w->heap, WALK_FIRST_VALUE + i));
    walk_run(w);

    if (call->goal == GOAL_SURVEY) {
        push_survey(L, w);
        return 2;
    }
    uint64_t size = bytes_to_copy(L, call);
    if (UNLIKELY(w->progress.has_blocker || w->progress.may_hold_cycle || size > w->options->max_bytes))
        check_with_audit(L, w, size);
    if (call->goal == GOAL_MESSAGE) {
        make_message(L, w, &call->message);
        return 0;
    }
    push_string(L, call, size);
    return 1;
}

#define FOR_EACH_BUFFER(w, action)                                                                                     \
    (action(&(w)->output), action(&(w)->work), action(&(w)->objects), action(&(w)->shapes), action(&(w)->shape_keys),  \
     action(&(w)->prototypes), action(&(w)->tensors), action(&(w)->notable))

#define FOR_EACH_ADDRESS_MAP(w, action)                                                                                \
    (action(&(w)->table_numbers), action(&(w)->function_numbers), action(&(w)->cell_numbers))

static void dispose_of_walk(void *scratch)
{
    walk *w = scratch;
    FOR_EACH_BUFFER(w, buffer_free);
    FOR_EACH_ADDRESS_MAP(w, address_map_free);
    identity_map_free(&w->numbers);
    identity_map_free(&w->shape_numbers);
    heap_free(&w->heap);
    free(w);
}

static void finish_walk(walk *w)
{
    heap_resume(&w->heap);
    for (size_t i = 0; i < BUFFER_COUNT(holdall_tensor *, &w->tensors); i++)
        holdall_tensor_release(BUFFER_ITEMS(holdall_tensor *, &w->tensors)[i]);
    size_t held = identity_map_held(&w->numbers) + identity_map_held(&w->shape_numbers) + heap_held(&w->heap);
#define EMPTY(items) (held += (items)->capacity, (items)->size = 0)
    FOR_EACH_BUFFER(w, EMPTY);
#define CLEAR(map) (held += address_map_held(map), address_map_clear(map))
    FOR_EACH_ADDRESS_MAP(w, CLEAR);
    identity_map_clear(&w->numbers);
    identity_map_clear(&w->shape_numbers);
    w->progress = (walk_progress){0};
    codec_spare_return(w->state, &w->state->walk, (codec_spare){w, dispose_of_walk}, held);
}

static void push_or_nil(lua_State *L, int index)
{
    if (index)
        lua_pushvalue(L, index);
    else
        lua_pushnil(L);
}

static void run(lua_State *L, codec_state *state, encoding *call, int first, const encode_options *options)
{
    static const int result_counts[] = {[GOAL_STRING] = 1, [GOAL_MESSAGE] = 0, [GOAL_SURVEY] = 2};
    if (first < 0 && first > LUA_REGISTRYINDEX) first += lua_gettop(L) + 1;
    raise_unless_stack_fits(L, WALK_FIRST_VALUE + call->value_count + LUA_MINSTACK);
    codec_state_push_runner(L, state);
    push_or_nil(L, options->replace);
    push_or_nil(L, options->receiver_globals);
    push_or_nil(L, options->roots);
    lua_pushnil(L);
    for (int i = 0; i < call->value_count; i++)
        lua_pushvalue(L, first + i);

    walk *w = call->walk = codec_spare_take(L, &state->walk, sizeof *w);
    w->state = state;
    w->options = options;
    int arguments = WALK_FIRST_VALUE - 1 + call->value_count;
    int status = codec_state_run(L, state, encode, call, arguments, result_counts[call->goal]);
    if (call->plan) {
        layout_free(call->plan);
        buffer_free(&call->string);
    }
    finish_walk(w);
    if (status == 0) return;
    holdall_message_release(call->message);
    codec_state_raise(L, status);
}

void encoder_push_string(lua_State *L, int index, const encode_options *options)
{
    encode_options copying = *options;
    copying.copies_storages = true;
    run(L, codec_state_get(L), &(encoding){.goal = GOAL_STRING, .value_count = 1}, index, &copying);
}

holdall_message *encoder_share(lua_State *L, int index, const encode_options *options)
{
    encoding call = {.goal = GOAL_MESSAGE, .value_count = 1};
    run(L, codec_state_get(L), &call, index, options);
    return call.message;
}

holdall_message *encoder_share_list(lua_State *L, codec_state *state, int first, int count,
                                    const encode_options *options)
{
    encoding call = {.goal = GOAL_MESSAGE, .value_count = count, .is_list = true};
    run(L, state, &call, first, options);
    return call.message;
}

void encoder_push_survey(lua_State *L, int index, const encode_options *options)
{
    encode_options copying = *options;
    copying.copies_storages = true;
    run(L, codec_state_get(L), &(encoding){.goal = GOAL_SURVEY, .value_count = 1}, index, &copying);
}
