/* The process's table of the messages that have a handle. Safe to use from any thread. */
#pragma once

#include "core/handle/handle.h"

/* Borrows the message, and retains its shared message, which may be null, until the caller removes the key. With `once`
 * there is no shared message, and the table retains the message until it is first found. */
holdall_status handle_table_add(holdall_message *message, holdall_storage *shared, bool once, handle_key *key,
                                holdall_error *error);

/* Makes the handle expire, in other processes too. Does nothing for a key that is not there. */
void handle_table_remove(handle_key key);

/* Returns false for a key that is not there. */
bool handle_table_describe(handle_key key, handle *named);

/* The storage_serial of the key's shared message; 0 if it has none, or is not there. */
uint64_t handle_table_shared_serial(handle_key key);

/* The message of exactly this handle, which the caller releases; or null. */
holdall_message *handle_table_find(const handle *named);
