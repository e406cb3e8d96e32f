// A loop that only copies from buffers into a tile, waits at a barrier and then reads the tile, gets several of them.
// It fills them in turn, some rounds ahead, by copies that pass through no register and that nothing waits for until
// then.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <set>

#include "compiler/gpu/copy_sharing.hpp"
#include "compiler/gpu/rewrite.hpp"

namespace smelt::gpu {

using namespace llvm;
using namespace passes;

namespace {

/// A batch is the copies of some rounds, which start together.
struct Schedule {
  unsigned roundsInBatch = 1;
  unsigned batches = 3;

  unsigned stages() const { return roundsInBatch * batches; }
};

constexpr Schedule kForNarrowRows{2, 2};

struct Copy {
  Address source;
  const Region::Member* store;
  std::optional<SharedCopy> shared;
};

struct Staged {
  const Region* region = nullptr;
  Instruction* barrier = nullptr;  // between the copies and the reads
  SmallVector<Copy> copies;
  GlobalVariable* tiles = nullptr;
};

/// One lane's part of a copy.
struct Piece {
  Address source;
  Address target;
  Value* round = nullptr;  // within its batch
};

/// The vectoriser leaves a vector taken apart and put together again.
LoadInst* loadBehind(Value* stored) {
  const auto* type = dyn_cast<FixedVectorType>(stored->getType());
  if (!type || !isa<InsertElementInst>(stored)) return dyn_cast<LoadInst>(stored);
  Value* source = nullptr;
  for (const unsigned i : seq(type->getNumElements())) {
    auto* element = dyn_cast_if_present<ExtractElementInst>(findScalarElement(stored, i));
    const auto* index = element ? dyn_cast<ConstantInt>(element->getIndexOperand()) : nullptr;
    if (!index || !index->equalsInt(i) || (i != 0 && element->getVectorOperand() != source)) return nullptr;
    source = element->getVectorOperand();
  }
  return source->getType() == type ? dyn_cast<LoadInst>(source) : nullptr;
}

bool isWholePiece(const Access& access, const Address& address) {
  return access.size() == kPiece && access.alignment >= kPiece && !address.isChecked() &&
         !access.instruction->isVolatile();
}

class Stager {
 public:
  Stager(const Loop& loop, Dependence& dependence, ThreadTables& tables, const Machine& machine, int64_t freeBytes)
      : loop_(loop),
        dependence_(dependence),
        analyses_(dependence.analyses()),
        tables_(tables),
        machine_(machine),
        freeBytes_(freeBytes),
        spine_(spineOf(loop, analyses_)) {}

  /// Takes it on if it suits.
  void consider(const Region& region) {
    Staged staged{&region};
    std::set<int64_t> places;
    auto last = spine_.begin();
    for (const Region::Member& member : region.members) {
      if (!loop_.contains(member.access.instruction) || member.address.isChecked() ||
          member.access.instruction->isAtomic())
        return;
      if (!member.access.writes) continue;
      LoadInst* load = loadBehind(member.access.instruction->getOperand(0));
      const auto place = find(spine_, member.access.instruction);
      if (!load || place == spine_.end() || !mayLoadEarly(*load, loop_) || !isWholePiece(member.access, member.address))
        return;
      const Address source = *Address::of(*Access::of(*load));
      // Each round must write the same bytes, and none twice.
      const Table offsets = tables_.of(member.address.offset());
      if (!isWholePiece(*Access::of(*load), source) || offsets.empty() ||
          !all_of(offsets, [&](int64_t offset) { return places.insert(member.start + offset).second; }))
        return;
      staged.copies.push_back({source, &member, SharedCopy::of(source, loop_, dependence_, tables_)});
      last = std::max(last, place);
    }
    const auto barrier =
        std::find_if(last, spine_.end(), [](const Instruction* each) { return builtinOf(each) == Builtin::barrier; });
    if (staged.copies.empty() || barrier == spine_.end() || (!staged_.empty() && staged_[0].barrier != *barrier) ||
        !hasRoomFor(schedule_, region.size()) || !all_of(region.members, [&](auto& member) {
          return member.access.writes || analyses_.dominators.dominates(*barrier, member.access.instruction);
        }))
      return;
    staged.barrier = *barrier;
    bytesInStage_ += region.size();
    staged_.push_back(std::move(staged));
  }

