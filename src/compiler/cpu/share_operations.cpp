// An access or a long division becomes dozens of instructions in several blocks, and LLVM's time grows faster than
// their number. So a kernel that has very many calls one routine for each kind.
#include <map>

#include "compiler/cpu/steps.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/shapes.hpp"
#include "support/switches.hpp"

namespace smelt::cpu {

using namespace llvm;
using namespace passes;

namespace {

/// So many stay as they are, those in the deepest and smallest loops first.
constexpr size_t kMostInPlace = 400;

bool isCostly(Instruction& instruction, const Shapes& shapes) {
  if (const auto access = Access::of(instruction)) {
    const auto address = Address::of(*access);
    return address && !instruction.isAtomic() && !instruction.isVolatile() &&
           (address->isChecked() || shapes.of(address->offset()).isVarying());
  }
  return instruction.isIntDivRem() && shapes.of(&instruction).isVarying() &&
         (instruction.getType()->isIntegerTy(64) || !isa<Constant>(instruction.getOperand(1)));
}

/// A wide quotient or remainder that is only cut short is cheaper to return once it has been.
Instruction& lastStepOf(Instruction& operation) {
  auto* cut = operation.isIntDivRem() && operation.hasOneUse() ? dyn_cast<TruncInst>(operation.user_back()) : nullptr;
  return cut && cut->getParent() == operation.getParent() ? *cut : operation;
}

/// An operation, with the steps that only lead to it.
class Expression {
 public:
  Expression(Instruction& operation, const Shapes& shapes) : shapes_(shapes) { add(lastStepOf(operation), 0); }

  Function& makeRoutine() const {
    Instruction& operation = *steps.back();
    const auto types = map_to_vector(inputs, [](const Use* input) { return input->get()->getType(); });
    Function& routine = createRoutine(*operation.getModule(), operation.getType(), types);
    routine.addFnAttr(kSharedOperation);
    IRBuilder<> builder(BasicBlock::Create(routine.getContext(), "", &routine));
    SmallDenseMap<const Value*, Instruction*> copies;
    for (Instruction* step : steps) {
      Instruction* copy = copies[step] = builder.Insert(step->clone());
      copy->dropUnknownNonDebugMetadata();
      for (Use& operand : copy->operands())
        if (Value* earlier = copies.lookup(operand)) operand = earlier;
    }
    for (const auto [input, parameter] : zip(inputs, drop_begin(routine.args(), kFirstOwnArgument)))
      copies[input->getUser()]->setOperand(input->getOperandNo(), &parameter);
    builder.CreateRet(operation.getType()->isVoidTy() ? nullptr : copies[&operation]);
    return routine;
  }

  SmallVector<Instruction*> steps;  // each after its operands
  SmallVector<Use*> inputs;
  std::vector<uintptr_t> key;  // equal for those that one routine serves

 private:
  /// Whether a constant operand shapes the code, and so cannot be an input.
  static bool isBuiltIn(const Use& operand) {
    const auto& user = *cast<Instruction>(operand.getUser());
    if (builtinOf(&user) == Builtin::address) {
      const Address address{cast<CallInst>(operand.getUser())};
      return isa<Function>(operand) || (!address.isChecked() && operand.get() == address.anySite());
    }
    const bool scales = user.isShift() || user.isIntDivRem();
    return scales && operand.getOperandNo() == 1 && isa<Constant>(operand);
  }

  /// Offsets and dividends are twice as wide as what they are made from, which is cheaper to pass.
  bool isOwnStep(const Value& value, const Instruction& user, unsigned depth) const {
    constexpr unsigned kDeepest = 5;
    if (builtinOf(&value) == Builtin::address || isa<TruncInst>(user)) return true;
    const auto* step = dyn_cast<Instruction>(&value);
    return step && depth < kDeepest && step->hasOneUse() && step->getParent() == user.getParent() &&
           step->getType()->isIntegerTy(64) && !shapes_.of(step).isUniform() &&
           (isa<ZExtInst, SExtInst>(step) ||
            is_contained({Instruction::Add, Instruction::Shl, Instruction::Mul}, step->getOpcode()));
  }

  void add(Instruction& step, unsigned depth) {
    key.insert(key.end(), {step.getOpcode(), reinterpret_cast<uintptr_t>(step.getType())});
    for (Use& operand : step.operands()) {
      const Shape shape = shapes_.of(operand);
      if (isBuiltIn(operand)) {
        key.push_back(reinterpret_cast<uintptr_t>(operand.get()));
      } else if (isOwnStep(*operand, step, depth)) {
        add(*cast<Instruction>(operand), depth + 1);
      } else {
        inputs.push_back(&operand);
        key.insert(key.end(), {reinterpret_cast<uintptr_t>(operand->getType()), shape.block,
                               static_cast<uintptr_t>(shape.stride), shape.exact});
      }
    }
    steps.push_back(&step);
  }

  const Shapes& shapes_;
};

void share(ArrayRef<Instruction*> operations, const Shapes& shapes) {
  // All are described before any is replaced, since the shapes know nothing of the calls.
  const auto expressions = map_to_vector(operations, [&](Instruction* each) { return Expression(*each, shapes); });
  std::map<std::vector<uintptr_t>, Function*> routines;
  for (const Expression& expression : expressions) {
    Function*& routine = routines[expression.key];
    if (!routine) routine = &expression.makeRoutine();
    Instruction& operation = *expression.steps.back();
    IRBuilder<> builder(&operation);
    SmallVector<Value*> arguments(kFirstOwnArgument, builder.getInt32(0));
    for (const unsigned shared : {kArguments, kThreadIndex})
      arguments[shared] = operation.getFunction()->getArg(shared);
    for (const Use* input : expression.inputs) arguments.push_back(input->get());
    operation.replaceAllUsesWith(builder.CreateCall(routine, arguments));
    for (Instruction* step : reverse(expression.steps))
      if (step->use_empty()) step->eraseFromParent();
  }
}

}  // namespace

void shareOperations(Function& function) {
  const size_t most = isOn(Switch::routines) ? 0 : kMostInPlace;
  if (function.getInstructionCount() <= most || function.hasFnAttribute(kSharedOperation) || isOn(Switch::noRoutines))
    return;
  const Shapes shapes(function);
  std::map<std::tuple<int, size_t, size_t>, std::vector<Instruction*>> byLoop;
  DenseMap<const Loop*, size_t> numbers;
  for (Instruction& instruction : instructions(function)) {
    if (!isCostly(instruction, shapes)) continue;
    const Loop* loop = shapes.loops().getLoopFor(instruction.getParent());
    const size_t number = numbers.try_emplace(loop, numbers.size()).first->second;
    byLoop[{loop ? -static_cast<int>(loop->getLoopDepth()) : 0, loop ? loop->getNumBlocks() : 0, number}].push_back(
        &instruction);
  }
  std::vector<Instruction*> shared;
  size_t inPlace = 0;
  for (const auto& [rank, operations] : byLoop) {
    if (inPlace + operations.size() <= most) {
      inPlace += operations.size();
      continue;
    }
    append_range(shared, operations);
  }
  share(shared, shapes);
}

}  // namespace smelt::cpu
