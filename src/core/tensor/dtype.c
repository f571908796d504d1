#include "core/tensor/dtype.h"

#include <string.h>

static const struct {
    const char *name, *c_type;
    uint8_t size, alignment;
} dtypes[DTYPE_COUNT] = {
    [HOLDALL_BOOL] = {"bool", "bool", 1, 1},
    [HOLDALL_INT8] = {"int8", "int8_t", 1, 1},
    [HOLDALL_INT16] = {"int16", "int16_t", 2, 2},
    [HOLDALL_INT32] = {"int32", "int32_t", 4, 4},
    [HOLDALL_INT64] = {"int64", "int64_t", 8, 8},
    [HOLDALL_UINT8] = {"uint8", "uint8_t", 1, 1},
    [HOLDALL_UINT16] = {"uint16", "uint16_t", 2, 2},
    [HOLDALL_UINT32] = {"uint32", "uint32_t", 4, 4},
    [HOLDALL_UINT64] = {"uint64", "uint64_t", 8, 8},
    [HOLDALL_FLOAT8_E4M3] = {"float8_e4m3", "uint8_t", 1, 1},
    [HOLDALL_FLOAT8_E5M2] = {"float8_e5m2", "uint8_t", 1, 1},
    [HOLDALL_FLOAT16] = {"float16", "uint16_t", 2, 2},
    [HOLDALL_BFLOAT16] = {"bfloat16", "uint16_t", 2, 2},
    [HOLDALL_FLOAT32] = {"float32", "float", 4, 4},
    [HOLDALL_FLOAT64] = {"float64", "double", 8, 8},
    [HOLDALL_COMPLEX64] = {"complex64", "float _Complex", 8, 4},
    [HOLDALL_COMPLEX128] = {"complex128", "double _Complex", 16, 8},
};

size_t holdall_dtype_size(holdall_dtype dtype)
{
    return (unsigned)dtype < DTYPE_COUNT ? dtypes[dtype].size : 0;
}

const char *holdall_dtype_name(holdall_dtype dtype)
{
    return (unsigned)dtype < DTYPE_COUNT ? dtypes[dtype].name : NULL;
}

bool dtype_from_name(const char *name, holdall_dtype *dtype)
{
    for (int i = 0; i < DTYPE_COUNT; i++) {
        if (strcmp(name, dtypes[i].name) != 0) continue;
        *dtype = (holdall_dtype)i;
        return true;
    }
    return false;
}

size_t dtype_alignment(holdall_dtype dtype)
{
    return dtypes[dtype].alignment;
}

const char *dtype_c_type(holdall_dtype dtype)
{
    return dtypes[dtype].c_type;
}
