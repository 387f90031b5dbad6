// The little of CUDA that the kernels use, for a host compiler. Threads run one after another, so
// races, shared memory, barriers and warp operations are not modelled.

#include <math.h>
#include <string.h>

// Inlining saves a copy of the arguments for each thread.
#define __global__ __attribute__((visibility("hidden"), always_inline)) inline
#define __device__ __attribute__((visibility("hidden")))

static thread_local struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

template <typename To, typename From>
static To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

static float __uint_as_float(unsigned bits) { return same_bits<float>(bits); }
static unsigned __float_as_uint(float value) { return same_bits<unsigned>(value); }
static double __longlong_as_double(long long bits) { return same_bits<double>(bits); }
static long long __double_as_longlong(double value) { return same_bits<long long>(value); }

template <typename Real>
static void atomicAdd(Real* at, Real value) {
  *at += value;
}

static void atomicMax(unsigned long long* at, unsigned long long value) {
  if (value > *at) *at = value;
}

// Returns 0, and runs nothing, if the packed arguments are not the size that the kernel takes.
template <typename Args, void (*kernel)(Args)>
static int run_grid(unsigned grid, unsigned block, const char* packed, size_t size) {
  Args args;
  if (size != sizeof args) return 0;
  memcpy(&args, packed, size);
  gridDim.x = grid;
  blockDim.x = block;
  for (blockIdx.x = 0; blockIdx.x < grid; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < block; ++threadIdx.x) kernel(args);
  }
  return 1;
}

template <typename Args>
static Args argument_of(void (*kernel)(Args));

#define LAUNCHER(kernel)                                                                      \
  extern "C" int launch_##kernel(unsigned grid, unsigned block, const char* packed, size_t size) { \
    return run_grid<decltype(argument_of(kernel)), kernel>(grid, block, packed, size);         \
  }
