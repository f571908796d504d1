/* The Lua state of a pool's relay, in which lua/holdall/pool/redis/relay.lua passes its jobs on to Redis. */
#pragma once

#include "lua/pool/transports.h"

/* Makes the state, and serves the pool until it is closed. */
void relay_loop_run(scheduler *pool, const worker_settings *settings);
