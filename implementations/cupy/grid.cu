// grid_sample and its two gradients, with one thread for each point of the grid.

enum GridMode { GRID_BILINEAR, GRID_NEAREST, GRID_BICUBIC };
enum GridPadding { GRID_ZEROS, GRID_BORDER, GRID_REFLECTION };

// `in` and `out` are (N, C, D, H, W) and `grid` is (N, D, H, W, axes). With two axes, D is 1.
// In a backward call `out` is the output's gradient.
struct GridArgs {
  View out, in, grid;
  i64 in_size[3], out_size[3];
  i64 count, channels, axes, type, size, mode, padding, corners;
  // Both are dense. The first is of the working type, and starts at zero.
  char *grad_in, *grad_grid;
};

// Along one axis, the taps that are read. `slope` is a weight's derivative by the grid's value.
template <typename Real>
struct GridTaps {
  int count;
  i64 source[4];
  Real weight[4], slope[4];

  __device__ void add(Real at, i64 n, Real its_weight, Real its_slope) {
    if (at < 0 || (i64)at >= n) return;
    source[count] = (i64)at;
    weight[count] = its_weight;
    slope[count++] = its_slope;
  }
};

// A NaN becomes `low`, so whatever the grid holds, the result converts to an integer.
template <typename Real>
__device__ Real within(Real value, Real low, Real high) {
  return value > high ? high : value > low ? value : low;
}

// The mirrors are at the centres of the edge pixels if corners are aligned, or else at their rims.
template <typename Real>
__device__ Real period_of(const GridArgs& a, i64 n) {
  return a.corners ? 2 * n - 2 : 2 * n;
}

// Brings a coordinate into the input. `slope` is turned by a mirror, and is 0 from an edge on.
template <typename Real>
__device__ Real folded(const GridArgs& a, i64 n, Real c, Real& slope) {
  if (a.padding == GRID_ZEROS) return c;
  if (a.padding == GRID_REFLECTION && n > 1) {
    const Real mirror = a.corners ? 0 : -0.5, period = period_of<Real>(a, n);
    const Real turn = fmod(fabs(c - mirror), period);
    if ((c < mirror) != (2 * turn > period)) slope = -slope;
    c = mirror + (2 * turn > period ? period - turn : turn);
  }
  if (c <= 0 || c >= n - 1) slope = 0;
  return within<Real>(c, 0, n - 1);
}

template <typename Real>
__device__ void add_cubic(const GridArgs& a, GridTaps<Real>& taps, i64 n, Real c, Real slope) {
  const Real cubic_a = -0.75, whole = floor(c);
  for (int t = -1; t <= 2; ++t) {
    const Real d = fabs(c - whole - t);
    const bool inner = t == 0 || t == 1;
    const Real weight = inner ? 1 + d * d * ((cubic_a + 2) * d - cubic_a - 3)
                              : cubic_a * (d - 1) * (d - 2) * (d - 2);
    const Real by_d = inner ? d * (3 * (cubic_a + 2) * d - 2 * (cubic_a + 3))
                            : cubic_a * (d - 2) * (3 * d - 4);
    Real unused = 0;
    taps.add(folded(a, n, whole + t, unused), n, weight, t <= 0 ? by_d * slope : -by_d * slope);
  }
}

template <typename Real>
__device__ void find_taps(const GridArgs& a, GridTaps<Real>& taps, i64 n, Real g) {
  Real slope = (Real)(a.corners ? n - 1 : n) / 2;
  Real c = a.corners ? (g + 1) * slope : (g + 1) * slope - (Real)0.5;
  if (a.mode != GRID_BICUBIC) {
    c = folded(a, n, c, slope);
  } else if (a.padding == GRID_REFLECTION && n > 1) {
    c = fmod(c, period_of<Real>(a, n));
  }
  // This is beyond a period, and beyond the reach of any tap into the input.
  c = within<Real>(c, -2 * n - 2, 2 * n + 2);
  if (a.mode == GRID_BICUBIC) {
    add_cubic(a, taps, n, c, slope);
  } else if (a.mode == GRID_NEAREST) {
    taps.add(rint(c), n, 1, 0);
  } else {
    const Real left = floor(c);
    taps.add(left, n, 1 - (c - left), -slope);
    taps.add(left + 1, n, c - left, slope);
  }
}

// One point: its taps, and where the first channel of its output and of its input lies.
template <typename Real>
struct GridPoint {
  GridTaps<Real> taps[3];
  char *out, *in;
  i64 batch;
};

