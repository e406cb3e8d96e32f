// Loads, stores and atomics. The fast path tests once for a whole block of lanes that the pattern holds and that the
// block is in bounds. Whatever fails that test goes to smelt_access, which is exact.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include "compiler/cpu/lanes.hpp"
#include "compiler/msl/builtins.hpp"
#include "devices/cpu/calls.hpp"

namespace smelt::cpu {

using namespace llvm;
using passes::Access;
using passes::Address;

namespace {

constexpr int64_t kWidestStride = 8;  // in accesses: beyond this, loading the gaps costs more than a gather
constexpr int64_t kShortVector = 16;  // x86 can load one into part of a register

/// The elements of memory that a block of lanes covers, with the gaps that a stride leaves. Each list is a shuffle's.
struct Span {
  SmallVector<int> owners;   // for each element, its lane in the block; for a gap, one past the last lane
  SmallVector<int> sources;  // for each element, its place in the vector that is stored
  SmallVector<int> owned;    // the elements that are no gaps
};

bool isAllOnes(const Value* mask) { return isa<Constant>(mask) && cast<Constant>(mask)->isAllOnesValue(); }

unsigned elementSizeOf(const Access& access) {
  return access.instruction->getDataLayout().getTypeStoreSize(access.type->getScalarType());
}

bool hasMaskedMoves(const Access& access, const Features& features) {
  return features.masksShortElements || elementSizeOf(access) >= 4;
}

class AccessEmitter {
 public:
  AccessEmitter(Lanes& lanes, const Access& access, Address address, const backend::BindingFacts& binding)
      : lanes_(lanes),
        builder_(lanes.builder),
        access_(access),
        address_(address),
        streaming_(binding.streaming),
        isLong_(binding.isLong),
        size_(access.size()),
        wide_(cast<FixedVectorType>(lanes.widen(access.type))),
        perLane_(wide_->getNumElements() / kLanes),
        elementSize_(elementSizeOf(access)),
        oneExtent_(all_of(ArrayRef{address.base(), address.length(), address.object()},
                          [&](Value* part) { return lanes.shapeOf(part).isUniform(); })),
        shape_(oneExtent_ ? lanes.shapeOf(address.offset()) : Shape::varying()) {}

  /// Returns whether the access goes lane by lane.
  bool run() {
    Instruction* instruction = access_.instruction;
    const bool isUniform = shape_.isUniform() && !isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction);
    const bool byBlocks =
        !instruction->isAtomic() && !instruction->isVolatile() && fitsBlocks(access_, shape_, lanes_.features);
    Value* result = isUniform                 ? emitUniform()
                    : instruction->isAtomic() ? emitAtomic()
                    : byBlocks                ? emitBlocks()
                                              : emitScattered();
    if (result && lanes_.shapeOf(instruction).isUniform())
      lanes_.forms[instruction] = {.scalars = {result}};
    else if (result)
      lanes_.forms[instruction] = {.vector = isUniform ? lanes_.broadcast(result) : result};
    return !isUniform && !byBlocks;
  }

 private:
  Value* storedVector() { return lanes_.vectorOf(access_.instruction->getOperand(0)); }
  Value* pointerAt(Value* offset) { return builder_.CreatePtrAdd(lanes_.scalarOf(address_.base()), offset); }

  Value* fits(Value* offset, uint64_t bytes) {
    if (!address_.isChecked()) return builder_.getTrue();
    return builder_.CreateICmpULT(offset, passes::offsetLimit(builder_, lanes_.scalarOf(address_.length()), bytes));
  }

  /// The active lanes that are out of bounds.
  Value* outsiders() {
    if (!address_.isChecked()) return Constant::getNullValue(lanes_.mask->getType());
    Value* limit = oneExtent_
                       ? lanes_.broadcast(passes::offsetLimit(builder_, lanes_.scalarOf(address_.length()), size_))
                       : passes::offsetLimit(builder_, lanes_.vectorOf(address_.length()), size_);
    return builder_.CreateLogicalAnd(lanes_.mask, builder_.CreateICmpUGE(lanes_.vectorOf(address_.offset()), limit));
  }

