// The fast path tests that the lanes lie where their tables say, and that all the bytes it touches are inside the
// object. Otherwise each access runs as it would alone, so a stray one is still found.
#include <llvm/Analysis/VectorUtils.h>

#include "abi/launch.hpp"
#include "compiler/cpu/lanes.hpp"
#include "compiler/cpu/neighbours.hpp"
#include "compiler/msl/builtins.hpp"

namespace smelt::cpu {

using namespace llvm;
using passes::Address;
using Term = Neighbours::Term;

namespace {

class NeighboursEmitter {
 public:
  NeighboursEmitter(Lanes& lanes, const Neighbours& group, const backend::BindingFacts& binding)
      : lanes_(lanes),
        builder_(lanes.builder),
        group_(group),
        binding_(binding),
        leader_(group.members[0].access),
        address_(*Address::of(leader_)),
        words_(lanes.widen(builder_.getInt32Ty())),
        first_(builder_.getInt64(0)),
        isFast_(builder_.getTrue()) {}

  void run() {
    for (const Term& term : group_.terms)
      first_ = builder_.CreateAdd(first_, builder_.CreateMul(firstOf(term), builder_.getInt64(term.factor)));
    if (leader_.reads || address_.isChecked())
      require(builder_.CreateICmpULT(builder_.CreateAdd(first_, builder_.getInt64(group_.begin)),
                                     passes::offsetLimit(builder_, room(), group_.end - group_.begin)));
    if (leader_.writes) require(lanes_.all(lanes_.mask));
    const Values columns =
        lanes_.branchForAll(isFast_, [&] { return leader_.reads ? load() : store(); }, [&] { return oneByOne(); });
    if (leader_.reads)
      for (const Neighbours::Member& member : group_.members) unpack(member, columns);
  }

 private:
  using Values = SmallVector<Value*>;

  void require(Value* condition) { isFast_ = builder_.CreateAnd(isFast_, condition); }

  Value* room() {
    if (address_.isChecked()) return lanes_.scalarOf(address_.length());
    if (address_.base()->getType()->getPointerAddressSpace() == msl::kThreadgroupSpace)
      return builder_.getInt64(backend::kMaxThreadgroupMemory);  // as much again follows the block
    return lanes_.boundLength(address_);
  }

  /// The first lane's value, and the test of the others'.
  Value* narrowFirstOf(const Term& term) {
    if (lanes_.shapeOf(term.value).isUniform()) return builder_.CreateFreeze(lanes_.scalarOf(term.value));
    Value* values = builder_.CreateFreeze(lanes_.vectorOf(term.value));
    Value* first = builder_.CreateExtractElement(values, uint64_t{0});
    Constant* table = ConstantVector::get(map_to_vector(
        term.table, [&](int64_t each) -> Constant* { return ConstantInt::get(first->getType(), each, true, true); }));
    require(lanes_.all(builder_.CreateICmpEQ(builder_.CreateSub(values, table), lanes_.broadcast(first))));
    return first;
  }

  Value* firstOf(const Term& term) {
    Value* first = narrowFirstOf(term);
    if (term.widening == Term::Widening::none) return first;
    const bool isSigned = term.widening == Term::Widening::sign;
    const int64_t least = term.leastAdded + *min_element(term.table);
    const int64_t spread = term.mostAdded + *max_element(term.table) - least;
    Value* lowest =
        builder_.CreateIntCast(builder_.CreateAdd(first, ConstantInt::get(first->getType(), least, true, true)),
                               builder_.getInt64Ty(), isSigned);
    const int64_t limit = int64_t{1} << (first->getType()->getIntegerBitWidth() - (isSigned ? 1 : 0));
    if (spread != 0) require(builder_.CreateICmpSLT(lowest, builder_.getInt64(limit - spread)));
    return builder_.CreateSub(lowest, builder_.getInt64(least));
  }

  Value* pointerAt(int64_t offset) {
    return builder_.CreatePtrAdd(builder_.CreatePtrAdd(lanes_.scalarOf(address_.base()), first_),
                                 builder_.getInt64(offset));
  }

  Instruction* withAliasing(Instruction* made) const {
    made->copyMetadata(*leader_.instruction, {LLVMContext::MD_alias_scope, LLVMContext::MD_noalias});
    return made;
  }

