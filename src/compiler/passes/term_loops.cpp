// The part of Terms that describes what loops carry from one round to the next.
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/PatternMatch.h>

#include "compiler/passes/terms.hpp"

namespace smelt::passes {

using namespace llvm;
using namespace PatternMatch;

TermId Terms::startOf(PHINode& phi, Loop& loop) {
  return at(phi.getIncomingValueForBlock(loop.getLoopPreheader()), scopeOf(*loop.getLoopPreheader()));
}

/// How far `value` is from `phi` in the same round, if it is made by adding to that.
std::optional<TermId> Terms::distance(Value* value, PHINode& phi, unsigned depth) {
  constexpr unsigned kDeepest = 40;
  if (value == &phi) return constant(0, bitsOf(&phi));
  auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || depth > kDeepest || --effort_ < 0 ||
      !analyses_.loops.getLoopFor(phi.getParent())->contains(instruction))
    return std::nullopt;
  const Scope* scope = scopeOf(*instruction->getParent());
  const auto of = [&](unsigned operand) { return distance(instruction->getOperand(operand), phi, depth + 1); };

  if (auto* element = dyn_cast<GEPOperator>(value)) {
    if (const auto base = of(0)) return make(Kind::add, *base, movement(*element, scope));
  } else if (match(value, m_AddLike(m_Value(), m_Value()))) {
    for (const unsigned side : {0U, 1U})
      if (const auto base = of(side)) return make(Kind::add, *base, at(instruction->getOperand(1 - side), scope));
  } else if (instruction->getOpcode() == Instruction::Sub) {
    if (const auto base = of(0)) return make(Kind::subtract, *base, at(instruction->getOperand(1), scope));
  } else if (isa<SelectInst, PHINode>(value) && !analyses_.loops.isLoopHeader(instruction->getParent())) {
    std::optional<TermId> all;
    for (unsigned operand = isa<SelectInst>(value) ? 1 : 0; operand < instruction->getNumOperands(); ++operand) {
      const auto one = of(operand);
      if (!one) return std::nullopt;
      all = all ? make(Kind::either, *all, *one) : *one;
    }
    return all;
  }
  return std::nullopt;
}

/// LLVM holds a `short` counter in 32 bits, and extends it again after each step.
std::optional<Terms::NarrowCounter> Terms::asNarrowCounter(PHINode& phi, Loop& loop) {
  ScalarEvolution& evolution = analyses_.evolution;
  if (!phi.getType()->isIntegerTy() || phi.getType()->getIntegerBitWidth() > 64) return std::nullopt;
  const SCEV* next = evolution.getSCEV(phi.getIncomingValueForBlock(loop.getLoopLatch()));
  if (!isa<SCEVSignExtendExpr, SCEVZeroExtendExpr>(next)) return std::nullopt;
  const SCEV* narrow = next->operands()[0];
  const SCEV* step =
      evolution.getMinusSCEV(narrow, evolution.getTruncateExpr(evolution.getSCEV(&phi), narrow->getType()));
  if (!evolution.isLoopInvariant(step, &loop)) return std::nullopt;
  const unsigned bits = narrow->getType()->getIntegerBitWidth();
  const TermId stride = translate(step, scopeOf(*loop.getLoopPreheader()));
  return NarrowCounter{bits, isa<SCEVSignExtendExpr>(next) ? Kind::convertSigned : Kind::convertUnsigned,
                       convert(Kind::convertUnsigned, startOf(phi, loop), bits), stride};
}

