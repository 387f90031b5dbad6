// The fast path: dense and channels-last arrays of under 2^31 elements, in one launch with no table.

// The most elements that one thread writes.
const unsigned FILL_TURNS = 4;
const int TURNS = 16;

struct alignas(16) Vector {
  u64 low, high;
};

template <>
__device__ inline Vector element_of<Vector>(const Bits128& bits) {
  return {bits.low, bits.high};
}

// `head` bytes lead up to the aligned vectors, and `tail` bytes follow them.
struct FastFillArgs {
  unsigned char* out;
  Bits128 value;
  u64 head, vectors, tail;
};

extern "C" __global__ void fast_fill(const FastFillArgs a) {
  Vector* body = (Vector*)(a.out + a.head);
  const Vector value = element_of<Vector>(a.value);
  const unsigned first = blockIdx.x * blockDim.x * FILL_TURNS + threadIdx.x;
#pragma unroll
  for (unsigned turn = 0; turn < FILL_TURNS; ++turn) {
    const unsigned i = first + turn * blockDim.x;
    if (i < (unsigned)a.vectors) body[i] = value;
  }
  if (first >= sizeof(Vector)) return;
  const unsigned char byte = a.value.low >> first % 8 * 8;
  if (first < a.head) a.out[first] = byte;
  if (first < a.tail) ((unsigned char*)(body + a.vectors))[first] = byte;
}

// For any n below 2^31, n / length is n * factor >> shift.
struct Divisor {
  unsigned length, factor, shift;
};

__device__ inline unsigned peel(unsigned& rest, const Divisor& by) {
  const unsigned outer = (u64)rest * by.factor >> by.shift;
  const unsigned place = rest - outer * by.length;
  rest = outer;
  return place;
}

// In elements.
struct Strides {
  unsigned image, channel, row, column;
};

// A thread takes one pixel of the output, and so works out its sources once for up to TURNS
// channels. A pixel has 2^lane_bits threads, which take the channels of a group in turn. A dense
// output has one, so neighbouring threads write neighbouring elements in either layout.
struct Walk {
  void* out;
  const void* in;
  Divisor columns, rows, groups;
  Strides out_stride, in_stride;
  unsigned threads, channels, lane_bits;
};

// The offsets are those of its first channel; `in` is at the source's row 0 and column 0.
struct Pixel {
  unsigned row, column, out, in, out_step, in_step;
  int turns;
};

__device__ inline Pixel pixel_of(const Walk& w, unsigned thread) {
  Pixel p;
  const unsigned last_lane = (1u << w.lane_bits) - 1;
  unsigned rest = thread >> w.lane_bits;
  p.column = peel(rest, w.columns);
  p.row = peel(rest, w.rows);
  const unsigned channel = (peel(rest, w.groups) * TURNS << w.lane_bits) + (thread & last_lane);
  p.in = rest * w.in_stride.image + channel * w.in_stride.channel;
  p.out = rest * w.out_stride.image + channel * w.out_stride.channel;
  p.out += p.row * w.out_stride.row + p.column * w.out_stride.column;
  p.in_step = w.in_stride.channel << w.lane_bits;
  p.out_step = w.out_stride.channel << w.lane_bits;
  const int left = (w.channels + last_lane - channel) >> w.lane_bits;
  p.turns = left < TURNS ? left : TURNS;
  return p;
}

// The first four are in the order of the spec's modes of pad.
enum Sourcing { BY_CONSTANT, BY_REFLECTING, BY_REPLICATING, BY_WRAPPING, BY_NEAREST };

// The sources run from `first` to `last`. A pad reflects or wraps them once at most.
struct GatherAxis {
  int sourcing, first, last, before;
  float offset, step;
};

// -1 stands for the constant.
__device__ inline int source_of(const GatherAxis& axis, unsigned i) {
  if (axis.sourcing == BY_NEAREST) {
    const unsigned nearest = ((float)i + axis.offset) * axis.step;
    return nearest < (unsigned)axis.last ? nearest : axis.last;
  }
  const int j = (int)i - axis.before;
  const int edge = j < axis.first ? axis.first : j > axis.last ? axis.last : j;
  if (j == edge || axis.sourcing == BY_REPLICATING) return edge;
  if (axis.sourcing == BY_REFLECTING) return edge - (j - edge);
  const int period = axis.last - axis.first + 1;
  return axis.sourcing == BY_CONSTANT ? -1 : j < edge ? j + period : j - period;
}

struct FastGatherArgs {
  Walk walk;
  GatherAxis y, x;
  Bits128 constant;
};

