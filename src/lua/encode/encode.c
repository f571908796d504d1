#include "lua/encode/encode.h"

#include <lauxlib.h>
#include <stdlib.h>

#include "core/graph/graph.h"
#include "core/message/channel.h"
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
    encoder *encoder;
    encoder_goal goal;
    int value_count;
    bool is_list;
    copy_plan *plan;
    buffer string;
    holdall_message *message;
} encoding;

static message_parts parts_of(const encoder *e)
{
    return (message_parts){e->output.data + ENVELOPE_HEADER_SIZE,       e->output.size - ENVELOPE_HEADER_SIZE,
                           BUFFER_ITEMS(holdall_tensor *, &e->tensors), BUFFER_COUNT(holdall_tensor *, &e->tensors),
                           BUFFER_ITEMS(channel *, &e->channels),       BUFFER_COUNT(channel *, &e->channels)};
}

static void make_message(lua_State *L, const encoder *e, holdall_message **message)
{
    message_parts parts = parts_of(e);
    CALL_OR_RAISE(L, message_new, &parts, message);
}

/* Pushes the message, and the notable objects by their numbers. */
static void push_survey(lua_State *L, encoder *e)
{
    encoder_prepare_call(e, WORD_NIL);
    make_message(L, e, message_object_push(L));
    lua_newtable(L);
    for (size_t i = 0; i < BUFFER_COUNT(uint32_t, &e->notable); i++) {
        uint32_t number = BUFFER_ITEMS(uint32_t, &e->notable)[i];
        lua_pushnumber(L, number);
        heap_push(&e->heap, BUFFER_ITEMS(word, &e->objects)[number]);
        lua_rawset(L, -3);
    }
}

static COLD bool has_forbidden_cycle(lua_State *L, const encoder *e)
{
    message_parts parts = parts_of(e);
    bool has_one;
    CALL_OR_RAISE(L, graph_check, &parts, true, &has_one);
    return has_one;
}

/* Paths and sizes are read from the bytes, so that a walk which succeeds keeps track of none. */
static COLD void refuse(lua_State *L, encoder *e, uint64_t bytes)
{
    push_survey(L, e);
    codec_state_push(L, e->state, POLICY_REFUSE);
    lua_insert(L, -3);
    lua_pushnumber(L, (double)bytes);
    if (e->options->max_bytes == UINT64_MAX)
        lua_pushnil(L);
    else
        lua_pushnumber(L, (double)e->options->max_bytes);
    lua_pushboolean(L, e->options->copies_storages);
    lua_pushboolean(L, e->options->compact);
    lua_pushvalue(L, ENCODER_ROOT_NAMES);
    lua_call(L, 7, 0);
}

static uint64_t bytes_to_copy(lua_State *L, encoding *call)
{
    const encoder *e = call->encoder;
    if (e->tensors.size == 0 || !e->options->copies_storages) return e->output.size;
    message_parts parts = parts_of(e);
    CALL_OR_RAISE(L, copy_plan_new, &parts, e->options->compact, &call->plan);
    return envelope_size(&parts, call->plan);
}

static void push_string(lua_State *L, encoding *call, uint64_t size)
{
    encoder *e = call->encoder;
    if (size > WIRE_MAX_STRING)
        raise_status(L, HOLDALL_TOO_LARGE, "%.1f GiB do not fit in a Lua string; use holdall.save or holdall.share",
                     (double)size / (1 << 30));
    uint8_t *bytes = e->output.data;
    if (call->plan) {
        message_parts parts = parts_of(e);
        bytes = encoder_extend(e, &call->string, (size_t)size);
        envelope_write(&parts, call->plan, bytes);
    } else {
        envelope_seal_plain(bytes, (size_t)size);
    }
    huge_blocks_expect(&e->state->huge_blocks, L, (size_t)size);
    lua_pushlstring(L, (const char *)bytes, (size_t)size);
}

#define FOR_EACH_BUFFER(e, action)                                                                                     \
    (action(&(e)->output), action(&(e)->work), action(&(e)->objects), action(&(e)->shapes), action(&(e)->shape_keys),  \
     action(&(e)->prototypes), action(&(e)->tensors), action(&(e)->channels), action(&(e)->notable),                   \
     action(&(e)->frame_starts), action(&(e)->templates))

#define FOR_EACH_ADDRESS_MAP(e, action)                                                                                \
    (action(&(e)->table_numbers), action(&(e)->function_numbers), action(&(e)->string_numbers),                        \
     action(&(e)->cdata_numbers), action(&(e)->cell_numbers))

/* Returns the bytes that its buffers still hold. */
static ALWAYS_INLINE size_t empty_encoder(encoder *e)
{
    for (size_t i = 0; i < BUFFER_COUNT(holdall_tensor *, &e->tensors); i++)
        holdall_tensor_release(BUFFER_ITEMS(holdall_tensor *, &e->tensors)[i]);
    for (size_t i = 0; i < BUFFER_COUNT(channel *, &e->channels); i++)
        channel_release(BUFFER_ITEMS(channel *, &e->channels)[i]);
    size_t held = identity_map_held(&e->numbers) + identity_map_held(&e->shape_numbers) + heap_held(&e->heap);
#define EMPTY(items) (held += (items)->capacity, (items)->size = 0)
    FOR_EACH_BUFFER(e, EMPTY);
#define CLEAR(map) (held += address_map_held(map), address_map_clear(map))
    FOR_EACH_ADDRESS_MAP(e, CLEAR);
    identity_map_clear(&e->numbers);
    identity_map_clear(&e->shape_numbers);
    e->progress = (encoder_progress){0};
    return held;
}

