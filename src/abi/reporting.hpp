// How a running kernel files reports. The CPU back end calls this on the host, and the CUDA one compiles it for the
// GPU.
#pragma once

#include "abi/abi.hpp"

namespace smelt::backend {

inline Reports& reportsOf(const ArgumentHeader& header) { return *reinterpret_cast<Reports*>(header.reports); }
inline Status& statusOf(const ArgumentHeader& header) { return *reinterpret_cast<Status*>(header.status); }

inline bool isTolerated(const ArgumentHeader& header, const Report& report) {
  if ((report.site & kThreadSite) != 0) return true;
  // Objects are numbered by parameter first, and only those can start inside a buffer.
  const auto* parameters = reinterpret_cast<const BoundParameter*>(&header + 1);
  const U64 start = report.object < header.parameterCount ? parameters[report.object].start : 0;
  const U64 room = (report.length + kMacPageSize - 1) / kMacPageSize * kMacPageSize;
  const U64 before = start == kStartOfBytes ? kRoomBeforeBytes : 0;
  return (report.site & kLenientSite) != 0 && report.length != 0 && report.value + before < room + before &&
         report.size <= room - report.value;
}

/// Whether this thread is the first to report from a site. Faults count for each dispatch, warnings for each kernel.
inline bool claim(const ArgumentHeader& header, U32 site, bool tolerated) {
  constexpr U32 kProbes = 4;
  const U64 key = (U64{tolerated ? header.executable : header.dispatch} << 32 | site) + 1;
  const auto hash = static_cast<U32>(key * 0x9E3779B97F4A7C15ULL >> 40);
#pragma nounroll
  for (U32 probe = 0; probe < kProbes; ++probe) {
    U64* slot = &statusOf(header).claims[(hash + probe) % kClaimsPerSeverity + (tolerated ? kClaimsPerSeverity : 0)];
    U64 held = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (held == 0 && __atomic_compare_exchange_n(slot, &held, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      return true;
    if (held == key) break;
  }
  return false;
}

/// A GPU kernel pays for this function's registers even if it never calls it, so the report stays in memory.
inline void fileFault(const ArgumentHeader& header, Report& report) {
  const bool tolerated = isTolerated(header, report);
  if (!claim(header, report.site, tolerated)) return;
  if (!tolerated) __atomic_store_n(&statusOf(header).failed, 1, __ATOMIC_RELAXED);
  report.dispatch = header.dispatch;
  report.site = (report.site & ~(kLenientSite | kThreadSite | kLooseSite)) | (tolerated ? kToleratedSite : 0);
  Report& filed = reportsOf(header).faults[__atomic_fetch_add(&statusOf(header).faultCount, 1, __ATOMIC_RELAXED)];
#pragma nounroll
  for (U32 at = 0; at < sizeof report; at += sizeof(U32))
    __builtin_memcpy(reinterpret_cast<char*>(&filed) + at, reinterpret_cast<char*>(&report) + at, sizeof(U32));
  __atomic_store_n(&reportsOf(header).written, 1, __ATOMIC_RELAXED);
}

inline void fileLogPiece(const ArgumentHeader& header, Report report) {
  U32* count = &statusOf(header).logCount;
  if (__atomic_load_n(count, __ATOMIC_RELAXED) > kMaxLogPieces) return;
  const U32 index = __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
  report.dispatch = header.dispatch;
  if (index < kMaxLogPieces) reportsOf(header).logPieces[index] = report;
  if (index == 0) __atomic_store_n(&reportsOf(header).written, 1, __ATOMIC_RELAXED);
}

/// How many of an access's first bytes lie inside its object.
constexpr U64 bytesInside(U64 offset, U64 size, U64 length) {
  if (offset >= length) return 0;
  return length - offset < size ? length - offset : size;
}

/// Likewise, but a loose site may use whichever live buffer the access itself lies in.
inline U64 bytesAllowed(const ArgumentHeader& header, U32 site, U64 base, U64 offset, U64 size, U64 length) {
  const U64 inside = bytesInside(offset, size, length);
  if (inside == size || (site & kLooseSite) == 0) return inside;
  const LiveBuffer found = findLiveBuffer(header, base + offset);
  return bytesInside(base + offset - found.address, size, found.length) == size ? size : inside;
}

}  // namespace smelt::backend
