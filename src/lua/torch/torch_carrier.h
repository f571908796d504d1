/* Carries references through channels that cannot count them: a message of ours through a queue of Torch7's `threads`
 * package, in a carrier, and an object of its `tds` package through a message of ours, in a token. */
#pragma once

#include "holdall.h"

bool torch_carrier_is_token(const holdall_tensor *tensor);