  Value* pointers() {
    Value* offsets = lanes_.vectorOf(address_.offset());
    // Offsets into threadgroup memory are small, and narrow ones halve the number of gathers.
    if (address_.base()->getType()->getPointerAddressSpace() == msl::kThreadgroupSpace)
      offsets = builder_.CreateTrunc(offsets, offsets->getType()->getWithNewBitWidth(32));
    return builder_.CreatePtrAdd(oneExtent_ ? lanes_.scalarOf(address_.base()) : lanes_.vectorOf(address_.base()),
                                 offsets);
  }

  Value* withAliasing(Instruction* made) {
    made->copyMetadata(*access_.instruction, {LLVMContext::MD_alias_scope, LLVMContext::MD_noalias});
    return access_.reads ? made : nullptr;
  }

  Value* ofLane(Value* value, Value* lane) {
    if (lanes_.shapeOf(value).isUniform()) return lanes_.scalarOf(value);
    return lanes_.loadLane(lanes_.spill(4, lanes_.vectorOf(value)), value->getType(), lane);
  }

  void callSlowPath(Value* bits, Value* lane) {
    Value* length = address_.isChecked() ? ofLane(address_.length(), lane) : builder_.getInt64(UINT64_MAX);
    lanes_.callHost("smelt_access",
                    {lanes_.frame, lanes_.packSite(address_.anySite(), size_ | (access_.writes ? kWriteAccess : 0)),
                     ofLane(address_.object(), lane), ofLane(address_.base(), lane), length, bits});
  }

  Value* emitSlow() {
    lanes_.spill(0, lanes_.vectorOf(address_.offset()));
    if (access_.writes) lanes_.spill(1, storedVector());
    Value* active = lanes_.bitsOf(lanes_.mask);
    if (oneExtent_)
      callSlowPath(active, nullptr);
    else
      lanes_.forEachLane(active,
                         [&](Value* lane) { callSlowPath(builder_.CreateShl(builder_.getInt32(1), lane), lane); });
    return access_.reads ? lanes_.reload(1, wide_) : nullptr;
  }

  Value* emitUniform() {
    Value* offset = lanes_.scalarOf(address_.offset());
    Value* stored = access_.writes ? ofLane(access_.instruction->getOperand(0), lanes_.firstActiveLane()) : nullptr;
    return lanes_.branch(
        fits(offset, size_),
        [&] {
          Instruction* copy = access_.instruction->clone();
          copy->dropPoisonGeneratingMetadata();
          copy->setOperand(access_.pointer->getOperandNo(), pointerAt(offset));
          if (stored) copy->setOperand(0, stored);
          // x86 traps on a vector that is less aligned than promised.
          if (!copy->isAtomic()) setLoadStoreAlignment(copy, Align(1));
          return withAliasing(builder_.Insert(copy));
        },
        [&]() -> Value* {
          Value* lane = lanes_.firstActiveLane();
          builder_.CreateStore(offset, lanes_.laneAddress(lanes_.scratch(0), offset->getType(), lane));
          if (stored)
            builder_.CreateAlignedStore(stored, lanes_.laneAddress(lanes_.scratch(1), access_.type, lane), Align(1));
          callSlowPath(builder_.CreateShl(builder_.getInt32(1), lane), lane);
          return stored ? nullptr : lanes_.loadLane(lanes_.scratch(1), access_.type, lane);
        });
  }

  /// Where masks are dear, a load needs none if its whole block is in bounds.
  bool readsAllLanes() const {
    return access_.reads && !lanes_.features.hasCheapMasks && !lanes_.allActive() && shape_.stride == size_ &&
           (address_.isChecked() || isLong_);
  }

