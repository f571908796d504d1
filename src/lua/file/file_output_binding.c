/* A file being written, for lua/holdall/files/output.lua. */
#include "core/file/container.h"
#include "lua/encode/encode.h"
#include "lua/file/file_binding.h"
#include "lua/message/message_object.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

#define OUTPUT "holdall.output"

static file_output *check_output(lua_State *L)
{
    file_output **output = luaL_checkudata(L, 1, OUTPUT);
    if (!*output) raise_status(L, HOLDALL_CLOSED, "the file was closed");
    file_object_listen(L, file_output_progress(*output));
    return *output;
}

static int close_output(lua_State *L)
{
    file_output **output = luaL_checkudata(L, 1, OUTPUT);
    file_output_free(*output);
    *output = NULL;
    return 0;
}

/* output:string(bytes) */
static int write_string(lua_State *L)
{
    size_t size;
    const char *bytes = luaL_checklstring(L, 2, &size);
    FILE_CALL(L, file_output_write, check_output(L), bytes, size);
    return 0;
}

/* output:tensor(tensor or storage) */
static int write_tensor(lua_State *L)
{
    file_output *output = check_output(L);
    holdall_error error;
    /* The progress callback may release the object. */
    holdall_tensor *tensor = holdall_tensor_retain(tensor_object_check(L, 2, ROLE_NONE));
    holdall_status status = file_output_write_tensor(output, tensor, NULL, &error);
    holdall_tensor_release(tensor);
    file_object_check_status(L, status, &error);
    return 0;
}

/* output:packing(packing) */
static int write_packing(lua_State *L)
{
    const copy_plan *plan = file_packing_check(L, 2);
    FILE_CALL(L, file_output_write_planned, check_output(L), plan, 0, NULL);
    return 0;
}

/* output:container(value, the options of encode) */
static int write_container(lua_State *L)
{
    file_output *output = check_output(L);
    encode_options options = ENCODE_DEFAULTS;
    options.copies_storages = true;
    lua_settop(L, 3);
    options_read(L, 3, "progress", encode_option_read, &options);
    holdall_message **message = message_object_push(L);
    *message = encode_to_message(L, 2, &options);
    holdall_error error;
    holdall_status status = container_write(output, message_contents(*message), options.compact, &error);
    holdall_message_release(*message);
    *message = NULL;
    file_object_check_status(L, status, &error);
    return 0;
}

/* output:size() -> the bytes written */
static int tell_size(lua_State *L)
{
    lua_pushnumber(L, (lua_Number)file_output_size(check_output(L)));
    return 1;
}

/* output:publish() */
static int publish(lua_State *L)
{
    FILE_CALL(L, file_output_publish, check_output(L));
    return 0;
}

static const luaL_Reg methods[] = {
    {"string", write_string}, {"tensor", write_tensor}, {"packing", write_packing}, {"container", write_container},
    {"size", tell_size},      {"publish", publish},     {"close", close_output},    {NULL, NULL},
};
static const userdata_type TYPE = {OUTPUT, close_output, {methods}};

/* open_output(progress, name, path, expected size or 0) -> output */
static int open_output(lua_State *L)
{
    const char *name = luaL_checkstring(L, 2), *path = luaL_checkstring(L, 3);
    uint64_t size = file_check_size(L, 4);
    file_output **output = file_object_push(L, sizeof(file_output *), &TYPE);
    FILE_CALL(L, file_output_new, path, name, output);
    file_output_progress(*output)->total = size;
    return 1;
}

const luaL_Reg file_output_functions[] = {{"open_output", open_output}, {NULL, NULL}};
