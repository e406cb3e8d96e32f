#include "compiler/cuda/products.hpp"
#include "compiler/passes/plain_products.hpp"
#include "compiler/passes/simd_matrix.hpp"

namespace smelt::cuda {

using namespace llvm;
using namespace passes;

namespace {

void finish(IRBuilder<>& builder, CallInst& product, Value* first, Value* second) {
  for (User* user : make_early_inc_range(product.users()))
    if (auto* sum = dyn_cast<ExtractValueInst>(user))
      sum->replaceAllUsesWith(sum->getIndices()[0] == 0 ? first : second);
  product.replaceAllUsesWith(
      builder.CreateInsertValue(builder.CreateInsertValue(PoisonValue::get(product.getType()), first, 0), second, 1));
}

/// For a warp that cannot use the tensor cores.
class Shuffles {
 public:
  explicit Shuffles(IRBuilder<>& builder) : builder_(builder) {}

  void multiply(CallInst& product) {
    for (const unsigned flag : {kTransposedLeft, kTransposedRight}) transposer_.set(product, flag, false);
    Value* sums[] = {product.getArgOperand(kC), product.getArgOperand(kC + 1)};
    for (unsigned k = 0; k < 8; ++k) {
      Value* a = shuffled(product.getArgOperand(kA + k % 2), kMatrixRowBits, matrixLane(0, k / 2));
      for (const unsigned i : {0, 1})
        sums[i] =
            builder_.CreateFMA(a, shuffled(product.getArgOperand(kB + i), kMatrixPairBits, matrixLane(k, 0)), sums[i]);
    }
    finish(builder_, product, sums[0], sums[1]);
  }

 private:
  Value* shuffled(Value* value, unsigned keptBits, unsigned lane) {
    Value*& result = shuffled_[{value, keptBits, lane}];
    if (result) return result;
    Value* thread = builder_.GetInsertBlock()->getParent()->getArg(kThreadIndex);
    Value* source = builder_.CreateOr(builder_.CreateAnd(thread, keptBits), lane);
    Value* bits = callBuiltin(builder_, Builtin::shuffle, builder_.getInt32Ty(),
                              {builder_.CreateBitCast(value, builder_.getInt32Ty()), source});
    return result = builder_.CreateBitCast(bits, value->getType());
  }

  IRBuilder<>& builder_;
  Transposer transposer_;
  std::map<std::tuple<Value*, unsigned, unsigned>, Value*> shuffled_;
};

/// Finds which of a block's products share an instruction, and brings them together.
class Pairing {
 public:
  struct Pair {
    Chain upper;
    Chain lower;
  };

  explicit Pairing(ArrayRef<CallInst*> products) {
    for (const CallInst* product : products)
      if (CallInst* earlier = absorbedBy(*product)) absorbed_.insert(earlier);
    // An absorbed product is computed with the one that absorbs it, so its operands are not needed before.
    for (CallInst* product : products)
      if (CallInst* earlier = absorbedBy(*product)) sink(*earlier, *product, /*isUser=*/true);
    std::map<SmallVector<Value*>, size_t> alone;  // by their method and right factors
    for (CallInst* product : products) {
      if (absorbed_.contains(product) || methodOf(*product) == Method::shuffles) continue;
      Chain chain = {product};
      if (CallInst* earlier = absorbedBy(*product)) chain.insert(chain.begin(), earlier);
      SmallVector<Value*> key = {product->getArgOperand(kMethod)};
      for (CallInst* step : chain) key.append({step->getArgOperand(kB), step->getArgOperand(kB + 1)});
      if (const auto found = alone.find(key);
          found != alone.end() && bringTogether(pairs_[found->second].upper, chain)) {
        pairs_[found->second].lower = chain;
        alone.erase(found);
        continue;
      }
      alone[key] = pairs_.size();
      pairs_.push_back({chain});
    }
    // Each is computed where its upper chain ends.
    std::ranges::sort(
        pairs_, [](const Pair& one, const Pair& other) { return one.upper.back()->comesBefore(other.upper.back()); });
  }

