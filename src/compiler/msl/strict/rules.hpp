// What Apple's compiler rejects and Clang does not. Each rule rests on the specification, whose section it names, or on
// a message that a public report quotes; tests/language/reports_test.cpp names those reports.
#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/ExprCXX.h>

#include "compiler/msl/diagnostics.hpp"
#include "compiler/msl/strict/dialect.hpp"

namespace clang {
class Sema;
}

namespace smelt::msl::strict {

/// Gives one error for each place, since Clang keeps some expressions in two forms.
class Judge {
 public:
  Judge(clang::DiagnosticsEngine& diagnostics, const Dialect& dialect) : dialect(dialect), diagnostics_(diagnostics) {}

  template <class... Args>
  void refuse(clang::SourceLocation where, fmt::format_string<Args...> format, Args&&... args) {
    if (refused_.insert(where).second) reportError(diagnostics_, where, format, std::forward<Args>(args)...);
  }
  /// Refuses `feature` if the source's language version is before `version`.
  void requireVersion(uint32_t version, clang::SourceLocation where, const llvm::Twine& feature);
  bool allowsInternals(clang::SourceLocation where) const;

  const Dialect& dialect;

 private:
  clang::DiagnosticsEngine& diagnostics_;
  llvm::DenseSet<clang::SourceLocation> refused_;
};

/// Whether the standard library declares this, or the template that it comes from.
bool isFromLibrary(const clang::Decl& decl);
/// Null unless `call` calls one of the library's public functions.
const clang::FunctionDecl* libraryFunction(const clang::CallExpr& call);
std::string nameOf(clang::QualType type);

/// The rules for code as it is written, which also hold in templates that nothing instantiates.
void checkAsWritten(clang::Decl& decl, const Dialect& dialect);
/// The rules that need types. They skip templates that are not instantiated.
void checkWithTypes(clang::Sema& sema, clang::Decl& decl, const Dialect& dialect);
/// The rules for a kernel's parameters.
void checkKernel(const clang::FunctionDecl& kernel, const Dialect& dialect);
/// The rule for a variable at program scope that a kernel uses.
void checkInitializer(const clang::VarDecl& global, const Dialect& dialect);

}  // namespace smelt::msl::strict
