// Adds to a sum that other threads add to as well.
__device__ inline void add_to(double* at, double value) { atomicAdd(at, value); }

// On floats, atomicAdd flushes subnormal numbers whatever the compiler's options. That changes no
// sum with a term of 2^-100 or more, so only smaller terms take the slow way.
__device__ inline void add_to(float* at, float value) {
  if (value == 0) return;
  if (!(fabsf(value) < 7.888609e-31f)) {
    atomicAdd(at, value);
    return;
  }
  unsigned expected, found = 0;
  do {
    expected = found;
    found = atomicCAS((unsigned*)at, expected, __float_as_uint(__uint_as_float(expected) + value));
  } while (found != expected);
}
