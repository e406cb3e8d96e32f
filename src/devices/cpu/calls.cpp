// This file is built without vector registers, and must call nothing outside itself: see calls.hpp.
#include "devices/cpu/calls.hpp"

#include "abi/reporting.hpp"

namespace smelt::cpu {
namespace {

backend::Report reportAt(const Frame& frame, uint32_t site, uint32_t lane) {
  return {.site = site, .group = {frame.group[0], frame.group[1], frame.group[2]}, .thread = frame.firstThread + lane};
}

uint64_t wordOf(const Frame& frame, int lane) {
  uint64_t word = 0;
  __builtin_memcpy_inline(&word, frame.scratch[0] + lane * sizeof word, sizeof word);
  return word;
}

void copyBytes(unsigned char* to, const unsigned char* from, size_t size) {
  size_t done = 0;
  for (; done + 4 <= size; done += 4) __builtin_memcpy_inline(to + done, from + done, 4);
  for (; done < size; ++done) to[done] = from[done];
}

}  // namespace

[[gnu::flatten]] void smelt_access(Frame& frame, uint64_t siteAndSize, uint32_t object, unsigned char* base,
                                   uint64_t length, uint32_t lanes) {
  static constexpr unsigned char kZeros[kScratchBytes / 32] = {};
  const bool writes = (siteAndSize >> 32 & kWriteAccess) != 0;
  siteAndSize &= ~packSite(0, kWriteAccess);
  const uint64_t size = siteAndSize >> 32;
  int firstBad = -1;
  int lastBad = -1;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = __builtin_ctz(lanes);
    const uint64_t offset = wordOf(frame, lane);
    const uint64_t inside = backend::bytesAllowed(*frame.header, static_cast<uint32_t>(siteAndSize),
                                                  reinterpret_cast<uint64_t>(base), offset, size, length);
    unsigned char* own = frame.scratch[1] + size * lane;
    if (inside != size) {
      firstBad = firstBad < 0 ? lane : firstBad;
      // The first may be inside the last page where a further one is not.
      lastBad = lastBad < 0 || offset > wordOf(frame, lastBad) ? lane : lastBad;
      if (writes) continue;
      copyBytes(own, kZeros, size);
    }
    copyBytes(writes ? base + offset : own, writes ? own : base + offset, inside);
  }
  if (firstBad >= 0) smelt_report(frame, siteAndSize, object, wordOf(frame, firstBad), length, firstBad);
  if (lastBad != firstBad) smelt_report(frame, siteAndSize, object, wordOf(frame, lastBad), length, lastBad);
}

[[gnu::flatten]] void smelt_report(Frame& frame, uint64_t siteAndSize, uint32_t object, uint64_t value, uint64_t length,
                                   uint32_t lane) {
  backend::Report report = reportAt(frame, static_cast<uint32_t>(siteAndSize), lane);
  report.object = object;
  report.size = siteAndSize >> 32;
  report.value = value;
  report.length = length;
  frame.hasStrayed = true;
  backend::fileFault(*frame.header, report);
}

[[gnu::flatten]] void smelt_log(const Frame& frame, uint32_t site, uint32_t lanes) {
  for (; lanes != 0; lanes &= lanes - 1) {
    backend::Report report = reportAt(frame, site, __builtin_ctz(lanes));
    report.value = wordOf(frame, __builtin_ctz(lanes));
    backend::fileLogPiece(*frame.header, report);
  }
}

[[gnu::flatten]] uint64_t smelt_live_buffer(const backend::ArgumentHeader& header, uint64_t address, uint32_t field) {
  const backend::LiveBuffer found = backend::findLiveBuffer(header, address);
  return field == 0 ? found.address : found.length;
}

[[gnu::flatten]] uint64_t smelt_yield(Fiber& fiber) {
  constexpr uint32_t kPollsPerTurn = 8;
  if (++fiber.polls % kPollsPerTurn != 0 || fiber.next == *fiber.first) return 0;
  fiber.successor = fiber.next;
  fiber.unlink();
  fiber.next = *fiber.first;
  fiber.previous = fiber.next->previous;
  fiber.previous->next = fiber.next->previous = &fiber;
  return 1;
}

}  // namespace smelt::cpu
