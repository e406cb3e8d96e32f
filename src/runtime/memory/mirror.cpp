#include "runtime/memory/mirror.hpp"

#include <cstring>
#include <utility>

#include "devices/host.hpp"
#include "runtime/memory/write_tracker.hpp"
#include "runtime/trace.hpp"

namespace smelt::runtime {
namespace {

class PlainMirror final : public Mirror {
 public:
  explicit PlainMirror(const Copies& copies) : copies_(copies) {}

  void upload(ByteRange range, std::span<const ByteRange> writing) override {
    if (range.empty()) return;
    if (writing.empty()) return copies_.upload(range, copies_.host.data());
    const ByteRange skipped = writing.front();
    upload({range.begin, std::min(range.end, skipped.begin)}, writing.subspan(1));
    upload({std::max(range.begin, skipped.end), range.end}, writing.subspan(1));
  }

  void download(ByteRange range) override { copies_.download(range, copies_.host.data()); }

 private:
  Copies copies_;
};

/// Calls `visit` with each run of bytes within `range` in which two copies differ.
template <class Visit>
void forEachDifference(const std::byte* left, const std::byte* right, ByteRange range, const Visit& visit) {
  constexpr uint64_t kStride = 64;
  for (uint64_t at = range.begin; at < range.end;) {
    while (at + kStride <= range.end && std::memcmp(left + at, right + at, kStride) == 0) at += kStride;
    while (at < range.end && left[at] == right[at]) ++at;
    const uint64_t begin = at;
    while (at < range.end && left[at] != right[at]) ++at;
    if (at != begin) visit(ByteRange{begin, at});
  }
}

class ComparingMirror final : public Mirror {
 public:
  explicit ComparingMirror(const Copies& copies) : copies_(copies), agreed_(copies.host.begin(), copies.host.end()) {}

  void upload(ByteRange range, std::span<const ByteRange> writing) override {
    ByteRange pending;
    forEachDifference(copies_.host.data(), agreed_.data(), range, [&](ByteRange run) {
      std::memcpy(&agreed_[run.begin], &copies_.host[run.begin], run.size());
      // One copy is faster than many, but the bytes between runs may be stale.
      if (writing.empty()) {
        pending = pending.joined(run);
      } else {
        copies_.upload(run, agreed_.data());
      }
    });
    if (!pending.empty()) copies_.upload(pending, agreed_.data());
  }

  void download(ByteRange range) override {
    const auto fetched = std::make_unique_for_overwrite<std::byte[]>(range.end);
    copies_.download(range, fetched.get());
    forEachDifference(fetched.get(), agreed_.data(), range, [&](ByteRange run) {
      std::memcpy(&agreed_[run.begin], &fetched[run.begin], run.size());
      std::memcpy(&copies_.host[run.begin], &fetched[run.begin], run.size());
    });
  }

 private:
  Copies copies_;
  std::vector<std::byte> agreed_;  // what both sides held at the last exchange
};

class TrackingMirror final : public Mirror {
 public:
  explicit TrackingMirror(const Copies& copies) : copies_(copies) {}

  bool start() const { return trackWrites(pages(everything())); }

  void upload(ByteRange, std::span<const ByteRange> writing) override {
    // Sending a short clean gap costs less than starting another copy.
    const uint64_t longestGap = writing.empty() ? 256 << 10 : 0;
    ByteRange pending;
    for (ByteRange run : takeWrittenPages(pages(everything()))) {
      run.end = std::min<uint64_t>(run.end, copies_.host.size());
      if (!pending.empty() && run.begin > pending.end + longestGap) {
        copies_.upload(std::exchange(pending, {}), copies_.host.data());
      }
      pending = pending.joined(run);
    }
    if (!pending.empty()) copies_.upload(pending, copies_.host.data());
  }

  void download(ByteRange range) override {
    // Pages that the range covers only in part keep their record, for the sake of their other bytes.
    const uint64_t end = range.end == copies_.host.size() ? everything().end : range.end;
    const ByteRange whole{backend::roundUp(range.begin, backend::kPageSize), end - end % backend::kPageSize};
    if (!takeWrittenPages(pages(whole)).empty() && !std::exchange(warned_, true)) {
      printMessage("warning", fmt::format("the host wrote to a buffer of {} bytes while GPU work that writes it was "
                                          "running, and the host's writes are lost",
                                          copies_.host.size()));
    }
    copies_.download(range, copies_.host.data());
    // Where the pages are not pinned, the copy itself counts as writing them.
    takeWrittenPages(pages(whole));
  }

 private:
  ByteRange everything() const { return {0, backend::roundUp(copies_.host.size(), backend::kPageSize)}; }
  std::span<std::byte> pages(ByteRange range) const {
    return {copies_.host.data() + range.begin, range.empty() ? 0 : range.size()};
  }

  Copies copies_;
  bool warned_ = false;
};

}  // namespace

void Copies::upload(ByteRange range, const std::byte* from) const {
  const trace::Scope scope("transfer", "host to device", range.size());
  device.write(address + range.begin, {from + range.begin, range.size()});
}

void Copies::download(ByteRange range, std::byte* to) const {
  const trace::Scope scope("transfer", "device to host", range.size());
  device.read({to + range.begin, range.size()}, address + range.begin);
}

std::unique_ptr<Mirror> makePlainMirror(const Copies& copies) { return std::make_unique<PlainMirror>(copies); }

std::unique_ptr<Mirror> makeComparingMirror(const Copies& copies) { return std::make_unique<ComparingMirror>(copies); }

std::unique_ptr<Mirror> makeTrackingMirror(const Copies& copies) {
  auto mirror = std::make_unique<TrackingMirror>(copies);
  if (!mirror->start()) return nullptr;
  return mirror;
}

}  // namespace smelt::runtime
