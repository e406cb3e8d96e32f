// The part of Terms that learns from branches.
#include <llvm/IR/PatternMatch.h>

#include "compiler/passes/terms.hpp"

namespace smelt::passes {

using namespace llvm;
using namespace PatternMatch;
using backend::Relation;

Relation Terms::relationOf(CmpInst::Predicate predicate) {
  switch (predicate) {
    case CmpInst::ICMP_EQ: return Relation::equal;
    case CmpInst::ICMP_ULT: return Relation::lessUnsigned;
    case CmpInst::ICMP_ULE: return Relation::atMostUnsigned;
    case CmpInst::ICMP_UGT: return Relation::greaterUnsigned;
    case CmpInst::ICMP_UGE: return Relation::atLeastUnsigned;
    case CmpInst::ICMP_SLT: return Relation::lessSigned;
    case CmpInst::ICMP_SLE: return Relation::atMostSigned;
    case CmpInst::ICMP_SGT: return Relation::greaterSigned;
    case CmpInst::ICMP_SGE: return Relation::atLeastSigned;
    default: return Relation::unequal;
  }
}

const Terms::Scope* Terms::scopeOf(BasicBlock& block) {
  if (const auto found = blockScopes_.find(&block); found != blockScopes_.end()) return found->second;
  const DomTreeNode* node = analyses_.dominators.getNode(&block);
  if (!node || !node->getIDom()) return nullptr;
  BasicBlock* above = node->getIDom()->getBlock();
  const bool isEnteredFromAbove =
      block.getUniquePredecessor() || (is_contained(successors(above), &block) &&
                                       analyses_.dominators.dominates(BasicBlockEdge(above, &block), &block));
  const Scope* scope = isEnteredFromAbove ? scopeOfEdge(*above, block) : scopeOf(*above);
  return blockScopes_[&block] = scope;
}

/// Paths often meet only to part again by a flag that tells which was taken, as after a `break` or in `a && b`. An edge
/// then lies in the scope that all the paths which lead to it share.
std::optional<const Terms::Scope*> Terms::scopeByFlag(BasicBlock& from, BasicBlock& to) {
  Instruction* terminator = from.getTerminator();
  auto* flag = terminator->getNumSuccessors() > 1 ? dyn_cast<PHINode>(terminator->getOperand(0)) : nullptr;
  auto* choice = dyn_cast<SwitchInst>(terminator);
  if (!flag || flag->getParent() != &from || analyses_.loops.isLoopHeader(&from) || from.getUniqueSuccessor() ||
      count_if(flag->incoming_values(), IsaPred<ConstantInt>) + (choice ? 0 : 1) < flag->getNumIncomingValues())
    return std::nullopt;
  std::optional<const Scope*> shared;
  for (const Use& incoming : flag->incoming_values()) {
    auto* value = dyn_cast<ConstantInt>(incoming);
    if (value && &to != (choice ? choice->findCaseValue(value)->getCaseSuccessor()
                                : terminator->getSuccessor(value->isOne() ? 0 : 1)))
      continue;
    const Scope* own = scopeOfEdge(*flag->getIncomingBlock(incoming), from);
    if (!value) own = within(own, incoming, terminator->getSuccessor(0) == &to);
    for (const Scope* other = shared.value_or(own); own != other;) {
      const Scope*& deeper = own && (!other || own->depth > other->depth) ? own : other;
      deeper = deeper->outer;
    }
    shared = own;
  }
  return shared;
}

const Terms::Scope* Terms::scopeOfEdge(BasicBlock& from, BasicBlock& to) {
  const std::pair edge(&from, &to);
  // The entry stands while a cycle with no header leads back here.
  if (const auto [known, isNew] = edgeScopes_.try_emplace(edge, nullptr); !isNew) return known->second;
  const auto* branch = dyn_cast<BranchInst>(from.getTerminator());
  const bool chooses = branch && branch->isConditional() && branch->getSuccessor(0) != branch->getSuccessor(1);
  std::optional<const Scope*> scope = scopeByFlag(from, to);
  if (!scope)
    scope = chooses ? within(scopeOf(from), branch->getCondition(), branch->getSuccessor(0) == &to) : scopeOf(from);
  return edgeScopes_[edge] = *scope;
}

const Terms::Scope* Terms::within(const Scope* outer, Value* condition, bool holds) {
  constexpr unsigned kDeepest = 48;
  const unsigned depth = outer ? outer->depth + 1 : 1;
  if (depth > kDeepest || --effort_ < 0) return outer;
  Value* left = nullptr;
  Value* right = nullptr;
  if (match(condition, m_Not(m_Value(left)))) return within(outer, left, !holds);
  if (match(condition, m_Freeze(m_Value(left)))) return within(outer, left, holds);
  if (holds ? match(condition, m_LogicalAnd(m_Value(left), m_Value(right)))
            : match(condition, m_LogicalOr(m_Value(left), m_Value(right))))
    return within(within(outer, left, holds), right, holds);

  const auto [entry, isNew] = scopes_.try_emplace({outer, condition, holds}, Scope{outer, condition, holds, depth});
  const Scope* scope = &entry->second;
  const auto* test = dyn_cast<ICmpInst>(condition);
  const Type* compared = test ? test->getOperand(0)->getType() : nullptr;
  if (isNew && compared && compared->isIntegerTy() && compared->getIntegerBitWidth() <= 64) {
    const CmpInst::Predicate predicate = holds ? test->getPredicate() : test->getInversePredicate();
    addFact({scope, predicate, test->getOperand(1), {test->getOperand(0)}});
    addFact({scope, CmpInst::getSwappedPredicate(predicate), test->getOperand(0), {test->getOperand(1)}});
  }
  return scope;
}

void Terms::addFact(Fact fact) {
  constexpr size_t kLongestPath = 3;
  Value* subject = fact.path.back();
  if (isa<Constant>(subject)) return;
  factsOn_[subject].push_back(&facts_.emplace_back(fact));
  Value* operand = nullptr;
  if (fact.path.size() == kLongestPath ||
      !match(subject, m_CombineOr(m_AddLike(m_Value(operand), m_ConstantInt()), m_ZExtOrSExt(m_Value(operand)))))
    return;
  fact.path.push_back(operand);
  addFact(std::move(fact));
}

TermId Terms::allowedBy(const Fact& fact) {
  const TermId tested = at(fact.path.front(), fact.scope->outer);
  TermId allowed =
      make(Kind::where, tested, at(fact.other, fact.scope->outer), static_cast<int64_t>(relationOf(fact.predicate)));
  for (size_t step = 1; step < fact.path.size(); ++step) {
    const auto& user = *cast<Instruction>(fact.path[step - 1]);
    allowed = isa<CastInst>(user) ? convert(Kind::convertUnsigned, allowed, bitsOf(fact.path[step]))
                                  : make(Kind::subtract, allowed, at(user.getOperand(1), nullptr));
  }
  return allowed;
}

TermId Terms::narrowed(TermId term, Value* value, const Scope* scope) {
  // A copy, since finding terms adds facts.
  for (const Fact* fact : factsOn_.lookup(value)) {
    --effort_;
    const Scope* around = scope;
    while (around && around->depth > fact->scope->depth) around = around->outer;
    if (around == fact->scope) term = make(Kind::both, term, allowedBy(*fact));
  }
  return term;
}

TermId Terms::ifReached(TermId term, const Scope* scope) {
  if (!scope) return term;
  const TermId outcome = make(Kind::both, at(scope->condition, scope->outer), constant(scope->holds ? -1 : 0, 1));
  return make(Kind::given, term, ifReached(outcome, scope->outer));
}

}  // namespace smelt::passes
