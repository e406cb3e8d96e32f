// Memory layouts that the host and running kernels share. Device code includes this too, so it needs no other header.
#pragma once

namespace smelt::backend {

using U32 = __UINT32_TYPE__;
using U64 = __UINT64_TYPE__;

/// Reads past a buffer's end but inside its last page of this size are only warned of: a Mac tolerates them.
constexpr U64 kMacPageSize = 16384;
/// So are reads this far before what setBytes gave, which a Mac packs among other bytes.
constexpr U64 kRoomBeforeBytes = 16;
/// BoundParameter::start for those.
constexpr U64 kStartOfBytes = U64{1} << 62;

/// Starts each launch's argument block.
struct ArgumentHeader {
  U32 threads[3];
  U32 group[3];
  U32 groups[3];
  U32 threadgroupBytes;  // the kernel's own and those bound by the host
  U32 parameterCount;
  U32 executable;  // unique to the Executable in this process
  // The stream sets the rest.
  U32 firstGroup[3];  // where one dispatch takes several launches
  U32 dispatch;       // copied into reports
  U32 liveBufferCount;
  U64 liveBuffers;  // address of LiveBuffer[liveBufferCount], sorted by address
  U64 status;       // address of Status
  U64 reports;      // address of Reports
  U64 checker;      // address of the cpu::Checker that an instrumented kernel calls
};

/// One for each of the kernel's parameters follows the header. Then come the bytes of the scalar ones.
struct BoundParameter {
  U64 address;  // of the whole buffer; for threadgroup memory, the offset in its block
  U64 length;   // of the whole buffer
  U64 start;    // the binding's offset in its buffer
};

/// What a pointer read from memory may point into.
struct LiveBuffer {
  U64 address;
  U64 length;
};

/// The buffer that holds `address` or ends at it; zeros if there is none.
inline LiveBuffer findLiveBuffer(const ArgumentHeader& header, U64 address) {
  const auto* buffers = reinterpret_cast<const LiveBuffer*>(header.liveBuffers);
  U32 low = 0;
  for (U32 high = header.liveBufferCount; low < high;) {
    const U32 middle = (low + high) / 2;
    if (buffers[middle].address <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low != 0 && address - buffers[low - 1].address <= buffers[low - 1].length ? buffers[low - 1] : LiveBuffer{};
}

/// A bad access, a failed assertion, or a piece of a log message.
struct Report {
  U32 dispatch;
  U32 site;  // index into Binary::sites
  U32 group[3];
  U32 thread;  // index in its threadgroup
  U32 object;  // index into Binary::objects
  U32 size;    // of the access
  U64 value;   // the access's offset, or the logged value
  U64 length;  // of the object
};

constexpr U32 kClaimsPerSeverity = 256;
constexpr U32 kMaxFaults = 2 * kClaimsPerSeverity;
constexpr U32 kMaxLogPieces = 65536;

/// Set in the number of a site that reads a buffer, unless every overrun is to fail.
constexpr U32 kLenientSite = 1U << 30;
/// Likewise for a site that reaches a thread's own variable. On a Mac that is usually registers, and a stray index
/// harmless.
constexpr U32 kThreadSite = 1U << 28;
/// Likewise if its pointer was read from memory. Such a pointer may have been stored while outside its buffer.
constexpr U32 kLooseSite = 1U << 27;
/// Set in Report::site if the access was tolerated.
constexpr U32 kToleratedSite = 1U << 29;

/// Lives in device memory, starts as zeros, and is zeroed again once its reports have been read.
struct Status {
  U32 stop;  // the host sets it to end the running kernels
  U32 faultCount;
  U32 logCount;            // may exceed kMaxLogPieces: the excess was dropped
  U32 failed;              // nonzero once a fault is not a tolerated one
  U64 claims[kMaxFaults];  // lets one thread report for all that fault at a site
};

/// Lives in host memory that the device can write, so that finding it empty costs nothing.
struct Reports {
  U32 written;  // nonzero once either count in Status is
  U32 padding;
  Report faults[kMaxFaults];
  Report logPieces[kMaxLogPieces];
};

}  // namespace smelt::backend