  bool apply() {
    if (staged_.empty()) return false;
    Instruction* barrier = staged_[0].barrier;
    const bool isNarrow = any_of(staged_, [](const Staged& staged) {
      return any_of(staged.copies, [](const Copy& copy) { return copy.shared && copy.shared->isNarrow(); });
    });
    if (isNarrow && hasRoomFor(kForNarrowRows)) schedule_ = kForNarrowRows;
    const unsigned stages = schedule_.stages();
    const unsigned ahead = stages - schedule_.roundsInBatch;
    for (Staged& staged : staged_) {
      staged.tiles = newTile(*barrier->getModule(), stages * staged.region->size());
      staged.tiles->addAttribute(kStaged);
    }

    IRBuilder<> builder(loop_.getLoopPreheader()->getTerminator());
    if (!loop_.isOutermost()) addOwnBarrier(builder);  // the loop's last run may still be reading
    Round first(loop_, builder);
    for (unsigned early = 0; early < ahead; early += schedule_.roundsInBatch)
      fill(builder, first.after(early), builder.getInt32(early));

    PHINode* stage = PHINode::Create(builder.getInt32Ty(), 2, "stage", loop_.getHeader()->begin());
    stage->addIncoming(builder.getInt32(0), builder.GetInsertBlock());
    PHINode* round = PHINode::Create(builder.getInt32Ty(), 2, "round", loop_.getHeader()->begin());
    round->addIncoming(builder.getInt32(0), builder.GetInsertBlock());
    builder.SetInsertPoint(barrier);
    Value* nextRound = builder.CreateAdd(round, builder.getInt32(1));
    const auto after = [&](unsigned rounds) {
      Value* further = builder.CreateAdd(stage, builder.getInt32(rounds));
      return builder.CreateBinaryIntrinsic(Intrinsic::umin, further,
                                           builder.CreateSub(further, builder.getInt32(stages)));
    };
    Value* nextStage = after(1);
    if (machine_.copiesAsynchronously) {
      onlyAtStartOfBatch(builder, round);
      builder.CreateIntrinsic(Intrinsic::nvvm_cp_async_wait_group, builder.getInt32(schedule_.batches - 2));
    }
    // Past the barrier, nobody reads the last batch's stages any more.
    builder.SetInsertPoint(barrier->getNextNode());
    onlyAtStartOfBatch(builder, round);
    addOwnBarrier(builder);
    Round current(loop_, builder);
    fill(builder, current.after(ahead), after(ahead));
    stage->addIncoming(nextStage, loop_.getLoopLatch());
    round->addIncoming(nextRound, loop_.getLoopLatch());
    if (sharesCopies())
      round->setMetadata(
          kRoundsInBatch,
          MDNode::get(round->getContext(), ConstantAsMetadata::get(builder.getInt32(schedule_.roundsInBatch))));
    for (const Staged& staged : staged_) {
      redirectReads(staged, stage);
      for (const Copy& copy : staged.copies) copy.store->access.instruction->eraseFromParent();
    }
    return true;
  }

 private:
  static Value* placeIn(IRBuilder<>& builder, const Staged& staged, Value* stage, Value* offset) {
    const auto [varying, constant] = splitConstant(offset);
    Value* start =
        builder.CreateMul(builder.CreateZExt(stage, offset->getType()), builder.getInt64(staged.region->size()));
    return builder.CreateAdd(builder.CreateAdd(start, varying), builder.getInt64(constant));
  }

  static Value* baseOf(IRBuilder<>& builder, const Staged& staged, const Region::Member& member) {
    return builder.CreatePtrAdd(staged.tiles, builder.getInt64(staged.region->baseOf(member)));
  }

  bool sharesCopies() const { return schedule_.roundsInBatch > 1; }

  bool hasRoomFor(const Schedule& schedule, int64_t moreBytes = 0) const {
    return schedule.stages() * (bytesInStage_ + moreBytes) <= freeBytes_;
  }

  void onlyIf(IRBuilder<>& builder, Value* condition) {
    builder.SetInsertPoint(
        SplitBlockAndInsertIfThen(condition, builder.GetInsertPoint(), false, nullptr, nullptr, &analyses_.loops));
  }

  void addOwnBarrier(IRBuilder<>& builder) const {
    builder.Insert(staged_[0].barrier->clone())->setMetadata(kStaged, MDNode::get(builder.getContext(), {}));
  }

  void onlyAtStartOfBatch(IRBuilder<>& builder, Value* round) {
    if (sharesCopies())
      onlyIf(builder, builder.CreateIsNull(builder.CreateURem(round, builder.getInt32(schedule_.roundsInBatch))));
  }

  /// An offset that is an earlier one of this batch plus a constant needs no register of its own.
  Value* likeEarlier(IRBuilder<>& builder, Value* offset) {
    Table table = tables_.of(offset);
    if (table.empty()) return offset;
    const int64_t first = table[0];
    for (int64_t& each : table) each -= first;
    const auto [earlier, itsFirst] = offsets_.try_emplace(std::move(table), offset, first).first->second;
    return earlier == offset ? offset : builder.CreateAdd(earlier, builder.getInt64(first - itsFirst));
  }

