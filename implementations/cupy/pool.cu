// The windows of the pools, and what is taken over them. A mean of floats needs only its tables.

// An adaptive axis has a kernel of 0.
struct PoolAxis {
  i64 in_size, out_size, kernel, stride, padding, dilation, counts_padding;
};

// The taps inside the input, which are a dilation apart; and the axis's part of the divisor.
struct Window {
  i64 first, count, divisor;
};

__device__ inline i64 lesser(i64 one, i64 other) { return one < other ? one : other; }

__device__ inline i64 divided_up(i64 value, i64 by) { return (value + by - 1) / by; }

__device__ Window window_of(const PoolAxis& axis, i64 i) {
  if (!axis.kernel) {
    const i64 first = i * axis.in_size / axis.out_size;
    const i64 count = divided_up((i + 1) * axis.in_size, axis.out_size) - first;
    return {first, count, count};
  }
  const i64 start = i * axis.stride - axis.padding;
  const i64 skipped = start < 0 ? divided_up(-start, axis.dilation) : 0;
  const i64 count = lesser(divided_up(axis.in_size - start, axis.dilation), axis.kernel) - skipped;
  const i64 padded = lesser(axis.in_size + axis.padding - start, axis.kernel);
  return {start + skipped * axis.dilation, count, axis.counts_padding ? padded : count};
}

// A table for `weigh` and `scatter`. A `divisor` of 0 stands for each window's own.
struct MeanTableArgs {
  i64* first;
  double* weight;
  i64 taps, divisor;
  PoolAxis axis;
};

extern "C" __global__ void mean_table(const MeanTableArgs a) {
  FOR_EACH(i, a.axis.out_size) {
    const Window window = window_of(a.axis, i);
    const double share = 1.0 / (a.divisor ? a.divisor : window.divisor);
    a.first[i] = window.first;
    for (i64 t = 0; t < a.taps; ++t) a.weight[i * a.taps + t] = t < window.count ? share : 0;
  }
}

// One thread for each output. Views are (N, C, D, H, W), with a length of 1 for an axis that the
// call lacks. `out` has the shape of the output: in a backward call it is the output's gradient.
struct PoolArgs {
  View out, in;
  PoolAxis axis[3];
  i64 count, channels, type, size, divisor;
  // Both are dense. The second is the input's gradient, and starts at zero.
  i64* indices;
  void* total;
  // What a window with no tap gives.
  u64 lowest;
};

// One output, and the plane of the input that it reads. Planes are counted over N and C.
struct Pooled {
  Window window[3];
  char *out, *in;
  i64 plane;
};

__device__ Pooled pooled_at(const PoolArgs& a, i64 rest) {
  Pooled p;
  p.out = a.out.data;
  for (int k = 2; k >= 0; --k) {
    const i64 place = peel(rest, a.axis[k].out_size);
    p.window[k] = window_of(a.axis[k], place);
    p.out += place * a.out.stride[2 + k];
  }
  p.plane = rest;
  const i64 channel = peel(rest, a.channels);
  p.out += rest * a.out.stride[0] + channel * a.out.stride[1];
  p.in = a.in.data + rest * a.in.stride[0] + channel * a.in.stride[1];
  return p;
}

// Calls `visit` with the address and the flat index of each tap, in row-major order.
template <typename Visit>
__device__ void each_tap(const PoolArgs& a, const Pooled& p, Visit visit) {
  for (i64 d = 0; d < p.window[0].count; ++d) {
    const i64 z = p.window[0].first + d * a.axis[0].dilation;
    for (i64 h = 0; h < p.window[1].count; ++h) {
      const i64 y = p.window[1].first + h * a.axis[1].dilation;
      for (i64 w = 0; w < p.window[2].count; ++w) {
        const i64 x = p.window[2].first + w * a.axis[2].dilation;
        const char* at = p.in + z * a.in.stride[2] + y * a.in.stride[3] + x * a.in.stride[4];
        visit(at, (z * a.axis[1].in_size + y) * a.axis[2].in_size + x);
      }
    }
  }
}

// The mean of int64: the sum wraps, and the division truncates.
extern "C" __global__ void whole_mean(const PoolArgs a) {
  FOR_EACH(i, a.count) {
    const Pooled p = pooled_at(a, i);
    u64 total = 0;
    each_tap(a, p, [&](const char* at, i64) { total += *(const u64*)at; });
    const i64 own = p.window[0].divisor * p.window[1].divisor * p.window[2].divisor;
    const i64 divisor = a.divisor ? a.divisor : own;
    // The least integer over -1 would trap.
    *(u64*)p.out = divisor == -1 ? 0 - total : (u64)((i64)total / divisor);
  }
}

// The last NaN of a window, or else its first maximum. `at` is null if it has no tap.
struct Winner {
  const char* at;
  i64 index;
};

// A Key holds each value of the dtype exactly.
template <typename Key>
__device__ Winner winner_of(const PoolArgs& a, const Pooled& p) {
  Winner winner = {nullptr, -1};
  Key best = 0;
  each_tap(a, p, [&](const char* at, i64 index) {
    const Key value = load<Key>(at, a.type);
    if (!winner.at || value > best || value != value) {
      winner = {at, index};
      best = value;
    }
  });
  return winner;
}

template <typename Key>
__device__ void maximum(const PoolArgs& a) {
  FOR_EACH(i, a.count) {
    const Pooled p = pooled_at(a, i);
    const Winner winner = winner_of<Key>(a, p);
    copy_bits(p.out, winner.at, a.size, a.lowest);
    a.indices[i] = winner.index;
  }
}

// The backward of `maximum`, once that has found the indices.
template <typename Real>
__device__ void add_at_indices(const PoolArgs& a) {
  const i64 plane_size = a.axis[0].in_size * a.axis[1].in_size * a.axis[2].in_size;
  FOR_EACH(i, a.count) {
    const Pooled p = pooled_at(a, i);
    if (a.indices[i] < 0) continue;
    add_to((Real*)a.total + p.plane * plane_size + a.indices[i], load<Real>(p.out, a.type));
  }
}

extern "C" __global__ void maximum_4(const PoolArgs a) { maximum<float>(a); }
extern "C" __global__ void maximum_8(const PoolArgs a) { maximum<double>(a); }
extern "C" __global__ void maximum_signed(const PoolArgs a) { maximum<i64>(a); }
extern "C" __global__ void maximum_unsigned(const PoolArgs a) { maximum<u64>(a); }
extern "C" __global__ void add_at_indices_4(const PoolArgs a) { add_at_indices<float>(a); }
extern "C" __global__ void add_at_indices_8(const PoolArgs a) { add_at_indices<double>(a); }
