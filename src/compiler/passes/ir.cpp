#include "compiler/passes/ir.hpp"

#include <llvm/IR/DebugInfoMetadata.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/routines.hpp"
#include "support/error.hpp"

namespace smelt::passes {

using namespace llvm;

unsigned constantArgument(const CallInst& call, unsigned index) {
  const auto* constant = dyn_cast<ConstantInt>(call.getArgOperand(index));
  if (!constant)
    fail(ErrorKind::source, "{}: error: argument {} of {} must be a constant", placeOf(call), index + 1,
         call.getCalledFunction()->getName().str());
  return constant->getZExtValue();
}

void computeByLibrary(Instruction& operation, StringRef name) {
  IRBuilder<> builder(&operation);
  Type* real = builder.getFloatTy();
  auto* callee = cast<Function>(operation.getModule()->getOrInsertFunction(name, real, real, real).getCallee());
  callee->setDoesNotAccessMemory();
  callee->setDoesNotThrow();
  callee->setWillReturn();
  callee->setSpeculatable();
  Value* result = builder.CreateCall(
      callee, {builder.CreateFPExt(operation.getOperand(0), real), builder.CreateFPExt(operation.getOperand(1), real)});
  replaceInstruction(operation, builder.CreateFPTrunc(result, operation.getType()));
}

Value* combine(IRBuilderBase& builder, const CallInst& reduction, Value* left, Value* right) {
  const bool isFloat = reduction.getType()->isFloatTy();
  switch (static_cast<Reduction>(constantArgument(reduction, 1))) {
    case Reduction::sum: return isFloat ? builder.CreateFAdd(left, right) : builder.CreateAdd(left, right);
    case Reduction::product: return isFloat ? builder.CreateFMul(left, right) : builder.CreateMul(left, right);
    case Reduction::min:
      return builder.CreateBinaryIntrinsic(isFloat                  ? Intrinsic::minimumnum
                                           : takesSigned(reduction) ? Intrinsic::smin
                                                                    : Intrinsic::umin,
                                           left, right);
    case Reduction::max:
      return builder.CreateBinaryIntrinsic(isFloat                  ? Intrinsic::maximumnum
                                           : takesSigned(reduction) ? Intrinsic::smax
                                                                    : Intrinsic::umax,
                                           left, right);
    case Reduction::bitAnd: return builder.CreateAnd(left, right);
    case Reduction::bitOr: return builder.CreateOr(left, right);
    default: return builder.CreateXor(left, right);
  }
}

Constant* identityOf(const CallInst& reduction) {
  Type* type = reduction.getType();
  const bool isFloat = type->isFloatTy();
  const auto integer = [&](uint32_t bits) { return ConstantInt::get(type, bits); };
  switch (static_cast<Reduction>(constantArgument(reduction, 1))) {
    case Reduction::product: return isFloat ? ConstantFP::get(type, 1) : integer(1);
    case Reduction::min:
      return isFloat ? ConstantFP::getQNaN(type) : integer(takesSigned(reduction) ? INT32_MAX : UINT32_MAX);
    case Reduction::max: return isFloat ? ConstantFP::getQNaN(type) : integer(takesSigned(reduction) ? 1U << 31 : 0);
    case Reduction::bitAnd: return integer(UINT32_MAX);
    default: return Constant::getNullValue(type);
  }
}

Value* loadArgument(IRBuilderBase& builder, Value* arguments, Type* type, size_t offset) {
  LoadInst* load =
      builder.CreateAlignedLoad(type, builder.CreateConstInBoundsGEP1_64(builder.getInt8Ty(), arguments, offset),
                                commonAlignment(Align(8), offset));
  load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(builder.getContext(), {}));
  return load;
}

std::optional<Access> Access::of(Instruction& instruction) {
  Use* first = instruction.op_begin();
  if (auto* load = dyn_cast<LoadInst>(&instruction))
    return Access{load, first, load->getType(), load->getAlign(), true, false};
  if (auto* store = dyn_cast<StoreInst>(&instruction))
    return Access{store, first + 1, store->getAccessType(), store->getAlign(), false, true};
  if (auto* update = dyn_cast<AtomicRMWInst>(&instruction))
    return Access{update, first, update->getType(), update->getAlign(), true, true};
  if (auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction))
    return Access{swap, first, swap->getNewValOperand()->getType(), swap->getAlign(), true, true};
  return std::nullopt;
}

