// Weighted sums along one axis, and their transpose.

enum Rounding { KEEP, TO_EVEN, HALF_UP, TO_ZERO, UP };

// `extent` is the side with one thread per element: the output of `weigh`, the input of `scatter`.
// A null `weight` stands for one tap of weight 1, and a `first` of -1 for no tap.
struct PassArgs {
  Extent extent;
  View out, in;
  i64 out_type, in_type, axis, taps;
  const i64* first;
  const double* weight;
  i64 rounding;
  double low, high, whole_within;
};

__device__ double to_integer(const PassArgs& a, double total) {
  switch (a.rounding) {
    case HALF_UP: return floor(total + 0.5);
    case TO_ZERO: return trunc(total + copysign(a.whole_within, total));
    case UP: return ceil(total - a.whole_within);
    default: return rint(total);
  }
}

// An element's offsets in both views without the axis of the pass, and its place along that axis.
struct Site {
  i64 out, in, place;
};

__device__ Site site_of(const PassArgs& a, i64 rest) {
  Site site = {0, 0, 0};
  for (i64 axis = a.extent.rank - 1; axis >= 0; --axis) {
    const i64 place = peel(rest, a.extent.length[axis]);
    if (axis == a.axis) {
      site.place = place;
    } else {
      site.out += place * a.out.stride[axis];
      site.in += place * a.in.stride[axis];
    }
  }
  return site;
}

// With a null `first`, each output reads its own place, which only converts the type.
template <typename Real>
__device__ void weigh(const PassArgs& a) {
  FOR_EACH(i, a.extent.count) {
    const Site site = site_of(a, i);
    const i64 first = a.first ? a.first[site.place] : site.place;
    Real total = 0;
    for (i64 t = 0; t < a.taps; ++t) {
      const Real weight = a.weight ? a.weight[site.place * a.taps + t] : 1;
      if (weight == 0) continue;
      const i64 in = site.in + (first + t) * a.in.stride[a.axis];
      total += weight * load<Real>(a.in.data + in, a.in_type);
    }
    if (a.rounding != KEEP) {
      const double whole = to_integer(a, total);
      total = whole < a.low ? a.low : whole > a.high ? a.high : whole;
    }
    store(a.out.data + site.out + site.place * a.out.stride[a.axis], a.out_type, total);
  }
}

// `out` holds Real, and starts at zero.
template <typename Real>
__device__ void scatter(const PassArgs& a) {
  FOR_EACH(i, a.extent.count) {
    const Site site = site_of(a, i);
    const i64 first = a.first[site.place];
    if (first < 0) continue;
    const Real grad = load<Real>(a.in.data + site.in + site.place * a.in.stride[a.axis], a.in_type);
    for (i64 t = 0; t < a.taps; ++t) {
      const Real weight = a.weight ? a.weight[site.place * a.taps + t] : 1;
      if (weight == 0) continue;
      add_to((Real*)(a.out.data + site.out + (first + t) * a.out.stride[a.axis]), weight * grad);
    }
  }
}

extern "C" __global__ void weigh_4(const PassArgs a) { weigh<float>(a); }
extern "C" __global__ void weigh_8(const PassArgs a) { weigh<double>(a); }
extern "C" __global__ void scatter_4(const PassArgs a) { scatter<float>(a); }
extern "C" __global__ void scatter_8(const PassArgs a) { scatter<double>(a); }
