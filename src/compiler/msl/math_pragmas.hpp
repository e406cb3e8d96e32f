#pragma once

#include <clang/Lex/Pragma.h>
#include <clang/Lex/Preprocessor.h>

#include "compiler/msl/math_regions.hpp"
#include "compiler/msl/strict/dialect.hpp"
#include "compiler/msl/unit.hpp"

namespace smelt::msl {

/// Follows every pragma that steers floating-point arithmetic: Metal's, the C standard's and Clang's. Each holds until
/// the end of the enclosing braces, and one that cannot be followed is an error.
class MathPragmas {
 public:
  /// Takes over from the handlers of Clang's parser, so make it after the parser, and destroy it after the parser.
  MathPragmas(clang::Preprocessor& preprocessor, MathMode mode, MathRegions& regions, Dialect& dialect);

  /// Call with each token that leaves the preprocessor.
  void observe(const clang::Token& token);

 private:
  class Handler;
  class FileChanges;

  struct Requests {
    bool isSafe = false;
    bool reassociates = true;
    bool usesReciprocals = true;
    std::optional<Latitude> contraction;  // else the math mode decides
  };

  // These take a pragma's text without its name or spaces, and return whether it is valid.
  bool followMetal(llvm::StringRef text);
  bool followStandard(llvm::StringRef text);
  bool followClang(llvm::StringRef text);
  bool followFloatControl(llvm::StringRef text);
  bool followOptimize(llvm::StringRef text);
  bool followContraction(llvm::StringRef& text);

  Latitude latitude() const;
  void endRegion();

  clang::Preprocessor& preprocessor_;
  MathRegions& regions_;
  Dialect& dialect_;  // `#pragma METAL` has only one handler, so this one also notes `internals`
  std::vector<std::unique_ptr<clang::PragmaHandler>> replacements_;
  std::vector<Requests> blocks_;  // one for each open brace
  std::vector<Requests> pushed_;
  std::optional<Latitude> defaultContraction_;
  bool optimizes_ = true;
  clang::SourceRange region_;  // of the tokens since the latitude or the file last changed
  Latitude regionLatitude_ = Latitude::none;
};

}  // namespace smelt::msl
