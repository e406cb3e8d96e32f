// A threadgroup's SIMD-groups run their common path in teams, which share its loads and fill the registers with their
// sums. The teams take turns of a few rounds, so that one finds in the cache what another has loaded. Each SIMD-group
// then takes up its own values after the loop. The path has no effects, so the members of a team that would leave it
// simply start again, one by one.
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/SSAUpdater.h>

#include "compiler/cpu/steps.hpp"
#include "compiler/cpu/team_path.hpp"
#include "compiler/passes/analyses.hpp"
#include "compiler/passes/ir.hpp"
#include "support/switches.hpp"

namespace smelt::cpu {

using namespace llvm;

namespace {

constexpr unsigned kMostCachedRounds = 1024;  // in a loop of no more, prefetching costs more than it saves

/// Rows that lie a power of two apart compete for a few of a cache's sets, which hold about so many.
unsigned roundsInTurn() { return isOn(Switch::inStep) ? 3 : 64; }

class Teams {
 public:
  Teams(const CommonPath& path, unsigned simdgroups, bool prefetches)
      : path_(path),
        prefetches_(prefetches),
        count_(simdgroups / path.members),
        header_(*path.simdgroup->getParent()),
        function_(*header_.getParent()),
        builder_(function_.getContext()),
        wanted_(newSet((uint64_t{1} << count_) - 1)),
        pending_(newSet(0)),
        waiting_(newSet(0)),
        paused_(newSet(0)),
        finished_(newSet(0)) {}

  void run() {
    BasicBlock* chosen = chooseTeam();
    const TeamPath::Ends ends{newBlock(), newBlock(), newBlock()};
    const TeamPath copy(path_, team_, ends);
    BranchInst::Create(copy.firstOf(&header_), chosen);
    endTurn(*ends.done, [&] { add(finished_); });
    endTurn(*ends.early, [] {});
    // What parted this team so late would part the next ones too.
    endTurn(*ends.late, [&] {
      for (AllocaInst* set : {wanted_, pending_}) builder_.CreateStore(builder_.getInt32(0), set);
    });
    if (count_ > 1 && path_.repaysTurns) takeTurns(copy);

    BasicBlock* joined = SplitEdge(path_.exiting, path_.exit);
    BasicBlock& resume = *newBlock();
    BranchInst::Create(joined, &resume);
    enter(resume);
    const SetVector<BasicBlock*> after = blocksFrom(*joined);
    for (BasicBlock* block : drop_begin(path_.blocks))
      for (Instruction& value : *block) handOver(value, copy, *ends.done, resume, after);
  }

 private:
  BasicBlock* newBlock() { return BasicBlock::Create(function_.getContext(), "", &function_); }

  AllocaInst* newVariable(Type* type) { return IRBuilder<>(&function_.front().front()).CreateAlloca(type); }

  AllocaInst* newSet(uint32_t teams) {
    AllocaInst* set = newVariable(builder_.getInt32Ty());
    IRBuilder<>(function_.front().getTerminator()).CreateStore(builder_.getInt32(teams), set);
    return set;
  }

  Value* read(AllocaInst* set) { return builder_.CreateLoad(builder_.getInt32Ty(), set); }
  Value* bitOf(Value* team) { return builder_.CreateShl(builder_.getInt32(1), team); }
  Value* has(AllocaInst* set, Value* team) {
    return builder_.CreateIsNotNull(builder_.CreateAnd(read(set), bitOf(team)));
  }
  void add(AllocaInst* set) { builder_.CreateStore(builder_.CreateOr(read(set), bitOf(team_)), set); }
  Value* without(Value* teams) { return builder_.CreateAnd(teams, builder_.CreateNot(bitOf(team_))); }

  /// Returns the block that has chosen one, with no terminator.
  BasicBlock* chooseTeam() {
    BasicBlock* chosen = newBlock();
    builder_.SetInsertPoint(nextTurn_);
    Value* pending = read(pending_);
    builder_.CreateCondBr(builder_.CreateIsNull(pending), afterTurns_, chosen);
    builder_.SetInsertPoint(chosen);
    Value* waiting = builder_.CreateAnd(read(waiting_), pending);
    waiting = builder_.CreateSelect(builder_.CreateIsNull(waiting), pending, waiting);
    team_ = builder_.CreateBinaryIntrinsic(Intrinsic::cttz, waiting, builder_.getTrue());
    builder_.CreateStore(without(waiting), waiting_);
    return chosen;
  }

