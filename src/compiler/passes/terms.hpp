// Describes a kernel's integers and pointers as terms that the host can evaluate for a launch.
//
// A value's term depends on the place where it is used, since each branch above that place narrows what it tests. A
// loop's counter is its start plus so many steps, and the loop's exits bound their number. The host does the
// arithmetic, so nothing here has to know whether a sum wraps.
#pragma once

#include <deque>
#include <map>

#include "abi/binary.hpp"
#include "compiler/passes/analyses.hpp"
#include "compiler/passes/cycles.hpp"
#include "compiler/passes/ir.hpp"

namespace smelt::passes {

using TermId = uint32_t;

class Terms {
 public:
  /// `entry` must have simplified loops, and scalar arithmetic.
  Terms(llvm::Function& entry, const backend::Kernel& kernel) : kernel_(kernel), analyses_(entry) {}

  /// How far a pointer is from the parameter that it comes from. Empty for a launch that never reaches `place`.
  TermId offsetAt(llvm::Value* pointer, llvm::BasicBlock& place);
  /// How often a loop goes round again, likewise.
  TermId repeatsIfReached(llvm::Loop& loop) { return ifReached(repeatsOf(loop), scopeOf(*loop.getHeader())); }
  const llvm::LoopInfo& loops() const { return analyses_.loops; }
  TermId constant(int64_t value, unsigned bits);
  TermId any(unsigned bits) { return make({.bits = static_cast<uint8_t>(bits)}); }
  const std::vector<backend::Term>& all() const { return terms_; }

 private:
  using Kind = backend::Term::Kind;

  /// The code that runs only while a condition has one outcome, within another such scope. Null is the whole kernel.
  struct Scope {
    const Scope* outer;
    llvm::Value* condition;
    bool holds;
    unsigned depth;
  };
  /// A scope's comparison, which narrows `path.back()`. Each value in the path is an operand of the one before.
  struct Fact {
    const Scope* scope;
    llvm::CmpInst::Predicate predicate;
    llvm::Value* other;
    llvm::SmallVector<llvm::Value*, 3> path;
  };
  /// One that wraps in fewer bits than its variable has.
  struct NarrowCounter {
    unsigned bits;
    Kind extension;
    TermId start;  // these two have those bits
    TermId step;
  };
  using Place = std::pair<llvm::Value*, const Scope*>;

  TermId make(const backend::Term& term);
  TermId make(Kind kind, TermId first, TermId second, int64_t number = 0);
  TermId convert(Kind kind, TermId source, unsigned bits);

  // In term_scopes.cpp.
  const Scope* scopeOf(llvm::BasicBlock& block);
  const Scope* scopeOfEdge(llvm::BasicBlock& from, llvm::BasicBlock& to);
  std::optional<const Scope*> scopeByFlag(llvm::BasicBlock& from, llvm::BasicBlock& to);
  const Scope* within(const Scope* outer, llvm::Value* condition, bool holds);
  void addFact(Fact fact);
  TermId allowedBy(const Fact& fact);
  TermId narrowed(TermId term, llvm::Value* value, const Scope* scope);
  TermId ifReached(TermId term, const Scope* scope);

  TermId at(llvm::Value* value, const Scope* scope);
  void remember(const Place& place, TermId term);
  TermId derive(llvm::Value* value, const Scope* scope);
  TermId deriveBinary(llvm::BinaryOperator& binary, const Scope* scope);
  TermId deriveCall(llvm::CallInst& call, const Scope* scope);
  TermId deriveField(llvm::Value* loaded, uint64_t element, unsigned bits);
  TermId movement(llvm::GEPOperator& element, const Scope* scope);
  TermId merged(llvm::PHINode& phi);

  // In term_loops.cpp.
  std::optional<NarrowCounter> asNarrowCounter(llvm::PHINode& phi, llvm::Loop& loop);
  TermId allowedByCycles(llvm::PHINode& phi, llvm::Loop& loop, TermId start, TermId repeats);
  TermId counter(llvm::PHINode& phi, llvm::Loop& loop);
  std::optional<TermId> distance(llvm::Value* value, llvm::PHINode& phi, unsigned depth);
  TermId startOf(llvm::PHINode& phi, llvm::Loop& loop);
  TermId repeatsOf(llvm::Loop& loop);
  TermId repeatsAllowedBy(llvm::Value* tested, llvm::Loop& loop);
  TermId translate(const llvm::SCEV* value, const Scope* scope);

  static unsigned bitsOf(const llvm::Value* value);
  static backend::Relation relationOf(llvm::CmpInst::Predicate predicate);

  const backend::Kernel& kernel_;
  LoopAnalyses analyses_;
  std::vector<backend::Term> terms_;
  std::map<backend::Term, TermId> ids_;
  std::map<std::tuple<const Scope*, llvm::Value*, bool>, Scope> scopes_;
  llvm::DenseMap<llvm::BasicBlock*, const Scope*> blockScopes_;
  llvm::DenseMap<std::pair<llvm::BasicBlock*, llvm::BasicBlock*>, const Scope*> edgeScopes_;
  std::deque<Fact> facts_;
  llvm::DenseMap<llvm::Value*, llvm::SmallVector<const Fact*, 2>> factsOn_;
  llvm::DenseMap<Place, TermId> known_;
  std::vector<Place> learnt_;  // the keys of `known_` in order, to forget those that rested on a provisional term
  llvm::DenseMap<llvm::Loop*, TermId> repeats_;
  std::map<llvm::Loop*, std::vector<Cycle>> cycles_;
  /// What is left once this runs out can be anything, so that time stays small for any kernel.
  int64_t effort_ = 300000;
};

}  // namespace smelt::passes
