// Which lanes run which step, and what a SIMD-group tells the host.
#include <utility>

#include "abi/reporting.hpp"
#include "devices/cpu/interpreter/simdgroup.hpp"

namespace smelt::cpu {
namespace {

using bytecode::Op;

const Step* enter(Simdgroup& group, const Step& step) {
  group.active = std::exchange(group.waiting[step.number], 0);
  return group.active != 0 ? &step + 1 : group.code + step.target;
}

// The first to arrive write all lanes. Those that never come then follow along, as they do in machine code.
const Step* send(Simdgroup& group, const Step& step, uint32_t lanes) {
  uint32_t& waiting = group.waiting[step.number];
  group.moving = waiting == 0 && lanes != 0 ? UINT32_MAX : lanes;
  waiting |= lanes;
  return &step + 1;
}

const Step* jump(Simdgroup& group, const Step& step) { return send(group, step, group.active); }

SMELT_VECTORS const Step* branch(Simdgroup& group, const Step& step) {
  const uint32_t set = lanesOf(group.operand<uint32_t>(step, 0));
  return send(group, step, group.active & (step.size != 0 ? set : ~set));
}

template <class Word>
SMELT_VECTORS const Step* merge(Simdgroup& group, const Step& step) {
  auto* __restrict result = group.result<Word>(step);
  const auto* values = group.operand<Word>(step, 0);
  const Word moving = group.moving;
  if (moving == UINT32_MAX) {
    std::memcpy(result, values, kLaneCount * sizeof(Word));
  } else if (moving != 0) {
    for (Word lane = 0; lane < kLaneCount; ++lane)
      result[lane] ^= (result[lane] ^ values[lane]) & -(moving >> lane & 1);
  }
  return &step + 1;
}

const Step* suspend(Simdgroup& group, const Step& step) {
  using enum Simdgroup::State;
  group.next = &step + 1;
  group.state = step.op == Op::yield ? running : step.op == Op::barrier ? atBarrier : finished;
  return nullptr;
}

const Step* repeat(Simdgroup& group, const Step& step) {
  const bool isStopped = __atomic_load_n(&backend::statusOf(*group.frame.header).stop, __ATOMIC_RELAXED) != 0;
  return isStopped ? suspend(group, step) : group.code + step.target;
}

struct WayBack {
  const Step* step;
  uint32_t active;
};

const Step* call(Simdgroup& group, const Step& step) {
  *group.result<WayBack>(step) = {&step + 1, group.active};
  return group.code + step.target;
}

const Step* leave(Simdgroup& group, const Step& step) {
  const WayBack& back = *group.operand<WayBack>(step, 0);
  group.active = back.active;
  return back.step;
}

SMELT_VECTORS const Step* scratch(Simdgroup& group, const Step& step) {
  auto* result = group.result<unsigned char*>(step);
  for (size_t lane = 0; lane < kLaneCount; ++lane) result[lane] = group.frame.scratch[step.number] + lane * step.size;
  return &step + 1;
}

const Step* hook(Simdgroup& group, const Step& step) {
  auto* checker = reinterpret_cast<Checker*>(group.frame.header->checker);
  if (const uint32_t lanes = group.active & lanesOf(group.operand<uint32_t>(step, 0)); lanes != 0)
    checker->hook(checker, &group.frame, step.number, lanes, /*uniforms=*/0);
  return &step + 1;
}

SMELT_VECTORS const Step* groupPosition(Simdgroup& group, const Step& step) {
  return fill(group, step, group.frame.group[step.number]);
}

SMELT_VECTORS const Step* threadIndex(Simdgroup& group, const Step& step) {
  const uint32_t first = group.frame.firstThread;
  auto* result = group.result<uint32_t>(step);
  for (unsigned lane = 0; lane < kLaneCount; ++lane) result[lane] = first + lane;
  return &step + 1;
}

SMELT_VECTORS const Step* hasStrayed(Simdgroup& group, const Step& step) {
  return fill<uint32_t>(group, step, group.frame.hasStrayed ? 1 : 0);
}

SMELT_VECTORS const Step* report(Simdgroup& group, const Step& step) {
  const uint32_t failing = group.active & lanesOf(group.operand<uint32_t>(step, 0));
  if (failing == 0) return &step + 1;
  const int lane = std::countr_zero(failing);
  smelt_report(group.frame, packSite(step.number, step.size), group.operand<uint32_t>(step, 1)[lane],
               group.operand<uint64_t>(step, 2)[lane], group.operand<uint64_t>(step, 3)[lane], lane);
  return &step + 1;
}

const Step* log(Simdgroup& group, const Step& step) {
  std::memcpy(group.frame.scratch[0], group.operand<uint64_t>(step, 0), bytecode::kWideBytes);
  smelt_log(group.frame, step.number, group.active);
  return &step + 1;
}

}  // namespace

Step::Action controlAction(const bytecode::Operation& instruction) {
  switch (instruction.op) {
    case Op::enter: return enter;
    case Op::jump: return jump;
    case Op::branch: return branch;
    case Op::merge: return instruction.isWide != 0 ? merge<uint64_t> : merge<uint32_t>;
    case Op::repeat: return repeat;
    case Op::call: return call;
    case Op::leave: return leave;
    case Op::scratch: return scratch;
    case Op::hook: return hook;
    case Op::barrier:
    case Op::yield:
    case Op::finish: return suspend;
    case Op::groupPosition: return groupPosition;
    case Op::threadIndex: return threadIndex;
    case Op::hasStrayed: return hasStrayed;
    case Op::report: return report;
    case Op::log: return log;
    default: return nullptr;
  }
}

}  // namespace smelt::cpu
