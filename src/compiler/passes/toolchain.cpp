#include "compiler/passes/toolchain.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/passes/cautious_aliases.hpp"
#include "compiler/passes/constant_indices.hpp"
#include "compiler/passes/long_code.hpp"
#include "compiler/passes/routines.hpp"
#include "compiler/passes/steps.hpp"
#include "support/compiler_thread.hpp"
#include "support/embedded.hpp"
#include "support/error.hpp"

namespace smelt::passes {
namespace {

void initializeTargets() {
  [[maybe_unused]] static const bool kDone = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    return true;
  }();
}

template <class T>
T unwrap(llvm::Expected<T> result, const char* doing) {
  if (!result) fail(ErrorKind::internal, "{}: {}", doing, llvm::toString(result.takeError()));
  return std::move(*result);
}

struct CustomPass : llvm::PassInfoMixin<CustomPass> {
  llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager& /*analyses*/) const {
    change(function);
    return llvm::PreservedAnalyses::none();
  }
  void (*change)(llvm::Function&) = nullptr;
};

struct Simplification : llvm::PassInfoMixin<Simplification> {
  explicit Simplification(llvm::PassBuilder& builder)
      : thorough(
            builder.buildFunctionSimplificationPipeline(llvm::OptimizationLevel::O3, llvm::ThinOrFullLTOPhase::None)) {
    llvm::cantFail(builder.parsePassPipeline(
        withoutLoops, "sroa<modify-cfg>,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce"));
  }
  llvm::PreservedAnalyses run(llvm::Function& function, llvm::FunctionAnalysisManager& analyses) {
    return (hasVeryManyLoops(function) ? withoutLoops : thorough).run(function, analyses);
  }
  llvm::FunctionPassManager thorough;
  llvm::FunctionPassManager withoutLoops;
};

/// Without one, LLVM ends the process on an error in code generation.
struct ErrorCollector : llvm::DiagnosticHandler {
  explicit ErrorCollector(std::string& text) : stream(text) {}
  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    llvm::DiagnosticPrinterRawOStream printer(stream);
    if (info.getSeverity() == llvm::DS_Error) info.print(printer);
    return true;
  }
  llvm::raw_string_ostream stream;
};

/// Code generation cannot be stopped, but it can be left nothing to do.
struct EmptyTheRestIfCancelled : llvm::FunctionPass {
  static inline char identity = 0;

  EmptyTheRestIfCancelled() : FunctionPass(identity) {}
  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesAll(); }
  bool runOnFunction(llvm::Function& done) override {
    if (!isCompileCancelled()) return false;
    for (llvm::Function& later : llvm::make_range(std::next(done.getIterator()), done.getParent()->end()))
      later.deleteBody();
    return true;
  }
};

/// Runs passes that `Manager` can hold.
template <class Manager, class Unit>
void run(Unit& subject, llvm::StringRef pipeline, llvm::TargetMachine& machine, void (*custom)(llvm::Function&)) {
  llvm::PassInstrumentationCallbacks callbacks;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine, {}, std::nullopt, &callbacks);
  callbacks.registerShouldRunOptionalPassCallback([](llvm::StringRef pass, const llvm::Any& unit) {
    return !isCompileCancelled() &&
           (pass != "GVNPass" || !hasVeryManyBlocks(*llvm::any_cast<const llvm::Function*>(unit)));
  });
  callbacks.registerBeforeNonSkippedPassCallback([&](llvm::StringRef pass, const llvm::Any& unit) {
    if (pass == "LoopFullUnrollPass")
      keepRoundsInLoop(const_cast<llvm::Loop&>(*llvm::any_cast<const llvm::Loop*>(unit)));
    if (pass == "LoopUnrollPass") {
      auto& function = const_cast<llvm::Function&>(*llvm::any_cast<const llvm::Function*>(unit));
      for (llvm::Loop* loop : functions.getResult<llvm::LoopAnalysis>(function).getLoopsInPreorder())
        keepRoundsInLoop(*loop);
    }
    if (pass != "SROAPass" && pass != "EarlyCSEPass" && pass != "InstCombinePass") return;
    auto& function = const_cast<llvm::Function&>(*llvm::any_cast<const llvm::Function*>(unit));
    // Code with no debug information is a library's, or has its checks already.
    if (function.getSubprogram() && settleConstantIndices(function))
      functions.invalidate(function, llvm::PreservedAnalyses::allInSet<llvm::CFGAnalyses>());
  });
  // A kernel has no C library, so nothing may turn into a call to one.
  llvm::TargetLibraryInfoImpl library(machine.getTargetTriple());
  library.disableAllFunctions();
  functions.registerPass([&] { return llvm::TargetLibraryAnalysis(library); });
  registerCautiousAliases(functions, machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.registerPipelineParsingCallback([&](llvm::StringRef name, llvm::FunctionPassManager& passes, auto) {
    if (name == "custom") passes.addPass(CustomPass{.change = custom});
    if (name == "choose-routine") passes.addPass(CustomPass{.change = chooseRoutine});
    if (name != "simplify") return name == "custom" || name == "choose-routine";
    passes.addPass(Simplification(builder));
    return true;
  });

  Manager passes;
  if (llvm::Error problem = builder.parsePassPipeline(passes, pipeline))
    fail(ErrorKind::internal, "bad pass pipeline: {}", llvm::toString(std::move(problem)));
  if constexpr (std::is_same_v<Unit, llvm::Module>) {
    passes.run(subject, modules);
  } else {
    passes.run(subject, functions);
  }
  throwIfCompileCancelled();
}

