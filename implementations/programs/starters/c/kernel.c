/* Build and check:  make && opconform check exec:./kernel */
#include "grid_sample.h"
#include "max_pool.h"
#include "opconform.h"

/* PyTorch's nearest index. The step and the product are rounded to float32, as they are there. */
static int64_t source_index(int64_t i, int64_t in_size, int64_t out_size, double scale) {
    float step = scale > 0 ? (float)(1 / scale) : (float)in_size / (float)out_size;
    int64_t index = (int64_t)((float)i * step);
    return index < in_size ? index : in_size - 1;
}

/* A kernel to replace: nearest resize of (N, C, ...) in any dtype, with any strides. */
static oc_result interpolate(const oc_call *call) {
    const oc_array *x = &call->x, *out = &call->out;
    if (!oc_is(call, "mode", "nearest")) return oc_unsupported("only nearest is written");
    double scales[OC_MAX_RANK] = {0};
    for (int axis = 1; axis < x->rank; axis++) {
        if (!x->shape[axis] || !out->shape[axis]) return oc_refused("only the batch may be empty");
        if (axis >= 2) scales[axis] = oc_real(call, "scale_factor", axis - 2);
    }
    for (int64_t element = 0, count = oc_elements(out); element < count; element++) {
        int64_t rest = element, from = 0, to = 0;
        for (int axis = out->rank - 1; axis >= 0; axis--) {
            int64_t i = rest % out->shape[axis], j = i;
            if (axis >= 2) j = source_index(i, x->shape[axis], out->shape[axis], scales[axis]);
            rest /= out->shape[axis];
            from += j * x->strides[axis];
            to += i * out->strides[axis];
        }
        memcpy(out->data + to * call->item_size, x->data + from * call->item_size,
               (size_t)call->item_size);
    }
    return oc_ok();
}

static oc_result kernel(const oc_call *call) {
    if (!strcmp(call->op, "interpolate")) return interpolate(call);
    if (!strcmp(call->op, "grid_sample")) return grid_sample(call);
    if (!strcmp(call->op, "max_pool2d")) return max_pool2d(call);
    return oc_unsupported("it is listed in main, but has no branch in kernel");
}

/* List the operators that are yours. Only those are checked. */
int main(void) { return oc_serve("interpolate,max_pool2d,grid_sample", "the C starter", kernel); }