TermId Terms::allowedByCycles(PHINode& phi, Loop& loop, TermId start, TermId repeats) {
  constexpr size_t kMostCycles = 4;
  const auto [found, isNew] = cycles_.try_emplace(&loop);
  auto& cycles = found->second;
  if (isNew)
    for (PHINode& each : loop.getHeader()->phis())
      if (auto cycle = cycles.size() < kMostCycles ? Cycle::of(each, loop, analyses_.evolution) : std::nullopt)
        cycles.push_back(std::move(*cycle));

  const unsigned bits = bitsOf(&phi);
  for (const Cycle& cycle : cycles) {
    if (&cycle.counter() != &phi) continue;
    const TermId above = convert(Kind::upTo, constant(cycle.most() - cycle.least(), 64), bits);
    return make(Kind::add, constant(cycle.least(), bits), above);
  }
  for (const Cycle& cycle : cycles) {
    const std::optional<Cycle::Pace> pace = cycle.paceOf(phi);
    if (!pace || pace->gap == 1) continue;
    const TermId led = make(Kind::add, repeats, constant(pace->lead, 64));
    const TermId moves = convert(Kind::upTo, make(Kind::divideUnsigned, led, constant(pace->gap, 64)), 64);
    return make(Kind::add, start, make(Kind::multiply, constant(pace->step, bits), moves));
  }
  return any(bits);
}

TermId Terms::counter(PHINode& phi, Loop& loop) {
  const unsigned bits = bitsOf(&phi);
  const TermId repeats = repeatsOf(loop);
  const TermId start = startOf(phi, loop);
  Value* next = phi.getIncomingValueForBlock(loop.getLoopLatch());
  // What is found under a provisional term for the phi is true, but looser than it need be.
  const auto supposing = [&](TermId provisional, const auto& find) {
    const size_t before = learnt_.size();
    remember({&phi, nullptr}, provisional);
    const auto found = find();
    for (; learnt_.size() > before; learnt_.pop_back()) known_.erase(learnt_.back());
    return found;
  };

  TermId rough = any(bits);
  if (const auto step = supposing(rough, [&] { return distance(next, phi, 0); })) {
    rough = make(Kind::either, start, make(Kind::add, start, make(Kind::multiply, *step, repeats)));
  } else if (match(next, m_CombineOr(m_LShr(m_Specific(&phi), m_Value()), m_UDiv(m_Specific(&phi), m_Value())))) {
    rough = convert(Kind::upTo, start, bits);
  } else if (const auto narrow = asNarrowCounter(phi, loop)) {
    const TermId rounds = convert(Kind::convertUnsigned, repeats, narrow->bits);
    const TermId reached = make(Kind::add, narrow->start, make(Kind::multiply, narrow->step, rounds));
    rough = make(Kind::either, start, convert(narrow->extension, reached, bits));
  }
  rough = make(Kind::both, rough, allowedByCycles(phi, loop, start, repeats));
  const TermId later = supposing(rough, [&] { return at(next, scopeOfEdge(*loop.getLoopLatch(), *loop.getHeader())); });
  return make(Kind::both, rough, make(Kind::either, start, later));
}

/// If `tested` moves steadily, the rounds for which it can pass the loop's tests.
TermId Terms::repeatsAllowedBy(Value* tested, Loop& loop) {
  if (!tested->getType()->isIntegerTy() || tested->getType()->getIntegerBitWidth() > 64) return any(64);
  const TermId allowed = narrowed(any(bitsOf(tested)), tested, scopeOfEdge(*loop.getLoopLatch(), *loop.getHeader()));
  for (PHINode& phi : loop.getHeader()->phis()) {
    const bool isNext = tested == phi.getIncomingValueForBlock(loop.getLoopLatch());
    const auto narrow = isNext ? asNarrowCounter(phi, loop) : std::nullopt;
    if (!narrow) continue;
    const TermId possible = make(Kind::both, allowed, convert(narrow->extension, any(narrow->bits), bitsOf(tested)));
    return make({Kind::steps, 64, make(Kind::add, narrow->start, narrow->step), narrow->step,
                 convert(Kind::convertUnsigned, possible, narrow->bits)});
  }
  if (isa<ZExtInst, SExtInst>(tested)) return repeatsAllowedBy(cast<User>(tested)->getOperand(0), loop);
  // A step that differs from round to round is beyond LLVM.
  for (PHINode& phi : loop.getHeader()->phis()) {
    Value* next = phi.getIncomingValueForBlock(loop.getLoopLatch());
    const auto step = tested == &phi || tested == next ? distance(next, phi, 0) : std::nullopt;
    if (!step) continue;
    const TermId start = startOf(phi, loop);
    return make({Kind::steps, 64, tested == &phi ? start : make(Kind::add, start, *step), *step, allowed});
  }
  const auto* recurrence = dyn_cast<SCEVAddRecExpr>(analyses_.evolution.getSCEV(tested));
  if (!recurrence || recurrence->getLoop() != &loop || !recurrence->isAffine()) return any(64);
  const Scope* before = scopeOf(*loop.getLoopPreheader());
  return make({Kind::steps, 64, translate(recurrence->getStart(), before), translate(recurrence->getOperand(1), before),
               allowed});
}

