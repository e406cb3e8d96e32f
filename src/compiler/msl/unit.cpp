#include "compiler/msl/unit.hpp"

#include <clang/Sema/Sema.h>
#include <llvm/IR/Module.h>

#include "compiler/msl/attributes.hpp"
#include "compiler/msl/emit.hpp"
#include "compiler/msl/mark_arithmetic.hpp"
#include "compiler/msl/session.hpp"
#include "compiler/msl/signature.hpp"
#include "compiler/msl/strict/rules.hpp"
#include "compiler/msl/symbols.hpp"
#include "compiler/msl/validate.hpp"
#include "support/compiler_thread.hpp"
#include "support/error.hpp"

namespace smelt::msl {

struct Unit::State {
  struct Entry {
    clang::FunctionDecl* function = nullptr;
    std::optional<Signature> signature;
    std::optional<Error> error;
  };

  explicit State(const Source& source) : session(source), fastFunctions(source.fastFunctions) {
    for (clang::Decl* decl : session.collected().topLevel) {
      validate(session.compiler().getSema(), *decl, session.dialect);
      findEntries(*decl);
      symbols.collect(*decl);
    }
    for (const NamedKernel& instance : session.collected().instances) add(instance);
    session.throwErrors();
    for (auto& [name, entry] : entries)
      if (!entry.function->isTemplateInstantiation()) throwIfMistaken(name, entry);
    for (const Source& other : source.linked) linked.push_back(std::make_unique<State>(other));
  }

  clang::DiagnosticsEngine& diagnostics() { return session.compiler().getDiagnostics(); }

  void findEntries(clang::Decl& decl) {
    if (isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(decl))
      for (clang::Decl* inner : cast<clang::DeclContext>(decl).noload_decls()) findEntries(*inner);
    auto* function = dyn_cast<clang::FunctionDecl>(&decl);
    if (function && function->doesThisDeclarationHaveABody() && (findAttribute(decl, "kernel") || graphicsStage(decl)))
      add({hostName(*function), function, function->getLocation()});
  }

  static const char* graphicsStage(const clang::Decl& decl) {
    for (const char* stage : {"vertex", "fragment", "object", "mesh", "intersection"})
      if (findAttribute(decl, stage)) return stage;
    return nullptr;
  }

  void add(const NamedKernel& kernel) {
    const auto [entry, isNew] = entries.try_emplace(kernel.name, Entry{kernel.function});
    if (!isNew && entry->second.function != kernel.function)
      reportError(diagnostics(), kernel.where, "two kernels are named '{}'; give each its own [[host_name]]",
                  kernel.name);
  }

  [[noreturn]] void refuse(clang::SourceLocation where, const std::string& name, const std::string& feature) {
    const std::string place = where.printToString(session.compiler().getSourceManager());
    fail(ErrorKind::unsupported, "{}: error: '{}' uses a feature that is not supported: {}\n",
         place.substr(0, place.find(" <Spelling")), name, feature);
  }

  Signature analyse(const std::string& name, clang::FunctionDecl& function) {
    if (const char* stage = graphicsStage(function))
      refuse(function.getLocation(), name, fmt::format("{} functions", stage));
    clang::Sema& sema = session.compiler().getSema();
    if (!function.hasBody()) {
      sema.InstantiateFunctionDefinition(function.getPointOfInstantiation(), &function, true, true, true);
      sema.PerformPendingInstantiations();
      session.throwErrors();
    }
    const Reach reach = finder.find(function);
    checkReach(name, reach);
    for (const clang::ParmVarDecl* parameter : function.parameters())
      if (findAttribute(*parameter, "stage_in")) refuse(parameter->getLocation(), name, "[[stage_in]]");
    Signature signature = reflect(sema, function, reach);
    signature.name = name;
    session.throwErrors();
    if (session.dialect.strict) strict::checkKernel(function, session.dialect);
    session.throwErrors();
    return signature;
  }

  void checkReach(const std::string& name, const Reach& reach) {
    for (clang::Decl* decl : reach.definitions) {
      auto* reached = dyn_cast<clang::FunctionDecl>(decl);
      if (decl->isInvalidDecl() || (reached && reached->getBody() && broken.contains(reached)))
        reportError(diagnostics(), decl->getLocation(), "'{}' needs this, and it did not compile", name);
      if (const auto* global = dyn_cast<clang::VarDecl>(decl); global && session.dialect.strict)
        strict::checkInitializer(*global, session.dialect);
      if (!reached || !reached->isTemplateInstantiation() || !validated.insert(reached).second) continue;
      const clang::DiagnosticErrorTrap trap(diagnostics());
      validate(session.compiler().getSema(), *reached, session.dialect);
      if (trap.hasErrorOccurred()) broken.insert(reached);
    }
    session.throwErrors();
    if (!reach.unsupported.empty()) refuse(reach.unsupportedAt, name, reach.unsupported);
  }

