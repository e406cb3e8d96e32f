#include "cpu/calls.hpp"

#include <bit>
#include <cstring>

#include "backend/reporting.hpp"

namespace smelt::cpu {
namespace {

backend::Report reportAt(const Whereabouts& where, uint32_t site, uint32_t lane) {
  return {.site = site, .group = {where.group[0], where.group[1], where.group[2]}, .thread = where.firstThread + lane};
}

void copyElement(std::byte* to, const std::byte* from, size_t size) {
  if (size == 4)
    std::memcpy(to, from, 4);  // the common size, without a call
  else
    std::memcpy(to, from, size);
}

}  // namespace

void smelt_access(const Whereabouts& where, uint32_t site, uint32_t object, uint32_t size, std::byte* base,
                  uint64_t length, const uint64_t* offsets, uint32_t lanes, std::byte* data) {
  const bool writes = (size & kWriteAccess) != 0;
  size &= ~kWriteAccess;
  const uint64_t limit = length >= size ? length - size + 1 : 0;
  int firstBad = -1;
  int furthest = -1;
  for (; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    const uint64_t offset = offsets[lane];
    std::byte* element = data + size_t{size} * lane;
    if (offset < limit) {
      copyElement(writes ? base + offset : element, writes ? element : base + offset, size);
      continue;
    }
    if (firstBad < 0) firstBad = furthest = lane;
    if (offset > offsets[furthest]) furthest = lane;
    if (writes) continue;
    static constexpr std::byte kZeros[32] = {};
    copyElement(element, kZeros, size);
    if (offset < length) std::memcpy(element, base + offset, length - offset);
  }
  // The first may be tolerated where the furthest is not.
  if (firstBad >= 0) smelt_report(where, site, object, size, offsets[firstBad], length, firstBad);
  if (furthest != firstBad) smelt_report(where, site, object, size, offsets[furthest], length, furthest);
}

void smelt_report(const Whereabouts& where, uint32_t site, uint32_t object, uint32_t size, uint64_t value,
                  uint64_t length, uint32_t lane) {
  backend::Report report = reportAt(where, site, lane);
  report.object = object;
  report.size = size;
  report.value = value;
  report.length = length;
  backend::fileFault(*where.header, report);
}

void smelt_log(const Whereabouts& where, uint32_t site, const uint64_t* values, uint32_t lanes) {
  for (; lanes != 0; lanes &= lanes - 1) {
    backend::Report report = reportAt(where, site, std::countr_zero(lanes));
    report.value = values[std::countr_zero(lanes)];
    backend::fileLogPiece(*where.header, report);
  }
}

uint64_t smelt_live_buffer(const backend::ArgumentHeader& header, uint64_t address, uint32_t field) {
  const backend::LiveBuffer found = backend::findLiveBuffer(header, address);
  return field == 0 ? found.address : found.length;
}

}  // namespace smelt::cpu
