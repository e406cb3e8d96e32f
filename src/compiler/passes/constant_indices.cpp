#include "compiler/passes/constant_indices.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/ir.hpp"
#include "compiler/passes/roots.hpp"
#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;

namespace {

constexpr StringRef kForThreadVariable = "smelt.outside.thread.";
constexpr StringRef kForTable = "smelt.outside.constant.";

/// A place at a constant offset from a thread's variable or a table.
struct FixedPlace {
  Value* variable;
  uint64_t length;
  APInt offset;

  static std::optional<FixedPlace> of(Value* pointer, const DataLayout& layout) {
    APInt offset(64, 0);
    Value* root = pointer->stripAndAccumulateConstantOffsets(layout, offset, /*AllowNonInbounds=*/true);
    if (const auto* own = dyn_cast<AllocaInst>(root); own && own->isStaticAlloca())
      return FixedPlace{root, *own->getAllocationSize(layout), offset};
    const auto* table = dyn_cast<GlobalVariable>(root);
    if (!table || !table->isConstant() || !table->hasInitializer()) return std::nullopt;
    return FixedPlace{root, layout.getTypeAllocSize(table->getValueType()), offset};
  }

  uint64_t room() const { return offset.ult(length) ? length - offset.getZExtValue() : 0; }
};

Value* standInFor(const FixedPlace& place, const Use& pointer) {
  Module& module = *cast<Instruction>(pointer.getUser())->getModule();
  // InferAddressSpaces crashes on a choice between a variable and a global that is in the generic space.
  auto* standIn = new GlobalVariable(
      module, ArrayType::get(Type::getInt8Ty(module.getContext()), place.length), false, GlobalValue::ExternalLinkage,
      nullptr, (isa<AllocaInst>(place.variable) ? kForThreadVariable : kForTable) + sourceName(*place.variable),
      nullptr, GlobalValue::NotThreadLocal, msl::kDeviceSpace);
  return ConstantExpr::getPointerBitCastOrAddrSpaceCast(standIn, pointer->getType());
}

void moveToStandIn(Use& pointer, const FixedPlace& place) {
  IRBuilder<> builder(cast<Instruction>(pointer.getUser()));
  pointer = builder.CreatePtrAdd(standInFor(place, pointer), builder.getInt(place.offset));
}

/// What a select or a phi chooses from.
User::op_range armsOf(Value& choice) {
  return drop_begin(cast<User>(choice).operands(), isa<SelectInst>(choice) ? 1 : 0);
}

/// The range of an index that is a choice between constants, as a bool is. Empty for any other.
std::optional<ConstantRange> choicesOf(Value* index) {
  const auto* extension = dyn_cast<CastInst>(index);
  Value* narrow = isa<SExtInst, ZExtInst>(index) ? extension->getOperand(0) : index;
  ConstantRange range(narrow->getType()->getScalarSizeInBits(), narrow->getType()->isIntegerTy(1));
  if (!range.isFullSet()) {
    if (!isa<SelectInst, PHINode>(narrow)) return std::nullopt;
    for (const Value* each : armsOf(*narrow)) {
      const auto* constant = dyn_cast<ConstantInt>(each);
      if (!constant) return std::nullopt;
      range = range.unionWith(constant->getValue());
    }
  }
  return isa<ZExtInst>(index) ? range.zextOrTrunc(64) : range.sextOrTrunc(64);
}

/// As hideOffset adds it.
bool isHiddenZero(const Value* index) {
  using namespace PatternMatch;
  Value* flag = nullptr;
  return match(index, m_CombineOr(m_Neg(m_ZExt(m_Value(flag))), m_SExt(m_Value(flag)))) &&
         builtinOf(flag) == Builtin::never;
}

/// A pointer as another, a constant and multiples of indices.
struct Sum {
  Value* base = nullptr;
  APInt constant{64, 0};
  SmallMapVector<Value*, APInt, 4> terms;