  /// For a team's last turn.
  void endTurn(BasicBlock& block, function_ref<void()> more) {
    builder_.SetInsertPoint(&block);
    builder_.CreateStore(without(read(pending_)), pending_);
    more();
    builder_.CreateBr(nextTurn_);
  }

  /// A team that has paused runs the way to the loop again, and there takes up what it carried from round to round.
  void takeTurns(const TeamPath& copy) {
    BasicBlock* top = copy.firstOf(path_.loop->getHeader());
    BasicBlock* before = copy.lastOf(path_.loop->getLoopPredecessor());
    BasicBlock* again = SplitEdge(copy.lastOf(path_.loop->getLoopLatch()), top);
    BasicBlock* pause = newBlock();
    for (PHINode& phi : top->phis()) {
      AllocaInst* saved = newVariable(ArrayType::get(phi.getType(), count_));
      builder_.SetInsertPoint(before->getTerminator());
      Value* place = builder_.CreateGEP(phi.getType(), saved, team_);
      phi.setIncomingValueForBlock(before,
                                   builder_.CreateSelect(has(paused_, team_), builder_.CreateLoad(phi.getType(), place),
                                                         phi.getIncomingValueForBlock(before)));
      builder_.SetInsertPoint(pause);
      builder_.CreateStore(phi.getIncomingValueForBlock(again), place);
    }
    builder_.SetInsertPoint(pause);
    add(paused_);
    builder_.CreateBr(nextTurn_);

    PHINode* rounds = PHINode::Create(builder_.getInt32Ty(), 2, "", top->begin());
    again->getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(again);
    Value* left = builder_.CreateSub(rounds, builder_.getInt32(1));
    builder_.CreateCondBr(builder_.CreateIsNull(left), pause, top);
    rounds->addIncoming(builder_.getInt32(roundsInTurn()), before);
    rounds->addIncoming(left, again);
    if (!prefetches_) return;
    for (BasicBlock* block : path_.blocks)
      for (Instruction& load : *block)
        if (path_.loop->contains(block) && isa<LoadInst>(load) && load.getType()->isVectorTy() &&
            !path_.own.contains(&load))
          prefetchNextTurn(*cast<LoadInst>(copy.valueOf(&load, 0)), rounds);
  }

  /// Each team asks for its share of what a load will read in the next turns, so that the first need not wait for all.
  void prefetchNextTurn(LoadInst& load, Value* roundsLeft) {
    builder_.SetInsertPoint(load.getNextNode());
    Type* word = builder_.getInt64Ty();
    AllocaInst* last = newVariable(word);
    IRBuilder<>(function_.front().getTerminator()).CreateStore(builder_.getInt64(0), last);
    Value* now = builder_.CreatePtrToInt(load.getPointerOperand(), word);
    Value* step = builder_.CreateSub(now, builder_.CreateLoad(word, last));
    builder_.CreateStore(now, last);
    Value* turn = builder_.getInt32(roundsInTurn());
    Value* done = builder_.CreateAdd(builder_.CreateMul(team_, turn), builder_.CreateSub(turn, roundsLeft));
    Value* ahead = builder_.CreateAdd(roundsLeft, builder_.CreateLShr(done, Log2_32(count_)));
    Value* place = builder_.CreateIntToPtr(
        builder_.CreateAdd(now, builder_.CreateMul(step, builder_.CreateZExt(ahead, word))), builder_.getPtrTy());
    for (uint64_t offset = 0; offset < load.getDataLayout().getTypeStoreSize(load.getType()); offset += kCacheLine)
      builder_.CreateIntrinsic(
          builder_.getVoidTy(), Intrinsic::prefetch,
          {builder_.CreatePtrAdd(place, builder_.getInt64(offset)), /*writes=*/builder_.getInt32(0),
           /*locality=*/builder_.getInt32(2), /*isData=*/builder_.getInt32(1)});
  }

