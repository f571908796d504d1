/* The writer and the reads behind holdall.records. */
#include <inttypes.h>
#include <stdio.h>

#include "core/file/records.h"
#include "core/os/process.h"
#include "lua/encode/encode.h"
#include "lua/file/file_binding.h"
#include "lua/message/message_object.h"
#include "lua/raise.h"
#include "lua/tensor/pressure.h"

#define WRITER "holdall.records_writer"
#define INDEX "holdall.records_index"

static void push_digest(lua_State *L, uint64_t digest)
{
    char text[17];
    (void)snprintf(text, sizeof text, "%016" PRIx64, digest);
    lua_pushstring(L, text);
}

/* Writing */

typedef struct writer_object {
    records_writer *writer; /* null once it is closed, or has failed */
    unsigned forks;
} writer_object;

/* After a fork the file is the parent's to write. */
static bool is_usable(const writer_object *object)
{
    return object->writer && object->forks == process_fork_count();
}

static writer_object *check_writer(lua_State *L)
{
    writer_object *object = luaL_checkudata(L, 1, WRITER);
    if (!is_usable(object))
        raise_status(L, HOLDALL_CLOSED, "the records stopped at an error or a fork; open them again with \"a\"");
    return object;
}

static holdall_status settle(writer_object *object, holdall_status status, bool is_last)
{
    if (status == HOLDALL_IO || is_last) {
        records_writer_free(object->writer);
        object->writer = NULL;
    }
    return status;
}

/* writer:add(value, the options of encode or nil) -> count */
static int add(lua_State *L)
{
    encode_options options = ENCODE_DEFAULTS;
    options.copies_storages = true;
    lua_settop(L, 3);
    options_read(L, 3, NULL, encode_option_read, &options);
    holdall_message **message = message_object_push_brief(L);
    *message = encode_to_message(L, 2, &options);
    writer_object *object = check_writer(L); /* only now, as a hook may have closed it */
    holdall_error error;
    holdall_status status = records_add(object->writer, message_contents(*message), options.compact, &error);
    holdall_message_release(*message);
    *message = NULL;
    if (settle(object, status, false) != HOLDALL_OK) raise_error(L, &error);
    lua_pushnumber(L, (lua_Number)records_writer_count(object->writer));
    return 1;
}

/* writer:flush() -> count, digest */
static int flush(lua_State *L)
{
    writer_object *object = check_writer(L);
    holdall_error error;
    if (settle(object, records_flush(object->writer, &error), false) != HOLDALL_OK) raise_error(L, &error);
    lua_pushnumber(L, (lua_Number)records_writer_count(object->writer));
    push_digest(L, records_writer_digest(object->writer));
    return 2;
}

/* writer:release(), which flushes if it can, and never raises */
static int release(lua_State *L)
{
    writer_object *object = luaL_checkudata(L, 1, WRITER);
    (void)settle(object, is_usable(object) ? records_flush(object->writer, NULL) : HOLDALL_OK, true);
    return 0;
}

static const luaL_Reg writer_methods[] = {{"add", add}, {"flush", flush}, {"release", release}, {NULL, NULL}};
static const userdata_type WRITER_TYPE = {WRITER, release, {writer_methods}};

/* records_writer(path, the path as errors show it, appends) -> writer */
static int new_writer(lua_State *L)
{
    const char *path = luaL_checkstring(L, 1), *name = luaL_checkstring(L, 2);
    bool appends = lua_toboolean(L, 3);
    writer_object *object = binding_push_userdata(L, sizeof *object, &WRITER_TYPE);
    object->forks = process_fork_count();
    CALL_OR_RAISE(L, records_writer_new, path, name, appends, &object->writer);
    return 1;
}

/* Reading */

typedef struct index_object {
    records_header header;
    records_request last;
} index_object;

static int forget_index(lua_State *L)
{
    (void)L;
    return 0;
}

static const luaL_Reg no_methods[] = {{NULL, NULL}};
static const userdata_type INDEX_TYPE = {INDEX, forget_index, {no_methods}};

/* records_index(input) -> index, count, the bytes of its torn end */
static int read_index(lua_State *L)
{
    index_object *index = binding_push_userdata(L, sizeof *index, &INDEX_TYPE);
    file_input *input = file_input_check(L);
    FILE_CALL(L, records_read_header, input, &index->header);
    lua_pushnumber(L, (lua_Number)index->header.count);
    lua_pushnumber(L, (lua_Number)(input->size - index->header.end));
    return 3;
}

/* records_digest(input, index, count) -> a text that stands for the first records */
static int read_digest(lua_State *L)
{
    const index_object *index = luaL_checkudata(L, 2, INDEX);
    uint64_t count = file_check_size(L, 3), digest = 0;
    luaL_argcheck(L, count <= index->header.count, 3, "no such record");
    FILE_CALL(L, records_read_digest, file_input_check(L), &index->header, count, &digest);
    push_digest(L, digest);
    return 1;
}

/* records_message(input, index, number from 1, max_bytes, mapped, is_in_order) -> message, what is left of max_bytes */
static int read_message(lua_State *L)
{
    lua_settop(L, 6);
    index_object *index = luaL_checkudata(L, 2, INDEX);
    holdall_message **message = message_object_push_brief(L);
    records_request request = {file_check_size(L, 3) - 1, lua_toboolean(L, 5), file_check_size(L, 4),
                               lua_toboolean(L, 6),       index->last.end,     index->last.digest};
    luaL_argcheck(L, request.number < index->header.count, 3, "no such record");
    uint64_t budget = request.budget;
    FILE_CALL(L, records_read, file_input_check(L), &index->header, &request, message);
    index->last = request;
    if (!request.mapped) pressure_add(L, budget - request.budget);
    lua_pushnumber(L, (lua_Number)request.budget);
    return 2;
}

const luaL_Reg records_functions[] = {{"records_writer", new_writer},
                                      {"records_index", read_index},
                                      {"records_digest", read_digest},
                                      {"records_message", read_message},
                                      {NULL, NULL}};
