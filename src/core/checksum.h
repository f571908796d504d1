/* XXH3, 64 bits, no seed: the checksum of strings and files. It finds damage, not forgery. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t checksum_of(const void *bytes, size_t size);

/* The same checksum, of bytes that come in parts. */
typedef struct XXH3_state_s checksum;

/* Returns null if memory is short. The caller frees the result. */
checksum *checksum_new(void);

/* Accepts null. */
void checksum_free(checksum *sum);

void checksum_add(checksum *sum, const void *bytes, size_t size);

/* Returns the checksum of what was added, and starts afresh. */
uint64_t checksum_finish(checksum *sum);
