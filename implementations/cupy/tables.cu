// The sources and weights of one axis. The enums follow the order of those in the spec.

enum Filter { NEAREST, LINEAR, CUBIC, LANCZOS, BINS };
enum PadMode { CONSTANT, REFLECT, REPLICATE, CIRCULAR };

// Output i reads first[i] + t with weight[i * taps + t]. A weight of 0 reads nothing.
struct ResizeTableArgs {
  i64* first;
  double* weight;
  // The bits of the largest weight, for fixed point.
  u64* largest;
  i64 in_size, out_size, taps, filter, single, drop;
  double offset, step, shift, stretch, radius, cubic_a;
};

// The kernels are compiled without fused multiply-add, so each operation rounds as written.
template <typename Real>
__device__ double coordinate_in(const ResizeTableArgs& a, i64 i) {
  return ((Real)i + (Real)a.offset) * (Real)a.step - (Real)a.shift;
}

__device__ double coordinate(const ResizeTableArgs& a, i64 i) {
  return a.single ? coordinate_in<float>(a, i) : coordinate_in<double>(a, i);
}

__device__ double sinc(double d) {
  const double angle = 3.14159265358979323846 * d;
  return d == 0 ? 1 : sin(angle) / angle;
}

__device__ double filter_at(const ResizeTableArgs& a, double d) {
  if (a.filter == LINEAR) return d < 1 ? 1 - d : 0;
  if (a.filter == LANCZOS) return d < 3 ? sinc(d) * sinc(d / 3) : 0;
  if (d < 1) return 1 + d * d * ((a.cubic_a + 2) * d - a.cubic_a - 3);
  return d < 2 ? a.cubic_a * (d - 1) * (d - 2) * (d - 2) : 0;
}

extern "C" __global__ void nearest_table(const ResizeTableArgs a) {
  FOR_EACH(i, a.out_size) {
    a.first[i] = clamped((i64)floor(coordinate(a, i)), 0, a.in_size - 1);
  }
}

extern "C" __global__ void bins_table(const ResizeTableArgs a) {
  FOR_EACH(i, a.out_size) {
    a.first[i] = i * a.in_size / a.out_size;
    const i64 count = ((i + 1) * a.in_size + a.out_size - 1) / a.out_size - a.first[i];
    for (i64 t = 0; t < a.taps; ++t) a.weight[i * a.taps + t] = t < count ? 1.0 / count : 0;
  }
}

extern "C" __global__ void filter_table(const ResizeTableArgs a) {
  FOR_EACH(i, a.out_size) {
    const double centre = coordinate(a, i);
    const i64 first = (i64)floor(centre - a.radius) + 1;
    double* weight = a.weight + i * a.taps;
    double total = 0;
    a.first[i] = clamped(first, 0, a.in_size - 1);
    for (i64 t = 0; t < a.taps; ++t) weight[t] = 0;
    for (i64 j = first; j < first + a.taps; ++j) {
      const i64 source = clamped(j, 0, a.in_size - 1);
      if (a.drop && source != j) continue;
      const double each = filter_at(a, fabs(j - centre) / a.stretch);
      weight[source - a.first[i]] += each;
      total += each;
    }
    for (i64 t = 0; t < a.taps; ++t) {
      if (a.drop) weight[t] /= total;
      // Positive doubles are in the same order as their bits.
      if (a.largest && weight[t] > 0) atomicMax(a.largest, (u64)__double_as_longlong(weight[t]));
    }
  }
}

// Rule resize.uint8.1. The weights stay doubles, in which the sums of pixels are exact.
extern "C" __global__ void fixed_point_table(const ResizeTableArgs a) {
  const double largest = __longlong_as_double((i64)*a.largest);
  double scale = 1 << 22;
  while (round(largest * scale) >= 1 << 15) scale /= 2;
  FOR_EACH(entry, a.out_size * a.taps) a.weight[entry] = round(a.weight[entry] * scale) / scale;
}

struct PadTableArgs {
  i64* source;
  i64 in_size, out_size, before, kept, mode;
};

__device__ i64 wrapped(i64 value, i64 period) { return (value % period + period) % period; }

__device__ i64 pad_source(const PadTableArgs& a, i64 j) {
  const i64 last = a.in_size - 1;
  if (a.mode == CONSTANT) return j < 0 || j > last ? -1 : j;
  if (a.mode == REPLICATE) return clamped(j, 0, last);
  if (a.mode == REFLECT) {
    const i64 turn = last ? wrapped(j, 2 * last) : 0;
    return turn > last ? 2 * last - turn : turn;
  }
  const i64 cropped = a.before < 0 ? -a.before : 0;
  return cropped + wrapped(j - cropped, a.kept);
}

extern "C" __global__ void pad_table(const PadTableArgs a) {
  FOR_EACH(i, a.out_size) a.source[i] = pad_source(a, i - a.before);
}