// Nearest and pad. Between channels-last arrays, one Element may be several channels.
template <typename Element>
__device__ inline void fast_gather(const FastGatherArgs& a) {
  const Walk& w = a.walk;
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= w.threads) return;
  const Pixel p = pixel_of(w, thread);
  const int row = source_of(a.y, p.row), column = source_of(a.x, p.column);
  const bool inside = row >= 0 && column >= 0;
  const Element* in = (const Element*)w.in;
  if (inside) in += p.in + row * w.in_stride.row + column * w.in_stride.column;
  Element* out = (Element*)w.out + p.out;
  // A store waits for its load, so several loads start before the first store.
  const int IN_FLIGHT = 4;
  Element values[IN_FLIGHT];
  for (Element& value : values) value = element_of<Element>(a.constant);
#pragma unroll 1
  for (int left = p.turns; left > 0; left -= IN_FLIGHT) {
#pragma unroll
    for (int k = 0; k < IN_FLIGHT; ++k, in += p.in_step) {
      if (inside && k < left) values[k] = *in;
    }
#pragma unroll
    for (int k = 0; k < IN_FLIGHT; ++k, out += p.out_step) {
      if (k < left) *out = values[k];
    }
  }
}

extern "C" __global__ void fast_gather_1(const FastGatherArgs a) { fast_gather<unsigned char>(a); }
extern "C" __global__ void fast_gather_2(const FastGatherArgs a) { fast_gather<unsigned short>(a); }
extern "C" __global__ void fast_gather_4(const FastGatherArgs a) { fast_gather<unsigned>(a); }
extern "C" __global__ void fast_gather_8(const FastGatherArgs a) { fast_gather<u64>(a); }
extern "C" __global__ void fast_gather_16(const FastGatherArgs a) { fast_gather<Vector>(a); }

// Output i lies at (i + offset) * step - shift, among the sources from 0 to `last`.
struct LinearAxis {
  double offset, step, shift, last;
};

// Two offsets and their weights. As in weigh.cu, a weight of 0 keeps a NaN or Inf out of the sum.
template <typename Real>
struct TwoTaps {
  unsigned low, high;
  Real low_weight, high_weight;

  __device__ TwoTaps(const LinearAxis& axis, unsigned i, unsigned stride) {
    const double c = (i + axis.offset) * axis.step - axis.shift;
    const double above = c < 0 ? 0 : c, inside = above > axis.last ? axis.last : above;
    const unsigned source = inside;
    const double fraction = inside - source;
    low_weight = 1 - fraction;
    high_weight = fraction;
    low = source * stride;
    high = high_weight == 0 ? low : low + stride;
  }

  __device__ Real sum(Real at_low, Real at_high) const {
    const Real total = low_weight * at_low;
    return high_weight == 0 ? total : fma(high_weight, at_high, total);
  }
};

struct FastBilinearArgs {
  Walk walk;
  LinearAxis y, x;
};

template <typename Element, typename Format>
__device__ inline void fast_bilinear(const FastBilinearArgs& a) {
  typedef decltype(Format::decode(0)) Real;
  const Walk& w = a.walk;
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  if (thread >= w.threads) return;
  const Pixel p = pixel_of(w, thread);
  const TwoTaps<Real> y(a.y, p.row, w.in_stride.row), x(a.x, p.column, w.in_stride.column);
  const Element* in = (const Element*)w.in;
  Element* out = (Element*)w.out;
  const auto read = [&](unsigned at) { return Format::decode(__ldg(in + at)); };
#pragma unroll 4
  for (int turn = 0; turn < p.turns; ++turn) {
    const unsigned plane = p.in + turn * p.in_step;
    const Real upper = x.sum(read(plane + y.low + x.low), read(plane + y.low + x.high));
    const Real lower = x.sum(read(plane + y.high + x.low), read(plane + y.high + x.high));
    out[p.out + turn * p.out_step] = Format::encode(y.sum(upper, lower));
  }
}

template <typename Real>
struct AsStored {
  static __device__ Real decode(Real value) { return value; }
  static __device__ Real encode(Real value) { return value; }
};

// The only code that the host does not run. Converted as in casts.cuh, a half would take longer to
// work out than to move.
#if __CUDA_ARCH__ >= 800
struct FastFloat16 {
  static __device__ float decode(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
  static __device__ unsigned short encode(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
};

struct FastBfloat16 {
  static __device__ float decode(unsigned bits) { return __uint_as_float(bits << 16); }
  static __device__ unsigned short encode(float value) {
    unsigned short bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
};
#else
typedef Float16 FastFloat16;
typedef Bfloat16 FastBfloat16;
#endif

extern "C" __global__ void fast_bilinear_float32(const FastBilinearArgs a) {
  fast_bilinear<float, AsStored<float>>(a);
}
extern "C" __global__ void fast_bilinear_float64(const FastBilinearArgs a) {
  fast_bilinear<double, AsStored<double>>(a);
}
extern "C" __global__ void fast_bilinear_float16(const FastBilinearArgs a) {
  fast_bilinear<unsigned short, FastFloat16>(a);
}
extern "C" __global__ void fast_bilinear_bfloat16(const FastBilinearArgs a) {
  fast_bilinear<unsigned short, FastBfloat16>(a);
}
