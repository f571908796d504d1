/* What `share` and `decode` need of handles. */
#pragma once

#include "core/handle/handle.h"
#include "lua/decode/decode.h"
#include "lua/encode/encode.h"

/* Pushes the value that a handle stands for, or raises. */
void handle_binding_decode(lua_State *L, const char *bytes, size_t size, const decode_options *options);

/* Makes the message object at the top of the stack one that other processes can open, or raises. */
void handle_binding_export(lua_State *L, const encode_options *options);