std::vector<Access> accessesOf(Function& function) {
  std::vector<Access> found;
  for (Instruction& instruction : instructions(function))
    if (const auto access = Access::of(instruction)) found.push_back(*access);
  return found;
}

std::optional<Address> Address::of(const Access& access) {
  if (builtinOf(access.pointer->get()) != Builtin::address) return std::nullopt;
  return Address{cast<CallInst>(access.pointer->get())};
}

void Address::replaceFlag(uint32_t old, uint32_t flag) const {
  call->setArgOperand(4, ConstantInt::get(site()->getType(), (site()->getZExtValue() & ~old) | flag));
}

void Address::dropBoundsCheck() const {
  call->setArgOperand(2, ConstantInt::getAllOnesValue(length()->getType()));
  if (isKnownAligned()) call->setArgOperand(4, ConstantInt::getSigned(site()->getType(), kUnchecked));
}

Value* offsetLimit(IRBuilderBase& builder, Value* length, uint64_t size) {
  return builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, length, ConstantInt::get(length->getType(), size - 1));
}

std::vector<CallInst*> callsTo(Function& function, Builtin builtin) {
  std::vector<CallInst*> calls = instructionsOf<CallInst>(function);
  std::erase_if(calls, [&](const CallInst* call) { return builtinOf(call) != builtin; });
  return calls;
}

bool usesSimdBuiltins(Function& function) { return any_of(instructions(function), isSimdCall); }

bool isSimdCall(const Instruction& instruction) {
  const Function* routine = routineOf(&instruction);
  return routine ? isCollectiveRoutine(*routine) : isSimdBuiltin(builtinOf(&instruction));
}

void returnNothing(BasicBlock& block) {
  Type* result = block.getParent()->getReturnType();
  ReturnInst::Create(block.getContext(), result->isVoidTy() ? nullptr : Constant::getNullValue(result), &block);
}

void replaceInstruction(Instruction& old, Value* replacement) {
  if (replacement) old.replaceAllUsesWith(replacement);
  old.eraseFromParent();
}

bool holdsPointer(const Type* type) { return type->isPointerTy() || any_of(type->subtypes(), holdsPointer); }

bool isStdlibFile(StringRef path) { return msl::isStdlibFile(path); }

const DILocation* userLocation(const Instruction& instruction) {
  const DILocation* location = instruction.getDebugLoc().get();
  while (location && location->getInlinedAt() && (location->getLine() == 0 || isStdlibFile(location->getFilename())))
    location = location->getInlinedAt();
  return location;
}

const Instruction& nearestWithLine(const Instruction& instruction) {
  for (const Instruction* near = &instruction; near; near = near->getPrevNode())
    if (const DILocation* location = userLocation(*near); location && location->getLine()) return *near;
  return instruction;  // NOLINT(bugprone-return-const-ref-from-parameter): no instruction is a temporary
}

std::vector<backend::Place> stackOf(const Instruction& instruction) {
  std::vector<backend::Place> stack;
  // Outside a routine, the outermost frame is the entry that calls the kernel.
  const bool isInRoutine = isRoutine(*instruction.getFunction());
  for (const DILocation* frame = instruction.getDebugLoc().get(); frame && (isInRoutine || frame->getInlinedAt());
       frame = frame->getInlinedAt())
    if (frame->getLine() != 0 && !isStdlibFile(frame->getFilename()))
      stack.push_back({frame->getFilename().str(), frame->getLine(), frame->getColumn(),
                       frame->getScope()->getSubprogram()->getName().split('<').first.str()});
  return stack;
}

std::string placeOf(const Instruction& instruction) {
  const DILocation* location = userLocation(nearestWithLine(instruction));
  if (location && location->getLine())
    return fmt::format("{}:{}:{}", location->getFilename().str(), location->getLine(), location->getColumn());
  const DISubprogram* function = instruction.getFunction()->getSubprogram();
  return function ? fmt::format("{}:{}", function->getFilename().str(), function->getLine()) : "unknown place";
}

}  // namespace smelt::passes
