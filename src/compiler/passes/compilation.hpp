// Runs lists of named steps over a module. Switch::dumpIr and Switch::timeSteps show each of them.
#pragma once

#include <llvm/IR/Module.h>

#include <functional>

#include "compiler/passes/toolchain.hpp"

namespace smelt::passes {

struct Compilation;

class Step {
 public:
  /// It runs on each routine, and then on the kernel's own function.
  Step(const char* name, std::function<void(llvm::Function&)> pass);
  Step(const char* name, void (*pass)(llvm::Module&));
  /// For a pass that needs more than the IR.
  Step(const char* name, std::function<void()> action);
  /// LLVM's own passes, as for runPasses.
  Step(const char* name, const char* pipeline, llvm::TargetMachine& machine = lockstepMachine());

  /// The condition is asked when the step's turn comes.
  Step onlyIf(std::function<bool()> condition) &&;
  /// A malformed module after this step is then an internal error that names it.
  Step verified() &&;

 private:
  friend Compilation;

  const char* name_;
  std::function<void(Compilation&)> run_;
  std::function<bool()> condition_;
  bool isVerified_ = false;
};

/// A kernel's module on its way through the compiler.
struct Compilation {
  /// `stage` is such as "cuda".
  Compilation(const std::string& kernel, const char* stage, std::unique_ptr<llvm::Module> start);

  void run(std::initializer_list<Step> steps);

  std::string title;
  std::unique_ptr<llvm::Module> module;
  /// What the passes over one function are given. It starts as the front end's entry, and a step that replaces it says
  /// so here.
  llvm::Function* function;
};

}  // namespace smelt::passes
