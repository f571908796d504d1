/* Rewrites bytecode dumps, so that they load everywhere and so that one load serves any number of closures. */
#pragma once

#include "core/bytecode/bytecode.h"

/* Appends to `dump` that of a function which returns a new closure of `code` each time it is called. The closures
 * share one prototype, and so their compiled traces. Their upvalues are placeholders that must all be replaced. */
holdall_status factory_write(const bytecode *code, buffer *dump, holdall_error *error);

/* Appends to `dump` a copy of `code` that claims bit operators only if it uses them. Some LuaJITs set that flag by
 * mistake, and those that lack the operators refuse any dump that has it. */
holdall_status factory_write_portable(const bytecode *code, buffer *dump, holdall_error *error);
