// The operations that treat each lane alone. No operand may trap, since inactive lanes hold anything.
#include <limits>
#include <utility>

#include "devices/cpu/interpreter/operations.hpp"

namespace smelt::cpu {
namespace {

using bytecode::Op;

template <class Function, class Result, class... Operands>
void forEachLane(Result* __restrict result, const Operands* __restrict... operands) {
  for (unsigned lane = 0; lane < kLaneCount; ++lane) result[lane] = Function()(operands[lane]...);
}

template <class Function, class Result, class... Operands>
SMELT_VECTORS const Step* lanewise(Simdgroup& group, const Step& step) {
  [&]<size_t... Index>(std::index_sequence<Index...>) {
    forEachLane<Function>(group.result<Result>(step), group.operand<Operands>(step, Index)...);
  }(std::index_sequence_for<Operands...>());
  return &step + 1;
}

template <class Function, class Result, class... Operands>
Step::Action actionOf(Result (Function::* /*call*/)(Operands...) const) {
  return lanewise<Function, std::conditional_t<std::is_same_v<Result, bool>, uint32_t, Result>, Operands...>;
}

/// The action that applies a function object to each lane.
constexpr auto kEach = []<class Function>(Function /*function*/) { return actionOf(&Function::operator()); };

/// Vector units divide only reals, which is exact for narrow integers.
template <class Integer>
Integer quotient(Integer dividend, Integer divisor) {
  using Word = std::make_unsigned_t<Integer>;
  const bool negates = std::is_signed_v<Integer> && divisor == static_cast<Integer>(-1);
  const Integer safe = divisor == 0 || negates ? 1 : divisor;
  const Integer result =
      sizeof(Integer) == 4 ? static_cast<Integer>(static_cast<double>(dividend) / safe) : dividend / safe;
  return negates ? static_cast<Integer>(-static_cast<Word>(dividend)) : result;
}

template <class Integer>
Integer truncated(float value) {
  constexpr auto kBeyond = static_cast<float>(std::numeric_limits<Integer>::max());
  const bool fits = value < kBeyond && (std::is_signed_v<Integer> ? value >= -kBeyond : value > -1);
  return static_cast<Integer>(fits ? value : 0);
}

template <class Word>
Step::Action integerAction(Op op) {
  using Signed = std::make_signed_t<Word>;
  using Other = std::conditional_t<sizeof(Word) == 4, uint64_t, uint32_t>;
  constexpr unsigned kBits = 8 * sizeof(Word);
  switch (op) {
    case Op::copy: return kEach([](Word value) { return value; });
    case Op::divideUnsigned: return kEach([](Word left, Word right) { return quotient(left, right); });
    case Op::divideSigned: return kEach([](Signed left, Signed right) { return quotient(left, right); });
    case Op::remainderUnsigned:
      return kEach([](Word left, Word right) { return left - quotient(left, right) * right; });
    case Op::remainderSigned:
      return kEach([](Word left, Word right) { return left - quotient<Signed>(left, right) * right; });
    case Op::shiftLeft: return kEach([](Word value, Word amount) { return value << amount % kBits; });
    case Op::shiftRightUnsigned: return kEach([](Word value, Word amount) { return value >> amount % kBits; });
    case Op::shiftRightSigned: return kEach([](Signed value, Word amount) { return value >> amount % kBits; });
    case Op::countOnes: return kEach([](Word value) -> Word { return std::popcount(value); });
    case Op::countLeadingZeros: return kEach([](Word value) -> Word { return std::countl_zero(value); });
    case Op::countTrailingZeros: return kEach([](Word value) -> Word { return std::countr_zero(value); });
    case Op::reverseBits: return kEach([](Word value) -> Word { return __builtin_elementwise_bitreverse(value); });
    case Op::swapBytes: return kEach([](Word value) -> Word { return __builtin_bswap64(value) >> (64 - kBits); });
    case Op::equal: return kEach([](Word left, Word right) { return left == right; });
    case Op::unequal: return kEach([](Word left, Word right) { return left != right; });
    case Op::lessUnsigned: return kEach([](Word left, Word right) { return left < right; });
    case Op::lessSigned: return kEach([](Signed left, Signed right) { return left < right; });
    case Op::atMostUnsigned: return kEach([](Word left, Word right) { return left <= right; });
    case Op::atMostSigned: return kEach([](Signed left, Signed right) { return left <= right; });
    case Op::select:
      return kEach([](uint32_t condition, Word one, Word other) { return condition != 0 ? one : other; });
    case Op::resize: return kEach([](Other value) { return static_cast<Word>(value); });
    case Op::widenSigned: return kEach([](int32_t value) -> int64_t { return value; });
    case Op::fromFloatUnsigned: return kEach([](float value) { return truncated<Word>(value); });
    case Op::fromFloatSigned: return kEach([](float value) { return truncated<Signed>(value); });
    case Op::toFloatUnsigned: return kEach([](Word value) { return static_cast<float>(value); });
    case Op::toFloatSigned: return kEach([](Signed value) { return static_cast<float>(value); });
    default: return withJoining<Word>(op, kEach);
  }
}

SMELT_VECTORS const Step* compareFloats(Simdgroup& group, const Step& step) {
  auto* __restrict result = group.result<uint32_t>(step);
  const auto* left = group.operand<float>(step, 0);
  const auto* right = group.operand<float>(step, 1);
  const uint32_t wanted = step.number;
  for (unsigned lane = 0; lane < kLaneCount; ++lane) {
    const uint32_t outcome = left[lane] == right[lane]  ? bytecode::kEqual
                             : left[lane] > right[lane] ? bytecode::kGreater
                             : left[lane] < right[lane] ? bytecode::kLess
                                                        : bytecode::kUnordered;
    result[lane] = (outcome & wanted) != 0 ? 1 : 0;
  }
  return &step + 1;
}

Step::Action floatAction(Op op) {
  switch (op) {
    case Op::fusedMultiplyAdd:
      return kEach([](float left, float right, float sum) { return __builtin_elementwise_fma(left, right, sum); });
    case Op::squareRoot: return kEach([](float value) { return __builtin_elementwise_sqrt(value); });
    case Op::floor: return kEach([](float value) { return __builtin_elementwise_floor(value); });
    case Op::ceiling: return kEach([](float value) { return __builtin_elementwise_ceil(value); });
    case Op::truncate: return kEach([](float value) { return __builtin_elementwise_trunc(value); });
    case Op::roundToEven: return kEach([](float value) { return __builtin_elementwise_roundeven(value); });
    case Op::roundAway: return kEach([](float value) { return __builtin_elementwise_round(value); });
    case Op::compareFloat: return compareFloats;
    case Op::fromHalf:
      return kEach([](uint32_t bits) -> float { return std::bit_cast<_Float16>(static_cast<uint16_t>(bits)); });
    case Op::toHalf:
      return kEach([](float value) -> uint32_t { return std::bit_cast<uint16_t>(static_cast<_Float16>(value)); });
    default: return nullptr;
  }
}

}  // namespace

Step::Action arithmeticAction(const bytecode::Operation& instruction) {
  if (const Step::Action action = floatAction(instruction.op)) return action;
  return instruction.isWide != 0 ? integerAction<uint64_t>(instruction.op) : integerAction<uint32_t>(instruction.op);
}

}  // namespace smelt::cpu