  ArrayRef<Pair> pairs() const { return pairs_; }

 private:
  static CallInst* absorbedBy(const CallInst& product) {
    return hasFlag(product, kDeep) ? predecessorOf(product) : nullptr;
  }

  static bool bringTogether(const Chain& upper, const Chain& lower) {
    return sink(*upper.back(), *lower.back(), /*isUser=*/false) || all_of(lower, [&](CallInst* step) {
             return all_of(seq<unsigned>(step == lower[0] ? kMethod : kC),
                           [&](unsigned i) { return hoistAbove(step->getArgOperand(i), *upper.back()); });
           });
  }

  /// Moves a product down to another, unless its results are needed by then.
  static bool sink(CallInst& product, CallInst& place, bool isUser) {
    if (product.getParent() != place.getParent()) return false;
    const auto isLater = [&](const User* user) {
      const auto* instruction = cast<Instruction>(user);
      return (isUser && user == &place) || isa<PHINode>(user) || instruction->getParent() != place.getParent() ||
             place.comesBefore(instruction);
    };
    if (!all_of(product.users(),
                [&](const User* sum) { return isa<ExtractValueInst>(sum) && all_of(sum->users(), isLater); }))
      return false;
    product.moveBefore(place.getIterator());
    for (User* sum : product.users()) cast<Instruction>(sum)->moveBefore(place.getIterator());
    return true;
  }

  SmallPtrSet<const Instruction*, 32> absorbed_;
  std::vector<Pair> pairs_;
};

void lowerBlock(BasicBlock& block, const Warp& warp, TileLoads& tiles) {
  SmallVector<CallInst*> products;
  for (Instruction& instruction : block)
    if (builtinOf(&instruction) == Builtin::matrixMultiply) products.push_back(cast<CallInst>(&instruction));
  IRBuilder<> builder(block.getContext());
  const Pairing pairing(warp.isRenumbered ? ArrayRef(products) : ArrayRef<CallInst*>());
  TensorCores cores(builder, tiles);
  for (const auto& [upper, lower] : pairing.pairs()) {
    builder.SetInsertPoint(upper.back());
    const TensorCores::Sums sums = cores.multiply(upper, lower);
    finish(builder, *upper.back(), sums[0], sums[1]);
    if (!lower.empty()) finish(builder, *lower.back(), sums[2], sums[3]);
  }
  Shuffles shuffles(builder);
  for (CallInst* product : products) {
    builder.SetInsertPoint(product);
    if (!warp.isRenumbered || methodOf(*product) == Method::shuffles) shuffles.multiply(*product);
  }
}

}  // namespace

void dropIdleBarriers(Function& body) {
  for (BasicBlock& block : body) {
    bool isClean = false;              // nothing has been written since a barrier
    Instruction* candidate = nullptr;  // the latest barrier, if that held before it and still holds
    for (Instruction& instruction : block) {
      const Builtin builtin = builtinOf(&instruction);
      if (builtin == Builtin::barrier || builtin == Builtin::simdBarrier) {
        if (candidate) candidate->eraseFromParent();
        candidate = isClean && builtin == Builtin::simdBarrier ? &instruction : nullptr;
        isClean = true;
      } else if (instruction.mayWriteToMemory() &&
                 !is_contained({Builtin::address, Builtin::never, Builtin::matrixMultiply}, builtin)) {
        isClean = false;
        candidate = nullptr;
      }
    }
  }
}

void lowerProducts(Function& body, const backend::Variant& variant, const Warp& warp) {
  const std::vector<CallInst*> products = callsTo(body, Builtin::matrixMultiply);
  if (products.empty()) return;
  TileLoads tiles(body, variant, warp);
  for (BasicBlock& block : body) lowerBlock(block, warp, tiles);
  tiles.finish();
  for (CallInst* product : products) replaceInstruction(*product, PoisonValue::get(product->getType()));
}

}  // namespace smelt::cuda
