#include "compiler/passes/compilation.hpp"

#include <llvm/ADT/StringExtras.h>

#include <chrono>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/routines.hpp"
#include "support/compiler_thread.hpp"
#include "support/error.hpp"
#include "support/switches.hpp"

namespace smelt::passes {

Step::Step(const char* name, std::function<void(llvm::Function&)> pass)
    : name_(name), run_([pass = std::move(pass)](Compilation& on) {
        for (llvm::Function* function : functionsOf(*on.function)) pass(*function);
      }) {}

Step::Step(const char* name, void (*pass)(llvm::Module&))
    : name_(name), run_([pass](Compilation& on) { pass(*on.module); }) {}

Step::Step(const char* name, std::function<void()> action)
    : name_(name), run_([action = std::move(action)](Compilation&) { action(); }) {}

Step::Step(const char* name, const char* pipeline, llvm::TargetMachine& machine)
    : name_(name), run_([=, &machine](Compilation& on) { runPasses(*on.module, pipeline, machine); }) {}

Step Step::onlyIf(std::function<bool()> condition) && {
  condition_ = std::move(condition);
  return std::move(*this);
}

Step Step::verified() && {
  isVerified_ = true;
  return std::move(*this);
}

Compilation::Compilation(const std::string& kernel, const char* stage, std::unique_ptr<llvm::Module> start)
    : title(fmt::format("{} {}", kernel, stage)),
      module(std::move(start)),
      function(module->getFunction(msl::kEntryName)) {}

// Each text is written in one piece, since several threads may be compiling.
void Compilation::run(std::initializer_list<Step> steps) {
  using Clock = std::chrono::steady_clock;
  const std::string dumped = valueOf(Switch::dumpIr);
  const bool isTimed = isOn(Switch::timeSteps);
  for (const Step& step : steps) {
    const Clock::time_point start = Clock::now();
    if (step.condition_ && !step.condition_()) continue;
    noteActivity(fmt::format("{} {}", title, step.name_));
    step.run_(*this);
    throwIfCompileCancelled();
    if (step.isVerified_) verify(*module, step.name_);
    if (isTimed) {
      const std::chrono::duration<double, std::milli> time = Clock::now() - start;
      fmt::print(stderr, "{:9.3f} ms  {} {}\n", time.count(), title, step.name_);
    }
    if (dumped == "all" || llvm::is_contained(llvm::split(dumped, ','), step.name_)) {
      std::string text;
      llvm::raw_string_ostream(text) << *module;
      fmt::print(stderr, "; after {} {}\n{}", title, step.name_, text);
    }
  }
}

}  // namespace smelt::passes
