#include "core/torch/torch_runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

void torch_runtime_keep_library(const void *address)
{
    Dl_info library;
    void *handle =
        dladdr(address, &library) ? dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) : NULL;
    if (handle) dlclose(handle);
}

/* Torch7 loads TH into the global scope. ISO C has no cast from `void *` to a function pointer, hence the copy. */
static bool find_function(const char *name, void *pointer)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    if (!address) return false;
    torch_runtime_keep_library(address);
    memcpy(pointer, (const void *)&address, sizeof address);
    return true;
}

static bool find_functions(torch_runtime *runtime)
{
    return find_function("THAlloc", (void *)&runtime->allocate) &&
           find_function("THByteTensor_new", (void *)&runtime->new_tensor) &&
           find_function("THByteStorage_new", (void *)&runtime->new_storage) &&
           find_function("THByteStorage_free", (void *)&runtime->release_storage) &&
           find_function("_THError", (void *)&runtime->raise);
}

const torch_runtime *torch_runtime_find(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static torch_runtime runtime;
    static bool is_found;
    pthread_mutex_lock(&lock);
    if (!is_found) is_found = find_functions(&runtime);
    const torch_runtime *result = is_found ? &runtime : NULL;
    pthread_mutex_unlock(&lock);
    return result;
}