/// Leaves out the passes of code generation that take far longer than a long kernel repays.
struct ProportionalPasses : llvm::OptPassGate {
  static constexpr unsigned kMostInstructions = 6000;

  explicit ProportionalPasses(bool numbersValues) : numbersValues(numbersValues) {}
  bool isEnabled() const override { return true; }
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef /*unit*/) const override {
    return pass != "slsr" && (numbersValues || pass != "gvn");
  }

  const bool numbersValues;
};

}  // namespace

std::shared_ptr<llvm::TargetMachine> createMachine(const char* tripleName, const std::string& processor,
                                                   const std::string& features, llvm::CodeGenOptLevel level) {
  initializeTargets();
  const llvm::Triple triple(tripleName);
  std::string problem;
  const llvm::Target* found = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!std::unique_ptr<llvm::MCSubtargetInfo>(found->createMCSubtargetInfo(triple, "", ""))
           ->isCPUStringValid(processor))
    fail(ErrorKind::misuse, "the processor '{}' is unknown", processor);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;  // only where an instruction's flags allow it
  return std::shared_ptr<llvm::TargetMachine>(found->createTargetMachine(
      triple, processor, features, options, llvm::Reloc::PIC_, llvm::CodeModel::Small, level));
}

llvm::TargetMachine& lockstepMachine() {
  thread_local const auto kMachine =
      createMachine(msl::kTriple, "sm_90", kPtxFeatures, llvm::CodeGenOptLevel::Aggressive);
  return *kMachine;
}

void runPasses(llvm::Module& module, llvm::StringRef pipeline, llvm::TargetMachine& machine,
               void (*custom)(llvm::Function&)) {
  run<llvm::ModulePassManager>(module, pipeline, machine, custom);
}

void runPasses(llvm::Function& function, llvm::StringRef pipeline) {
  run<llvm::FunctionPassManager>(function, pipeline, lockstepMachine(), nullptr);
}

void verify(const llvm::Module& module, llvm::StringRef stage) {
  std::string problems;
  llvm::raw_string_ostream stream(problems);
  if (llvm::verifyModule(module, &stream))
    fail(ErrorKind::internal, "internal compiler error after {}: {}", stage.str(), problems.substr(0, 2000));
}

void linkDeviceLibrary(llvm::Module& module, llvm::StringRef name) {
  const EmbeddedFile& file =
      *llvm::find_if(deviceLibraries(), [&](const EmbeddedFile& each) { return name == llvm::StringRef(each.name); });
  auto library =
      unwrap(llvm::getLazyBitcodeModule({file.contents, name}, module.getContext()), "reading a device library");
  library->setDataLayout(module.getDataLayout());
  library->setTargetTriple(module.getTargetTriple());
  const auto internalize = [](llvm::Module& linked, const llvm::StringSet<>& names) {
    for (const auto& entry : names) {
      llvm::GlobalValue* value = linked.getNamedValue(entry.first());
      if (!value || value->isDeclaration()) continue;
      value->setLinkage(llvm::GlobalValue::InternalLinkage);
      if (auto* function = llvm::dyn_cast<llvm::Function>(value)) {
        for (const char* attribute : {"target-cpu", "target-features", "denormal-fp-math", "denormal-fp-math-f32"})
          function->removeFnAttr(attribute);
        if (!function->hasFnAttribute(llvm::Attribute::NoInline)) function->addFnAttr(llvm::Attribute::AlwaysInline);
      }
    }
  };
  if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded, internalize))
    fail(ErrorKind::internal, "cannot link the device library {}", name.str());
}

std::unique_ptr<llvm::Module> readBitcode(llvm::StringRef bitcode, llvm::LLVMContext& context) {
  return unwrap(llvm::parseBitcodeFile({bitcode, "kernel"}, context), "reading a kernel's bitcode");
}

std::string writeBitcode(const llvm::Module& module) {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  llvm::WriteBitcodeToFile(module, stream);
  return bytes;
}

std::string emit(llvm::Module& module, llvm::TargetMachine& machine, backend::Output output) {
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  if (output == backend::Output::llvm) {
    module.print(stream, nullptr);
    return text.str().str();
  }
  std::string errors;
  module.getContext().setDiagnosticHandler(std::make_unique<ErrorCollector>(errors));
  const bool isObject = output == backend::Output::code && !machine.getTargetTriple().isNVPTX();
  // Never destroyed: a compile may outlast static objects.
  static auto* const kGates = new std::array{ProportionalPasses(true), ProportionalPasses(false)};
  if (module.getInstructionCount() > ProportionalPasses::kMostInstructions)
    module.getContext().setOptPassGate((*kGates)[llvm::any_of(module, hasVeryManyBlocks) ? 1 : 0]);
  {
    llvm::legacy::PassManager passes;
    machine.addPassesToEmitFile(passes, stream, nullptr,
                                isObject ? llvm::CodeGenFileType::ObjectFile : llvm::CodeGenFileType::AssemblyFile);
    if (machine.getTargetTriple().isX86()) passes.add(new EmptyTheRestIfCancelled);
    passes.run(module);
  }
  module.getContext().setDiagnosticHandler(std::make_unique<llvm::DiagnosticHandler>());
  if (!errors.empty()) fail(ErrorKind::internal, "internal compiler error in code generation: {}", errors);
  return text.str().str();
}

}  // namespace smelt::passes