template <typename Real>
__device__ void find_point(const GridArgs& a, GridPoint<Real>& p, i64 rest) {
  const char* grid = a.grid.data;
  p.out = a.out.data;
  for (int k = 2; k >= 0; --k) {
    const i64 place = peel(rest, a.out_size[k]);
    grid += place * a.grid.stride[1 + k];
    p.out += place * a.out.stride[2 + k];
  }
  p.batch = rest;
  grid += rest * a.grid.stride[0];
  p.out += rest * a.out.stride[0];
  p.in = a.in.data + rest * a.in.stride[0];
  // The grid holds x first.
  for (int part = 0; part < 3; ++part) {
    GridTaps<Real>& taps = p.taps[2 - part];
    taps.count = 0;
    if (part == a.axes) {
      taps.add(0, 1, 1, 0);
    } else {
      find_taps(a, taps, a.in_size[2 - part], load<Real>(grid + part * a.grid.stride[4], a.type));
    }
  }
}

// Calls `visit` with the address of each tap of a channel, and its place in each axis's taps.
template <typename Real, typename Visit>
__device__ void each_source(const GridArgs& a, const GridPoint<Real>& p, i64 channel, Visit visit) {
  for (int d = 0; d < p.taps[0].count; ++d) {
    const char* slice = p.in + channel * a.in.stride[1] + p.taps[0].source[d] * a.in.stride[2];
    for (int h = 0; h < p.taps[1].count; ++h) {
      const char* row = slice + p.taps[1].source[h] * a.in.stride[3];
      for (int w = 0; w < p.taps[2].count; ++w) {
        visit(row + p.taps[2].source[w] * a.in.stride[4], d, h, w);
      }
    }
  }
}

template <typename Real>
__device__ void sample(const GridArgs& a) {
  FOR_EACH(i, a.count) {
    GridPoint<Real> p;
    find_point(a, p, i);
    const GridTaps<Real>&z = p.taps[0], &y = p.taps[1], &x = p.taps[2];
    for (i64 channel = 0; channel < a.channels; ++channel) {
      char* out = p.out + channel * a.out.stride[1];
      const char* last = nullptr;
      Real total = 0;
      each_source(a, p, channel, [&](const char* at, int d, int h, int w) {
        total += z.weight[d] * y.weight[h] * x.weight[w] * load<Real>(at, a.type);
        last = at;
      });
      if (a.mode == GRID_NEAREST) {
        copy_bits(out, last, a.size, 0);
      } else {
        store(out, a.type, total);
      }
    }
  }
}

template <typename Real>
__device__ void sample_backward(const GridArgs& a) {
  FOR_EACH(i, a.count) {
    GridPoint<Real> p;
    find_point(a, p, i);
    const GridTaps<Real>&z = p.taps[0], &y = p.taps[1], &x = p.taps[2];
    Real by_part[3] = {};
    for (i64 channel = 0; channel < a.channels; ++channel) {
      const Real grad = load<Real>(p.out + channel * a.out.stride[1], a.type);
      const i64 plane = p.batch * a.channels + channel;
      each_source(a, p, channel, [&](const char* at, int d, int h, int w) {
        const i64 row = (plane * a.in_size[0] + z.source[d]) * a.in_size[1] + y.source[h];
        const Real weight = z.weight[d] * y.weight[h] * x.weight[w];
        add_to((Real*)a.grad_in + row * a.in_size[2] + x.source[w], weight * grad);
        if (a.mode == GRID_NEAREST) return;
        const Real product = load<Real>(at, a.type) * grad;
        by_part[0] += z.weight[d] * y.weight[h] * x.slope[w] * product;
        by_part[1] += z.weight[d] * y.slope[h] * x.weight[w] * product;
        by_part[2] += z.slope[d] * y.weight[h] * x.weight[w] * product;
      });
    }
    for (int part = 0; part < a.axes; ++part) {
      store(a.grad_grid + (i * a.axes + part) * a.size, a.type, by_part[part]);
    }
  }
}

extern "C" __global__ void sample_4(const GridArgs a) { sample<float>(a); }
extern "C" __global__ void sample_8(const GridArgs a) { sample<double>(a); }
extern "C" __global__ void sample_backward_4(const GridArgs a) { sample_backward<float>(a); }
extern "C" __global__ void sample_backward_8(const GridArgs a) { sample_backward<double>(a); }
