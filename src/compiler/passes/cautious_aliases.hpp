// LLVM's alias analysis can see that an index lies outside a thread's variable, and concludes that nothing was written
// there, or will be read. The access would then vanish before its check is made.
#pragma once

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/IR/PassManager.h>
#include <llvm/Target/TargetMachine.h>

namespace smelt::passes {

/// LLVM's usual analyses, but an index into a variable may meet any other. Call before the defaults are registered.
void registerCautiousAliases(llvm::FunctionAnalysisManager& analyses, llvm::TargetMachine& machine);

}  // namespace smelt::passes
