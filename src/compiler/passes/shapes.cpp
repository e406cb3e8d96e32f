#include "compiler/passes/shapes.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <bit>

#include "abi/probes.hpp"
#include "compiler/passes/routines.hpp"
#include "support/error.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr int64_t kLargestStride = int64_t{1} << 40;

unsigned trailingZeros(int64_t value) { return std::countr_zero(static_cast<uint64_t>(value)); }

Shape meet(Shape a, Shape b) {
  if (a.block == 0 || b.block == 0) return a.block ? a : b;
  if (a.isVarying() || b.isVarying() || a.stride != b.stride) return Shape::varying();
  const unsigned block = std::min(a.block, b.block);
  return {block, a.stride, std::min(a.refined(block).zeros, b.refined(block).zeros), a.exact && b.exact};
}

Shape sum(Shape a, Shape b, int64_t sign) {
  const unsigned block = std::min(a.block, b.block);
  return {block, a.stride + sign * b.stride, std::min(a.refined(block).zeros, b.refined(block).zeros),
          a.exact && b.exact};
}

Shape scaled(Shape shape, int64_t factor) {
  if (MulOverflow(shape.stride, factor, shape.stride)) return Shape::varying();
  shape.zeros += trailingZeros(factor);
  return shape;
}

/// The largest blocks in which the lane's number only fills bits below `bit` that are zero in the first value.
Shape confinedBelow(Shape shape, unsigned bit) {
  if (shape.stride <= 0 || !isPowerOf2_64(shape.stride)) return Shape::varying();
  const unsigned top = std::min(bit, shape.zeros);
  const unsigned low = trailingZeros(shape.stride);
  return top > low ? shape.refined(std::min(shape.block, 1U << std::min(top - low, 5U))) : Shape::varying();
}

Shape masked(Shape shape, uint64_t mask) {
  const unsigned low = trailingZeros(shape.stride);
  const bool keepsLanes = (mask >> low & 1) != 0;
  Shape result =
      confinedBelow(shape, low + (keepsLanes ? std::countr_one(mask >> low) : std::countr_zero(mask >> low)));
  if (!keepsLanes) result.stride = 0;
  result.zeros = std::max<unsigned>(result.zeros, std::countr_zero(mask));
  return result;
}

/// `shape` has a stride; `constant` is the second operand.
Shape withConstant(unsigned opcode, Shape shape, const APInt& constant) {
  const unsigned width = constant.getBitWidth();
  switch (opcode) {
    case Instruction::Mul: return scaled(shape, constant.getSExtValue());
    case Instruction::Shl:
      return constant.ult(std::min(width, 62U)) ? scaled(shape, int64_t{1} << constant.getZExtValue())
                                                : Shape::varying();
    case Instruction::And: return masked(shape, constant.getZExtValue());
    case Instruction::Xor:
      return constant.isAllOnes() ? Shape{shape.block, -shape.stride, 0, shape.exact} : Shape::varying();
    case Instruction::LShr:
    case Instruction::AShr: {
      if (constant.uge(width)) return Shape::varying();
      const unsigned shift = constant.getZExtValue();
      const bool keepsLanes = shift <= trailingZeros(shape.stride);
      Shape result = confinedBelow(shape, keepsLanes ? width - 1 : shift);
      result.stride = keepsLanes ? result.stride >> shift : 0;
      result.zeros = result.zeros > shift ? result.zeros - shift : 0;
      return result;
    }
    case Instruction::UDiv:
    case Instruction::URem: {
      if (constant.isZero()) return Shape::varying();
      Shape result = confinedBelow(shape, constant.countr_zero());
      if (opcode == Instruction::UDiv) result.stride = 0;
      result.zeros = opcode == Instruction::UDiv ? 0 : std::min(result.zeros, constant.countr_zero());
      return result;
    }
    default: return Shape::varying();
  }
}