  Values load() {
    Type* piece = FixedVectorType::get(builder_.getInt32Ty(), group_.plan.wordsInPiece);
    Values made;
    for (const ShufflePlan::Node& node : group_.plan.nodes) {
      const auto pieces = map_to_vector(node.pieces, [&](int64_t offset) -> Value* {
        return withAliasing(builder_.CreateAlignedLoad(piece, pointerAt(offset), Align(1)));
      });
      made.push_back(pieces.empty() ? builder_.CreateShuffleVector(made[node.left], made[node.right], node.mask)
                                    : lanes_.concatenate(pieces));
    }
    return map_to_vector(group_.plan.columns, [&](ArrayRef<unsigned> nodes) {
      return lanes_.concatenate(map_to_vector(nodes, [&](unsigned node) { return made[node]; }));
    });
  }

  Values store() {
    Value* data = lanes_.vectorOf(leader_.instruction->getOperand(0));
    const unsigned perLane = cast<FixedVectorType>(data->getType())->getNumElements() / kLanes;
    SmallVector<int> order;
    for (const Neighbours::Run& run : group_.runs)
      for (const unsigned lane : run.lanes) append_range(order, createSequentialMask(lane * perLane, perLane, 0));
    data = builder_.CreateShuffleVector(data, order);
    unsigned done = 0;
    for (const Neighbours::Run& run : group_.runs) {
      const unsigned count = run.lanes.size() * perLane;
      withAliasing(builder_.CreateAlignedStore(lanes_.slice(data, done, count), pointerAt(run.offset), Align(1)));
      done += count;
    }
    return {};
  }

  /// The type in which a member's parts lie, lane after lane.
  Type* partsType(const Neighbours::Member& member) {
    return FixedVectorType::get(builder_.getIntNTy(member.access.size() * 8 / member.parts.size()),
                                member.parts.size() * kLanes);
  }

  /// Later members' offsets have not had their turn yet.
  void emitEarly(Value* value, SmallVectorImpl<Value*>& early) {
    auto* instruction = dyn_cast<Instruction>(value);
    if (!instruction || lanes_.forms.contains(value)) return;
    for (Value* operand : instruction->operands()) emitEarly(operand, early);
    emitArithmetic(lanes_, *instruction);
    early.push_back(value);
  }

  Values oneByOne() {
    Values columns(group_.plan.columns.size(), Constant::getNullValue(words_));
    Values early;
    for (const Neighbours::Member& member : group_.members) {
      emitEarly(Address::of(member.access)->offset(), early);
      emitAccess(lanes_, member.access, binding_);
      for (const auto [i, part] : enumerate(member.parts)) {
        Value* all = builder_.CreateBitCast(lanes_.vectorOf(member.access.instruction), partsType(member));
        Value* own = builder_.CreateShuffleVector(all, createStrideMask(i, member.parts.size(), kLanes));
        columns[part.column] = builder_.CreateOr(columns[part.column],
                                                 builder_.CreateShl(builder_.CreateZExt(own, words_), part.firstBit));
      }
    }
    for (Value* value : early) lanes_.forms.erase(value);
    return columns;
  }

  void unpack(const Neighbours::Member& member, ArrayRef<Value*> columns) {
    Type* narrow = lanes_.widen(partsType(member)->getScalarType());
    const auto parts = map_to_vector(member.parts, [&](const Neighbours::Part& part) {
      return builder_.CreateTrunc(builder_.CreateLShr(columns[part.column], part.firstBit), narrow);
    });
    Lanes::Form form;
    Value* whole = builder_.CreateShuffleVector(lanes_.concatenate(parts), createInterleaveMask(kLanes, parts.size()));
    form.vector = builder_.CreateBitCast(whole, lanes_.widen(member.access.type));
    if (member.access.type->getScalarSizeInBits() == narrow->getScalarSizeInBits())
      for (Value* part : parts)
        form.components.push_back(builder_.CreateBitCast(part, lanes_.widen(member.access.type->getScalarType())));
    lanes_.forms[member.access.instruction] = form;
  }

  Lanes& lanes_;
  IRBuilder<TargetFolder>& builder_;
  const Neighbours& group_;
  const backend::BindingFacts& binding_;
  const passes::Access& leader_;
  const Address address_;
  Type* const words_;
  Value* first_;  // the terms' sum in the first lane
  Value* isFast_;
};

}  // namespace

void emitNeighbours(Lanes& lanes, const Neighbours& group, const backend::BindingFacts& binding) {
  NeighboursEmitter(lanes, group, binding).run();
}

}  // namespace smelt::cpu
