#pragma once

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>

#include "compiler/msl/diagnostics.hpp"
#include "compiler/msl/math_pragmas.hpp"
#include "compiler/msl/sema_hooks.hpp"
#include "compiler/msl/unit.hpp"

namespace clang {
class Parser;
}

namespace smelt::msl {

/// Clang, set up for MSL and kept alive after parsing so that templates can still be instantiated.
class Session {
 public:
  /// Parses `source`. With `precompiledOutput`, it goes there as a precompiled header. Throws Error.
  explicit Session(const Source& source, const std::string& precompiledOutput = {});
  /// Only preprocesses `source`, into `result`. Throws Error.
  Session(const Source& source, const PreprocessOptions& options, Preprocessed& result);
  ~Session();

  /// Throws the messages so far if one is an error, and leaves Clang ready for more work.
  void throwErrors();

  clang::CompilerInstance& compiler() { return compiler_; }
  DeclCollector& collected() { return static_cast<DeclCollector&>(compiler_.getASTConsumer()); }

  DiagnosticLog log;
  MathRegions math;
  Unit::Dependencies dependencies;
  Dialect dialect;

 private:
  enum class Purpose : uint8_t { compile, precompile, preprocess };

  void configure(const Source& source, Purpose purpose);
  void parse(MathMode mode, bool precompiling);

  size_t instantiations_ = 0;
  std::vector<clang::Token> tokens_;
  std::optional<MathPragmas> pragmas_;
  clang::CompilerInstance compiler_;
  std::unique_ptr<clang::FrontendAction> action_;
  std::unique_ptr<clang::Parser> parser_;
};

}  // namespace smelt::msl
