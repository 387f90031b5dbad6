// Fill copies a bit pattern through strides, so one kernel serves each element size.

struct FillArgs {
  Extent extent;
  View out;
  Bits128 value;
};

template <typename Element>
__device__ void fill(const FillArgs& a) {
  const Element value = element_of<Element>(a.value);
  FOR_EACH(i, a.extent.count) {
    char* out = a.out.data;
    i64 rest = i;
    for (i64 axis = a.extent.rank - 1; axis >= 0; --axis) {
      out += peel(rest, a.extent.length[axis]) * a.out.stride[axis];
    }
    *(Element*)out = value;
  }
}

extern "C" __global__ void fill_1(const FillArgs a) { fill<unsigned char>(a); }
extern "C" __global__ void fill_2(const FillArgs a) { fill<unsigned short>(a); }
extern "C" __global__ void fill_4(const FillArgs a) { fill<unsigned int>(a); }
extern "C" __global__ void fill_8(const FillArgs a) { fill<u64>(a); }
extern "C" __global__ void fill_16(const FillArgs a) { fill<Bits128>(a); }