Shape deriveBinary(const BinaryOperator& binary, Shape left, Shape right) {
  const auto* disjoint = dyn_cast<PossiblyDisjointInst>(&binary);
  if (binary.getOpcode() == Instruction::Add || (disjoint && disjoint->isDisjoint())) return sum(left, right, 1);
  if (binary.getOpcode() == Instruction::Sub) return sum(left, right, -1);
  const auto* constant = dyn_cast<ConstantInt>(binary.getOperand(1));
  if (left.stride != 0 || right.stride != 0)
    return constant ? withConstant(binary.getOpcode(), left, constant->getValue()) : Shape::varying();

  Shape result{std::min(left.block, right.block), 0, 0, left.exact && right.exact};
  const unsigned amount = constant ? constant->getLimitedValue(64) : 0;
  switch (binary.getOpcode()) {
    case Instruction::Mul: result.zeros = left.zeros + right.zeros; break;
    case Instruction::Shl: result.zeros = left.zeros + amount; break;
    case Instruction::And: result.zeros = std::max(left.zeros, right.zeros); break;
    case Instruction::LShr:
    case Instruction::AShr: result.zeros = constant && left.zeros > amount ? left.zeros - amount : 0; break;
    case Instruction::URem:
    case Instruction::Or:
    case Instruction::Xor: result.zeros = std::min(left.zeros, right.zeros); break;
    default: break;
  }
  return result;
}

/// An ordering is the same for a whole block if its threshold cannot fall inside one.
Shape compared(const ICmpInst& comparison, Shape left, Shape right) {
  if (comparison.isEquality() || !left.exact || !right.isUniform()) return Shape::varying();
  const auto* constant = dyn_cast<ConstantInt>(comparison.getOperand(1));
  const bool thresholdIsRight = ICmpInst::isLT(comparison.getPredicate()) || ICmpInst::isGE(comparison.getPredicate());
  const unsigned zeros = thresholdIsRight ? right.zeros : constant ? constant->getValue().countr_one() : 0;
  const unsigned width = comparison.getOperand(0)->getType()->getIntegerBitWidth();
  return {confinedBelow(left, std::min(zeros, width - 1)).block};
}

Shape extended(Shape shape, unsigned sourceWidth) {
  const uint64_t span = std::abs(shape.stride) * (shape.block - 1);
  if (span >> (sourceWidth - 1) != 0) return Shape::varying();
  const bool cannotWrap = shape.stride == 0 ||
                          (shape.stride > 0 && shape.zeros < 64 && span >> std::min(shape.zeros, sourceWidth - 1) == 0);
  shape.exact = shape.exact && cannotWrap;
  return shape;
}

/// Patterns are kept only for integers, and only while they are worth their scalar code.
Shape normalized(Shape shape, const Type* type) {
  if (shape.block == 0 || shape.isUniform()) return {shape.block, 0, std::min(shape.zeros, 64U)};
  const unsigned width = type->isIntegerTy() ? type->getIntegerBitWidth() : 0;
  if (width == 0 || (width < 8 && shape.stride != 0) || width > 64 || shape.block < Shape::kSmallestBlock ||
      std::abs(shape.stride) > kLargestStride || !isIntN(width, shape.stride))
    return Shape::varying();
  shape.zeros = std::min(shape.zeros, 64U);
  return shape;
}

constexpr const char* kShape = "smelt.shape";

/// Not known yet if no call has been seen.
Shape shapeOfParameter(const Argument& parameter) {
  const Attribute noted = parameter.getParent()->getAttributes().getParamAttr(parameter.getArgNo(), kShape);
  Shape shape;
  if (!noted.isValid()) return shape;
  SmallVector<StringRef> fields;
  noted.getValueAsString().split(fields, ' ');
  fields[0].getAsInteger(10, shape.block);
  fields[1].getAsInteger(10, shape.stride);
  fields[2].getAsInteger(10, shape.zeros);
  shape.exact = fields[3] == "true";
  return shape;
}

}  // namespace

void passShapes(Function& caller, const Shapes& shapes) {
  for (const CallInst* call : instructionsOf<CallInst>(caller)) {
    Function* routine = routineOf(call);
    if (!routine) continue;
    for (Argument& parameter : drop_begin(routine->args(), kFirstOwnArgument)) {
      const Shape given = shapes.of(call->getArgOperand(parameter.getArgNo()));
      const Shape shape = normalized(meet(shapeOfParameter(parameter), given), parameter.getType());
      const std::string text = fmt::format("{} {} {} {}", shape.block, shape.stride, shape.zeros, shape.exact);
      parameter.addAttr(Attribute::get(caller.getContext(), kShape, text));
    }
  }
}

