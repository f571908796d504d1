#include "core/checksum.h"

#include <xxhash.h>

/* Some builds of the library have these, which pick the widest vectors that the processor has. Elsewhere they are
 * null. They give the same results. */
__attribute__((weak)) XXH64_hash_t XXH3_64bits_dispatch(const void *bytes, size_t size);
__attribute__((weak)) XXH_errorcode XXH3_64bits_update_dispatch(XXH3_state_t *state, const void *bytes, size_t size);

enum {
    LONGEST_WITHOUT_VECTORS = 240
};

uint64_t checksum_of(const void *bytes, size_t size)
{
    if (size > LONGEST_WITHOUT_VECTORS && XXH3_64bits_dispatch) return XXH3_64bits_dispatch(bytes, size);
    return XXH3_64bits(bytes, size);
}

checksum *checksum_new(void)
{
    checksum *sum = XXH3_createState();
    if (sum) XXH3_64bits_reset(sum);
    return sum;
}

void checksum_free(checksum *sum)
{
    XXH3_freeState(sum);
}

void checksum_add(checksum *sum, const void *bytes, size_t size)
{
    if (XXH3_64bits_update_dispatch)
        XXH3_64bits_update_dispatch(sum, bytes, size);
    else
        XXH3_64bits_update(sum, bytes, size);
}

uint64_t checksum_finish(checksum *sum)
{
    uint64_t result = XXH3_64bits_digest(sum);
    XXH3_64bits_reset(sum);
    return result;
}
