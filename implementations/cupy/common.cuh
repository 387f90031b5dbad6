// What all kernels share. Each takes one struct with no padding, so that Python can pack it. Outside
// fast.cu, all its fields are eight bytes wide.

typedef long long i64;
typedef unsigned long long u64;

const int MAX_RANK = 10;

// The elements that a kernel visits, one for each turn of a thread.
struct Extent {
  i64 rank, count, length[MAX_RANK];
};

// Strides are in bytes, and may be zero or negative.
struct View {
  char* data;
  i64 stride[MAX_RANK];
};

struct alignas(8) Bits128 {
  u64 low, high;
};

// Any grid covers any count: each thread strides on by the size of the grid.
#define FOR_EACH(i, count)                                              \
  for (i64 i = (i64)blockIdx.x * blockDim.x + threadIdx.x; i < (count); \
       i += (i64)gridDim.x * blockDim.x)

// Takes the innermost coordinate off a flat index.
__device__ inline i64 peel(i64& rest, i64 length) {
  // 64-bit division is many times slower on a GPU, and is seldom needed.
  const i64 outer = (rest | length) >> 32 ? rest / length : (unsigned)rest / (unsigned)length;
  const i64 place = rest - outer * length;
  rest = outer;
  return place;
}

__device__ inline i64 clamped(i64 value, i64 low, i64 high) {
  return value < low ? low : value > high ? high : value;
}

template <typename Element>
__device__ inline Element element_of(const Bits128& bits) {
  return (Element)bits.low;
}

template <>
__device__ inline Bits128 element_of<Bits128>(const Bits128& bits) {
  return bits;
}