static void write_values(lua_State *L, const encoding *call)
{
    encoder *e = call->encoder;
    if (UNLIKELY(e->options->omits)) {
        lua_getfield(L, ENCODER_SETTINGS, "omit");
        e->progress.omitted = heap_pop(&e->heap);
    }
    uint8_t *cursor = encoder_reserve(e, ENVELOPE_HEADER_SIZE + WIRE_MAX_HEADER) + ENVELOPE_HEADER_SIZE;
    if (call->is_list) {
        encoder_count_object(e, WORD_NIL);
        pack_array(&cursor, (size_t)call->value_count + e->options->is_job);
    }
    encoder_commit(e, cursor);
    if (e->options->is_job) encoder_schedule(e, ENCODER_NOTE(NOTE_JOB_END, 0));
    for (int i = call->value_count; i-- > 0;)
        encoder_schedule(e, heap_word_at(&e->heap, ENCODER_FIRST_VALUE + i));
    encoder_run(e);
}

/* Whether the policy has found, among what holds a blocker, something of a module that can go by name instead. */
static COLD bool keeps_services(lua_State *L, encoder *e)
{
    push_survey(L, e);
    codec_state_push(L, e->state, POLICY_KEEP_SERVICES);
    lua_insert(L, -3);
    encoder_push_session(e);
    lua_call(L, 3, 1);
    bool has_found = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return has_found;
}

static int encode(lua_State *L, void *context)
{
    encoding *call = context;
    encoder *e = call->encoder;
    heap_open(&e->heap, L, e->state->tuned, true);
    for (write_values(L, call); UNLIKELY(e->progress.has_blocker) && keeps_services(L, e); write_values(L, call))
        empty_encoder(e);

    if (call->goal == GOAL_SURVEY) {
        push_survey(L, e);
        return 2;
    }
    uint64_t size = bytes_to_copy(L, call);
    if (UNLIKELY(e->progress.has_blocker || size > e->options->max_bytes ||
                 (e->progress.may_hold_cycle && has_forbidden_cycle(L, e))))
        refuse(L, e, size);
    if (call->goal == GOAL_MESSAGE) {
        make_message(L, e, &call->message);
        return 0;
    }
    push_string(L, call, size);
    return 1;
}

static void dispose_of_encoder(void *scratch)
{
    encoder *e = scratch;
    FOR_EACH_BUFFER(e, buffer_free);
    FOR_EACH_ADDRESS_MAP(e, address_map_free);
    identity_map_free(&e->numbers);
    identity_map_free(&e->shape_numbers);
    heap_free(&e->heap);
    free(e);
}

static void finish_encoder(encoder *e)
{
    heap_resume(&e->heap);
    size_t held = empty_encoder(e);
    codec_spare_return(e->state, &e->state->spare_encoder, (codec_spare){e, dispose_of_encoder}, held);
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
    raise_unless_stack_fits(L, ENCODER_FIRST_VALUE + call->value_count + LUA_MINSTACK);
    codec_state_push_runner(L, state);
    push_or_nil(L, options->settings);
    push_or_nil(L, options->roots);
    lua_pushnil(L);
    for (int i = 0; i < call->value_count; i++)
        lua_pushvalue(L, first + i);

    encoder *e = call->encoder = codec_spare_take(L, &state->spare_encoder, sizeof *e);
    e->state = state;
    e->options = options;
    int arguments = ENCODER_FIRST_VALUE - 1 + call->value_count;
    int status = codec_state_run(L, state, encode, call, arguments, result_counts[call->goal]);
    if (call->plan) {
        copy_plan_free(call->plan);
        buffer_free(&call->string);
    }
    finish_encoder(e);
    if (status == 0) return;
    holdall_message_release(call->message);
    codec_state_raise(L, status);
}

void encode_to_string(lua_State *L, int index, const encode_options *options)
{
    encode_options copying = *options;
    copying.copies_storages = true;
    run(L, codec_state_get(L), &(encoding){.goal = GOAL_STRING, .value_count = 1}, index, &copying);
}

holdall_message *encode_to_message(lua_State *L, int index, const encode_options *options)
{
    encoding call = {.goal = GOAL_MESSAGE, .value_count = 1};
    run(L, codec_state_get(L), &call, index, options);
    return call.message;
}

holdall_message *encode_list_to_message(lua_State *L, codec_state *state, int first, int count,
                                        const encode_options *options)
{
    encoding call = {.goal = GOAL_MESSAGE, .value_count = count, .is_list = true};
    run(L, state, &call, first, options);
    return call.message;
}

void encode_for_audit(lua_State *L, int index, const encode_options *options)
{
    encode_options copying = *options;
    copying.copies_storages = true;
    run(L, codec_state_get(L), &(encoding){.goal = GOAL_SURVEY, .value_count = 1}, index, &copying);
}
