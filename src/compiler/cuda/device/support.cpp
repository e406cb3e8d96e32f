// Device code: the slow paths of kernels on the GPU.
#include "abi/reporting.hpp"
#include "compiler/cuda/device/transfer.hpp"

using namespace smelt::backend;
using Bytes16 = U32 __attribute__((ext_vector_type(4)));

namespace {

Report reportAt(const ArgumentHeader& header, U32 thread, U32 site, U64 value) {
  const U32* first = header.firstGroup;
  return {.site = site,
          .group = {first[0] + __nvvm_read_ptx_sreg_ctaid_x(), first[1] + __nvvm_read_ptx_sreg_ctaid_y(),
                    first[2] + __nvvm_read_ptx_sreg_ctaid_z()},
          .thread = thread,
          .value = value};
}

template <class Unit>
void copyIn(unsigned char* to, const unsigned char* from, U32 size) {
#pragma nounroll
  for (U32 at = 0; at < size; at += sizeof(Unit))
    __builtin_memcpy(__builtin_assume_aligned(to + at, sizeof(Unit)), __builtin_assume_aligned(from + at, sizeof(Unit)),
                     sizeof(Unit));
}

}  // namespace

extern "C" {

[[gnu::noinline]] void __smelt_cuda_report(const ArgumentHeader& header, U32 thread, U32 site, U32 object, U32 size,
                                           U64 value, U64 length) {
  Report report = reportAt(header, thread, site, value);
  report.object = object;
  report.size = size;
  report.length = length;
  fileFault(header, report);
}

[[gnu::noinline]] void __smelt_cuda_log(const ArgumentHeader& header, U32 thread, U32 site, U64 value) {
  fileLogPiece(header, reportAt(header, thread, site, value));
}

// For accesses that are out of bounds or misaligned.

[[gnu::noinline]] Bytes16 __smelt_cuda_load(const ArgumentHeader& header, U32 thread, U32 site, U32 object, U32 size,
                                            U64 offset, U64 length, const unsigned char* base) {
  const U64 inside = bytesAllowed(header, site, reinterpret_cast<U64>(base), offset, size, length);
  if (inside != size) __smelt_cuda_report(header, thread, site, object, size, offset, length);
  unsigned __int128 value = 0;
#pragma nounroll
  for (U64 i = inside; i-- > 0;) value = value << 8 | base[offset + i];
  return __builtin_bit_cast(Bytes16, value);
}

[[gnu::noinline]] void __smelt_cuda_store(const ArgumentHeader& header, U32 thread, U32 site, U32 object, U32 size,
                                          U64 offset, U64 length, unsigned char* base, Bytes16 data) {
  if (bytesAllowed(header, site, reinterpret_cast<U64>(base), offset, size, length) != size)
    return __smelt_cuda_report(header, thread, site, object, size, offset, length);
  auto value = __builtin_bit_cast(unsigned __int128, data);
#pragma nounroll
  for (U32 i = 0; i < size; ++i, value >>= 8) base[offset + i] = static_cast<unsigned char>(value);
}

[[gnu::noinline]] void __smelt_cuda_transfer(smelt::cuda::Transfer& transfer, U64 offset, U32 site,
                                             U32 sizeAndDirection) {
  const U32 size = sizeAndDirection & ~smelt::cuda::kWrites;
  const bool writes = size != sizeAndDirection;
  const U64 base = reinterpret_cast<U64>(transfer.base);
  const U32 inside = bytesAllowed(*transfer.header, site, base, offset, size, transfer.length);
  if (inside != size) {
    __smelt_cuda_report(*transfer.header, transfer.thread, site, transfer.object, size, offset, transfer.length);
    if (writes) return;
    __builtin_memset(transfer.data, 0, sizeof transfer.data);
  }
  unsigned char* to = writes ? transfer.base + offset : transfer.data;
  const unsigned char* from = writes ? transfer.data : transfer.base + offset;
  // Of threads that write one word at once, one must win.
  const U32 lowBits = (base + offset) | inside;
  if (lowBits % 8 == 0) return copyIn<U64>(to, from, inside);
  if (lowBits % 4 == 0) return copyIn<U32>(to, from, inside);
  if (lowBits % 2 == 0) return copyIn<unsigned short>(to, from, inside);
  copyIn<unsigned char>(to, from, inside);
}

U32 __smelt_weigh_bytes(U32 sum, U32 weights, U32 first, U32 second, U32 byte) {
  const U32 twoPairs = __nvvm_prmt(first, second, byte < 2 ? 0x5140 : 0x7362);
  if (byte % 2 == 0)
    asm("dp2a.lo.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(twoPairs));
  else
    asm("dp2a.hi.u32.u32 %0, %1, %2, %0;" : "+r"(sum) : "r"(weights), "r"(twoPairs));
  return sum;
}

U64 __smelt_live_buffer(const ArgumentHeader& header, U64 address, U32 field) {
  const LiveBuffer found = findLiveBuffer(header, address);
  return field == 0 ? found.address : found.length;
}
}
