#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "abi/probes.hpp"
#include "compiler/cpu/lanes.hpp"
#include "compiler/passes/simd_matrix.hpp"
#include "support/error.hpp"
#include "support/switches.hpp"

namespace smelt::cpu {

using namespace llvm;
using passes::Builtin;

namespace {

Value* permute(Lanes& lanes, Value* vector, function_ref<unsigned(unsigned)> sourceOf) {
  return lanes.builder.CreateShuffleVector(
      vector, map_to_vector(seq(kLanes), [&](unsigned lane) { return static_cast<int>(sourceOf(lane)); }));
}

Value* emitShuffle(Lanes& lanes, CallInst& call) {
  auto& builder = lanes.builder;
  Value* values = builder.CreateFreeze(lanes.vectorOf(call.getArgOperand(0)));
  if (lanes.shapeOf(&call).isUniform())
    return builder.CreateExtractElement(values, builder.CreateAnd(lanes.scalarOf(call.getArgOperand(1)), kLanes - 1));

  Value* sources = builder.CreateAnd(lanes.vectorOf(call.getArgOperand(1)), kLanes - 1);
  if (auto* known = dyn_cast<Constant>(sources);
      known && !known->containsUndefOrPoisonElement() && !known->containsConstantExpression())
    return permute(lanes, values,
                   [&](unsigned lane) { return known->getAggregateElement(lane)->getUniqueInteger().getZExtValue(); });

  const unsigned width = lanes.features.wordsInVector;
  SmallVector<Value*> parts;
  for (unsigned first = 0; first < kLanes; first += width) {
    Value* indices = lanes.slice(sources, first, width);
    if (lanes.features.permutesTwoVectors) {
      parts.push_back(builder.CreateIntrinsic(Intrinsic::x86_avx512_vpermi2var_d_512,
                                              {lanes.slice(values, 0, 16), indices, lanes.slice(values, 16, 16)}));
      continue;
    }
    Value* part = nullptr;
    for (unsigned from = 0; from < kLanes; from += width) {
      Value* picked = builder.CreateIntrinsic(Intrinsic::x86_avx2_permd, {lanes.slice(values, from, width), indices});
      part = part ? builder.CreateSelect(builder.CreateICmpUGE(indices, ConstantInt::get(indices->getType(), from)),
                                         picked, part)
                  : picked;
    }
    parts.push_back(part);
  }
  return concatenateVectors(builder, parts);
}

Value* activeOrIdentity(Lanes& lanes, CallInst& call) {
  return lanes.blend(lanes.mask, lanes.vectorOf(call.getArgOperand(0)), lanes.broadcast(passes::identityOf(call)));
}

Value* emitReduce(Lanes& lanes, CallInst& call) {
  Value* values = activeOrIdentity(lanes, call);
  for (unsigned half = kLanes / 2; half > 0; half /= 2)
    values = passes::combine(lanes.builder, call, lanes.slice(values, 0, half), lanes.slice(values, half, half));
  return lanes.builder.CreateExtractElement(values, uint64_t{0});
}

Value* emitScan(Lanes& lanes, CallInst& call) {
  const auto shifted = [&](Value* values, unsigned distance) {
    return lanes.builder.CreateShuffleVector(lanes.broadcast(passes::identityOf(call)), values,
                                             createSequentialMask(kLanes - distance, kLanes, 0));
  };
  Value* values = activeOrIdentity(lanes, call);
  for (unsigned distance = 1; distance < kLanes; distance *= 2)
    values = passes::combine(lanes.builder, call, shifted(values, distance), values);
  return shifted(values, 1);
}

Value* emitMatrixMultiply(Lanes& lanes, CallInst& call) {
  using passes::matrixLane;
  auto& builder = lanes.builder;
  const auto argument = [&](unsigned index) { return lanes.vectorOf(call.getArgOperand(index)); };
  Value* result = PoisonValue::get(lanes.widen(call.getType()));
  for (const unsigned column : {0, 1}) {
    Value* sum = argument(4 + column);
    for (unsigned k = 0; k < 8; ++k) {
      Value* a = permute(lanes, argument(k % 2),
                         [&](unsigned lane) { return (lane & passes::kMatrixRowBits) | matrixLane(0, k / 2); });
      Value* b = permute(lanes, argument(2 + column),
                         [&](unsigned lane) { return (lane & passes::kMatrixPairBits) | matrixLane(k, 0); });
      sum = builder.CreateFMA(a, b, sum);
    }
    result = builder.CreateInsertValue(result, sum, column);
  }
  return result;
}

Value* emitLiveBuffer(Lanes& lanes, CallInst& call) {
  const auto lookUp = [&](Value* address) {
    return lanes.callHost("smelt_live_buffer", {lanes.scalarOf(call.getArgOperand(0)), address, call.getArgOperand(2)});
  };
  if (lanes.shapeOf(&call).isUniform()) return lookUp(lanes.scalarOf(call.getArgOperand(1)));
  Value* addresses = lanes.spill(0, lanes.vectorOf(call.getArgOperand(1)));
  lanes.forEachLane(lanes.bitsOf(lanes.mask), [&](Value* lane) {
    lanes.builder.CreateStore(lookUp(lanes.loadLane(addresses, call.getType(), lane)),
                              lanes.laneAddress(addresses, call.getType(), lane));
  });
  return lanes.reload(0, lanes.widen(call.getType()));
}

void emitReport(Lanes& lanes, CallInst& call) {
  auto& builder = lanes.builder;
  Value* condition = call.getArgOperand(0);
  const auto failing = [&] { return builder.CreateLogicalAnd(lanes.mask, lanes.vectorOf(condition)); };
  Value* fails = lanes.shapeOf(condition).isUniform() ? lanes.scalarOf(condition) : lanes.any(failing());
  lanes.branch(
      builder.CreateNot(fails), [] { return nullptr; },
      [&] {
        Value* lane = builder.CreateBinaryIntrinsic(Intrinsic::cttz, lanes.bitsOf(failing()), builder.getTrue());
        const auto own = [&](unsigned index) {
          return builder.CreateExtractElement(lanes.vectorOf(call.getArgOperand(index)), lane);
        };
        lanes.callHost("smelt_report",
                       {lanes.frame, lanes.packSite(call.getArgOperand(1), passes::constantArgument(call, 3)), own(2),
                        own(4), own(5), lane});
        return nullptr;
      });
}

Value* callChecker(Lanes& lanes, CallInst& call, Value* active) {
  auto& builder = lanes.builder;
  uint32_t uniforms = 0;
  for (const auto [slot, argument] : enumerate(drop_begin(call.args(), passes::kHookArguments))) {
    const bool isUniform = lanes.shapeOf(argument).isUniform();
    uniforms |= static_cast<uint32_t>(isUniform) << slot;
    lanes.spill(slot, isUniform ? lanes.scalarOf(argument) : lanes.vectorOf(argument));
  }
  Type* pointer = builder.getPtrTy();
  Type* word = builder.getInt32Ty();
  Value* checker = passes::loadArgument(builder, lanes.scalarOf(call.getFunction()->getArg(passes::kArguments)),
                                        pointer, offsetof(backend::ArgumentHeader, checker));
  builder.CreateCall(FunctionType::get(builder.getVoidTy(), {pointer, pointer, word, word, word}, false),
                     builder.CreateLoad(pointer, checker),
                     {checker, lanes.frame, call.getArgOperand(1), lanes.bitsOf(active), builder.getInt32(uniforms)});
  if (call.getType()->isVoidTy()) return nullptr;
  Type* type = lanes.shapeOf(&call).isUniform() ? call.getType() : lanes.widen(call.getType());
  Value* result =
      builder.CreateInsertValue(PoisonValue::get(type), lanes.reload(backend::kData, type->getContainedType(0)), 0);
  return builder.CreateInsertValue(result, lanes.reload(backend::kUndefined, type->getContainedType(1)), 1);
}

Value* emitHook(Lanes& lanes, CallInst& call) {
  if (call.getArgOperand(0) == lanes.builder.getTrue()) return callChecker(lanes, call, lanes.mask);
  Value* active = lanes.builder.CreateLogicalAnd(lanes.mask, lanes.vectorOf(call.getArgOperand(0)));
  return lanes.branch(
      lanes.builder.CreateNot(lanes.any(active)), [] { return nullptr; },
      [&] { return callChecker(lanes, call, active); });
}

/// A jump is predicted where a call's return would not be: the next fiber waits at an earlier barrier.
void switchFiber(Lanes& lanes, size_t offsetOfTarget) {
  static_assert(offsetof(Fiber, stack) == 0);
  const std::string code = fmt::format(
      "push %rbp; push %rbx; lea 1f(%rip), %rax; push %rax; mov %rsp, (%rdi); mov {}(%rdi), %rdi; mov (%rdi), %rsp; "
      "pop %rax; jmp *%rax; 1: pop %rbx; pop %rbp",
      offsetOfTarget);
  std::string constraints = "={di},{di},~{ax},~{cx},~{dx},~{si},~{memory},~{flags}";
  for (unsigned i = 8; i < 16; ++i) constraints += fmt::format(",~{{r{}}}", i);
  for (unsigned i = 0; i < lanes.features.vectorRegisters; ++i) constraints += fmt::format(",~{{xmm{}}}", i);
  for (unsigned i = 0; i < lanes.features.maskRegisters; ++i) constraints += fmt::format(",~{{k{}}}", i);
  Type* pointer = lanes.builder.getPtrTy();
  lanes.builder.CreateCall(
      InlineAsm::get(FunctionType::get(pointer, pointer, false), code, constraints, /*hasSideEffects=*/true),
      lanes.fiber);
}

void emitYield(Lanes& lanes) {
  lanes.branch(
      lanes.builder.CreateIsNull(lanes.callHost("smelt_yield", lanes.fiber)), [] { return nullptr; },
      [&] {
        switchFiber(lanes, offsetof(Fiber, successor));
        return nullptr;
      });
}

Value* emit(Lanes& lanes, CallInst& call) {
  auto& builder = lanes.builder;
  switch (passes::builtinOf(&call)) {
    case Builtin::shuffle: return emitShuffle(lanes, call);
    case Builtin::ballot:
      return lanes.bitsOf(builder.CreateLogicalAnd(lanes.mask, lanes.vectorOf(call.getArgOperand(0))));
    case Builtin::reduce: return emitReduce(lanes, call);
    case Builtin::scan: return emitScan(lanes, call);
    case Builtin::matrixMultiply:
      return isOn(Switch::noTiles) ? emitMatrixMultiply(lanes, call) : lanes.tiles.multiply(call);
    case Builtin::liveBuffer: return emitLiveBuffer(lanes, call);
    case Builtin::hook: return emitHook(lanes, call);
    case Builtin::never: return builder.getFalse();
    case Builtin::hasStrayed:
      return builder.CreateIsNotNull(builder.CreateLoad(
          builder.getInt8Ty(), builder.CreatePtrAdd(lanes.frame, builder.getInt64(offsetof(Frame, hasStrayed)))));
    case Builtin::report: emitReport(lanes, call); break;
    case Builtin::barrier: switchFiber(lanes, offsetof(Fiber, next)); break;
    case Builtin::yield: emitYield(lanes); break;
    case Builtin::fence: builder.CreateFence(AtomicOrdering::SequentiallyConsistent); break;
    case Builtin::log:
      lanes.spill(0, lanes.vectorOf(call.getArgOperand(1)));
      lanes.callHost("smelt_log", {lanes.frame, call.getArgOperand(0), lanes.bitsOf(lanes.mask)});
      break;
    case Builtin::simdBarrier:  // the lanes are in step already
    case Builtin::address: break;
    default:
      fail(ErrorKind::internal, "internal compiler error: {} reached the CPU back end",
           call.getCalledFunction()->getName().str());
  }
  return nullptr;
}

}  // namespace

void emitBuiltin(Lanes& lanes, CallInst& call) {
  Value* result = emit(lanes, call);
  if (result)
    lanes.forms[&call] =
        lanes.shapeOf(&call).isUniform() ? Lanes::Form{.scalars = {result}} : Lanes::Form{.vector = result};
}

}  // namespace smelt::cpu
