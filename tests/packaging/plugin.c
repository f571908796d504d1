/* A library that LuaJIT loads through the FFI, before holdall itself is required. */
#include <holdall.h>

holdall_storage *make_storage(void);

holdall_storage *make_storage(void)
{
    holdall_storage *storage;
    return holdall_storage_new(1024, &storage, NULL) == HOLDALL_OK ? storage : NULL;
}