  /// Goes on from `pointer`, which takes the place of the base.
  Sum from(Value* pointer, const DataLayout& layout) const {
    Sum sum = *this;
    for (sum.base = pointer->stripPointerCasts(); const auto* step = dyn_cast<GEPOperator>(sum.base);
         sum.base = cast<User>(sum.base)->getOperand(0)->stripPointerCasts())
      if (!step->collectOffset(layout, 64, sum.terms, sum.constant)) break;
    return sum;
  }
};

/// Whether LLVM could take a stray access for another. It takes any index into an array of one element to be 0, and
/// drops the choices of an index that lie outside.
bool isGuessable(const Sum& sum, const Access& access) {
  if (!isa<AllocaInst>(sum.base) || any_of(make_first_range(sum.terms), isHiddenZero)) return false;
  const auto place = FixedPlace::of(sum.base, access.instruction->getDataLayout());
  if (!place || place->length < access.size()) return false;
  ConstantRange offsets(sum.constant);
  bool hasChoice = sum.terms.empty();
  for (const auto& [index, scale] : sum.terms) {
    if (scale.abs().uge(place->length)) return true;
    const auto choices = choicesOf(index);
    if (choices) offsets = offsets.add(choices->multiply(scale));
    hasChoice |= choices.has_value();
  }
  return hasChoice && offsets.getUnsignedMax().ugt(place->length - access.size());
}

/// Likewise for any of the pointers that the base is chosen from. LLVM does not follow one that a loop moves.
bool isAnyChoiceGuessable(const Sum& whole, const Access& access) {
  constexpr size_t kMostChoices = 16;
  SmallVector<Sum, 4> choices = {whole};
  bool isAny = false;
  for (size_t next = 0; next < choices.size(); ++next) {
    const Sum sum = choices[next];
    if (variableBehind(*sum.base) && !sum.terms.empty()) return false;  // it has its guard
    isAny |= isGuessable(sum, access);
    if (!isa<SelectInst, PHINode>(sum.base)) continue;
    for (Value* each : armsOf(*sum.base)) {
      if (choices.size() == kMostChoices) return false;
      choices.push_back(sum.from(each, access.instruction->getDataLayout()));
    }
  }
  return isAny;
}

/// Such accesses go to the stand-in whenever they stray. If one may be to several variables, those stay in memory
/// instead.
bool guardGuessableIndex(const Access& access) {
  const DataLayout& layout = access.instruction->getDataLayout();
  const Sum sum = Sum().from(access.pointer->get(), layout);
  if (isa<SelectInst, PHINode>(sum.base) && isAnyChoiceGuessable(sum, access)) {
    hideOffset(*access.instruction, *access.pointer);
    return true;
  }
  if (!isGuessable(sum, access)) return false;

  IRBuilder<> builder(access.instruction);
  Value* offset = builder.getInt(sum.constant);
  for (const auto& [index, scale] : sum.terms)
    offset = builder.CreateAdd(
        builder.CreateMul(builder.CreateSExtOrTrunc(index, offset->getType()), builder.getInt(scale)), offset);
  const FixedPlace place = *FixedPlace::of(sum.base, layout);
  Value* isInside = builder.CreateICmpULE(offset, builder.getInt64(place.length - access.size()));
  access.pointer->set(builder.CreateSelect(isInside, access.pointer->get(),
                                           builder.CreatePtrAdd(standInFor(place, *access.pointer), offset)));
  return true;
}

/// Likewise for a choice between pointers, if nothing is done with it but to access it.
bool settleChoice(Instruction& choice) {
  const auto isAccess = [](Use& use) {
    const auto access = Access::of(*cast<Instruction>(use.getUser()));
    return access && access->pointer == &use;
  };
  bool changed = false;
  for (Use& pointer : armsOf(choice)) {
    const auto place = FixedPlace::of(pointer, choice.getDataLayout());
    if (!place || place->room() != 0 || !all_of(choice.uses(), isAccess)) continue;
    moveToStandIn(pointer, *place);
    changed = true;
  }
  return changed;
}

bool settle(const Access& access) {
  const DataLayout& layout = access.instruction->getDataLayout();
  const auto place = FixedPlace::of(access.pointer->get(), layout);
  if (access.size() == 0) return false;
  if (!place) return guardGuessableIndex(access);
  // A read that starts inside may be a wide one whose other bytes are not wanted.
  if (place->room() < (access.writes ? access.size() : 1)) {
    moveToStandIn(*access.pointer, *place);
    return true;
  }
  auto* table = dyn_cast<GlobalVariable>(place->variable);
  if (!table || !table->isExternallyInitialized() || access.writes || access.instruction->isVolatile() ||
      place->room() < access.size())
    return false;
  Constant* value = ConstantFoldLoadFromConst(table->getInitializer(), access.type, place->offset, layout);
  if (value) replaceInstruction(*access.instruction, value);
  return value != nullptr;
}

/// Vectors and structures are copied this way. The part of a copy that is inside stays as it is.
bool settle(MemIntrinsic& call, unsigned side) {
  const auto* size = dyn_cast<ConstantInt>(call.getLength());
  auto place = size ? FixedPlace::of(call.getArgOperand(side), call.getDataLayout()) : std::nullopt;
  if (!place || place->room() >= size->getZExtValue()) return false;
  const uint64_t room = place->room();
  MemIntrinsic* rest = &call;
  if (room != 0) {
    IRBuilder<> builder(call.getNextNode());
    rest = cast<MemIntrinsic>(call.clone());
    for (const unsigned i : seq(isa<MemTransferInst>(call) ? 2U : 1U)) {
      rest->setArgOperand(i, builder.CreatePtrAdd(call.getArgOperand(i), builder.getInt64(room)));
      rest->setAttributes(rest->getAttributes().removeParamAttributes(call.getContext(), i));
    }
    rest->setLength(size->getZExtValue() - room);
    builder.Insert(rest)->setDebugLoc(call.getDebugLoc());
    call.setLength(room);
    place->offset += room;
  }
  moveToStandIn(rest->getArgOperandUse(side), *place);
  return true;
}

}  // namespace

