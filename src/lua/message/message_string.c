#include "lua/message/message_string.h"

#include "core/message/envelope.h"
#include "lua/bindings.h"
#include "lua/raise.h"

typedef struct scratch {
    copy_plan *plan;
    buffer bytes;
} scratch;

static void free_scratch(void *pointer)
{
    scratch *memory = pointer;
    copy_plan_free(memory->plan);
    buffer_free(&memory->bytes);
    *memory = (scratch){0};
}

void message_string_refuse_channel(lua_State *L)
{
    raise_status(L, HOLDALL_UNSENDABLE, "a channel cannot go to another machine; use a job's arguments and results");
}

void message_string_push(lua_State *L, const holdall_message *message, bool compact)
{
    const message_parts *parts = message_contents(message);
    if (parts->channel_count > 0) message_string_refuse_channel(L);
    scratch *memory = binding_push_scratch(L, sizeof *memory, free_scratch);
    if (parts->tensor_count > 0) CALL_OR_RAISE(L, copy_plan_new, parts, compact, &memory->plan);
    uint64_t size = envelope_size(parts, memory->plan);
    if (size > WIRE_MAX_STRING)
        raise_status(L, HOLDALL_TOO_LARGE, "%.1f GiB cannot go to another machine at once", (double)size / (1 << 30));
    uint8_t *bytes = buffer_extend(&memory->bytes, (size_t)size);
    if (!bytes) raise_no_memory(L);
    envelope_write(parts, memory->plan, bytes);
    lua_pushlstring(L, (const char *)bytes, (size_t)size);
    free_scratch(memory);
    lua_remove(L, -2);
}

holdall_status message_string_read(const char *bytes, size_t size, holdall_message **message, holdall_error *error)
{
    envelope sections;
    holdall_status status = envelope_open((const uint8_t *)bytes, size, &sections, error);
    if (status != HOLDALL_OK) return status;
    directory contents = {0};
    status = envelope_read_directory(&sections, &contents, error);
    if (status == HOLDALL_OK)
        status = directory_make_message(&contents, envelope_copy_storage, (void *)&sections.storages, sections.graph,
                                        sections.graph_size, message, error);
    directory_free(&contents);
    return status;
}
