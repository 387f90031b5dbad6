// Serves Arm Compute Library's NEScale as `resize` under the convention acl-neon.
// .ci/setup-acl builds it. The library lays out and pads its own tensors, so views are copied.
#include <string>

#include "arm_compute/core/Version.h"
#include "arm_compute/runtime/NEON/functions/NEScale.h"
#include "arm_compute/runtime/Scheduler.h"
#include "arm_compute/runtime/Tensor.h"
#include "opconform.h"

using namespace arm_compute;

static DataType data_type(const oc_call *call) {
    const bool quantized = oc_text(call, "scale");
    if (oc_is(call, "dtype", "uint8")) return quantized ? DataType::QASYMM8 : DataType::U8;
    if (oc_is(call, "dtype", "int8")) return quantized ? DataType::QASYMM8_SIGNED : DataType::S8;
    if (oc_is(call, "dtype", "int16")) return DataType::S16;
    if (oc_is(call, "dtype", "int32")) return DataType::S32;
    if (oc_is(call, "dtype", "float16")) return DataType::F16;
    if (oc_is(call, "dtype", "float32")) return DataType::F32;
    return oc_is(call, "dtype", "float64") ? DataType::F64 : DataType::UNKNOWN;
}

static TensorInfo describe(const oc_call *call, const oc_array &array, const char *scale) {
    const int64_t *n = array.shape;
    TensorInfo info(TensorShape(n[3], n[2], n[1], n[0]), 1, data_type(call));
    info.set_data_layout(oc_is(call, "data_layout", "nhwc") ? DataLayout::NHWC : DataLayout::NCHW);
    if (oc_text(call, "scale")) {
        const double step = oc_real(call, oc_text(call, scale) ? scale : "scale", 0);
        info.set_quantization_info(QuantizationInfo(step, oc_int(call, "zero_point", 0)));
    }
    return info;
}

static ScaleKernelInfo settings(const oc_call *call) {
    const auto policy = oc_is(call, "mode", "nearest")    ? InterpolationPolicy::NEAREST_NEIGHBOR
                        : oc_is(call, "mode", "bilinear") ? InterpolationPolicy::BILINEAR
                                                          : InterpolationPolicy::AREA;
    const auto border = oc_is(call, "border", "replicate")  ? BorderMode::REPLICATE
                        : oc_is(call, "border", "constant") ? BorderMode::CONSTANT
                                                            : BorderMode::UNDEFINED;
    // The constant is a stored value, which PixelValue would quantize if told the real type.
    const DataType type = data_type(call);
    const DataType stored = type == DataType::QASYMM8          ? DataType::U8
                            : type == DataType::QASYMM8_SIGNED ? DataType::S8
                                                               : type;
    const bool centred = oc_is(call, "sampling", "center");
    return ScaleKernelInfo(policy, border, PixelValue(oc_real(call, "constant", 0), stored),
                           centred ? SamplingPolicy::CENTER : SamplingPolicy::TOP_LEFT, true,
                           oc_int(call, "align_corners", 0));
}

static void copy(const oc_array &array, Tensor &tensor, size_t size, bool inward) {
    const int64_t *n = array.shape, *step = array.strides;
    const Strides &own_step = tensor.info()->strides_in_bytes();
    uint8_t *first = tensor.buffer() + tensor.info()->offset_first_element_in_bytes();
    for (int64_t a = 0; a < n[0]; a++)
        for (int64_t b = 0; b < n[1]; b++)
            for (int64_t c = 0; c < n[2]; c++)
                for (int64_t d = 0; d < n[3]; d++) {
                    const int64_t at = a * step[0] + b * step[1] + c * step[2] + d * step[3];
                    void *ours = array.data + at * static_cast<int64_t>(size);
                    void *own = first + a * own_step[3] + b * own_step[2] + c * own_step[1] + d * size;
                    memcpy(inward ? own : ours, inward ? ours : own, size);
                }
}

static oc_result resize(const oc_call *call) {
    static std::string reason;
    if (!oc_is(call, "convention", "acl-neon")) return oc_unsupported("it follows acl-neon");
    if (call->x.rank != 4 || call->out.rank != 4) return oc_unsupported("it takes four axes");
    if (!oc_elements(&call->x) || !oc_elements(&call->out)) return oc_unsupported("empty tensor");
    if (data_type(call) == DataType::UNKNOWN) return oc_unsupported("it has no such dtype");
    try {
        Tensor x, out;
        x.allocator()->init(describe(call, call->x, "scale"));
        out.allocator()->init(describe(call, call->out, "output_scale"));
        // A release build checks nothing in configure(). That runs an area which only enlarges as
        // nearest, and validate() does not know it.
        ScaleKernelInfo running = settings(call);
        const int64_t *from = call->x.shape, *to = call->out.shape;
        if (oc_is(call, "mode", "area") && oc_is(call, "data_layout", "nchw") &&
            to[2] >= from[2] && to[3] >= from[3])
            running.interpolation_policy = InterpolationPolicy::NEAREST_NEIGHBOR;
        NEScale::validate(x.info(), out.info(), running).throw_if_error();
        NEScale scale;
        scale.configure(&x, &out, settings(call));
        for (Tensor *each : {&x, &out}) {
            each->allocator()->allocate();
            // NaN in the padding, and wherever the kernel does not write.
            memset(each->buffer(), 0xff, each->info()->total_size());
        }
        copy(call->x, x, call->item_size, true);
        scale.run();
        copy(call->out, out, call->item_size, false);
        return oc_ok();
    } catch (const std::exception &error) {
        reason = error.what();
        const bool lacks_half = reason.find("does not support F16") != std::string::npos;
        return lacks_half ? oc_unsupported("this build has no float16") : oc_refused(reason.c_str());
    }
}

int main() {
    Scheduler::set(Scheduler::Type::ST);
    const std::string build = build_information();
    return oc_serve("resize", build.substr(0, build.find(' ')).c_str(), resize);
}
