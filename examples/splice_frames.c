/* A plain C library that returns a new tensor. It knows nothing of Lua: splice_frames.lua calls it through the FFI. */
#include <holdall.h>
#include <stdio.h>

enum {
    NEIGHBOURS = 5,
    WINDOW = 2 * NEIGHBOURS + 1
};

/* Makes [frames, 11, features] of [frames, features]: each frame between its five neighbours on either side, with the
 * first and the last repeated at the edges. Returns null and fills `error` on failure. The caller releases the result.
 */
holdall_tensor *splice_frames(const holdall_tensor *frames, holdall_error *error);

static int64_t clamp(int64_t index, int64_t count)
{
    return index < 0 ? 0 : index < count ? index : count - 1;
}

holdall_tensor *splice_frames(const holdall_tensor *frames, holdall_error *error)
{
    if (holdall_tensor_dtype(frames) != HOLDALL_FLOAT32 || holdall_tensor_rank(frames) != 2) {
        error->status = HOLDALL_INVALID;
        (void)snprintf(error->message, sizeof error->message, "splice_frames needs a float32 tensor of rank 2");
        return NULL;
    }
    const int64_t *shape = holdall_tensor_shape(frames), *strides = holdall_tensor_strides(frames);
    const int64_t spliced_shape[] = {shape[0], WINDOW, shape[1]};
    holdall_tensor *spliced;
    if (holdall_tensor_new(HOLDALL_FLOAT32, 3, spliced_shape, &spliced, error) != HOLDALL_OK) return NULL;

    const float *in = holdall_tensor_data(frames);
    float *out = holdall_tensor_data(spliced);
    for (int64_t frame = 0; frame < shape[0]; frame++)
        for (int64_t neighbour = frame - NEIGHBOURS; neighbour <= frame + NEIGHBOURS; neighbour++)
            for (int64_t feature = 0; feature < shape[1]; feature++)
                *out++ = in[clamp(neighbour, shape[0]) * strides[0] + feature * strides[1]];
    return spliced;
}
