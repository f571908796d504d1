/* Finds the frames that step through a table by hand, with `key = next(t, key)`. No copy of a table keeps its order, so
 * the copy of such a frame would skip some keys and repeat others. */
#pragma once

#include "lua/state/coroutine_state.h"

/* Whether the code after `site` does so, or the iterator of a loop that the frame is in, or one that this draws on. */
bool stepping_is_in_frame(const coroutine_state *state, heap *values, const coroutine_call *call,
                          const call_site *site);
