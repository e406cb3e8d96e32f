#include "compiler/bytecode/assembler.hpp"

#include <llvm/ADT/STLExtras.h>

#include <queue>

namespace smelt::bytecode {
namespace {

uint32_t bytesOf(bool isWide) { return isWide ? kWideBytes : kNarrowBytes; }

}  // namespace

Register Assembler::constant(uint64_t value, bool isWide) {
  const auto [known, isNew] = constants_.try_emplace({isWide ? value : static_cast<uint32_t>(value), isWide});
  if (!isNew) return known->second;
  known->second = fresh(isWide);
  lives_.back().offset = kConstant | program.constants.size();
  for (uint32_t lane = 0; lane < 32; ++lane)
    program.constants.append(reinterpret_cast<const char*>(&value), bytesOf(isWide) / 32);
  return known->second;
}

Register Assembler::fresh(bool isWide) {
  lives_.push_back({.home = lines_.size()});
  return {static_cast<uint32_t>(lives_.size() - 1), isWide};
}

void Assembler::settle(Register merged) { lives_[merged.id].home = lines_.size(); }

uint32_t Assembler::reserve(bool isWide) {
  program.registerBytes += bytesOf(isWide);
  return program.registerBytes - bytesOf(isWide);
}

Register Assembler::pinned(bool isWide) {
  const Register made = fresh(isWide);
  lives_.back().offset = reserve(isWide);
  return made;
}

Register Assembler::compute(Op op, bool isWide, llvm::ArrayRef<Register> operands, Details details) {
  const Register result = fresh(isWide);
  write(op, result, operands, details);
  return result;
}

void Assembler::write(Op op, Register result, llvm::ArrayRef<Register> operands, Details details) {
  llvm::copy(operands, lines_.emplace_back(Line{op, details, result, {}, loop_}).operands.begin());
}

void Assembler::perform(Op op, llvm::ArrayRef<Register> operands, Details details) { write(op, {}, operands, details); }

uint32_t Assembler::newLabel() {
  labels_.emplace_back();
  return labels_.size() - 1;
}

void Assembler::place(uint32_t label) { labels_[label] = lines_.size(); }

void Assembler::openLoop() {
  loops_.push_back({loop_, lines_.size()});
  loop_ = loops_.size() - 1;
}

void Assembler::closeLoop() {
  loops_[loop_].last = lines_.size() - 1;
  loop_ = loops_[loop_].outer;
}

void Assembler::closeFunction() { functionEnds_.push_back(lines_.size()); }

void Assembler::dropUnused() {
  std::vector<bool> isRead(lives_.size());
  for (Line& line : llvm::reverse(lines_)) {
    line.isNeeded = hasEffect(line.op) || isRead[line.result.id] || lives_[line.result.id].offset;
    for (const Register operand : line.operands)
      if (line.isNeeded && operand.id != Register::kNone) isRead[operand.id] = true;
  }
}

// A register that a loop touches, and whose home is outside, has to last through all of its rounds.
void Assembler::touch(Register used, size_t line) {
  if (used.id == Register::kNone || lives_[used.id].offset) return;
  Life& life = lives_[used.id];
  size_t first = line;
  size_t last = line;
  for (uint32_t loop = lines_[line].loop; loop != kNoLoop; loop = loops_[loop].outer) {
    if (loops_[loop].first <= life.home && life.home <= loops_[loop].last) break;
    first = loops_[loop].first;
    last = loops_[loop].last;
  }
  life.first = std::min(life.first, first);
  life.last = std::max(life.last, last);
}

// A result never shares memory with an operand, so the interpreter need not care for the order of lanes.
void Assembler::allocate(size_t first, size_t end) {
  std::vector<Register> registers;
  for (size_t index = first; index < end; ++index) {
    const Line& line = lines_[index];
    if (!line.isNeeded) continue;
    if (line.result.id != Register::kNone && !lives_[line.result.id].offset && lives_[line.result.id].first == SIZE_MAX)
      registers.push_back(line.result);
    touch(line.result, index);
    for (const Register operand : line.operands) touch(operand, index);
  }
  std::ranges::sort(registers, {}, [&](Register each) { return std::pair(lives_[each.id].first, each.id); });

  using Held = std::tuple<size_t, uint32_t, bool>;  // until when, where, and whether it is wide
  std::priority_queue<Held, std::vector<Held>, std::greater<>> held;
  std::array<std::vector<uint32_t>, 2> unused;  // by width
  for (const Register each : registers) {
    Life& life = lives_[each.id];
    for (; !held.empty() && std::get<size_t>(held.top()) < life.first; held.pop())
      unused[std::get<bool>(held.top()) ? 1 : 0].push_back(std::get<uint32_t>(held.top()));
    std::vector<uint32_t>& offsets = unused[each.isWide ? 1 : 0];
    if (offsets.empty()) offsets.push_back(reserve(each.isWide));
    life.offset = offsets.back();
    held.emplace(life.last, offsets.back(), each.isWide);
    offsets.pop_back();
  }
}

Operation Assembler::encode(const Line& line, llvm::ArrayRef<uint32_t> indices) const {
  const auto offsetOf = [&](Register each) {
    return each.id == Register::kNone ? 0 : lives_[each.id].offset.value_or(0);
  };
  Operation instruction{.op = line.op,
                        .isWide = line.result.isWide,
                        .size = line.details.size,
                        .number = line.details.number,
                        .target = indices[labels_[line.details.target]],
                        .result = offsetOf(line.result)};
  const bool goesByResult = llvm::is_contained(
      {Op::resize, Op::fromFloatUnsigned, Op::fromFloatSigned, Op::load, Op::loadAtomically}, line.op);
  for (const auto [index, operand] : llvm::enumerate(line.operands)) {
    instruction.operands[index] = offsetOf(operand);
    if (operand.id != Register::kNone && !goesByResult) instruction.isWide = operand.isWide;
  }
  return instruction;
}

void Assembler::finish(backend::Binary& binary) {
  dropUnused();
  size_t first = 0;
  for (const size_t end : functionEnds_) allocate(std::exchange(first, end), end);

  std::vector<uint32_t> indices = {0};
  for (const Line& line : lines_) indices.push_back(indices.back() + (line.isNeeded ? 1 : 0));
  for (const Line& line : lines_) {
    if (!line.isNeeded) continue;
    const Operation instruction = encode(line, indices);
    binary.code.append(reinterpret_cast<const char*>(&instruction), sizeof instruction);
  }
  binary.cpu.program = std::move(program);
}

}  // namespace smelt::bytecode
