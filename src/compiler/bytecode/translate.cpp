// Control flow. Blocks are laid out so that every edge but a loop's last leads forward, and a loop's blocks lie
// together. The interpreter takes them in that order, each with the lanes that wait for it, so lanes meet again as
// early as they do in machine code.
#include "compiler/bytecode/translate.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>

#include "compiler/bytecode/values.hpp"
#include "compiler/passes/routines.hpp"

namespace smelt::bytecode {

using namespace llvm;

namespace {

constexpr uint64_t kVariableAlignment = 16;

/// A routine never calls itself, so one set of registers serves all of its calls.
struct Doorway {
  uint32_t label = 0;
  Register wayBack;
  SmallVector<std::pair<unsigned, Parts>> parameters;  // those that it uses
  Parts result;
};
using Doorways = DenseMap<const Function*, Doorway>;

Doorway doorwayOf(Values& values, Function& routine) {
  const auto pinned = [&](Type* type) {
    Parts parts;
    for (const unsigned bits : values.sizesOf(type)) parts.push_back({values.code.pinned(bits > 32), bits});
    return parts;
  };
  Doorway doorway{values.code.newLabel(), values.code.pinned(false), {}, pinned(routine.getReturnType())};
  for (Argument& parameter : drop_begin(routine.args(), passes::kFirstOwnArgument)) {
    if (parameter.use_empty()) continue;
    values.define(&parameter,
                  doorway.parameters.emplace_back(parameter.getArgNo(), pinned(parameter.getType())).second);
  }
  return doorway;
}

class Translator {
 public:
  Translator(Values& values, Function& function, const Doorways& doorways)
      : values_(values),
        code_(values.code),
        function_(function),
        doorways_(doorways),
        loops_(DominatorTree(function)) {}

  void run() {
    const bool isRoutine = passes::isRoutine(function_);
    if (isRoutine) code_.place(doorways_.at(&function_).label);
    for (BasicBlock* block : ReversePostOrderTraversal(&function_)) {
      numbers_[block] = code_.newBlock();
      const Loop* loop = loops_.getLoopFor(block);
      if (loops_.isLoopHeader(block)) members_[loop->getParentLoop()].push_back(block);
      members_[loop].push_back(block);
      for (PHINode& phi : block->phis()) {
        Parts parts;
        for (const unsigned bits : values_.sizesOf(phi.getType())) parts.push_back({code_.fresh(bits > 32), bits});
        values_.define(&phi, std::move(parts));
      }
    }
    defineArguments();
    code_.perform(Op::jump, {}, {numbers_[&function_.front()]});
    translateMembers(nullptr);
    if (isRoutine)
      code_.perform(Op::leave, doorways_.at(&function_).wayBack);
    else
      code_.perform(Op::finish);
    code_.closeFunction();
  }

 private:
  void defineArguments() {
    const auto define = [&](unsigned argument, Op op, unsigned bits, uint32_t number = 0) {
      values_.define(function_.getArg(argument), {{code_.compute(op, bits > 32, {}, {number}), bits}});
    };
    define(passes::kArguments, Op::argumentBlock, 64);
    for (const unsigned axis : seq(3U)) define(passes::kGroupX + axis, Op::groupPosition, 32, axis);
    define(passes::kThreadIndex, Op::threadIndex, 32);
  }

  void translateMembers(const Loop* loop, std::optional<uint32_t> afterLoop = std::nullopt) {
    for (BasicBlock* block : members_.at(loop)) {
      const uint32_t after = code_.newLabel();
      if (const Loop* inner = loops_.getLoopFor(block); inner != loop) {
        const uint32_t start = code_.newLabel();
        code_.place(start);
        code_.openLoop();
        translateMembers(inner, after);
        code_.perform(Op::repeat, {}, {.target = start});
        code_.closeLoop();
      } else {
        translateBlock(*block, std::exchange(afterLoop, std::nullopt).value_or(after));
      }
      code_.place(after);
    }
  }