  /// Emits what `reach` leaves undefined from the sources that define it, and so on for what that needs.
  std::vector<std::unique_ptr<llvm::Module>> emitLinked(const std::string& name, const Reach& reach,
                                                        llvm::LLVMContext& context) {
    struct Share {
      State* state;
      std::vector<clang::NamedDecl*> exported;
      Reach reach;
    };
    std::vector<Share> shares;
    shares.reserve(linked.size() + 1);
    for (const auto& other : linked) shares.push_back({other.get()});
    shares.push_back({this});  // the others may call back

    llvm::SetVector<std::string, std::vector<std::string>, std::set<std::string>> wanted;
    for (const clang::NamedDecl* decl : reach.undefined) wanted.insert(decl->getQualifiedNameAsString());
    for (size_t next = 0; next < wanted.size(); ++next)
      for (Share& share : shares) {
        const auto found = share.state->symbols.exports.find(wanted[next]);
        if (found == share.state->symbols.exports.end()) continue;
        llvm::append_range(share.exported, found->second);
        for (clang::NamedDecl* definition : found->second) share.state->finder.extend(share.reach, *definition);
        for (const clang::NamedDecl* decl : share.reach.undefined) wanted.insert(decl->getQualifiedNameAsString());
      }

    std::vector<std::unique_ptr<llvm::Module>> modules;
    for (const auto& [state, exported, needed] : shares) {
      if (exported.empty()) continue;
      state->checkLinked(name, needed);
      modules.push_back(emitDefinitions(state->session.compiler(), exported, needed, context));
      state->session.throwErrors();
      markArithmetic(*modules.back(), state->session.math, state->fastFunctions);
    }
    return modules;
  }

  void checkLinked(const std::string& name, const Reach& reach) {
    checkReach(name, reach);
    for (const clang::Decl* decl : reach.definitions)
      if (const auto* variable = dyn_cast<clang::VarDecl>(decl))
        if (findAttribute(*variable, "function_constant") || findPositionAttribute(*variable))
          refuse(decl->getLocation(), name, "a function constant or position that it reads through another file");
  }

  void check(const std::string& name, Entry& entry) {
    try {
      if (!entry.signature && !entry.error) entry.signature = analyse(name, *entry.function);
    } catch (const Error& error) {
      entry.error = error;
    }
  }

  /// A feature that Smelt lacks fails only the kernels that use it.
  void throwIfMistaken(const std::string& name, Entry& entry) {
    check(name, entry);
    if (entry.error && entry.error->kind() == ErrorKind::source) throw Error(*entry.error);
  }

  /// A large library has thousands of instances, and all of them would take many times as long as parsing it.
  void checkTemplates() {
    constexpr unsigned kMostChecked = 16;
    unsigned count = 0;
    for (auto& [name, entry] : entries)
      if (entry.function->isTemplateInstantiation() && ++count <= kMostChecked) throwIfMistaken(name, entry);
  }

  const Entry& checked(const std::string& name) {
    const auto found = entries.find(name);
    if (found == entries.end()) fail(ErrorKind::notFound, "the library has no kernel named '{}'", name);
    check(name, found->second);
    if (found->second.error) throw Error(*found->second.error);
    return found->second;
  }

  Session session;
  bool fastFunctions;
  ReachFinder finder;
  Symbols symbols;
  std::vector<std::unique_ptr<State>> linked;
  std::map<std::string, Entry> entries;
  llvm::DenseSet<clang::FunctionDecl*> validated;
  llvm::DenseSet<clang::FunctionDecl*> broken;
};

Unit::Unit(const Source& source) {
  onCompilerThread([&] { state_ = std::make_unique<State>(source); });
}

Unit::~Unit() = default;

std::vector<std::string> Unit::kernelNames() const {
  const auto names = llvm::make_first_range(state_->entries);
  return {names.begin(), names.end()};
}

std::vector<std::string> Unit::imports() const {
  return {state_->symbols.imports.begin(), state_->symbols.imports.end()};
}

std::vector<std::string> Unit::exports() const {
  const auto names = llvm::make_first_range(state_->symbols.exports);
  return {names.begin(), names.end()};
}

std::string Unit::takeWarnings() { return state_->session.log.take(); }
const Unit::Dependencies& Unit::dependencies() const { return state_->session.dependencies; }

void Unit::checkTemplates() {
  onCompilerThread([&] { state_->checkTemplates(); });
}

Signature Unit::signature(const std::string& kernel) {
  Signature result;
  onCompilerThread([&] { result = *state_->checked(kernel).signature; });
  return result;
}

std::unique_ptr<llvm::Module> Unit::emit(const std::string& kernel, llvm::LLVMContext& context) {
  std::unique_ptr<llvm::Module> module;
  onCompilerThread([&] {
    clang::FunctionDecl& function = *state_->checked(kernel).function;
    const Reach reach = state_->finder.find(function);
    module = emitKernel(state_->session.compiler(), function, reach, context);
    state_->session.throwErrors();
    markArithmetic(*module, state_->session.math, state_->fastFunctions);
    if (!state_->linked.empty()) linkDefinitions(*module, state_->emitLinked(kernel, reach, context));
  });
  return module;
}

Preprocessed preprocessOnly(const Source& source, const PreprocessOptions& options) {
  Preprocessed result;
  onCompilerThread([&] { Session(source, options, result); });
  return result;
}

void precompileStdlib(const std::string& outputPath) {
  onCompilerThread([&] {
    Session({.text = "#include <prelude.h>\n", .path = std::string(kStdlibDirectory) + "precompiled.metal"},
            outputPath);
  });
}

}  // namespace smelt::msl
