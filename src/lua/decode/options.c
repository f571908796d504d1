/* Reads the options of `decode`, which `load` has too. */
#include "lua/decode/decode.h"

bool decode_option_read(const option *given, void *target)
{
    decode_options *options = target;
    if (option_is(given, "trusted"))
        options->trusted = option_boolean(given);
    else if (option_is(given, "max_bytes"))
        options->max_bytes = option_count(given);
    else if (option_is(given, "max_depth"))
        options->max_depth = option_count(given);
    else if (option_is(given, "tensors"))
        options->tensors = option_is_second_choice(given, "holdall", "torch") ? TENSORS_TORCH : TENSORS_HOLDALL;
    else
        return false;
    return true;
}
