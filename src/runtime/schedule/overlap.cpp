#include "runtime/schedule/overlap.hpp"

namespace smelt::runtime {

bool Waves::suits(const backend::Binary& binary, std::span<const Touch> touches) {
  constexpr uint64_t kLeastBytes = 256 << 10;
  // The host may act between two dispatches that talk to it, so their order counts.
  if (std::ranges::any_of(touches, [](const Touch& touch) { return touch.polled && !touch.buffer->isPrivate(); }))
    return false;
  // Kernels that start early overlap at no cost. Others need a branch in a graph.
  return binary.cuda.startsEarly || binary.cuda.hasLongThreads ||
         std::ranges::any_of(touches, [](const Touch& touch) { return touch.used.size() >= kLeastBytes; });
}

bool Waves::Open::clashes(const Touch& touch) const {
  const auto meets = [&](const ByteRange& own, const std::vector<ByteRange>& others) {
    const ByteRange addresses = own.movedBy(touch.buffer->address());
    return std::ranges::any_of(others, [&](const ByteRange& other) { return other.overlaps(addresses); });
  };
  return meets(touch.used, written) || meets(touch.written, used);
}

backend::Wave Waves::add(std::span<const Touch> touches) {
  constexpr size_t kWidest = 4;  // each dispatch of the next wave has to wait for each of these
  backend::Wave chosen = next_;
  for (backend::Wave wave = next_; wave-- > firstOpen_;) {
    if (std::ranges::any_of(touches, [&](const Touch& touch) { return at(wave).clashes(touch); })) break;
    if (at(wave).dispatches < kWidest) chosen = wave;
  }
  Open& open = at(chosen);
  if (chosen == next_) {
    if (++next_ - firstOpen_ > kMostOpen) ++firstOpen_;
    open.dispatches = 0;
    open.used.clear();
    open.written.clear();
  }
  ++open.dispatches;
  for (const Touch& touch : touches) {
    open.used.push_back(touch.used.movedBy(touch.buffer->address()));
    if (!touch.written.empty()) open.written.push_back(touch.written.movedBy(touch.buffer->address()));
  }
  return chosen;
}

}  // namespace smelt::runtime