Shape Shape::refined(unsigned smallerBlock) const {
  if (smallerBlock == block) return *this;
  return {smallerBlock, stride, std::min(zeros, trailingZeros(stride * smallerBlock)), exact};
}

Shapes::Shapes(Function& body) : dominators_(body), postDominators_(body), loops_(dominators_) {
  for (const Argument& parameter : body.args()) {
    const Shape shape = parameter.getArgNo() < kFirstOwnArgument ? Shape::uniform() : shapeOfParameter(parameter);
    shapes_[&parameter] = parameter.getArgNo() == kThreadIndex ? Shape{kLanes, 1, 5}
                          : shape.block != 0                   ? shape
                                                               : Shape::varying();
  }
  const ReversePostOrderTraversal<Function*> order(&body);
  for (bool changed = true; changed;) {
    changed = false;
    for (const BasicBlock* block : order)
      for (const Instruction& instruction : *block) {
        if (instruction.getType()->isVoidTy()) continue;
        const Shape before = of(&instruction);
        if (before.isVarying()) continue;
        const Shape after = meet(before, normalized(derive(instruction), instruction.getType()));
        changed = changed || after != before;
        shapes_[&instruction] = after;
      }
  }
  // What is left comes only from undefined values.
  for (auto& [value, shape] : shapes_)
    if (shape.block == 0) shape = Shape::uniform();
}

Shape Shapes::of(const Value* value) const {
  if (isa<Instruction, Argument>(value)) return shapes_.lookup(value);
  const auto* constant = dyn_cast<ConstantInt>(value);
  return Shape::uniform(constant ? constant->getValue().countr_zero() : 0);
}

bool Shapes::isDivergent(const BasicBlock& block) const {
  const Instruction* terminator = block.getTerminator();
  if (terminator->getNumSuccessors() < 2) return false;
  const Shape condition = of(terminator->getOperand(0));
  return condition.block != 0 && !condition.isUniform();
}

bool Shapes::hasDivergence() const {
  return any_of(*dominators_.getRoot()->getParent(), [&](const BasicBlock& block) { return isDivergent(block); });
}

bool Shapes::isLatch(const BasicBlock& block) const {
  const Loop* loop = loops_.getLoopFor(&block);
  return loop && is_contained(successors(&block), loop->getHeader());
}

BasicBlock* Shapes::partedAt(const BasicBlock& block) const {
  const DomTreeNode* node = dominators_.getNode(&block);
  BasicBlock* above = node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
  return above && isDivergent(*above) && postDominators_.dominates(&block, above) &&
                 is_contained(successors(above), &block)
             ? above
             : nullptr;
}

Shapes::MaskSource Shapes::maskSource(BasicBlock& block) const {
  using Kind = MaskSource::Kind;
  if (block.isEntryBlock()) return {};
  BasicBlock* above = dominators_.getNode(&block)->getIDom()->getBlock();
  const auto require = [](bool holds) {
    if (!holds) fail(ErrorKind::internal, "internal compiler error: a divergent branch is not structured");
  };
  if (loops_.isLoopHeader(&block)) {
    const Loop& loop = *loops_.getLoopFor(&block);
    BasicBlock* latch = loop.getLoopLatch();
    require(!isDivergent(*above));
    if (!latch || !isDivergent(*latch)) return {Kind::inherited, above};
    require(loop.getExitingBlock() == latch);
    return {Kind::loop, above, latch, latch->getTerminator()->getSuccessor(0) == &block};
  }
  if (!isDivergent(*above)) return {Kind::inherited, above};
  if (partedAt(block)) return {Kind::inherited, isLatch(*above) ? loops_.getLoopFor(above)->getLoopPreheader() : above};
  const bool taken = above->getTerminator()->getSuccessor(0) == &block;
  require(block.getSinglePredecessor() == above &&
          partedAt(*above->getTerminator()->getSuccessor(taken ? 1 : 0)) == above);
  return {Kind::branch, above, nullptr, taken};
}

