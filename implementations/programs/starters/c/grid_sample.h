/* An example of a kernel with two operands: nearest grid_sample in 2-D and 3-D, at any strides. */
#include <math.h>

#include "opconform.h"

/* An element of a float64, float32, bfloat16 or float16 array. */
static double real_at(const oc_array *array, int64_t offset) {
    const char *element = oc_at(array, offset);
    if (array->item_size == 8) return *(const double *)element;
    if (array->item_size == 4) return *(const float *)element;
    const int bits = *(const uint16_t *)element, digits = strcmp(array->dtype, "float16") ? 7 : 10;
    const int top = 0x7fff >> digits, exponent = bits >> digits & top;
    const int fraction = bits & ((1 << digits) - 1), whole = exponent ? 1 << digits : 0;
    double size = ldexp(whole + fraction, (exponent ? exponent : 1) - top / 2 - digits);
    if (exponent == top) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

/* The pixel that a grid value picks on an axis of n pixels, or -1 for a zero outside. */
static int64_t nearest_pixel(double g, double n, int corners, const char *padding) {
    double c = corners ? (g + 1) * (n - 1) / 2 : ((g + 1) * n - 1) / 2;
    if (!strcmp(padding, "reflection")) {
        const double low = corners ? 0 : -0.5, span = corners ? n - 1 : n;
        c = span ? low + span - fabs(fmod(fabs(c - low), 2 * span) - span) : 0;
    }
    if (strcmp(padding, "zeros")) c = fmin(fmax(c, 0), n - 1);
    c = nearbyint(c); /* a half goes to the even pixel */
    return c >= 0 && c < n ? (int64_t)c : -1;
}

static oc_result grid_sample(const oc_call *call) {
    const oc_array *x = &call->x, *out = &call->out, *grid = oc_more(call, "grid");
    const char *padding = oc_text(call, "padding_mode");
    const int corners = oc_is(call, "align_corners", "1"), axes = x->rank - 2;
    if (!oc_is(call, "mode", "nearest")) return oc_unsupported("only nearest is written");
    if (strcmp(padding, "zeros") && strcmp(padding, "border") && strcmp(padding, "reflection"))
        return oc_refused("there is no such padding_mode");
    if ((axes != 2 && axes != 3) || grid->rank != x->rank || grid->shape[0] != x->shape[0] ||
        grid->shape[axes + 1] != axes)
        return oc_refused("the grid does not fit the input");
    for (int axis = 2; axis < x->rank; axis++)
        if (!x->shape[axis]) return oc_refused("a spatial axis is empty");
    const int is_float = strstr(x->dtype, "float") && x->item_size > 1;
    if (oc_elements(out) && (!is_float || strcmp(x->dtype, grid->dtype)))
        return oc_refused("the input and the grid must have one floating-point dtype");
    for (int64_t element = 0, count = oc_elements(out); element < count; element++) {
        int64_t rest = element, from = 0, to = 0, point = 0;
        for (int axis = out->rank - 1; axis >= 0; rest /= out->shape[axis--]) {
            int64_t i = rest % out->shape[axis];
            to += i * out->strides[axis];
            if (axis < 2) from += i * x->strides[axis];
            if (axis != 1) point += i * grid->strides[axis ? axis - 1 : 0];
        }
        int inside = 1;
        for (int k = 0; k < axes; k++) { /* a point of the grid gives the last axis first */
            const int axis = x->rank - 1 - k;
            double g = real_at(grid, point + k * grid->strides[axes + 1]);
            int64_t pixel = nearest_pixel(g, (double)x->shape[axis], corners, padding);
            if (pixel < 0) inside = 0;
            from += pixel * x->strides[axis];
        }
        if (inside)
            memcpy(oc_at(out, to), oc_at(x, from), (size_t)out->item_size);
        else
            memset(oc_at(out, to), 0, (size_t)out->item_size);
    }
    return oc_ok();
}