bool settleConstantIndices(Function& function) {
  bool changed = false;
  for (BasicBlock& block : function)
    for (Instruction& instruction : make_early_inc_range(block)) {
      if (auto* call = dyn_cast<MemIntrinsic>(&instruction)) {
        changed |= settle(*call, 0);
        changed |= isa<MemTransferInst>(call) && settle(*call, 1);
      } else if (const auto access = Access::of(instruction)) {
        changed |= settle(*access);
      } else if (isa<SelectInst, PHINode>(instruction) && instruction.getType()->isPointerTy()) {
        changed |= settleChoice(instruction);
      }
    }
  return changed;
}

void hideOffset(Instruction& access, Use& pointer) {
  IRBuilder<> builder(&access);
  Value* zero = builder.CreateZExt(callBuiltin(builder, Builtin::never, builder.getInt1Ty(), {}), builder.getInt64Ty());
  pointer = builder.CreatePtrAdd(pointer, builder.CreateNeg(zero));  // SROA takes a widened bool for a choice of two
}

void hideTables(Module& module, bool hidden) {
  // The inliner has to see which functions a table points to.
  for (GlobalVariable& global : module.globals())
    if (global.isConstant() && global.hasInitializer() && global.getValueType()->isAggregateType() &&
        !global.getInitializer()->needsRelocation() && !isFunctionConstant(global))
      global.setExternallyInitialized(hidden);
}

std::optional<backend::Object> variableBehind(const Value& root) {
  using Kind = backend::Object::Kind;
  StringRef name = isa<GlobalVariable>(root) ? root.getName() : "";
  const bool isOwn = name.consume_front(kForThreadVariable);
  if (!isOwn && !name.consume_front(kForTable)) return std::nullopt;
  return backend::Object{isOwn ? Kind::thread : Kind::constant, name.split('.').first.str()};
}

}  // namespace smelt::passes
