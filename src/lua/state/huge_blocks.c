#include "lua/state/huge_blocks.h"

#include "core/os/pages.h"

static void *allocate_and_advise(void *context, void *block, size_t old_size, size_t size)
{
    const huge_blocks *wrapper = context;
    void *made = wrapper->allocate(wrapper->context, block, old_size, size);
    if (made && !block) pages_prefer_huge(made, size);
    return made;
}

void huge_blocks_expect(huge_blocks *wrapper, lua_State *L, size_t size)
{
    if (size < PAGES_WORTH_HUGE || wrapper->allocate) return;
    wrapper->allocate = lua_getallocf(L, &wrapper->context);
    lua_setallocf(L, allocate_and_advise, wrapper);
}