  void translateBlock(BasicBlock& block, uint32_t ifEmpty) {
    for (PHINode& phi : block.phis())
      for (const Part& part : values_.of(&phi)) code_.settle(part.holder);
    code_.perform(Op::enter, {}, {.number = numbers_[&block], .target = ifEmpty});
    for (Instruction& instruction : make_range(block.getFirstNonPHIIt(), block.getTerminator()->getIterator()))
      values_.define(&instruction, translateInstruction(instruction));

    if (const auto* end = dyn_cast<ReturnInst>(block.getTerminator()); end && end->getReturnValue())
      copyParts(doorways_.at(&function_).result, values_.of(end->getReturnValue()));
    if (block.getTerminator()->getNumSuccessors() == 0) return;
    const auto& branch = *cast<BranchInst>(block.getTerminator());
    if (branch.isUnconditional()) return takeEdge(branch, 0);
    // The way back goes last, since it overwrites the loop's phis.
    const bool repeatsFirst = numbers_[branch.getSuccessor(0)] <= numbers_[&block];
    takeEdge(branch, repeatsFirst ? 1 : 0);
    takeEdge(branch, repeatsFirst ? 0 : 1);
  }

  Parts translateInstruction(Instruction& instruction) {
    if (const auto access = passes::Access::of(instruction)) return translateAccess(values_, *access);
    if (passes::builtinOf(&instruction) != passes::Builtin::none)
      return translateBuiltin(values_, cast<CallInst>(instruction));
    if (const auto* variable = dyn_cast<AllocaInst>(&instruction)) return {translateVariable(*variable)};
    if (const Function* routine = passes::routineOf(&instruction))
      return translateCall(instruction, doorways_.at(routine));
    return translateArithmetic(values_, instruction);
  }

  void copyParts(const Parts& to, const Parts& from) {
    for (const auto [target, source] : zip(to, from)) code_.write(Op::copy, target.holder, source.holder);
  }

  Parts translateCall(Instruction& call, const Doorway& doorway) {
    for (const auto& [index, parts] : doorway.parameters) copyParts(parts, values_.of(call.getOperand(index)));
    code_.write(Op::call, doorway.wayBack, {}, {.target = doorway.label});
    Parts result = doorway.result;
    for (Part& part : result) part.holder = code_.compute(Op::copy, part.holder.isWide, part.holder);
    return result;
  }

  Part translateVariable(const AllocaInst& variable) {
    uint64_t& bytes = code_.program.variableBytes;
    const uint64_t offset = alignTo(bytes, variable.getAlign());
    bytes = alignTo(offset + *variable.getAllocationSize(values_.layout), kVariableAlignment);
    return {code_.compute(Op::variable, true, {}, {static_cast<uint32_t>(offset)}), 64};
  }

  void takeEdge(const BranchInst& branch, unsigned successor) {
    BasicBlock& next = *branch.getSuccessor(successor);
    SmallVector<std::pair<Register, Register>> copies;  // to, from
    SmallDenseSet<uint32_t> written;
    for (PHINode& phi : next.phis())
      for (const auto [to, from] :
           zip(values_.of(&phi), values_.of(phi.getIncomingValueForBlock(branch.getParent())))) {
        if (to.holder == from.holder) continue;
        // An earlier phi may be about to lose the value that this one takes.
        const bool isLost = written.contains(from.holder.id);
        copies.emplace_back(to.holder, isLost ? code_.compute(Op::copy, from.holder.isWide, from.holder) : from.holder);
        written.insert(to.holder.id);
      }
    if (branch.isConditional())
      code_.perform(Op::branch, values_.holder(branch.getCondition()), {numbers_[&next], successor == 0});
    else
      code_.perform(Op::jump, {}, {numbers_[&next]});
    for (const auto& [to, from] : copies) code_.write(Op::merge, to, from);
  }

  Values& values_;
  Assembler& code_;
  Function& function_;
  const Doorways& doorways_;
  const LoopInfo loops_;
  DenseMap<const BasicBlock*, uint32_t> numbers_;
  /// In order, the blocks of each loop and the headers of those just inside it. Null stands for the function.
  DenseMap<const Loop*, SmallVector<BasicBlock*>> members_;
};

}  // namespace

bool translate(Function& body, backend::Binary& binary) try {
  Values values(body.getDataLayout());
  const std::vector<Function*> functions = passes::functionsOf(body);
  Doorways doorways;
  for (Function* routine : drop_end(functions)) doorways[routine] = doorwayOf(values, *routine);
  for (Function* function : reverse(functions)) Translator(values, *function, doorways).run();
  values.code.finish(binary);
  return true;
} catch (const Untranslatable&) {
  return false;
}

}  // namespace smelt::bytecode
