// The part of Command that words a race, and tells the kinds apart.
#include <algorithm>
#include <bit>

#include "sanitizer/command.hpp"
#include "support/error.hpp"

namespace smelt::check {
namespace {

const char* verbOf(const PastAccess& access) {
  return access.isAtomic ? (access.writes ? "atomically writes" : "atomically reads")
         : access.writes ? "writes"
                         : "reads";
}

std::string actorOf(const CommandRecord& command, const PastAccess& access, bool namesKernel) {
  if (!command.executable) return "a blit";
  return threadName(command, access.time, access.thread) + (namesKernel ? fmt::format(" of '{}'", command.kernel) : "");
}

std::string placeOf(const View& view, const Access& access, uint64_t index) {
  const std::string name = access.variable->empty() ? "" : fmt::format("'{}'", *access.variable);
  if (view.memory == kThreadgroupMemory) return name.empty() ? "threadgroup memory" : name + " in threadgroup memory";
  return fmt::format("{} at buffer offset {}", name.empty() ? "device memory" : name,
                     std::max(index * kWordBytes, access.address - view.address));
}

const char* adviceFor(QueueOrder::Gap gap) {
  switch (gap) {
    case QueueOrder::Gap::barrier:
      return "both are in one concurrent encoder: call memoryBarrier between them, or make the encoder serial";
    case QueueOrder::Gap::fence:
      return "the buffer is untracked: call updateFence in the first encoder and waitForFence in the second";
    default: return "they are on different queues: signal an event after the first and wait for it before the second";
  }
}

}  // namespace

void Command::reportHazard(const View& view, const Access& access, uint64_t index, const PastAccess& past) {
  const auto& [earlier, gap] =
      *std::ranges::find_if(view.unordered, [&](const auto& other) { return past.time <= other.first->end; });
  // The high bits keep another command's probes apart from this one's.
  const uint32_t other = past.probe | static_cast<uint32_t>(earlier->number % 0xFFFF + 1) << 16;
  findings_.add(Kind::race, access.who.probe, other, [&] {
    const std::string second = fmt::format("{} {}", actorOf(*record_, access.who, true), verbOf(access.who));
    const std::string first = fmt::format("{} {}", actorOf(*earlier, past, true), verbOf(past));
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
  const char* flag = view.memory == kDeviceMemory ? "mem_flags::mem_device" : "mem_flags::mem_threadgroup";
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

void Command::reportRace(const View& view, const Access& access, uint64_t index, const PastAccess& past,
                         const Word& word) {
  const Kind kind = classify(view, access, index, past, word);
  findings_.add(kind, access.who.probe, past.probe, [&] {
    const std::string second = fmt::format("{} {}", actorOf(*record_, access.who, false), verbOf(access.who));
    const std::string first = fmt::format("{} {}", actorOf(*record_, past, false), verbOf(past));
    return Finding{
        *access.variable,
        fmt::format("{} {}, which {} with nothing to order them", second, placeOf(view, access, index), first),
        adviceFor(kind, view, access, past),
        {locate(*record_, access.who.probe, second), locate(*record_, past.probe, first)}};
  });
}

}  // namespace smelt::check