  Value* emitBlocks() {
    const auto firsts = lanes_.scalarsOf(address_.offset(), shape_.block);
    Value* isFast = lanes_.holdsOf(address_.offset());
    for (Value* first : firsts)
      isFast = builder_.CreateAnd(isFast, fits(first, shape_.stride * (shape_.block - 1) + size_));
    Value* active = lanes_.mask;
    if (readsAllLanes()) {
      for (Value* first : firsts)
        if (!address_.isChecked())
          isFast = builder_.CreateAnd(
              isFast, builder_.CreateICmpULT(
                          first, passes::offsetLimit(builder_, lanes_.boundLength(address_), size_ * shape_.block)));
      active = Constant::getAllOnesValue(active->getType());
    } else if (!hasMaskedMoves(access_, lanes_.features) && shape_.stride != 0) {
      isFast = builder_.CreateAnd(isFast, builder_.CreateICmpEQ(lanes_.bitsOf(active), builder_.getInt32(UINT32_MAX)));
      active = Constant::getAllOnesValue(active->getType());
    }
    return lanes_.branch(
        isFast,
        [&]() -> Value* {
          SmallVector<Value*> parts;
          for (const auto [block, first] : enumerate(firsts))
            parts.push_back(emitBlock(pointerAt(first), block * shape_.block,
                                      lanes_.slice(active, block * shape_.block, shape_.block)));
          return access_.reads ? lanes_.concatenate(parts) : nullptr;
        },
        [&] { return emitSlow(); });
  }

  Value* emitBlock(Value* pointer, unsigned firstLane, Value* active) {
    if (shape_.stride == 0) return loadOneForAll(pointer, active);
    if (access_.reads && isAllOnes(active) && shape_.stride > size_ && size_ == kShortVector && perLane_ > 1)
      return loadShortVectors(pointer);
    const Span span = spanOfBlock(firstLane);
    Value* mask = builder_.CreateShuffleVector(active, Constant::getNullValue(active->getType()), span.owners);
    return access_.reads ? loadSpan(pointer, span, mask) : storeSpan(pointer, span, mask, active);
  }

  /// A block with no active lane may have any address, so it reads scratch memory.
  Value* loadOneForAll(Value* pointer, Value* active) {
    pointer = builder_.CreateSelect(lanes_.any(active), pointer,
                                    builder_.CreateAddrSpaceCast(lanes_.scratch(0), pointer->getType()));
    return lanes_.broadcast(builder_.CreateAlignedLoad(access_.type, pointer, Align(1)), shape_.block);
  }

  Value* loadShortVectors(Value* pointer) {
    Type* own = FixedVectorType::get(wide_->getElementType(), perLane_);
    SmallVector<Value*> parts;
    for (unsigned lane = 0; lane < shape_.block; ++lane) {
      Value* place = builder_.CreatePtrAdd(pointer, builder_.getInt64(lane * shape_.stride));
      parts.push_back(withAliasing(builder_.CreateAlignedLoad(own, place, Align(1))));
    }
    return concatenateVectors(builder_, parts);
  }

  Span spanOfBlock(unsigned firstLane) const {
    const unsigned step = shape_.stride / elementSize_;
    Span span;
    for (unsigned element = 0; element < step * shape_.block; ++element) {
      const unsigned lane = element / step, component = element % step;
      const bool isGap = component >= perLane_;
      span.owners.push_back(isGap ? shape_.block : lane);
      span.sources.push_back(isGap ? PoisonMaskElem : static_cast<int>((firstLane + lane) * perLane_ + component));
      if (!isGap) span.owned.push_back(element);
    }
    return span;
  }

  Value* loadSpan(Value* pointer, const Span& span, Value* mask) {
    Type* type = FixedVectorType::get(wide_->getElementType(), span.owners.size());
    if (isAllOnes(mask))
      return builder_.CreateShuffleVector(withAliasing(builder_.CreateAlignedLoad(type, pointer, Align(1))),
                                          span.owned);
    Value* elements =
        withAliasing(builder_.CreateMaskedLoad(type, pointer, Align(1), mask, Constant::getNullValue(type)));
    // Unless it is frozen, LLVM 22 moves such a load down to a select by the same mask, past any stores.
    return builder_.CreateShuffleVector(builder_.CreateFreeze(elements), span.owned);
  }

