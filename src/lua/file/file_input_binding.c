/* A file being read, for lua/holdall/files/input.lua. */
#include <string.h>

#include "core/file/container.h"
#include "core/file/envelope_file.h"
#include "core/file/records.h"
#include "core/graph/graph.h"
#include "core/message/envelope.h"
#include "core/tensor/tensor.h"
#include "lua/file/file_binding.h"
#include "lua/message/message_object.h"
#include "lua/raise.h"
#include "lua/tensor/pressure.h"
#include "lua/tensor/tensor_object.h"

#define INPUT "holdall.input"

typedef struct input_object {
    file_input file;
    bool is_open;
} input_object;

file_input *file_input_check(lua_State *L)
{
    input_object *input = luaL_checkudata(L, 1, INPUT);
    if (!input->is_open) raise_status(L, HOLDALL_CLOSED, "the file was closed");
    file_object_listen(L, &input->file.work);
    return &input->file;
}

static int close_input(lua_State *L)
{
    input_object *input = luaL_checkudata(L, 1, INPUT);
    if (input->is_open) file_input_close(&input->file);
    input->is_open = false;
    return 0;
}

/* input:read(offset, size) -> string */
static int read_string(lua_State *L)
{
    file_input *file = file_input_check(L);
    uint64_t offset = file_check_size(L, 2), size = file_check_size(L, 3);
    FILE_CALL(L, file_input_require, file, offset, size);
    if (size > WIRE_MAX_STRING)
        raise_status(L, HOLDALL_TOO_LARGE, "%s holds a string longer than Lua's 2 GiB", file->name);
    char *bytes = lua_newuserdata(L, size);
    FILE_CALL(L, file_input_read, file, offset, size, bytes, NULL);
    lua_pushlstring(L, bytes, size);
    return 1;
}

typedef struct extent {
    file_input *file;
    uint64_t offset, size;
    bool mapped;
} extent;

static holdall_status make_bytes(lua_State *L, const void *recipe, holdall_tensor **made, holdall_error *error)
{
    const extent *part = recipe;
    holdall_storage *storage = NULL;
    holdall_status status = part->mapped ? file_input_map(part->file, part->offset, part->size, &storage, error)
                                         : file_input_load(part->file, part->offset, part->size, NULL, &storage, error);
    if (status == HOLDALL_CANCELLED) raise_top(L);
    if (status == HOLDALL_OK) status = tensor_new_covering(storage, HOLDALL_UINT8, made, error);
    holdall_storage_release(storage);
    return status;
}

/* input:storage(offset, size, mapped) -> a uint8 tensor */
static int read_storage(lua_State *L)
{
    extent part = {file_input_check(L), file_check_size(L, 2), file_check_size(L, 3), lua_toboolean(L, 4)};
    FILE_CALL(L, file_input_require, part.file, part.offset, part.size);
    tensor_object_make(L, part.mapped ? 0 : part.size, make_bytes, &part);
    return 1;
}

/* input:format() -> "container", "string", "records", or nothing if the file is not holdall's */
static int tell_format(lua_State *L)
{
    file_input *file = file_input_check(L);
    uint8_t start[sizeof CONTAINER_MAGIC - 1];
    size_t size = file->size < sizeof start ? file->size : sizeof start;
    FILE_CALL(L, file_input_read, file, 0, size, start, NULL);
    if (container_is_start(start, size))
        lua_pushliteral(L, "container");
    else if (envelope_is_start(start, size))
        lua_pushliteral(L, "string");
    else if (size == sizeof start && memcmp(start, RECORDS_MAGIC, size) == 0)
        lua_pushliteral(L, "records");
    else
        return 0;
    return 1;
}

static holdall_status try_message(lua_State *L, uint64_t *budget, holdall_message **message, holdall_error *error)
{
    file_input *file = file_input_check(L);
    *budget = file_check_size(L, 3);
    if (lua_toboolean(L, 2)) return container_read(file, lua_toboolean(L, 4), budget, message, error);
    return envelope_read_file(file, budget, message, error);
}

/* input:message(is_container, max_bytes, mapped) -> message, the bytes that are left of max_bytes */
static int read_message(lua_State *L)
{
    lua_settop(L, 4);
    if (!lua_toboolean(L, 4)) pressure_add(L, file_input_check(L)->size);
    holdall_message **message = message_object_push(L);
    uint64_t budget;
    holdall_error error;
    holdall_status status = try_message(L, &budget, message, &error);
    if (pressure_relieve(L, status)) status = try_message(L, &budget, message, &error);
    file_object_check_status(L, status, &error);
    lua_pushnumber(L, (lua_Number)budget);
    return 2;
}

/* input:outline(is_container) -> a message whose storages cost no memory, and must not be read */
static int read_outline(lua_State *L)
{
    bool is_container = lua_toboolean(L, 2);
    holdall_message **message = message_object_push(L);
    file_input *file = file_input_check(L);
    uint64_t budget = UINT64_MAX;
    holdall_error error;
    holdall_status status = is_container ? container_read(file, true, &budget, message, &error)
                                         : envelope_outline_file(file, message, &error);
    file_object_check_status(L, status, &error);
    return 1;
}

/* input:verify_container() */
static int verify_container(lua_State *L)
{
    FILE_CALL(L, container_verify, file_input_check(L));
    return 0;
}

/* verify_graph(message): checks its grammar, and builds nothing */
static int verify_graph(lua_State *L)
{
    FILE_CALL(L, graph_check, message_contents(message_object_check(L, 1)), false, NULL);
    return 0;
}

static const luaL_Reg methods[] = {
    {"read", read_string},     {"storage", read_storage},
    {"format", tell_format},   {"message", read_message},
    {"outline", read_outline}, {"verify_container", verify_container},
    {"close", close_input},    {NULL, NULL},
};
static const userdata_type TYPE = {INPUT, close_input, {methods}};

/* open_input(progress, name, path, is_random) -> input, size */
static int open_input(lua_State *L)
{
    const char *name = luaL_checkstring(L, 2), *path = luaL_checkstring(L, 3);
    bool is_random = lua_toboolean(L, 4);
    input_object *input = file_object_push(L, sizeof *input, &TYPE);
    holdall_error error;
    if (file_input_open(path, name, &input->file, &error) != HOLDALL_OK) {
        file_input_close(&input->file);
        raise_error(L, &error);
    }
    input->is_open = true;
    if (is_random) file_input_expect_random_access(&input->file);
    lua_pushnumber(L, (lua_Number)input->file.size);
    return 2;
}

/* string_input(progress, name, bytes) -> input */
static int string_input(lua_State *L)
{
    size_t size;
    const char *name = luaL_checkstring(L, 2), *bytes = luaL_checklstring(L, 3, &size);
    input_object *input = file_object_push(L, sizeof *input, &TYPE);
    input->file = file_input_of_bytes(bytes, size, name);
    input->is_open = true;
    return 1;
}

const luaL_Reg file_input_functions[] = {
    {"open_input", open_input}, {"string_input", string_input}, {"verify_graph", verify_graph}, {NULL, NULL}};
