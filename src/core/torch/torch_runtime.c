#include "core/torch/torch_runtime.h"

#include "core/os/process.h"
#include "core/os/thread.h"

/* Torch7 loads TH into the global scope. */
static bool find_functions(torch_runtime *runtime)
{
    return process_find_function("THAlloc", (void *)&runtime->allocate) &&
           process_find_function("THByteTensor_new", (void *)&runtime->new_tensor) &&
           process_find_function("THByteStorage_new", (void *)&runtime->new_storage) &&
           process_find_function("THByteStorage_free", (void *)&runtime->release_storage) &&
           process_find_function("_THError", (void *)&runtime->raise);
}

const torch_runtime *torch_runtime_find(void)
{
    static mutex lock = MUTEX_INITIALIZER;
    static torch_runtime runtime;
    static bool is_found;
    mutex_lock(&lock);
    if (!is_found) is_found = find_functions(&runtime);
    const torch_runtime *result = is_found ? &runtime : NULL;
    mutex_unlock(&lock);
    return result;
}
