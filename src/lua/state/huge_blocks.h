/* Gets huge pages for a large string or array part that Lua is about to allocate. Lua fills the block before it
 * returns, so the advice has to be given from inside the allocator, which is wrapped for that moment. */
#pragma once

#include <lua.h>

/* A zeroed one is idle. It must live as long as the Lua state. */
typedef struct huge_blocks {
    lua_Alloc allocate; /* the state's own, while it is wrapped */
    void *context;
} huge_blocks;

/* Does nothing if `size` is small. Call huge_blocks_end afterwards, also after an error. */
void huge_blocks_expect(huge_blocks *wrapper, lua_State *L, size_t size);

static inline void huge_blocks_end(huge_blocks *wrapper, lua_State *L)
{
    if (wrapper->allocate) lua_setallocf(L, wrapper->allocate, wrapper->context);
    wrapper->allocate = NULL;
}
