// LLVM's intrinsics. The rare ones are spelt out in other operations.
#include <llvm/IR/IntrinsicInst.h>

#include "compiler/bytecode/values.hpp"

namespace smelt::bytecode {

using namespace llvm;

namespace {

constexpr uint32_t kFloatSign = 1U << 31;

std::optional<Op> directOperation(Intrinsic::ID id) {
  switch (id) {
    case Intrinsic::umin: return Op::minUnsigned;
    case Intrinsic::umax: return Op::maxUnsigned;
    case Intrinsic::ctpop: return Op::countOnes;
    case Intrinsic::fma: return Op::fusedMultiplyAdd;
    case Intrinsic::sqrt: return Op::squareRoot;
    case Intrinsic::minnum: return Op::minFloat;
    case Intrinsic::maxnum: return Op::maxFloat;
    case Intrinsic::floor: return Op::floor;
    case Intrinsic::ceil: return Op::ceiling;
    case Intrinsic::trunc: return Op::truncate;
    case Intrinsic::rint:
    case Intrinsic::nearbyint:
    case Intrinsic::roundeven: return Op::roundToEven;
    case Intrinsic::round: return Op::roundAway;
    default: return std::nullopt;
  }
}

class Call {
 public:
  Call(Values& values, CallInst& call) : values_(values), call_(call), first_(values.single(call.getArgOperand(0))) {}

  Parts translate() {
    if (auto* checked = dyn_cast<WithOverflowInst>(&call_)) return withOverflow(*checked);
    if (auto* saturating = dyn_cast<SaturatingInst>(&call_)) return {saturated(*saturating)};
    const auto op = directOperation(call_.getIntrinsicID());
    if (!op) return {speltOut()};
    const auto operands = map_to_vector(call_.args(), [&](Value* each) { return values_.holder(each); });
    return {{values_.code.compute(*op, first_.holder.isWide, operands), first_.bits}};
  }

 private:
  Part argument(unsigned index) { return values_.single(call_.getArgOperand(index)); }
  Part unary(Op op, Part value) { return {values_.code.compute(op, value.holder.isWide, value.holder), value.bits}; }
  Part test(Op op, Part left, Part right) { return {values_.code.compute(op, false, {left.holder, right.holder}), 1}; }
  Part constant(uint64_t value) { return values_.constant(value, first_.bits); }
  Part choose(Part condition, Part one, Part other) {
    return {values_.code.compute(Op::select, one.holder.isWide, {condition.holder, one.holder, other.holder}),
            one.bits};
  }
  Part topBit(Part value) { return values_.resized(values_.apply(Op::shiftRightUnsigned, value, value.bits - 1), 1); }
  /// The bits of its register that the first argument leaves unused.
  unsigned spareBits() const { return (first_.holder.isWide ? 64 : 32) - first_.bits; }

  Parts withOverflow(const BinaryOpIntrinsic& operation) {
    const Part second = argument(1);
    const bool adds = operation.getBinaryOp() == Instruction::Add;
    if (operation.getBinaryOp() == Instruction::Mul) return productWithOverflow(operation.isSigned());
    const Part result = values_.trimmed(values_.apply(adds ? Op::add : Op::subtract, first_, second));
    if (!operation.isSigned())
      return {result, adds ? test(Op::lessUnsigned, result, first_) : test(Op::lessUnsigned, first_, second)};
    const Part changed = values_.apply(Op::bitXor, result, first_);
    return {result,
            topBit(values_.apply(Op::bitAnd, changed, values_.apply(Op::bitXor, adds ? result : first_, second)))};
  }

  Parts productWithOverflow(bool isSigned) {
    if (isSigned) throw Untranslatable();
    const Part product = values_.trimmed(values_.apply(Op::multiply, first_, argument(1)));
    const Part back = values_.apply(Op::divideUnsigned, product, first_);
    return {product,
            values_.apply(Op::bitAnd, test(Op::unequal, first_, constant(0)), test(Op::unequal, back, argument(1)))};
  }

  Part saturated(const SaturatingInst& operation) {
    const Parts outcome = withOverflow(operation);
    const uint64_t ones = maskTrailingOnes<uint64_t>(first_.bits);
    const Part limit = operation.isSigned() ? choose(topBit(first_), constant(ones / 2 + 1), constant(ones / 2))
                                            : constant(operation.getBinaryOp() == Instruction::Add ? ones : 0);
    return choose(outcome[1], limit, outcome[0]);
  }

