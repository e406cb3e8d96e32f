// Accesses take two steps. The first gives every lane a pointer that is safe to use, so the second needs no mask.
#include <atomic>
#include <optional>

#include "abi/reporting.hpp"
#include "devices/cpu/interpreter/operations.hpp"

namespace smelt::cpu {
namespace {

using bytecode::Op;

constexpr unsigned kOffsets = 0;  // scratch slots, as smelt_access has them
constexpr unsigned kData = 1;

uint64_t numberOf(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

class Strays {
 public:
  Strays(Simdgroup& group, const Step& step)
      : group_(group),
        step_(step),
        pointers_(group.result<uint64_t>(step)),
        bases_(group.operand<uint64_t>(step, 0)),
        offsets_(group.operand<uint64_t>(step, 1)),
        lengths_(group.operand<uint64_t>(step, 2)),
        objects_(group.operand<uint32_t>(step, 3)) {}

  void settle(uint32_t lanes) {
    Frame& frame = group_.frame;
    if (step_.op == Op::reachAtomically) {
      const int lane = std::countr_zero(lanes);
      return smelt_report(frame, packSite(step_.number, step_.size), objects_[lane], offsets_[lane], lengths_[lane],
                          lane);
    }
    std::memcpy(frame.scratch[kOffsets], offsets_, bytecode::kWideBytes);
    while (lanes != 0) {
      const int first = std::countr_zero(lanes);
      const uint32_t alike = takeAlike(lanes, first);
      const uint32_t size = step_.size | (step_.op == Op::reachToWrite ? kWriteAccess : 0);
      smelt_access(frame, packSite(step_.number, size), objects_[first],
                   reinterpret_cast<unsigned char*>(bases_[first]), lengths_[first], alike);
    }
  }

 private:
  /// Takes out the lanes that have the same object as `first`, and returns those that really stray.
  uint32_t takeAlike(uint32_t& lanes, unsigned first) {
    uint32_t alike = 0;
    for (unsigned lane = first; lane < kLaneCount; ++lane) {
      if ((lanes >> lane & 1) == 0 || bases_[lane] != bases_[first] || lengths_[lane] != lengths_[first] ||
          objects_[lane] != objects_[first])
        continue;
      lanes &= ~(1U << lane);
      const bool isAllowed = backend::bytesAllowed(*group_.frame.header, step_.number, bases_[lane], offsets_[lane],
                                                   step_.size, lengths_[lane]) == step_.size;
      pointers_[lane] = isAllowed ? bases_[lane] + offsets_[lane]
                                  : numberOf(group_.frame.scratch[kData]) + uint64_t{lane} * step_.size;
      alike |= isAllowed ? 0 : 1U << lane;
    }
    return alike;
  }

  Simdgroup& group_;
  const Step& step_;
  uint64_t* pointers_;
  const uint64_t* bases_;
  const uint64_t* offsets_;
  const uint64_t* lengths_;
  const uint32_t* objects_;
};

[[gnu::noinline]] void settleStrays(Simdgroup& group, const Step& step, uint32_t lanes) {
  Strays(group, step).settle(lanes);
}

template <bool kIsChecked>
SMELT_VECTORS [[gnu::noinline]] const Step* reachSome(Simdgroup& group, const Step& step) {
  auto* __restrict pointers = group.result<uint64_t>(step);
  const auto* bases = group.operand<uint64_t>(step, 0);
  const auto* offsets = group.operand<uint64_t>(step, 1);
  const auto* lengths = group.operand<uint64_t>(step, 2);
  const uint64_t size = step.size;
  const uint64_t active = group.active;
  const bool onlyReads = kIsChecked ? step.op == Op::reachToRead : step.number == 0;
  const uint64_t spare = numberOf(onlyReads ? group.zeros : group.sink);
  uint64_t good = 0;
  for (uint64_t lane = 0; lane < kLaneCount; ++lane) {
    const bool isInside = !kIsChecked || (offsets[lane] < lengths[lane] && lengths[lane] - offsets[lane] >= size);
    const uint64_t bit = isInside ? active & uint64_t{1} << lane : 0;
    const uint64_t pointer = bases[lane] + offsets[lane];
    pointers[lane] = bit != 0 ? pointer : spare;
    good |= bit;
  }
  if (good != active) settleStrays(group, step, active & ~good);
  return &step + 1;
}

template <bool kIsChecked>
SMELT_VECTORS const Step* reach(Simdgroup& group, const Step& step) {
  if (group.active != UINT32_MAX) return reachSome<kIsChecked>(group, step);
  const Vector<uint64_t> offsets = group.vector<uint64_t>(step, 1);
  if constexpr (kIsChecked) {
    const Vector<uint64_t> rooms = group.vector<uint64_t>(step, 2) - offsets - step.size;
    if (static_cast<int64_t>(__builtin_reduce_or(offsets | (offsets + step.size) | rooms)) < 0)
      return reachSome<true>(group, step);
  }
  *group.result<Vector<uint64_t>>(step) = group.vector<uint64_t>(step, 0) + offsets;
  return &step + 1;
}

/// A size of 0 stands for the step's.
template <class Word, size_t kSize>
const Step* load(Simdgroup& group, const Step& step) {
  auto* __restrict result = group.result<Word>(step);
  const auto* pointers = group.operand<const std::byte*>(step, 0);
  const size_t offset = step.number;
  for (unsigned lane = 0; lane < kLaneCount; ++lane) {
    Word value = 0;
    std::memcpy(&value, pointers[lane] + offset, kSize != 0 ? kSize : step.size);
    result[lane] = value;
  }
  return &step + 1;
}

template <class Word, size_t kSize>
const Step* store(Simdgroup& group, const Step& step) {
  const auto* pointers = group.operand<std::byte*>(step, 0);
  const auto* values = group.operand<Word>(step, 1);
  const size_t offset = step.number;
  for (unsigned lane = 0; lane < kLaneCount; ++lane)
    std::memcpy(pointers[lane] + offset, &values[lane], kSize != 0 ? kSize : step.size);
  return &step + 1;
}

template <class Word, size_t kSize>
Step::Action transfer(Op op) {
  return op == Op::load ? load<Word, kSize> : store<Word, kSize>;
}

/// `change` gives the new value from the old one and the lane, or nothing to leave it.
template <class Word, class Change>
const Step* changeAtomically(Simdgroup& group, const Step& step, const Change& change) {
  fill(group, step, Word{0});
  for (uint32_t lanes = group.active; lanes != 0; lanes &= lanes - 1) {
    const int lane = std::countr_zero(lanes);
    Word* place = group.operand<Word*>(step, 0)[lane];
    if (numberOf(place) == numberOf(group.sink)) {
      // An exchange that was out of bounds claims success, so that a loop that retries it ends.
      if (step.op == Op::exchangeAtomically) group.result<Word>(step)[lane] = group.operand<Word>(step, 1)[lane];
      continue;
    }
    Word old = __atomic_load_n(place, __ATOMIC_SEQ_CST);
    for (std::optional<Word> wanted; (wanted = change(old, lane));)
      if (__atomic_compare_exchange_n(place, &old, *wanted, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) break;
    group.result<Word>(step)[lane] = old;
  }
  return &step + 1;
}

template <class Word, class Join>
const Step* update(Simdgroup& group, const Step& step) {
  const auto* values = group.operand<Word>(step, 1);
  return changeAtomically<Word>(group, step, [&](Word old, int lane) { return Join()(old, values[lane]); });
}

template <class Word>
const Step* exchange(Simdgroup& group, const Step& step) {
  return changeAtomically<Word>(group, step, [&](Word old, int lane) {
    const bool swaps = step.op == Op::exchangeAtomically && old == group.operand<Word>(step, 1)[lane];
    return swaps ? std::optional(group.operand<Word>(step, 2)[lane]) : std::nullopt;
  });
}

template <class Word>
SMELT_VECTORS const Step* argument(Simdgroup& group, const Step& step) {
  const std::byte* place = reinterpret_cast<const std::byte*>(group.frame.header) + step.number;
  Word value = 0;
  if (step.size == sizeof value)
    std::memcpy(&value, place, sizeof value);
  else
    std::memcpy(&value, place, step.size);
  return fill(group, step, value);
}

const Step* liveBuffer(Simdgroup& group, const Step& step) {
  for (unsigned lane = 0; lane < kLaneCount; ++lane)
    group.result<uint64_t>(step)[lane] =
        smelt_live_buffer(*group.frame.header, group.operand<uint64_t>(step, 0)[lane], step.number);
  return &step + 1;
}

SMELT_VECTORS const Step* variable(Simdgroup& group, const Step& step) {
  for (uint64_t lane = 0; lane < kLaneCount; ++lane)
    group.result<uint64_t>(step)[lane] = numberOf(group.variables) + lane * group.variableBytes + step.number;
  return &step + 1;
}

SMELT_VECTORS const Step* region(Simdgroup& group, const Step& step) {
  const void* start = group.frame.header;
  if (step.op != Op::argumentBlock) start = step.op == Op::table ? group.tables : group.threadgroupMemory;
  return fill(group, step, numberOf(start) + step.number);
}

const Step* fence(Simdgroup& /*group*/, const Step& step) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return &step + 1;
}

template <class Word>
Step::Action actionFor(const bytecode::Operation& instruction) {
  const auto updating = []<class Join>(Join /*join*/) { return &update<Word, Join>; };
  switch (instruction.op) {
    case Op::load:
    case Op::store:
      if (instruction.size == sizeof(Word)) return transfer<Word, sizeof(Word)>(instruction.op);
      if (instruction.size == 1) return transfer<Word, 1>(instruction.op);
      return instruction.size == 2 ? transfer<Word, 2>(instruction.op) : transfer<Word, 0>(instruction.op);
    case Op::reachToRead:
    case Op::reachToWrite:
    case Op::reachAtomically: return reach<true>;
    case Op::reachUnchecked: return reach<false>;
    case Op::loadAtomically:
    case Op::exchangeAtomically: return exchange<Word>;
    case Op::updateAtomically:
      if (static_cast<Op>(instruction.number) == Op::copy)
        return updating([](Word /*old*/, Word value) { return value; });
      return withJoining<Word>(static_cast<Op>(instruction.number), updating);
    case Op::fence: return fence;
    case Op::argument: return argument<Word>;
    case Op::liveBuffer: return liveBuffer;
    case Op::variable: return variable;
    case Op::argumentBlock:
    case Op::threadgroupMemory:
    case Op::table: return region;
    default: return nullptr;
  }
}

}  // namespace

Step::Action memoryAction(const bytecode::Operation& instruction) {
  return instruction.isWide != 0 ? actionFor<uint64_t>(instruction) : actionFor<uint32_t>(instruction);
}

}  // namespace smelt::cpu
