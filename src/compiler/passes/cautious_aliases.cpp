#include "compiler/passes/cautious_aliases.hpp"

#include <llvm/Analysis/BasicAliasAnalysis.h>
#include <llvm/Analysis/ScopedNoAliasAA.h>
#include <llvm/Analysis/TypeBasedAliasAnalysis.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Instructions.h>

namespace smelt::passes {

using namespace llvm;

namespace {

bool isSurelyInside(const MemoryLocation& place, const AllocaInst& variable) {
  const DataLayout& layout = variable.getDataLayout();
  const auto bytes = variable.getAllocationSize(layout);
  int64_t offset = 0;
  return bytes && GetPointerBaseWithConstantOffset(place.Ptr, offset, layout) == &variable &&
         static_cast<uint64_t>(offset) < *bytes;
}

class CautiousResult : public BasicAAResult {
 public:
  explicit CautiousResult(BasicAAResult&& basic) : BasicAAResult(std::move(basic)) {}

  AliasResult alias(const MemoryLocation& one, const MemoryLocation& other, AAQueryInfo& query, const Instruction* at) {
    const AliasResult result = BasicAAResult::alias(one, other, query, at);
    if (result != AliasResult::NoAlias) return result;
    const auto* variable = dyn_cast<AllocaInst>(getUnderlyingObject(one.Ptr));
    if (!variable || variable != getUnderlyingObject(other.Ptr)) return result;
    return isSurelyInside(one, *variable) && isSurelyInside(other, *variable) ? result
                                                                              : AliasResult(AliasResult::MayAlias);
  }
};

struct CautiousAnalysis : AnalysisInfoMixin<CautiousAnalysis> {
  using Result = CautiousResult;

  static Result run(Function& function, FunctionAnalysisManager& analyses) {
    return Result(BasicAA().run(function, analyses));
  }

  static inline AnalysisKey Key;  // NOLINT(readability-identifier-naming): LLVM asks for this name
};

}  // namespace

void registerCautiousAliases(FunctionAnalysisManager& analyses, TargetMachine& machine) {
  analyses.registerPass([] { return CautiousAnalysis(); });
  analyses.registerPass([&] {
    AAManager all;
    machine.registerEarlyDefaultAliasAnalyses(all);
    all.registerFunctionAnalysis<CautiousAnalysis>();
    all.registerFunctionAnalysis<ScopedNoAliasAA>();
    all.registerFunctionAnalysis<TypeBasedAA>();
    machine.registerDefaultAliasAnalyses(all);
    return all;
  });
}

}  // namespace smelt::passes
