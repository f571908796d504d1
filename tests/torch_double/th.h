/* A model of TH, Torch7's C library, that counts its blocks. It has what the bridge looks for, under TH's names. */
#pragma once

#include "core/torch/torch_runtime.h"

#pragma GCC visibility push(default)

/* NOLINTBEGIN: the names are not ours to choose */
void *THAlloc(ptrdiff_t size);
th_tensor *THByteTensor_new(void);
th_storage *THByteStorage_new(void);
void THByteStorage_free(th_storage *storage);
void _THError(const char *file, int line, const char *format, ...); /* only inside `th_resize` */
/* NOLINTEND */

void th_free(void *block);

/* Returns null, or why the storage's allocator refused. */
const char *th_resize(th_storage *storage, ptrdiff_t count, ptrdiff_t element_size);

void th_retain(th_storage *storage);

/* Returns how many blocks have not been freed, and forgets them. */
int th_take_live_blocks(void);

#pragma GCC visibility pop