  Value* storeSpan(Value* pointer, const Span& span, Value* mask, Value* active) {
    Value* data = builder_.CreateShuffleVector(storedVector(), span.sources);
    const auto throughCache = [&] { return storeThroughCache(pointer, data, mask, active); };
    if (!streaming_ || shape_.stride != size_ || size_ * shape_.block % kCacheLine != 0) return throughCache();

    // Whole cache lines of a huge output go straight to memory, which saves reading them first.
    Value* isAligned = builder_.CreateIsNull(
        builder_.CreateAnd(builder_.CreatePtrToInt(pointer, builder_.getInt64Ty()), kCacheLine - 1));
    return lanes_.branch(
        builder_.CreateAnd(isAligned, lanes_.all(active)), [&] { return storePastCache(pointer, data); }, throughCache);
  }

  Value* storeThroughCache(Value* pointer, Value* data, Value* mask, Value* active) {
    const auto whole = [&] { return withAliasing(builder_.CreateAlignedStore(data, pointer, Align(1))); };
    const auto masked = [&] { return withAliasing(builder_.CreateMaskedStore(data, pointer, Align(1), mask)); };
    if (isAllOnes(mask)) return whole();
    if (lanes_.features.hasCheapMasks || shape_.stride != size_) return masked();
    // AMD's masked stores in AVX2 are twenty times slower than plain ones.
    return lanes_.branch(lanes_.all(active), whole, masked);
  }

  Value* storePastCache(Value* pointer, Value* data) {
    StoreInst* store = builder_.CreateAlignedStore(data, pointer, Align(kCacheLine));
    store->setMetadata(LLVMContext::MD_nontemporal,
                       MDNode::get(builder_.getContext(), ConstantAsMetadata::get(builder_.getInt32(1))));
    return withAliasing(store);
  }

  Value* emitScattered() {
    return lanes_.branch(
        builder_.CreateNot(lanes_.any(outsiders())),
        [&] {
          const bool hasInstruction =
              (lanes_.features.hasScatter || access_.reads) && perLane_ == 1 && !access_.instruction->isVolatile();
          if (hasInstruction && size_ >= 4)
            return withAliasing(access_.reads
                                    ? builder_.CreateMaskedGather(wide_, pointers(), Align(1), lanes_.mask,
                                                                  Constant::getNullValue(wide_))
                                    : builder_.CreateMaskedScatter(storedVector(), pointers(), Align(1), lanes_.mask));
          return hasInstruction && size_ == 1 && access_.reads ? gatherBytes() : emitLaneByLane();
        },
        [&] { return emitSlow(); });
  }

  /// The aligned word around a byte is in the same page, so it is safe to read.
  Value* gatherBytes() {
    Value* exact = pointers();
    Type* words = lanes_.widen(builder_.getInt32Ty());
    Value* addresses = builder_.CreatePtrToInt(exact, lanes_.widen(builder_.getInt64Ty()));
    Value* aligned = builder_.CreateIntToPtr(builder_.CreateAnd(addresses, ~uint64_t{3}), exact->getType());
    Value* loaded = builder_.CreateMaskedGather(words, aligned, Align(4), lanes_.mask, Constant::getNullValue(words));
    return builder_.CreateTrunc(
        builder_.CreateLShr(loaded,
                            builder_.CreateShl(builder_.CreateAnd(builder_.CreateTrunc(addresses, words), 3), 3)),
        wide_);
  }

  Value* emitLaneByLane() {
    Value* places = lanes_.spill(0, pointers());
    Value* data = access_.writes ? lanes_.spill(1, storedVector()) : lanes_.scratch(1);
    Type* bits = perLane_ == 1 ? builder_.getIntNTy(size_ * 8)
                               : static_cast<Type*>(FixedVectorType::get(wide_->getElementType(), perLane_));
    const bool isVolatile = access_.instruction->isVolatile();
    lanes_.forEachLane(lanes_.bitsOf(lanes_.mask), [&](Value* lane) {
      Value* memory = lanes_.loadLane(places, address_.base()->getType(), lane);
      Value* own = lanes_.laneAddress(data, bits, lane);
      Value* value = builder_.CreateAlignedLoad(bits, access_.reads ? memory : own, Align(1), isVolatile);
      builder_.CreateAlignedStore(value, access_.reads ? own : memory, Align(1), isVolatile);
    });
    return access_.reads ? lanes_.reload(1, wide_) : nullptr;
  }

