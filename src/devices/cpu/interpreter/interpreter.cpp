#include "devices/cpu/interpreter/interpreter.hpp"

#include <algorithm>
#include <span>

#include "abi/reporting.hpp"
#include "devices/host.hpp"

namespace smelt::cpu {
namespace {

using State = Simdgroup::State;

constexpr uint64_t kThreadgroupRoom = uint64_t{2} * backend::kMaxThreadgroupMemory;

Step::Action actionOf(const bytecode::Operation& instruction) {
  for (const auto find : {arithmeticAction, memoryAction, controlAction, acrossLanesAction})
    if (const Step::Action action = find(instruction)) return action;
  fail(ErrorKind::internal, "the interpreter lacks operation {}", static_cast<int>(instruction.op));
}

/// This thread's memory, which is kept for its next launch.
std::byte* reserve(uint64_t bytes) {
  thread_local std::shared_ptr<void> memory;
  thread_local uint64_t size = 0;
  if (bytes > size) {
    memory = backend::mapPages(bytes);
    size = bytes;
  }
  return static_cast<std::byte*>(memory.get());
}

void start(Simdgroup& group, const backend::Size3& position, uint32_t index) {
  std::ranges::copy(position, group.frame.group);
  group.frame.firstThread = index * kLaneCount;
  group.frame.hasStrayed = false;
  group.active = UINT32_MAX;
  group.next = group.code;
  group.state = State::running;
}

void resume(Simdgroup& group) {
  for (const Step* step = group.next; step;) step = step->action(group, *step);
}

/// Gives each its turn until all have finished. A barrier opens once none is running.
void runTogether(std::span<Simdgroup> groups) {
  const auto any = [&](State state) { return std::ranges::count(groups, state, &Simdgroup::state) != 0; };
  do {
    for (Simdgroup& group : groups)
      if (group.state == State::atBarrier) group.state = State::running;
    while (any(State::running))
      for (Simdgroup& group : groups)
        if (group.state == State::running) resume(group);
  } while (any(State::atBarrier));
}

}  // namespace

Interpreter::Interpreter(const backend::Binary& binary) : code_(binary.cpu) {
  for (size_t offset = 0; offset < binary.code.size(); offset += sizeof(bytecode::Operation)) {
    bytecode::Operation instruction;
    std::memcpy(&instruction, &binary.code[offset], sizeof instruction);
    steps_.push_back({instruction, actionOf(instruction)});
  }
  const bytecode::Program& program = code_.program;
  data_ = backend::mapPages(program.constants.size() + program.tables.size() + 1);
  std::ranges::copy(program.tables, std::ranges::copy(program.constants, static_cast<char*>(data_.get())).out);
}

void Interpreter::run(const backend::ArgumentHeader& header, backend::Size3 first, uint32_t count) const {
  const bytecode::Program& program = code_.program;
  const uint32_t simdgroups = (header.group[0] * header.group[1] * header.group[2] + kLaneCount - 1) / kLaneCount;
  const uint32_t atOnce = code_.hasBarriers ? simdgroups : 1;
  const uint64_t waitingBytes = backend::roundUp(program.blocks * sizeof(uint32_t), alignof(Simdgroup));
  const uint64_t ownBytes = waitingBytes + program.registerBytes + kLaneCount * program.variableBytes;
  std::byte* memory = reserve(kThreadgroupRoom + atOnce * (sizeof(Simdgroup) + ownBytes));

  const std::span groups(reinterpret_cast<Simdgroup*>(memory + kThreadgroupRoom), atOnce);
  auto* own = reinterpret_cast<std::byte*>(groups.data() + atOnce);
  for (Simdgroup& group : groups) {
    group.waiting = static_cast<uint32_t*>(std::memset(own, 0, waitingBytes));
    group.registers[0] = own + waitingBytes;
    group.registers[1] = static_cast<std::byte*>(data_.get());
    group.code = steps_.data();
    group.tables = group.registers[1] + program.constants.size();
    group.threadgroupMemory = memory;
    group.variables = group.registers[0] + program.registerBytes;
    group.variableBytes = program.variableBytes;
    group.frame.header = &header;
    std::ranges::fill(group.zeros, std::byte{0});
    own += ownBytes;
  }

  const auto isStopped = [&] { return __atomic_load_n(&backend::statusOf(header).stop, __ATOMIC_RELAXED) != 0; };
  for (const uint32_t end = first[0] + count; first[0] < end; ++first[0])
    for (uint32_t index = 0; index < simdgroups && !isStopped();) {
      for (Simdgroup& group : groups) start(group, first, index++);
      runTogether(groups);
    }
}

}  // namespace smelt::cpu
