// Nearest and pad: each output copies the bits of one source, or of the constant.

struct GatherArgs {
  Extent extent;
  View out, in;
  // For each axis, the source of each output, or -1 for the constant. Null keeps the axis.
  const i64* source[MAX_RANK];
  Bits128 constant;
};

template <typename Element>
__device__ void gather(const GatherArgs& a) {
  FOR_EACH(i, a.extent.count) {
    i64 out = 0, in = 0, rest = i;
    bool inside = true;
    for (i64 axis = a.extent.rank - 1; axis >= 0; --axis) {
      const i64 place = peel(rest, a.extent.length[axis]);
      const i64 source = a.source[axis] ? a.source[axis][place] : place;
      inside = inside && source >= 0;
      out += place * a.out.stride[axis];
      in += source * a.in.stride[axis];
    }
    *(Element*)(a.out.data + out) =
        inside ? *(const Element*)(a.in.data + in) : element_of<Element>(a.constant);
  }
}

extern "C" __global__ void gather_1(const GatherArgs a) { gather<unsigned char>(a); }
extern "C" __global__ void gather_2(const GatherArgs a) { gather<unsigned short>(a); }
extern "C" __global__ void gather_4(const GatherArgs a) { gather<unsigned int>(a); }
extern "C" __global__ void gather_8(const GatherArgs a) { gather<u64>(a); }
extern "C" __global__ void gather_16(const GatherArgs a) { gather<Bits128>(a); }
