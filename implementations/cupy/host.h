// The little of CUDA that the kernels use, for a host compiler. Threads run one after another, in a
// shuffled order. Two at once, shared memory, barriers and warp operations are not modelled.

#include <float.h>
#include <math.h>
#include <string.h>

// Inlining saves a copy of the arguments for each thread.
#define __global__ __attribute__((visibility("hidden"), always_inline)) inline
#define __device__ __attribute__((visibility("hidden")))

// One launch runs at a time, since it holds Python's lock.
static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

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

template <typename Element>
static Element __ldg(const Element* at) {
  return *at;
}

// On floats in global memory, a GPU's atomicAdd flushes subnormal numbers under any option.
static float flushed(float value) { return fabsf(value) < FLT_MIN ? value * 0 : value; }
static void atomicAdd(float* at, float value) { *at = flushed(flushed(*at) + flushed(value)); }
static void atomicAdd(double* at, double value) { *at += value; }

static unsigned atomicCAS(unsigned* at, unsigned expected, unsigned value) {
  unsigned found;
  memcpy(&found, at, sizeof found);
  if (found == expected) memcpy(at, &value, sizeof value);
  return found;
}

static void atomicMax(unsigned long long* at, unsigned long long value) {
  if (value > *at) *at = value;
}

// The place of i in a permutation of the numbers below `count`. Each step maps the numbers up to
// `mask` one to one, and they are repeated until the result is in range.
static unsigned shuffled(unsigned i, unsigned count, unsigned key) {
  if (!key || count == 1) return i;
  const int bits = 32 - __builtin_clz(count - 1);
  const unsigned mask = ~0u >> (32 - bits);
  do {
    for (int part = 0; part < 32; part += 8) {
      i = ((i + (key >> part)) * 0x9e3779b5) & mask;
      i ^= i >> (bits + 1) / 2;
    }
  } while (i >= count);
  return i;
}

// A key of 0 keeps the order. Every second block runs its threads in the reverse of the shuffled
// order, so that a grid meets any two of them both ways round.
__attribute__((noinline)) static void run_grid(
    void (*run_block)(const char*, const unsigned*), unsigned grid, unsigned block,
    const char* packed, unsigned key) {
  unsigned orders[2][1024];
  for (unsigned i = 0; i < block; ++i) {
    orders[0][i] = orders[1][block - 1 - i] = shuffled(i, block, key);
  }
  gridDim.x = grid;
  blockDim.x = block;
  for (unsigned i = 0; i < grid; ++i) {
    blockIdx.x = shuffled(i, grid, key);
    run_block(packed, orders[key && i % 2]);
  }
}

template <typename Args, void (*kernel)(Args)>
static void run_block(const char* packed, const unsigned* order) {
  Args args;
  memcpy(&args, packed, sizeof args);
  for (unsigned i = 0; i < blockDim.x; ++i) {
    threadIdx.x = order[i];
    kernel(args);
  }
}

template <typename Args>
static Args argument_of(void (*kernel)(Args));

// Returns 0, and runs nothing, if the packed arguments are not the size that the kernel takes.
#define LAUNCHER(kernel)                                                                   \
  extern "C" int launch_##kernel(unsigned grid, unsigned block, const char* packed,        \
                                 unsigned size, unsigned key) {                            \
    typedef decltype(argument_of(kernel)) Args;                                            \
    if (size == sizeof(Args)) run_grid(run_block<Args, kernel>, grid, block, packed, key); \
    return size == sizeof(Args);                                                           \
  }
