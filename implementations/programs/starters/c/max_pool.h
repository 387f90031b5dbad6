/* An example of a kernel with two results: max_pool2d in float32, with any strides. */
#include <math.h>

#include "opconform.h"

typedef struct {
    int64_t in_size, kernel, stride, padding, dilation;
} pool_axis;

/* PyTorch's number of windows, or 0 for arguments that it refuses. */
static int64_t window_count(pool_axis a, int ceil_mode) {
    if (a.in_size < 1 || a.kernel < 1 || a.stride < 1 || a.dilation < 1) return 0;
    if (a.padding < 0 || a.padding > a.kernel / 2) return 0;
    int64_t room = a.in_size + 2 * a.padding - a.dilation * (a.kernel - 1) - 1;
    if (ceil_mode) room += a.stride - 1;
    if (room < 0) return 0;
    int64_t count = room / a.stride + 1;
    /* The last window must start before the padding on the right. */
    return ceil_mode && (count - 1) * a.stride >= a.in_size + a.padding ? count - 1 : count;
}

/* The offset of an element, given its number in row-major order over the first `rank` axes. */
static int64_t place(const oc_array *array, int rank, int64_t element) {
    int64_t offset = 0;
    for (int axis = rank - 1; axis >= 0; element /= array->shape[axis--])
        offset += element % array->shape[axis] * array->strides[axis];
    return offset;
}

static oc_result max_pool2d(const oc_call *call) {
    const oc_array *x = &call->x, *out = &call->out;
    const oc_array *indices = oc_more(call, "indices"); /* only with return_indices */
    if (!oc_is(call, "dtype", "float32")) return oc_unsupported("only float32 is written");
    if (x->rank != 3 && x->rank != 4) return oc_refused("expected (N, C, H, W) or (C, H, W)");
    const int first = x->rank - 2;
    if (!x->shape[first - 1]) return oc_refused("only the batch may be empty");
    pool_axis axes[2];
    for (int i = 0; i < 2; i++) {
        pool_axis a = {x->shape[first + i], oc_int(call, "kernel_size", i),
                       oc_int(call, "stride", i), oc_int(call, "padding", i),
                       oc_int(call, "dilation", i)};
        /* The destination has PyTorch's shape. Comparing yours with it gets yours checked. */
        int64_t count = window_count(axes[i] = a, oc_is(call, "ceil_mode", "1"));
        if (!count) return oc_refused("these arguments give no window");
        if (count != out->shape[first + i]) return oc_refused("it gives another output size");
    }
    const pool_axis h = axes[0], w = axes[1];
    const int64_t height = out->shape[first], width = out->shape[first + 1];
    for (int64_t element = 0, count = oc_elements(out); element < count; element++) {
        const int64_t plane = place(x, first, element / width / height);
        const int64_t top = element / width % height * h.stride - h.padding;
        const int64_t left = element % width * w.stride - w.padding;
        float best = -INFINITY;
        int64_t winner = -1;
        for (int64_t tap = 0; tap < h.kernel * w.kernel; tap++) {
            int64_t i = top + tap / w.kernel * h.dilation, j = left + tap % w.kernel * w.dilation;
            if (i < 0 || i >= h.in_size || j < 0 || j >= w.in_size) continue;
            int64_t from = plane + i * x->strides[first] + j * x->strides[first + 1];
            float value = *(float *)oc_at(x, from);
            /* The last NaN wins, and otherwise the first maximum. */
            if (winner < 0 || value > best || isnan(value)) {
                best = value;
                winner = i * w.in_size + j;
            }
        }
        *(float *)oc_at(out, place(out, out->rank, element)) = best;
        if (indices) *(int64_t *)oc_at(indices, place(indices, out->rank, element)) = winner;
    }
    return oc_ok();
}
