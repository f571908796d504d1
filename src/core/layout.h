/* Plans the copy of a message's storages: which bytes are written, and where each tensor then finds its elements. */
#ifndef HOLDALL_CORE_LAYOUT_H
#define HOLDALL_CORE_LAYOUT_H

#include "core/directory.h"
#include "core/message.h"

typedef struct layout layout;

/* Reads no element. With `compact`, bytes that no view reaches are left out. The plan borrows the tensors, and the
 * caller frees `*plan`. */
holdall_status layout_new(const message_parts *parts, bool compact, layout **plan, holdall_error *error);

/* Accepts null. */
void layout_free(layout *plan);

const directory *layout_directory(const layout *plan);

#endif