  Part funnel(bool isLeft) {
    const Part amount = isPowerOf2_32(first_.bits) ? values_.apply(Op::bitAnd, argument(2), first_.bits - 1)
                                                   : values_.apply(Op::remainderUnsigned, argument(2), first_.bits);
    const Part rest = values_.apply(Op::subtract, constant(first_.bits), amount);
    const Part high = values_.trimmed(values_.apply(Op::shiftLeft, first_, isLeft ? amount : rest));
    const Part low = values_.apply(Op::shiftRightUnsigned, argument(1), isLeft ? rest : amount);
    return choose(test(Op::equal, amount, constant(0)), argument(isLeft ? 0 : 1), values_.apply(Op::bitOr, high, low));
  }

  Part threeWay(bool isSigned) {
    const Part left = isSigned ? values_.withSign(first_) : first_;
    const Part right = isSigned ? values_.withSign(argument(1)) : argument(1);
    const Op less = isSigned ? Op::lessSigned : Op::lessUnsigned;
    const unsigned bits = call_.getType()->getIntegerBitWidth();
    const Part above = values_.resized(test(less, right, left), bits);
    return values_.trimmed(values_.apply(Op::subtract, above, values_.resized(test(less, left, right), bits)));
  }

  /// The classes lie in the order of their magnitudes' bits.
  Part classified(FPClassTest wanted) {
    constexpr std::pair<FPClassTest, uint32_t> kLeast[] = {
        {fcSubnormal, 1}, {fcNormal, 0x00800000}, {fcInf, 0x7F800000}, {fcSNan, 0x7F800001}, {fcQNan, 0x7FC00000}};
    const Part isNegative = topBit(first_);
    const auto answer = [&](FPClassTest kind) {
      const auto has = [&](FPClassTest sign) { return values_.constant((wanted & kind & (sign | fcNan)) != 0, 1); };
      return choose(isNegative, has(fcNegative), has(fcPositive));
    };
    const Part magnitude = values_.apply(Op::bitAnd, first_, ~kFloatSign);
    Part result = answer(fcZero);
    for (const auto& [kind, least] : kLeast)
      result = choose(test(Op::lessUnsigned, magnitude, constant(least)), result, answer(kind));
    return result;
  }

  Part speltOut() {
    const Intrinsic::ID id = call_.getIntrinsicID();
    switch (id) {
      case Intrinsic::smin:
      case Intrinsic::smax:
        return values_.trimmed(values_.apply(id == Intrinsic::smin ? Op::minSigned : Op::maxSigned,
                                             values_.withSign(first_), values_.withSign(argument(1))));
      case Intrinsic::abs:
        return choose(topBit(first_), values_.trimmed(values_.apply(Op::subtract, constant(0), first_)), first_);
      case Intrinsic::ctlz: return values_.apply(Op::subtract, unary(Op::countLeadingZeros, first_), spareBits());
      case Intrinsic::cttz: return values_.apply(Op::minUnsigned, unary(Op::countTrailingZeros, first_), first_.bits);
      case Intrinsic::bitreverse:
      case Intrinsic::bswap:
        return values_.apply(Op::shiftRightUnsigned,
                             unary(id == Intrinsic::bswap ? Op::swapBytes : Op::reverseBits, first_), spareBits());
      case Intrinsic::fshl:
      case Intrinsic::fshr: return funnel(id == Intrinsic::fshl);
      case Intrinsic::scmp:
      case Intrinsic::ucmp: return threeWay(id == Intrinsic::scmp);
      case Intrinsic::fabs: return values_.apply(Op::bitAnd, first_, ~kFloatSign);
      case Intrinsic::copysign: {
        const Part sign = values_.apply(Op::bitAnd, argument(1), kFloatSign);
        return values_.apply(Op::bitOr, values_.apply(Op::bitAnd, first_, ~kFloatSign), sign);
      }
      case Intrinsic::is_fpclass: return classified(static_cast<FPClassTest>(passes::constantArgument(call_, 1)));
      default: throw Untranslatable();
    }
  }

  Values& values_;
  CallInst& call_;
  const Part first_;
};

}  // namespace

Parts translateIntrinsic(Values& values, CallInst& call) {
  if (call.arg_empty()) throw Untranslatable();
  return Call(values, call).translate();
}

}  // namespace smelt::bytecode