  /// The first SIMD-group runs the teams. Each then goes on from `resume`, or from its start.
  void enter(BasicBlock& resume) {
    BasicBlock* alone = header_.splitBasicBlock(header_.getTerminator());
    BasicBlock* first = newBlock();
    header_.getTerminator()->eraseFromParent();
    builder_.SetInsertPoint(&header_);
    builder_.CreateCondBr(builder_.CreateIsNull(path_.simdgroup), first, afterTurns_);
    builder_.SetInsertPoint(first);
    builder_.CreateStore(read(wanted_), pending_);
    for (AllocaInst* set : {waiting_, paused_, finished_}) builder_.CreateStore(builder_.getInt32(0), set);
    builder_.CreateBr(nextTurn_);
    builder_.SetInsertPoint(afterTurns_);
    builder_.CreateCondBr(has(finished_, builder_.CreateUDiv(path_.simdgroup, builder_.getInt32(path_.members))),
                          &resume, alone);
  }

  SetVector<BasicBlock*> blocksFrom(BasicBlock& first) const {
    SetVector<BasicBlock*> blocks;
    blocks.insert(&first);
    for (size_t next = 0; next < blocks.size(); ++next)
      for (BasicBlock* successor : successors(blocks[next]))
        if (successor != &header_) blocks.insert(successor);
    return blocks;
  }

  /// Takes a value from the copy to its uses after the loop, by way of the stack.
  void handOver(Instruction& value, const TeamPath& copy, BasicBlock& done, BasicBlock& resume,
                const SetVector<BasicBlock*>& after) {
    const auto uses = filter_to_vector(make_pointer_range(value.uses()), [&](const Use* use) {
      const auto* phi = dyn_cast<PHINode>(use->getUser());
      return after.contains(phi ? phi->getIncomingBlock(*use) : cast<Instruction>(use->getUser())->getParent());
    });
    if (uses.empty()) return;
    Type* type = value.getType();
    Type* ofTeam = ArrayType::get(type, path_.members);
    AllocaInst* all = newVariable(ArrayType::get(ofTeam, count_));
    builder_.SetInsertPoint(done.getTerminator());
    for (const unsigned member : seq(path_.members))
      builder_.CreateStore(copy.valueOf(&value, member),
                           builder_.CreateGEP(ofTeam, all, {team_, builder_.getInt32(member)}));
    builder_.SetInsertPoint(resume.getTerminator());
    SSAUpdater updater;
    updater.Initialize(type, "");
    updater.AddAvailableValue(value.getParent(), &value);
    updater.AddAvailableValue(&resume, builder_.CreateLoad(type, builder_.CreateGEP(type, all, path_.simdgroup)));
    for (Use* use : uses) updater.RewriteUse(*use);
  }

  const CommonPath& path_;
  const bool prefetches_;
  const unsigned count_;
  BasicBlock& header_;
  Function& function_;
  IRBuilder<> builder_;
  // Sets of teams, as bits.
  AllocaInst* const wanted_;
  AllocaInst* const pending_;
  AllocaInst* const waiting_;  // for their turn, before any has another
  AllocaInst* const paused_;
  AllocaInst* const finished_;
  BasicBlock* const nextTurn_ = newBlock();
  BasicBlock* const afterTurns_ = newBlock();
  Value* team_ = nullptr;  // whose turn it is
};

}  // namespace

bool runInStep(Function& entry, const backend::Variant& variant, const Features& features) {
  const unsigned simdgroups = divideCeil(backend::volume(variant.group), passes::kLanes);
  const auto users = entry.getArg(kFirstSimdgroup)->users();
  if (simdgroups < 2 || !hasSingleElement(users) || !isa<PHINode>(*users.begin()) || isOn(Switch::noInStep))
    return false;
  passes::LoopAnalyses analyses(entry);
  const LoopInfo& loops = analyses.loops;
  auto& simdgroup = *cast<PHINode>(*users.begin());
  if (!loops.isLoopHeader(simdgroup.getParent())) return false;
  const auto path = findCommonPath(simdgroup, loops, simdgroups, features);
  if (!path) return false;
  const unsigned rounds = analyses.evolution.getSmallConstantTripCount(path->loop, path->exiting);
  Teams(*path, simdgroups, /*prefetches=*/rounds == 0 || rounds > kMostCachedRounds).run();
  return true;
}

}  // namespace smelt::cpu