/// From 0 to the most times that the loop goes round again.
TermId Terms::repeatsOf(Loop& loop) {
  if (const auto found = repeats_.find(&loop); found != repeats_.end()) return found->second;
  repeats_[&loop] = any(64);
  if (!loop.getLoopLatch() || !loop.getLoopPreheader()) return any(64);

  const size_t before = learnt_.size();
  for (PHINode& phi : loop.getHeader()->phis())
    if (!known_.contains({&phi, nullptr})) remember({&phi, nullptr}, any(bitsOf(&phi)));
  TermId repeats = any(64);
  for (const Scope* scope = scopeOfEdge(*loop.getLoopLatch(), *loop.getHeader()); scope; scope = scope->outer) {
    const auto* test = dyn_cast<ICmpInst>(scope->condition);
    if (!test || !loop.contains(test)) continue;
    for (Value* tested : test->operands()) repeats = make(Kind::both, repeats, repeatsAllowedBy(tested, loop));
  }
  for (; learnt_.size() > before; learnt_.pop_back()) known_.erase(learnt_.back());

  // LLVM also sees ends that are tested for equality, or lie a fixed way from the start.
  const SCEV* most = analyses_.evolution.getSymbolicMaxBackedgeTakenCount(&loop);
  if (!isa<SCEVCouldNotCompute>(most) && most->getType()->getIntegerBitWidth() <= 64)
    repeats = make(Kind::both, repeats, convert(Kind::upTo, translate(most, scopeOf(*loop.getLoopPreheader())), 64));
  return repeats_[&loop] = repeats;
}

TermId Terms::translate(const SCEV* value, const Scope* scope) {
  const bool isDescribable = value->getType()->isIntegerTy() && value->getType()->getIntegerBitWidth() <= 64;
  const unsigned bits = isDescribable ? value->getType()->getIntegerBitWidth() : 64;
  if (!isDescribable || --effort_ < 0) return any(bits);
  const auto operand = [&](size_t index) { return translate(value->operands()[index], scope); };
  const auto fold = [&](Kind kind) {
    TermId result = operand(0);
    for (size_t index = 1; index < value->operands().size(); ++index) result = make(kind, result, operand(index));
    return result;
  };
  switch (value->getSCEVType()) {
    case scConstant: return at(cast<SCEVConstant>(value)->getValue(), scope);
    case scUnknown: return at(cast<SCEVUnknown>(value)->getValue(), scope);
    case scTruncate:
    case scZeroExtend: return convert(Kind::convertUnsigned, operand(0), bits);
    case scSignExtend: return convert(Kind::convertSigned, operand(0), bits);
    case scAddExpr: return fold(Kind::add);
    case scMulExpr: return fold(Kind::multiply);
    case scUDivExpr: return fold(Kind::divideUnsigned);
    case scUMaxExpr: return fold(Kind::maxUnsigned);
    case scSMaxExpr: return fold(Kind::maxSigned);
    case scUMinExpr:
    case scSequentialUMinExpr: return fold(Kind::minUnsigned);
    case scSMinExpr: return fold(Kind::minSigned);
    case scAddRecExpr: {
      const auto* recurrence = cast<SCEVAddRecExpr>(value);
      if (!recurrence->isAffine()) return any(bits);
      const TermId repeats = repeatsOf(*const_cast<Loop*>(recurrence->getLoop()));
      const TermId start = operand(0);
      return make(Kind::add, start, make(Kind::multiply, operand(1), repeats));
    }
    default: return any(bits);
  }
}

}  // namespace smelt::passes