  /// A lane makes each copy once for each round of the batch. Its addresses have yet to be inserted.
  Piece pieceOf(IRBuilder<>& builder, const Staged& staged, const Copy& copy, unsigned turn, Round& first,
                Value* firstStage) {
    SharedCopy::Share share{builder.GetInsertBlock()->getParent()->getArg(kThreadIndex), builder.getInt32(turn)};
    const bool isShared = copy.shared && sharesCopies();
    if (isShared) share = copy.shared->shareOf(builder, turn, schedule_.roundsInBatch, machine_.isRenumbered);
    Piece piece{{cast<CallInst>(copy.source.call->clone())}, {cast<CallInst>(copy.store->address.call->clone())}};
    for (Use& part : piece.source.call->args()) part = first.after(isShared ? 0 : turn).of(part);
    if (isShared)
      piece.source.call->setArgOperand(1,
                                       builder.CreateAdd(piece.source.offset(), likeEarlier(builder, share.distance)));
    piece.target.call->setArgOperand(0, baseOf(builder, staged, *copy.store));
    Value* place = ThreadTables::inThread(builder, copy.store->address.offset(), share.thread);
    place = likeEarlier(builder, placeIn(builder, staged, share.round, place));
    piece.target.call->setArgOperand(1, placeIn(builder, staged, firstStage, place));
    piece.round = share.round;
    return piece;
  }

  void copyPiece(IRBuilder<>& builder, const Piece& piece) const {
    builder.Insert(piece.source.call);
    builder.Insert(piece.target.call);
    if (machine_.copiesAsynchronously) {
      const auto pointerOf = [&](const Address& address) {
        return builder.CreatePtrAdd(address.base(), address.offset());
      };
      // Copies that bypass the first-level cache share a request only if their targets are neighbours too.
      builder.CreateIntrinsic(
          sharesCopies() ? Intrinsic::nvvm_cp_async_ca_shared_global_16 : Intrinsic::nvvm_cp_async_cg_shared_global_16,
          {pointerOf(piece.target), pointerOf(piece.source)});
    } else {
      Type* words = FixedVectorType::get(builder.getInt32Ty(), 4);
      builder.CreateAlignedStore(builder.CreateAlignedLoad(words, piece.source.call, Align(kPiece)), piece.target.call,
                                 Align(kPiece));
    }
  }

  /// Starts the batch that begins with `first`.
  void fill(IRBuilder<>& builder, Round& first, Value* firstStage) {
    // All is computed before the branches, since later rounds build on it.
    SmallVector<Piece> pieces;
    offsets_.clear();
    Value* reached = builder.getInt32(0);
    for (const unsigned turn : seq(schedule_.roundsInBatch)) {
      reached = builder.CreateAdd(reached, builder.CreateZExt(first.after(turn).isReached(), builder.getInt32Ty()));
      for (const Staged& staged : staged_)
        for (const Copy& copy : staged.copies)
          pieces.push_back(pieceOf(builder, staged, copy, turn, first, firstStage));
    }
    Instruction* next = &*builder.GetInsertPoint();
    for (const Piece& piece : pieces) {
      onlyIf(builder, builder.CreateICmpULT(piece.round, reached));
      copyPiece(builder, piece);
      builder.SetInsertPoint(next);
    }
    if (machine_.copiesAsynchronously) builder.CreateIntrinsic(Intrinsic::nvvm_cp_async_commit_group, {});
  }

  static void redirectReads(const Staged& staged, Value* stage) {
    for (const Region::Member& member : staged.region->members) {
      if (member.access.writes) continue;
      IRBuilder<> builder(member.address.call);
      member.address.call->setArgOperand(0, baseOf(builder, staged, member));
      member.address.call->setArgOperand(1, placeIn(builder, staged, stage, member.address.offset()));
    }
  }

  const Loop& loop_;
  Dependence& dependence_;
  LoopAnalyses& analyses_;
  ThreadTables& tables_;
  const Machine& machine_;
  const int64_t freeBytes_;
  const std::vector<Instruction*> spine_;
  Schedule schedule_;
  std::map<Table, std::pair<Value*, int64_t>> offsets_;  // with thread 0's, by how the other threads' differ
  int64_t bytesInStage_ = 0;
  std::vector<Staged> staged_;
};

}  // namespace

void stageTiles(Lowering& work, const Machine& machine) {
  Function& body = *work.function;
  if (callsTo(body, Builtin::barrier).empty() || work.variant.isRagged() || !Dependence::prepare(body)) return;
  ThreadTables tables(body, backend::volume(work.variant.group));
  // The others may read what a thread wrote before it left, which only one stage would hold.
  Dependence dependence(body, work.binary, tables, 0);
  if (!dependence.barriersAreWhole()) return;
  const auto regions = findRegions(body, accessesOf(body), work.binary, tables);
  if (!regions) return;
  const int64_t freeBytes = freeSharedBytes(work, machine);
  // The groups of copies that a thread waits for are not told apart by loop, so only one loop may have any. The
  // longest comes first, as merged threadgroups' does before their tail's.
  auto loops = dependence.analyses().loops.getLoopsInPreorder();
  const auto lengthOf = [&](const Loop* loop) {
    return loop->getLoopLatch() ? spineOf(*loop, dependence.analyses()).size() : 0;
  };
  std::ranges::sort(loops, {}, lengthOf);
  for (const Loop* loop : reverse(loops)) {
    if (!hasPredictableEnd(*loop)) continue;
    Stager stager(*loop, dependence, tables, machine, freeBytes);
    for (const Region& region : *regions) stager.consider(region);
    if (stager.apply()) break;
  }
  dropUnusedAddresses(body);
}

}  // namespace smelt::gpu
