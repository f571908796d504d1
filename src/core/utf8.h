/* Tells text from other bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Overlong forms, surrogates and code points past U+10FFFF are not valid. */
bool utf8_is_valid(const uint8_t *bytes, size_t size);