  Value* emitAtomic() {
    Instruction& instruction = *access_.instruction;
    Value* bad = lanes_.bitsOf(outsiders());
    lanes_.branch(
        builder_.CreateIsNull(bad), [] { return nullptr; },
        [&] {
          Value* lane = builder_.CreateBinaryIntrinsic(Intrinsic::cttz, bad, builder_.getTrue());
          lanes_.callHost("smelt_report",
                          {lanes_.frame, lanes_.packSite(address_.site(), size_), ofLane(address_.object(), lane),
                           ofLane(address_.offset(), lane), ofLane(address_.length(), lane), lane});
          return nullptr;
        });

    SmallVector<Value*, 3> operands;
    for (const Use& operand : instruction.operands())
      operands.push_back(
          lanes_.spill(operand.getOperandNo(), &operand == access_.pointer ? pointers() : lanes_.vectorOf(operand)));
    Value* results = lanes_.spill(3, Constant::getNullValue(wide_));
    Value* good = builder_.CreateAnd(lanes_.bitsOf(lanes_.mask), builder_.CreateNot(bad));
    lanes_.forEachLane(good, [&](Value* lane) {
      Instruction* copy = instruction.clone();
      for (Use& operand : copy->operands())
        operand = lanes_.loadLane(operands[operand.getOperandNo()], operand->getType(), lane);
      Value* old = emitOneAtomic(copy);
      if (access_.reads && !instruction.use_empty())
        builder_.CreateStore(old, lanes_.laneAddress(results, access_.type, lane));
    });
    if (!access_.reads) return nullptr;
    Value* old = lanes_.reload(3, wide_);
    auto* swap = dyn_cast<AtomicCmpXchgInst>(&instruction);
    if (!swap) return old;
    // An exchange that was out of bounds claims success, so that a loop that retries it ends.
    Value* succeeded =
        builder_.CreateOr(builder_.CreateICmpEQ(old, lanes_.vectorOf(swap->getCompareOperand())), outsiders());
    return builder_.CreateInsertValue(
        builder_.CreateInsertValue(PoisonValue::get(lanes_.widen(swap->getType())), old, 0), succeeded, 1);
  }

  Value* emitOneAtomic(Instruction* operation) {
    auto* update = dyn_cast<AtomicRMWInst>(operation);
    if (update && update->getPointerAddressSpace() == msl::kThreadgroupSpace) {  // only this thread sees that memory
      Value* old = builder_.CreateLoad(access_.type, update->getPointerOperand());
      builder_.CreateStore(buildAtomicRMWValue(update->getOperation(), builder_, old, update->getValOperand()),
                           update->getPointerOperand());
      update->deleteValue();
      return old;
    }
    builder_.Insert(operation);
    auto* swap = dyn_cast<AtomicCmpXchgInst>(operation);
    if (swap) swap->setWeak(false);
    return swap ? builder_.CreateExtractValue(swap, 0) : operation;
  }

  Lanes& lanes_;
  IRBuilder<TargetFolder>& builder_;
  const Access& access_;
  const Address address_;
  const bool streaming_;
  const bool isLong_;
  const int64_t size_;
  FixedVectorType* const wide_;
  const unsigned perLane_;  // elements
  const unsigned elementSize_;
  const bool oneExtent_;  // all lanes point into the same object
  const Shape shape_;     // of the offset
};

}  // namespace

bool fitsBlocks(const Access& access, const Shape& shape, const Features& features) {
  if (shape.isVarying()) return false;
  if (shape.stride == 0) return access.reads;
  const auto size = static_cast<int64_t>(access.size());
  return shape.stride == size ||
         (shape.stride > size && shape.stride <= std::min<int64_t>(kWidestStride * size, kCacheLine) &&
          shape.stride % elementSizeOf(access) == 0 && hasMaskedMoves(access, features));
}

bool emitAccess(Lanes& lanes, const Access& access, const backend::BindingFacts& binding) {
  if (const auto address = Address::of(access)) return AccessEmitter(lanes, access, *address, binding).run();
  emitArithmetic(lanes, *access.instruction);  // a read of the argument block
  return false;
}

}  // namespace smelt::cpu
