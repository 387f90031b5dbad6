// Loading and storing any dtype. The narrow floats are converted here and not by CUDA's headers,
// so the host build runs the very same code.

// In the order of DTYPES in the spec. A complex array arrives as its components.
enum Type {
  FLOAT32, FLOAT64, FLOAT16, BFLOAT16,
  UINT8, INT8, INT16, INT32, INT64, UINT16, UINT32, UINT64, BOOL,
  COMPLEX64, COMPLEX128, FLOAT8_E4M3FN, FLOAT8_E5M2,
};

// A float with E exponent bits and M mantissa bits. Without INF, only all-ones is special: NaN.
template <int E, int M, bool INF>
struct Narrow {
  enum : unsigned { SIGN = 1u << (E + M), OVERFLOWED = INF ? SIGN - (1u << M) : SIGN - 1 };
  static const int BIAS = (1 << (E - 1)) - 1;

  static __device__ float decode(unsigned bits) {
    const unsigned size = bits & (SIGN - 1);
    float value = __uint_as_float((size << (23 - M)) + ((127u - BIAS) << 23));
    if (size < 1u << M) value = ldexpf((float)size, 1 - BIAS - M);
    if (size >= OVERFLOWED) value = __uint_as_float(INF && size == OVERFLOWED ? 0x7f800000 : ~0u);
    return bits & SIGN ? -value : value;
  }

  static __device__ unsigned encode(float value) {
    const unsigned sign = __float_as_uint(value) >> 31 ? SIGN : 0;
    if (value != value) return SIGN - 1;
    const float size = fabsf(value);
    if (size < ldexpf(1, 1 - BIAS)) return sign | (unsigned)rintf(ldexpf(size, BIAS - 1 + M));
    const unsigned bits = __float_as_uint(size) - ((127u - BIAS) << 23);
    // Just under half a step, and one more if odd, rounds ties to even.
    const unsigned rounded = (bits + (1u << (22 - M)) - 1 + (bits >> (23 - M) & 1)) >> (23 - M);
    return sign | (rounded < OVERFLOWED ? rounded : OVERFLOWED);
  }
};

typedef Narrow<5, 10, true> Float16;
typedef Narrow<8, 7, true> Bfloat16;
typedef Narrow<4, 3, false> Float8E4M3;
typedef Narrow<5, 2, true> Float8E5M2;

template <typename Real>
__device__ Real load(const char* at, i64 type) {
  switch (type) {
    case FLOAT32: return *(const float*)at;
    case FLOAT64: return *(const double*)at;
    case FLOAT16: return Float16::decode(*(const unsigned short*)at);
    case BFLOAT16: return Bfloat16::decode(*(const unsigned short*)at);
    case FLOAT8_E4M3FN: return Float8E4M3::decode(*(const unsigned char*)at);
    case FLOAT8_E5M2: return Float8E5M2::decode(*(const unsigned char*)at);
    case INT8: return *(const signed char*)at;
    case INT16: return *(const short*)at;
    case INT32: return *(const int*)at;
    case INT64: return *(const i64*)at;
    case UINT16: return *(const unsigned short*)at;
    case UINT32: return *(const unsigned*)at;
    case UINT64: return *(const u64*)at;
    default: return *(const unsigned char*)at;
  }
}

// For an integer type, the value is already whole and within its range.
template <typename Real>
__device__ void store(char* at, i64 type, Real value) {
  switch (type) {
    case FLOAT32: *(float*)at = value; break;
    case FLOAT64: *(double*)at = value; break;
    case FLOAT16: *(unsigned short*)at = Float16::encode(value); break;
    case BFLOAT16: *(unsigned short*)at = Bfloat16::encode(value); break;
    case FLOAT8_E4M3FN: *(unsigned char*)at = Float8E4M3::encode(value); break;
    case FLOAT8_E5M2: *(unsigned char*)at = Float8E5M2::encode(value); break;
    case INT8: *(signed char*)at = (signed char)value; break;
    case INT16: *(short*)at = (short)value; break;
    case INT32: *(int*)at = (int)value; break;
    case INT64: *(i64*)at = (i64)value; break;
    case UINT16: *(unsigned short*)at = (unsigned short)value; break;
    case UINT32: *(unsigned*)at = (unsigned)value; break;
    case UINT64: *(u64*)at = (u64)value; break;
    default: *(unsigned char*)at = (unsigned char)value;
  }
}
