/* A program that uses holdall.h alone, and holds no Lua VM. */
#include <holdall.h>
#include <stdio.h>

int main(void)
{
    holdall_tensor *tensor;
    if (holdall_tensor_new(HOLDALL_FLOAT32, 2, (int64_t[]){2, 3}, &tensor, NULL) != HOLDALL_OK) return 1;
    printf("%d elements\n", (int)holdall_tensor_count(tensor));
    holdall_tensor_release(tensor);
    return 0;
}
