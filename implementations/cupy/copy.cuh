// Copies an element of up to eight bytes. If `from` is null, it gets the low bytes of `otherwise`.
__device__ inline void copy_bits(char* to, const char* from, i64 size, u64 otherwise) {
  switch (size) {
    case 1: *to = from ? *from : (char)otherwise; break;
    case 2: *(short*)to = from ? *(const short*)from : (short)otherwise; break;
    case 4: *(int*)to = from ? *(const int*)from : (int)otherwise; break;
    default: *(u64*)to = from ? *(const u64*)from : otherwise;
  }
}
