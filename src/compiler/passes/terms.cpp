#include "compiler/passes/terms.hpp"

#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/passes/steps.hpp"

namespace smelt::passes {

using namespace llvm;
using backend::Term;

namespace {

std::optional<Term::Kind> kindOf(const BinaryOperator& binary) {
  using enum Term::Kind;
  switch (binary.getOpcode()) {
    case Instruction::Add: return add;
    case Instruction::Sub: return subtract;
    case Instruction::Mul: return multiply;
    case Instruction::UDiv: return divideUnsigned;
    case Instruction::SDiv: return divideSigned;
    case Instruction::URem: return remainderUnsigned;
    case Instruction::SRem: return remainderSigned;
    case Instruction::Shl: return shiftLeft;
    case Instruction::LShr: return shiftRightUnsigned;
    case Instruction::AShr: return shiftRightSigned;
    case Instruction::And: return bitAnd;
    case Instruction::Or: return cast<PossiblyDisjointInst>(binary).isDisjoint() ? add : bitOr;
    case Instruction::Xor: return bitXor;
    default: return std::nullopt;
  }
}

bool isDescribable(const Value* value) {
  const Type* type = value->getType();
  return type->isPointerTy() || (type->isIntegerTy() && type->getIntegerBitWidth() <= 64);
}

}  // namespace

unsigned Terms::bitsOf(const Value* value) {
  return value->getType()->isIntegerTy() ? std::min(value->getType()->getIntegerBitWidth(), 64U) : 64;
}

TermId Terms::make(const Term& term) {
  const auto [entry, isNew] = ids_.try_emplace(term, terms_.size());
  if (isNew) terms_.push_back(term);
  return entry->second;
}

TermId Terms::make(Kind kind, TermId first, TermId second, int64_t number) {
  const auto is = [&](TermId term, int64_t value) {
    return terms_[term].kind == Kind::constant && terms_[term].number == value;
  };
  const auto isAny = [&](TermId term) { return terms_[term].kind == Kind::any; };
  if ((kind == Kind::either || kind == Kind::both) && first == second) return first;
  if ((kind == Kind::add && is(first, 0)) || (kind == Kind::both && isAny(first))) return second;
  if ((kind == Kind::add && is(second, 0)) || (kind == Kind::multiply && is(second, 1))) return first;
  if ((kind == Kind::both || kind == Kind::given) && isAny(second)) return first;
  return make({kind, kind == Kind::compare ? uint8_t{1} : terms_[first].bits, first, second, 0, number});
}

TermId Terms::constant(int64_t value, unsigned bits) {
  return make({.kind = Kind::constant, .bits = static_cast<uint8_t>(bits), .number = value});
}

TermId Terms::convert(Kind kind, TermId source, unsigned bits) {
  if (kind != Kind::upTo && terms_[source].bits == bits) return source;
  return make({.kind = kind, .bits = static_cast<uint8_t>(bits), .first = source});
}

TermId Terms::offsetAt(Value* pointer, BasicBlock& place) {
  const Scope* scope = scopeOf(place);
  return ifReached(at(pointer, scope), scope);
}

void Terms::remember(const Place& place, TermId term) {
  if (known_.insert_or_assign(place, term).second) learnt_.push_back(place);
}

TermId Terms::at(Value* value, const Scope* scope) {
  if (!isDescribable(value)) return any(64);
  if (const auto* number = dyn_cast<ConstantInt>(value)) return constant(number->getSExtValue(), bitsOf(value));
  if (const auto found = known_.find({value, scope}); found != known_.end()) return found->second;
  if (--effort_ < 0) return any(bitsOf(value));
  // A phi is the same in every scope, but for what the scope says of the phi itself.
  const TermId plain = isa<PHINode>(value) && scope ? at(value, nullptr) : derive(value, scope);
  const TermId term = narrowed(plain, value, scope);
  remember({value, scope}, term);
  return term;
}

TermId Terms::derive(Value* value, const Scope* scope) {
  const unsigned bits = bitsOf(value);
  if (auto* element = dyn_cast<GEPOperator>(value)) {
    const TermId base = at(element->getPointerOperand(), scope);
    return make(Kind::add, base, movement(*element, scope));
  }
  if (isa<AddrSpaceCastOperator, FreezeInst>(value)) return at(cast<User>(value)->getOperand(0), scope);
  if (auto* binary = dyn_cast<BinaryOperator>(value)) return deriveBinary(*binary, scope);
  if (auto* call = dyn_cast<CallInst>(value)) return deriveCall(*call, scope);
  if (auto* phi = dyn_cast<PHINode>(value)) return merged(*phi);
  if (isa<ZExtInst, SExtInst, TruncInst>(value)) {
    return convert(isa<SExtInst>(value) ? Kind::convertSigned : Kind::convertUnsigned,
                   at(cast<User>(value)->getOperand(0), scope), bits);
  }
  if (auto* select = dyn_cast<SelectInst>(value)) {
    const auto arm = [&](Value* chosen, bool holds) {
      const TermId outcome = make(Kind::both, at(select->getCondition(), scope), constant(holds ? -1 : 0, 1));
      return make(Kind::given, at(chosen, within(scope, select->getCondition(), holds)), outcome);
    };
    const TermId ifTrue = arm(select->getTrueValue(), true);
    return make(Kind::either, ifTrue, arm(select->getFalseValue(), false));
  }
  if (auto* test = dyn_cast<ICmpInst>(value);
      test && test->getOperand(0)->getType()->isIntegerTy() && isDescribable(test->getOperand(0))) {
    const TermId left = at(test->getOperand(0), scope);
    return make(Kind::compare, left, at(test->getOperand(1), scope),
                static_cast<int64_t>(relationOf(test->getPredicate())));
  }
  if (auto* part = dyn_cast<ExtractElementInst>(value); part && isa<ConstantInt>(part->getIndexOperand()))
    return deriveField(part->getVectorOperand(), cast<ConstantInt>(part->getIndexOperand())->getZExtValue(), bits);
  return deriveField(value, 0, bits);
}

TermId Terms::deriveBinary(BinaryOperator& binary, const Scope* scope) {
  using namespace PatternMatch;
  const auto kind = kindOf(binary);
  if (!kind) return any(bitsOf(&binary));
  // The sets of `x` and of `x` rounded down do not show how near the two are to each other.
  Value* whole = nullptr;
  Value* divisor = nullptr;
  if (match(&binary,
            m_Sub(m_Value(whole), m_c_Mul(m_UDiv(m_Deferred(whole), m_Value(divisor)), m_Deferred(divisor))))) {
    const TermId dividend = at(whole, scope);
    return make(Kind::remainderUnsigned, dividend, at(divisor, scope));
  }
  const TermId left = at(binary.getOperand(0), scope);
  return make(*kind, left, at(binary.getOperand(1), scope));
}

TermId Terms::deriveCall(CallInst& call, const Scope* scope) {
  if (builtinOf(&call) == Builtin::parameter) return constant(0, 64);
  if (builtinOf(&call) == Builtin::position)
    return make({.kind = Kind::position,
                 .bits = 32,
                 .first = constantArgument(call, 1) % 3,
                 .number = constantArgument(call, 0)});
  const auto ofOperands = [&](Kind kind) {
    const TermId left = at(call.getArgOperand(0), scope);
    return make(kind, left, at(call.getArgOperand(1), scope));
  };
  switch (call.getIntrinsicID()) {
    case Intrinsic::umin: return ofOperands(Kind::minUnsigned);
    case Intrinsic::smin: return ofOperands(Kind::minSigned);
    case Intrinsic::umax: return ofOperands(Kind::maxUnsigned);
    case Intrinsic::smax: return ofOperands(Kind::maxSigned);
    case Intrinsic::usub_sat: return convert(Kind::upTo, at(call.getArgOperand(0), scope), bitsOf(&call));
    default: return any(bitsOf(&call));
  }
}

TermId Terms::deriveField(Value* loaded, uint64_t element, unsigned bits) {
  auto* load = dyn_cast<LoadInst>(loaded);
  const auto field = load ? fieldOf(*load, element, kernel_) : std::nullopt;
  if (!field) return any(bits);
  return make({.kind = Kind::field, .bits = static_cast<uint8_t>(bits), .number = static_cast<int64_t>(*field)});
}

TermId Terms::movement(GEPOperator& element, const Scope* scope) {
  const DataLayout& layout = analyses_.evolution.getDataLayout();
  const unsigned width = layout.getIndexTypeSizeInBits(element.getType());
  SmallMapVector<Value*, APInt, 4> scaled;
  APInt fixed(width, 0);
  if (!element.collectOffset(layout, width, scaled, fixed)) return any(64);
  TermId sum = constant(fixed.getSExtValue(), 64);
  for (const auto& [index, scale] : scaled) {
    const TermId count = convert(Kind::convertSigned, at(index, scope), 64);
    sum = make(Kind::add, sum, make(Kind::multiply, count, constant(scale.getSExtValue(), 64)));
  }
  return sum;
}

TermId Terms::merged(PHINode& phi) {
  Loop* loop = analyses_.loops.getLoopFor(phi.getParent());
  if (loop && loop->getHeader() == phi.getParent() && loop->getLoopLatch() && loop->getLoopPreheader())
    return counter(phi, *loop);
  remember({&phi, nullptr}, any(bitsOf(&phi)));  // for a cycle that leads back here
  std::optional<TermId> all;
  for (const Use& incoming : phi.incoming_values()) {
    const Scope* edge = scopeOfEdge(*phi.getIncomingBlock(incoming), *phi.getParent());
    const TermId one = ifReached(at(incoming, edge), edge);
    all = all ? make(Kind::either, *all, one) : one;
  }
  return all ? *all : any(bitsOf(&phi));
}

}  // namespace smelt::passes