Shape Shapes::derivePhi(const PHINode& phi) const {
  Shape shape;
  const Value* only = nullptr;
  bool differ = false;
  for (const Value* incoming : phi.incoming_values()) {
    if (isa<UndefValue>(incoming)) continue;
    shape = meet(shape, of(incoming));
    differ = differ || (only && only != incoming);
    only = incoming;
  }
  if (!only) return Shape::uniform();
  const BasicBlock* parted = partedAt(*phi.getParent());
  if (!parted) return shape;
  // Lanes that leave a loop at different times see different rounds' values.
  const bool fromLoop = isLatch(*parted) && !loops_.getLoopFor(parted)->isLoopInvariant(only);
  return differ || fromLoop ? Shape::varying() : shape;
}

Shape Shapes::deriveCall(const CallInst& call) const {
  if (const Function* routine = routineOf(&call)) {
    if (!routine->hasFnAttribute(kSharedOperation)) return Shape::varying();
    for (const Value* argument : drop_begin(call.args(), kFirstOwnArgument))
      if (const Shape shape = of(argument); !shape.isUniform()) return shape.block == 0 ? shape : Shape::varying();
    return Shape::uniform();
  }
  switch (builtinOf(&call)) {
    case Builtin::ballot:
    case Builtin::reduce:
    case Builtin::tileAdmission:
    case Builtin::hasStrayed:  // no SIMD-group function depends on a thread's own answer
    case Builtin::never: return Shape::uniform();
    case Builtin::scan:
    case Builtin::tileProduct:
    case Builtin::matrixMultiply: return Shape::varying();
    case Builtin::hook: {
      const Shape shape = deriveGeneric(call);
      return shape.block == 0 || (shape.isUniform() && call.arg_size() == kHookArguments + backend::kData)
                 ? shape
                 : Shape::varying();
    }
    case Builtin::shuffle: {
      const Shape lane = of(call.getArgOperand(1));
      return lane.block == 0 ? lane : lane.isUniform() ? Shape::uniform() : Shape::varying();
    }
    default: return deriveGeneric(call);
  }
}

/// Any pure operation is the same across a block if its operands are.
Shape Shapes::deriveGeneric(const Instruction& instruction) const {
  Shape result = Shape::uniform();
  for (const Value* operand : instruction.operands()) {
    const Shape shape = of(operand);
    if (shape.block == 0) return shape;
    if (shape.isVarying() || shape.stride != 0 || !shape.exact) return Shape::varying();
    result.block = std::min(result.block, shape.block);
  }
  return result;
}

Shape Shapes::derive(const Instruction& instruction) const {
  if (const auto* phi = dyn_cast<PHINode>(&instruction)) return derivePhi(*phi);
  if (const auto* call = dyn_cast<CallInst>(&instruction)) return deriveCall(*call);
  if (isa<AllocaInst>(instruction))
    return instruction.hasMetadata(kSharedByLanes) ? Shape::uniform() : Shape::varying();
  if (instruction.isAtomic() || instruction.isVolatile()) return Shape::varying();
  if (isa<LoadInst>(instruction)) {
    const Shape pointer = of(instruction.getOperand(0));
    return pointer.block == 0 ? pointer : pointer.isUniform() ? Shape::uniform() : Shape::varying();
  }
  if (!instruction.getType()->isIntegerTy() ||
      !all_of(instruction.operands(), [](const Use& use) { return use->getType()->isIntegerTy(); }))
    return deriveGeneric(instruction);

  SmallVector<Shape, 3> operands;
  for (const Value* operand : instruction.operands()) operands.push_back(of(operand));
  if (any_of(operands, [](Shape shape) { return shape.block == 0; })) return {};
  if (any_of(operands, [](Shape shape) { return shape.isVarying(); })) return Shape::varying();
  if (const auto* binary = dyn_cast<BinaryOperator>(&instruction))
    return deriveBinary(*binary, operands[0], operands[1]);
  if (const auto* comparison = dyn_cast<ICmpInst>(&instruction); comparison && operands[0].stride != 0)
    return compared(*comparison, operands[0], operands[1]);
  if (isa<TruncInst, FreezeInst>(instruction)) return operands[0];
  if (isa<ZExtInst, SExtInst>(instruction))
    return extended(operands[0], instruction.getOperand(0)->getType()->getIntegerBitWidth());
  if (isa<SelectInst>(instruction) && operands[0].isUniform()) return meet(operands[1], operands[2]);
  return deriveGeneric(instruction);
}

}  // namespace smelt::passes
