#include "compiler/msl/preprocess.hpp"

#include <clang/Frontend/PreprocessorOutputOptions.h>
#include <clang/Frontend/Utils.h>
#include <clang/Lex/MacroArgs.h>

#include "compiler/msl/builtins.hpp"
#include "compiler/msl/diagnostics.hpp"

namespace smelt::msl {
namespace {

namespace tok = clang::tok;

constexpr size_t kMostTokens = 8'000'000;
constexpr size_t kMostIncludes = 100'000;
constexpr size_t kDeepestBraces = 256;
// Clang's time is quadratic in the depth of its tree, which these bound.
constexpr size_t kLongestStatement = 20'000;  // tokens between semicolons, braces, or commas outside parentheses
constexpr size_t kLongestElseChain = 2048;

/// Stops macros and includes that multiply without yielding tokens. Clang cannot be interrupted inside one expansion,
/// so a macro past the limit is undefined, and the expansion runs dry.
class RunawayGuard : public clang::PPCallbacks {
 public:
  explicit RunawayGuard(clang::Preprocessor& preprocessor) : preprocessor_(preprocessor) {}

  void MacroExpands(const clang::Token& name, const clang::MacroDefinition& macro, clang::SourceRange,
                    const clang::MacroArgs* arguments) override {
    work_ += 1 + macro.getMacroInfo()->getNumTokens();
    for (unsigned i = 0; arguments && i < arguments->getNumMacroArguments(); ++i)
      work_ += clang::MacroArgs::getArgLength(arguments->getUnexpArgument(i));
    if (work_ <= 2 * kMostTokens) return;
    stop(name.getLocation(), fmt::format("macros expand to more than {} tokens", 2 * kMostTokens));
    name.getIdentifierInfo()->setHasMacroDefinition(false);
  }

  void LexedFileChanged(clang::FileID, LexedFileChangeReason reason, clang::SrcMgr::CharacteristicKind, clang::FileID,
                        clang::SourceLocation where) override {
    if (reason != LexedFileChangeReason::EnterFile || ++includes_ <= kMostIncludes) return;
    stop(where, fmt::format("more than {} files are included", kMostIncludes));
    if (auto* lexer = static_cast<clang::Lexer*>(preprocessor_.getCurrentFileLexer()))
      lexer->seek(lexer->getBuffer().size(), true);
  }

  void stop(clang::SourceLocation where, const std::string& reason) {
    if (!std::exchange(stopped_, true)) reportText(preprocessor_.getDiagnostics(), where, reason);
  }
  bool stopped() const { return stopped_; }

 private:
  clang::Preprocessor& preprocessor_;
  size_t work_ = 0;
  size_t includes_ = 0;
  bool stopped_ = false;
};

class IncludeLister : public clang::PPCallbacks {
 public:
  IncludeLister(const clang::SourceManager& sources, std::vector<Preprocessed::Include>& includes)
      : sources_(sources), includes_(includes) {}

  void LexedFileChanged(clang::FileID file, LexedFileChangeReason reason, clang::SrcMgr::CharacteristicKind,
                        clang::FileID, clang::SourceLocation) override {
    if (reason == LexedFileChangeReason::ExitFile) {
      --depth_;
      return;
    }
    const clang::OptionalFileEntryRef entry = sources_.getFileEntryRefForID(file);
    if (entry && depth_ != 0 && !entry->getName().starts_with(kStdlibDirectory))
      includes_.push_back({entry->getName().str(), depth_});
    ++depth_;
  }

 private:
  const clang::SourceManager& sources_;
  std::vector<Preprocessed::Include>& includes_;
  unsigned depth_ = 0;
};

}  // namespace

Preprocessed printPreprocessed(clang::Preprocessor& preprocessor, const PreprocessOptions& options) {
  Preprocessed result;
  preprocessor.addPPCallbacks(std::make_unique<RunawayGuard>(preprocessor));
  preprocessor.addPPCallbacks(std::make_unique<IncludeLister>(preprocessor.getSourceManager(), result.includes));
  clang::PreprocessorOutputOptions output;
  output.ShowCPP = !options.macrosOnly;
  output.ShowMacros = options.macrosOnly;
  output.ShowLineMarkers = options.lineMarkers;
  output.ShowComments = options.comments;
  llvm::raw_string_ostream stream(result.text);
  clang::DoPrintPreprocessedInput(preprocessor, &stream, output);
  return result;
}

std::vector<clang::Token> preprocess(clang::Preprocessor& preprocessor, MathPragmas& math) {
  auto ownedGuard = std::make_unique<RunawayGuard>(preprocessor);
  RunawayGuard& guard = *ownedGuard;
  preprocessor.addPPCallbacks(std::move(ownedGuard));

  std::vector<clang::Token> tokens;
  struct Bracket {
    tok::TokenKind kind;
    size_t elses = 0;
  };
  std::vector<Bracket> brackets{{tok::l_brace}};
  size_t statementStart = 0;
  size_t braceDepth = 0;
  clang::Token token;
  do {
    preprocessor.Lex(token);
    math.observe(token);
    if (token.is(tok::l_brace)) ++braceDepth;
    if (token.is(tok::r_brace) && braceDepth != 0) --braceDepth;
    tokens.push_back(token);
    if (token.isOneOf(tok::l_paren, tok::l_brace)) brackets.push_back({token.getKind()});
    if (token.isOneOf(tok::r_paren, tok::r_brace) && brackets.size() > 1) brackets.pop_back();
    Bracket& inner = brackets.back();
    if (token.isOneOf(tok::semi, tok::l_brace, tok::r_brace) || (token.is(tok::comma) && inner.kind == tok::l_brace))
      statementStart = tokens.size();
    if (token.is(tok::kw_if))
      inner.elses = tokens.size() > 1 && tokens.end()[-2].is(tok::kw_else) ? inner.elses + 1 : 0;
    if (inner.elses > kLongestElseChain)
      guard.stop(token.getLocation(), fmt::format("an if statement has more than {} branches", kLongestElseChain));
    if (tokens.size() > kMostTokens)
      guard.stop(token.getLocation(), fmt::format("the source has more than {} tokens", kMostTokens));
    if (tokens.size() - statementStart > kLongestStatement)
      guard.stop(token.getLocation(), fmt::format("an expression has more than {} tokens", kLongestStatement));
    if (braceDepth > kDeepestBraces)
      guard.stop(token.getLocation(), fmt::format("braces nest more than {} deep", kDeepestBraces));
  } while (token.isNot(tok::eof) && !guard.stopped() && !preprocessor.getDiagnostics().hasFatalErrorOccurred());
  return tokens;
}

}  // namespace smelt::msl
