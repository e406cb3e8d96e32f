#include "sanitizer/barriers.hpp"

#include <bit>
#include <utility>

#include "support/error.hpp"

namespace smelt::check {

void Barriers::start(uint32_t simdgroup, uint32_t lanes) {
  simdgroups_[simdgroup].existing = lanes;
  count_ = simdgroup + 1;
}

void Barriers::arrive(uint32_t simdgroup, uint32_t lanes, uint32_t probe, uint32_t flags, uint32_t round) {
  Simdgroup& own = simdgroups_[simdgroup];
  const uint32_t thread = simdgroup * kLanes + std::countr_zero(lanes);
  if (const uint32_t late = lanes & own.absent; late != 0) {
    const Arrival missed = own.missed[std::countr_zero(late)];
    report(Kind::barrier, missed, simdgroup * kLanes + std::countr_zero(late), missed.probe == probe ? 0 : probe);
  }
  if (!first_) {
    first_ = {probe, thread};
    flags_ = flags;
    round_ = round;
  } else if (probe != first_->probe || round != round_) {
    report(Kind::barrier, *first_, thread, probe == first_->probe ? 0 : probe);
  }
  own.arrived = lanes;
  own.absent &= ~lanes;
  own.returned &= ~lanes;
}

void Barriers::release(uint32_t simdgroup) {
  if (simdgroups_[simdgroup].arrived == 0) return;  // another was the first
  for (Simdgroup& each : std::span(simdgroups_).first(count_)) {
    for (uint32_t lanes = each.existing & ~each.arrived & ~each.absent; lanes != 0; lanes &= lanes - 1)
      each.missed[std::countr_zero(lanes)] = *first_;
    each.absent |= each.existing & ~std::exchange(each.arrived, 0);
  }
  command_.order().barrier(flags_);
  first_.reset();
}

void Barriers::endGroup() {
  for (uint32_t simdgroup = 0; simdgroup < count_; ++simdgroup) {
    Simdgroup& each = simdgroups_[simdgroup];
    for (; each.absent != 0; each.absent &= each.absent - 1) {
      const int lane = std::countr_zero(each.absent);
      report(each.returned >> lane & 1 ? Kind::earlyReturn : Kind::barrier, each.missed[lane],
             simdgroup * kLanes + lane, 0);
    }
    each.existing = each.arrived = each.returned = 0;
  }
  count_ = 0;
}

void Barriers::report(Kind kind, Arrival missed, uint32_t thread, uint32_t otherProbe) {
  command_.findings().add(kind, missed.probe, otherProbe, [&] {
    const CommandRecord& record = command_.record();
    const std::string present = threadName(record, command_.order().now(), missed.thread);
    const std::string absent = threadName(record, command_.order().now(), thread);
    const bool returns = kind == Kind::earlyReturn;
    Finding finding{
        .message = fmt::format("{} waits at a barrier that {} {}", present, absent,
                               returns ? "returns before" : "does not reach"),
        .hint = returns
                    ? "GPUs usually allow this, but Metal does not: keep the thread, and guard its accesses instead"
                    : "every thread of a threadgroup must reach the same barrier: move it out of the branch, or give "
                      "the loop the same count in all threads",
        .locations = {locate(record, missed.probe, present + " waits")}};
    if (otherProbe != 0) finding.locations.push_back(locate(record, otherProbe, absent + " waits here instead"));
    return finding;
  });
}

}  // namespace smelt::check
