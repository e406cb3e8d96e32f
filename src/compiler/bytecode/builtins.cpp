#include "compiler/bytecode/values.hpp"

namespace smelt::bytecode {

using namespace llvm;
using passes::Builtin;

namespace {

Op joiningOf(const CallInst& call) {
  using enum passes::Reduction;
  const bool isFloat = call.getType()->isFloatTy();
  const bool isSigned = passes::takesSigned(call);
  switch (static_cast<passes::Reduction>(passes::constantArgument(call, 1))) {
    case sum: return isFloat ? Op::addFloat : Op::add;
    case product: return isFloat ? Op::multiplyFloat : Op::multiply;
    case min: return isFloat ? Op::minFloat : isSigned ? Op::minSigned : Op::minUnsigned;
    case max: return isFloat ? Op::maxFloat : isSigned ? Op::maxSigned : Op::maxUnsigned;
    case bitAnd: return Op::bitAnd;
    case bitOr: return Op::bitOr;
    default: return Op::bitXor;
  }
}

}  // namespace

Parts translateBuiltin(Values& values, CallInst& call) {
  Assembler& code = values.code;
  const auto argument = [&](unsigned index) { return values.holder(call.getArgOperand(index)); };
  const auto fixed = [&](unsigned index) { return passes::constantArgument(call, index); };
  const auto word = [&](Op op, ArrayRef<Register> operands, Details details = {}) {
    return Part{code.compute(op, false, operands, details), 32};
  };
  const auto accumulate = [&](Op op) {
    return word(op, {argument(0), values.holder(passes::identityOf(call))}, {static_cast<uint32_t>(joiningOf(call))});
  };
  switch (passes::builtinOf(&call)) {
    case Builtin::shuffle: return {word(Op::shuffle, {argument(0), argument(1)})};
    case Builtin::ballot: return {word(Op::ballot, argument(0))};
    case Builtin::reduce: return {accumulate(Op::reduce)};
    case Builtin::scan: return {accumulate(Op::scan)};
    case Builtin::matrixMultiply:
      return {word(Op::matrixProduct, {argument(0), argument(1), argument(2), argument(4)}),
              word(Op::matrixProduct, {argument(0), argument(1), argument(3), argument(5)})};
    case Builtin::liveBuffer: return {{code.compute(Op::liveBuffer, true, argument(1), {fixed(2)}), 64}};
    case Builtin::hook: return translateHook(values, call);
    case Builtin::never: return {values.constant(0, 1)};
    case Builtin::hasStrayed: return {{code.compute(Op::hasStrayed, false, {}), 1}};
    case Builtin::report:
      code.perform(Op::report, {argument(0), argument(2), argument(4), argument(5)},
                   {fixed(1), static_cast<uint16_t>(fixed(3))});
      break;
    case Builtin::log: code.perform(Op::log, argument(1), {fixed(0)}); break;
    case Builtin::barrier: code.perform(Op::barrier); break;
    case Builtin::yield: code.perform(Op::yield); break;
    case Builtin::fence: code.perform(Op::fence); break;
    case Builtin::simdBarrier:  // the lanes are in step already
    case Builtin::address: break;
    default: throw Untranslatable();
  }
  return {};
}

}  // namespace smelt::bytecode
