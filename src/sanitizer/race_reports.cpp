// The part of Command that words a race, and tells the kinds apart.
#include <algorithm>
#include <bit>

#include "abi/texture_shape.hpp"
#include "sanitizer/command.hpp"
#include "support/error.hpp"

namespace smelt::check {
namespace {

std::string placeOf(const View& view, const Access& access, uint64_t index) {
  const std::string name = access.variable->empty() ? "" : fmt::format("'{}'", *access.variable);
  if (view.memory == kThreadgroupMemory) return name.empty() ? "threadgroup memory" : name + " in threadgroup memory";
  const auto offset = std::max<int64_t>(index * kWordBytes, access.address - view.address);
  if (view.keptAlias)
    return fmt::format("{}, where offset {} of another buffer lies too", name.empty() ? "device memory" : name, offset);
  if (view.buffer && view.buffer->traits().texture) {
    return fmt::format("{} of {}", backend::describeTexel(*view.buffer->traits().texture, offset),
                       name.empty() ? "a texture" : name);
  }
  return fmt::format("{} at buffer offset {}", name.empty() ? "device memory" : name, offset);
}

const char* adviceFor(QueueOrder::Gap gap) {
  switch (gap) {
    case QueueOrder::Gap::barrier:
      return "both are in one concurrent encoder: call memoryBarrier between them, with a scope that covers it, or "
             "make the encoder serial";
    case QueueOrder::Gap::encoderStages:
      return "Metal 4 tracks no hazards: call barrierAfterEncoderStages between them";
    case QueueOrder::Gap::queueStages:
      return "Metal 4 tracks no hazards: call barrierAfterQueueStages in the second encoder, or barrierAfterStages in "
             "the first";
    case QueueOrder::Gap::fence:
      return "the buffer is untracked: call updateFence in the first encoder and waitForFence in the second";
    case QueueOrder::Gap::declaration:
      return "a residency set tracks no hazards: call useResource in each encoder that reaches the buffer by address, "
             "or order them with a fence";
    default: return "they are on different queues: signal an event after the first and wait for it before the second";
  }
}

}  // namespace

void Command::reportHazard(const View& view, const Access& access, uint64_t index, const PastAccess& past) {
  const auto& [earlier, gap] =
      *std::ranges::find_if(view.unordered, [&](const auto& other) { return other.first->spans(past.time); });
  // The high bits keep another command's probes apart from this one's.
  const uint32_t other = past.probe | static_cast<uint32_t>(earlier->number % 0xFFFF + 1) << 16;
  findings_.add(Kind::race, access.who.probe, other, [&] {
    const std::string second = actionOf(*record_, access.who, true), first = actionOf(*earlier, past, true);
    Access named = access;
    if (access.variable->empty() && earlier->executable)
      named.variable = &earlier->executable->binary().instrumentation.probes[past.probe].variable;
    return Finding{*named.variable,
                   fmt::format("{} {}, which {} in an earlier command that may still be running", second,
                               placeOf(view, named, index), first),
                   check::adviceFor(gap),
                   {locate(*record_, access.who.probe, second), locate(*earlier, past.probe, first)}};
  });
}

Kind Command::classify(const View& view, const Access& access, uint64_t index, const PastAccess& past,
                       const Word& word) const {
  const auto isNeighbour = [&](const PastAccess& other) {
    return other.time >= order_.groupStart() && other.thread / kLanes == access.who.thread / kLanes;
  };
  const auto isRival = [&](const PastAccess& other) {
    return other.writes && !other.isAtomic && (other.bytes & past.bytes) != 0 && other.time >= record_->start &&
           !order_.isOrdered(other, access.who.thread, view.memory);
  };
  if (access.written && std::ranges::any_of(word, isRival)) {
    const uint64_t first = std::max(view.address + index * kWordBytes, access.address);
    const uint64_t end = std::min(view.address + (index + 1) * kWordBytes, access.address + access.size);
    if (std::memcmp(reinterpret_cast<const void*>(first), access.written + (first - access.address), end - first) == 0)
      return Kind::sameValue;
  }
  // A thread reads back what it has written itself. Had another written something else, that was reported.
  if (!access.who.writes && isRival(past) && std::ranges::any_of(word, [&](const PastAccess& other) {
        return &other != &past && other.writes && (other.bytes & past.bytes) != 0 && isNeighbour(other);
      }))
    return Kind::sameValue;
  return isNeighbour(past) && !(access.clashes && past.writes) ? Kind::lockstep : Kind::race;
}

std::string Command::adviceFor(Kind kind, const View& view, const Access& access, const PastAccess& past) const {
  const char* flag = view.memory == kThreadgroupMemory ? "mem_flags::mem_threadgroup"
                     : view.memory == kTextureMemory   ? "mem_flags::mem_texture"
                                                       : "mem_flags::mem_device";
  if (kind == Kind::sameValue) return "this is harmless while the values agree; let one thread write";
  if (kind == Kind::lockstep)
    return fmt::format("this works only while the SIMD-group runs in step; put simdgroup_barrier({}) between them",
                       flag);
  if (past.time < order_.groupStart())
    return "they are in different threadgroups, which no barrier orders: give each its own memory, use atomics (with "
           "atomic_thread_fence on both sides to hand over other data), or split the dispatch";
  if (order_.hasAnyBarrierSince(past.time))
    return fmt::format("the barrier between them needs {} among its flags", flag);
  if (past.writes && access.who.writes && past.probe == access.who.probe)
    return "give each thread its own element, let one thread write, or use an atomic";
  return fmt::format(
      "{}put threadgroup_barrier({}) between them",
      order_.hasSimdBarrierSince(past.time) ? "a SIMD-group barrier does not order other SIMD-groups: " : "", flag);
}

void Command::reportAtomics(const View& view, const Access& access, const PastAccess& past) {
  const bool isNeighbour = past.time >= order_.groupStart() && past.thread / kLanes == access.who.thread / kLanes;
  const Kind kind = isNeighbour ? Kind::lockstep : Kind::race;
  findings_.add(kind, access.who.probe, past.probe, [&] {
    Finding finding = describeRace(kind, view, access, (access.address - view.address) / kWordBytes, past);
    finding.message += ", and the result depends on which comes first";
    if (past.time < order_.groupStart())
      finding.hint =
          "they are in different threadgroups, which no barrier orders: set the value in an earlier "
          "dispatch, or from the host";
    return finding;
  });
}

void Command::checkOwnTexel(const View& view, const Access& access, uint64_t index, const PastAccess& write) {
  if (write.thread != access.who.thread || !order_.lacksTextureFence(write)) return;
  findings_.add(Kind::race, access.who.probe, write.probe, [&] {
    Finding finding = describeRace(Kind::race, view, access, index, write);
    finding.hint = "a thread sees its own write to a texture only after the texture's fence()";
    return finding;
  });
}

void Command::reportRace(const View& view, const Access& access, uint64_t index, const PastAccess& past,
                         const Word& word) {
  const Kind kind = classify(view, access, index, past, word);
  findings_.add(kind, access.who.probe, past.probe, [&] { return describeRace(kind, view, access, index, past); });
}

Finding Command::describeRace(Kind kind, const View& view, const Access& access, uint64_t index,
                              const PastAccess& past) const {
  const std::string second = actionOf(*record_, access.who, false), first = actionOf(*record_, past, false);
  return {*access.variable,
          fmt::format("{} {}, which {} with nothing to order them", second, placeOf(view, access, index), first),
          adviceFor(kind, view, access, past),
          {locate(*record_, access.who.probe, second), locate(*record_, past.probe, first)}};
}

}  // namespace smelt::check
