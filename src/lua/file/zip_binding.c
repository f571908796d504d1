#include "core/file/zip.h"
#include "core/tensor/gather.h"
#include "lua/file/file_binding.h"
#include "lua/raise.h"
#include "lua/tensor/tensor_object.h"

static void dispose_listing(void *listing)
{
    zip_listing_free(listing);
}

/* zip_list(input) -> a list of holdall.ZipMember */
static int list(lua_State *L)
{
    zip_listing *listing = binding_push_scratch(L, sizeof *listing, dispose_listing);
    CALL_OR_RAISE(L, zip_list, file_input_check(L), listing);
    lua_newtable(L);
    for (size_t i = 0; i < BUFFER_COUNT(zip_member, &listing->members); i++) {
        const zip_member *member = &BUFFER_ITEMS(const zip_member, &listing->members)[i];
        lua_createtable(L, 0, 6);
        lua_pushlstring(L, (const char *)listing->names.data + member->name_at, member->name_size);
        lua_setfield(L, -2, "name");
        binding_set_number(L, "offset", member->offset);
        binding_set_number(L, "packed_size", member->packed_size);
        binding_set_number(L, "size", member->size);
        binding_set_number(L, "crc", member->crc);
        binding_set_boolean(L, "is_deflated", member->is_deflated);
        lua_rawseti(L, -2, (int)i + 1);
    }
    zip_listing_free(listing);
    return 1;
}

/* zip_unpack(input, offset, packed size, crc, the bytes to inflate to or nil) -> whether the member is whole */
static int unpack_member(lua_State *L)
{
    file_input *input = file_input_check(L);
    holdall_storage *out =
        lua_isnoneornil(L, 5) ? NULL : holdall_tensor_storage(tensor_object_check(L, 5, ROLE_TENSOR));
    zip_member member = {.offset = file_check_size(L, 2),
                         .packed_size = file_check_size(L, 3),
                         .size = out ? holdall_storage_size(out) : 0,
                         .crc = (uint32_t)file_check_size(L, 4),
                         .is_deflated = out != NULL};
    bool is_whole = false;
    FILE_CALL(L, zip_unpack, input, &member, out ? holdall_storage_data(out) : NULL, &is_whole);
    lua_pushboolean(L, is_whole);
    return 1;
}

/* zip_crc(string, tensor) -> the CRC of the string, and then the elements in row-major order */
static int measure_crc(lua_State *L)
{
    size_t size;
    const char *start = luaL_checklstring(L, 1, &size);
    uint32_t crc = zip_crc(0, start, size);
    uint8_t part[32 << 10];
    gather stream;
    gather_start_tensor(&stream, tensor_object_check(L, 2, ROLE_NONE));
    do {
        size = gather_read(&stream, part, sizeof part);
        crc = zip_crc(crc, part, size);
    } while (size == sizeof part);
    lua_pushnumber(L, crc);
    return 1;
}

const luaL_Reg zip_functions[] = {
    {"zip_list", list}, {"zip_unpack", unpack_member}, {"zip_crc", measure_crc}, {NULL, NULL}};
