// The sources and weights of one axis. The enums follow the order of those in the spec.

enum Filter { NEAREST, LINEAR, CUBIC, LANCZOS, BINS, COVERAGE, WINDOW };
enum Order { MULTIPLY, FUSED, DIVIDE, RECIPROCAL, PRODUCT, FOLDED, RUNNING };
enum IndexRounding { INDEX_FLOOR, INDEX_CEIL, INDEX_HALF_UP, INDEX_HALF_DOWN, INDEX_HALF_EVEN };
enum PadMode { CONSTANT, REFLECT, REPLICATE, CIRCULAR };

// Output i reads first[i] + t with weight[i * taps + t]. A weight of 0 reads nothing.
struct ResizeTableArgs {
  i64* first;
  double* weight;
  // The bits of the largest weight, for fixed point.
  u64* largest;
  // Scratch space for the coordinates of a running sum.
  double* running;
  i64 in_size, out_size, taps, margin, filter, single, order, rounding, drop, normalise, limit;
  double offset, step, divisor, shift, stretch, radius, cubic_a, lobes;
};

// The kernels are compiled without fused multiply-add, so each operation rounds as written.
template <typename Real>
__device__ double coordinate_in(const ResizeTableArgs& a, i64 i) {
  const Real position = (Real)i + (Real)a.offset;
  if (a.order == FUSED) return (Real)(position * a.step - a.shift);
  return position * (Real)a.step / (Real)a.divisor - (Real)a.shift;
}

__device__ double coordinate(const ResizeTableArgs& a, i64 i) {
  if (a.order == RUNNING) return a.running[i];
  return a.single ? coordinate_in<float>(a, i) : coordinate_in<double>(a, i);
}

template <typename Real>
__device__ void add_up(const ResizeTableArgs& a) {
  Real total = (Real)a.offset * (Real)a.step;
  for (i64 i = 0; i < a.out_size; ++i, total += (Real)a.step) a.running[i] = total - (Real)a.shift;
}

// Each sum rests on the rounding of the one before, so a single thread makes them all.
extern "C" __global__ void running_table(const ResizeTableArgs a) {
  FOR_EACH(i, 1) a.single ? add_up<float>(a) : add_up<double>(a);
}

__device__ double rounded_index(i64 rounding, double c) {
  switch (rounding) {
    case INDEX_CEIL: return ceil(c);
    case INDEX_HALF_UP: return floor(c + 0.5);
    case INDEX_HALF_DOWN: return ceil(c - 0.5);
    case INDEX_HALF_EVEN: return rint(c);
    default: return floor(c);
  }
}

extern "C" __global__ void nearest_table(const ResizeTableArgs a) {
  FOR_EACH(i, a.out_size) {
    a.first[i] = clamped((i64)rounded_index(a.rounding, coordinate(a, i)), 0, a.in_size - 1);
  }
}

// For an axis of single=nan. The launch code brings in the NaN.
extern "C" __global__ void last_table(const ResizeTableArgs a) {
  FOR_EACH(t, a.taps) {
    a.first[0] = a.in_size - 1;
    a.weight[t] = t ? 0 : 1;
  }
}

__device__ double sinc(double d) {
  const double angle = 3.14159265358979323846 * d;
  return d == 0 ? 1 : sin(angle) / angle;
}

__device__ double filter_at(const ResizeTableArgs& a, double distance) {
  const double d = distance / a.stretch;
  switch (a.filter) {
    case LINEAR: return d < 1 ? 1 - d : 0;
    case LANCZOS: return d < a.lobes ? sinc(d) * sinc(d / a.lobes) : 0;
    case COVERAGE: return fmax(0.0, fmin(a.radius - distance, fmin(a.stretch, 1.0)));
    case CUBIC:
      if (d < 1) return 1 + d * d * ((a.cubic_a + 2) * d - a.cubic_a - 3);
      return d < 2 ? a.cubic_a * (d - 1) * (d - 2) * (d - 2) : 0;
    default: return 1;
  }
}

// The sources of one output, before any border: from `first` up to but not including `end`.
struct Span {
  i64 first, end;
};

__device__ Span span_of(const ResizeTableArgs& a, i64 i, double centre) {
  if (a.filter == BINS) {
    return {i * a.in_size / a.out_size, ((i + 1) * a.in_size + a.out_size - 1) / a.out_size};
  }
  if (a.filter == WINDOW) {
    const i64 reach = (i64)a.radius, middle = (i64)floor(centre);
    const i64 before = centre - reach < -1 ? 1 : reach;
    const i64 after = centre + reach > a.in_size ? (i64)(a.in_size - centre) : reach;
    return {middle - before, middle + after + 1};
  }
  const i64 first = (i64)floor(centre - a.radius) + 1;
  return {first, first + a.taps};
}

extern "C" __global__ void filter_table(const ResizeTableArgs a) {
  FOR_EACH(i, a.out_size) {
    const double centre = coordinate(a, i);
    const Span span = span_of(a, i, centre);
    const i64 edge = a.in_size + 2 * a.margin - 1;
    double* weight = a.weight + i * a.taps;
    double total = 0;
    a.first[i] = clamped(span.first + a.margin, 0, edge);
    for (i64 t = 0; t < a.taps; ++t) weight[t] = 0;
    for (i64 j = span.first; j < span.end; ++j) {
      const i64 source = clamped(j + a.margin, 0, edge);
      if (a.drop && source != j) continue;
      const double each = filter_at(a, fabs(j - centre));
      weight[source - a.first[i]] += each;
      total += each;
    }
    for (i64 t = 0; t < a.taps; ++t) {
      if (a.normalise) weight[t] /= total;
      // Positive doubles are in the same order as their bits.
      if (a.limit && weight[t] > 0) atomicMax(a.largest, (u64)__double_as_longlong(weight[t]));
    }
  }
}

// Rule resize.uint8.1. The weights stay doubles, in which the sums of pixels are exact.
extern "C" __global__ void fixed_point_table(const ResizeTableArgs a) {
  const double largest = __longlong_as_double((i64)*a.largest);
  double scale = 1 << 22;
  while (round(largest * scale) >= a.limit) scale /= 2;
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
