#pragma once

#include <clang/Lex/Preprocessor.h>

#include <vector>

#include "compiler/msl/math_pragmas.hpp"
#include "compiler/msl/unit.hpp"

namespace smelt::msl {

/// Runs the preprocessor over the whole main file, within limits on size and nesting. The last token is the end of
/// the file. Shows each to `math`. Errors go to the preprocessor's diagnostics.
std::vector<clang::Token> preprocess(clang::Preprocessor& preprocessor, MathPragmas& math);

/// Runs the preprocessor over the whole main file, for its text. Errors go to the preprocessor's diagnostics.
Preprocessed printPreprocessed(clang::Preprocessor& preprocessor, const PreprocessOptions& options);

}  // namespace smelt::msl
