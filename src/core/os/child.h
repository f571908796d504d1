/* A LuaJIT that this process starts, in a process group of its own: so the terminal's Ctrl-C does not reach it, and
 * what it starts in turn can be ended with it. */
#pragma once

#include "holdall.h"

enum {
    CHILD_SOCKETS = 3
};

/* For the parent */

/* Runs `luajit -e script` by posix_spawn: this very program if it is a luajit, or else the one on the PATH. Gives the
 * parent's end of each socket, for it to close. Returns null, or the reason for a failure. */
const char *child_start(const char *script, int sockets[CHILD_SOCKETS], int *child);

/* Kills its whole group. Call it only before child_reap. */
void child_kill(int child);

/* Waits for its end, and says what that was: "exited with status 3", or "was killed by signal 9 (Killed)". */
void child_reap(int child, char *ending, size_t size);

/* For the child */

/* Gives its ends of the sockets, and keeps them from its own children. Returns false if it has none. */
bool child_take_sockets(int sockets[CHILD_SOCKETS]);

/* Whether its parent has ended since child_take_sockets. */
bool child_is_orphan(void);

/* Kills this process and its group. */
_Noreturn void child_end_group(void);
