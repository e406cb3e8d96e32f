#include "compiler/msl/lower_tokens.hpp"

#include <span>

#include "compiler/msl/attributes.hpp"
#include "compiler/msl/diagnostics.hpp"
#include "compiler/msl/strict/rules.hpp"
#include "compiler/msl/strict/versions.hpp"

namespace smelt::msl {
namespace {

namespace tok = clang::tok;
using clang::Token;

class Lowering {
 public:
  Lowering(clang::Preprocessor& preprocessor, llvm::ArrayRef<Token> input, Dialect& dialect)
      : preprocessor_(preprocessor), input_(input), dialect_(dialect), judge_(preprocessor.getDiagnostics(), dialect) {
    out_.reserve(input.size() * 5 / 4);
  }

  std::vector<Token> run() {
    for (; next_ < input_.size(); ++next_) {
      const Token& token = input_[next_];
      where_ = token.getLocation();
      if (token.is(tok::l_square) && at(next_ + 1).is(tok::l_square) && lowerAttributeList()) continue;
      if (token.is(tok::identifier) && lowerKeyword(nameAt(next_))) continue;
      if (token.is(tok::numeric_constant) && lowerLiteral(token)) continue;
      rejectIfForbidden(token);
      copy(token);
    }
    return std::move(out_);
  }

 private:
  const Token& at(size_t index) const { return input_[std::min(index, input_.size() - 1)]; }

  llvm::StringRef nameAt(size_t index) const {
    return at(index).is(tok::identifier) ? at(index).getIdentifierInfo()->getName() : "";
  }

  size_t closingBracket(size_t open) const {
    int depth = 0;
    size_t index = open;
    for (; at(index).isNot(tok::eof); ++index) {
      if (at(index).isOneOf(tok::l_paren, tok::l_square, tok::l_brace)) ++depth;
      if (at(index).isOneOf(tok::r_paren, tok::r_square, tok::r_brace) && --depth == 0) break;
    }
    return index;
  }

  Token makeToken(tok::TokenKind kind) const {
    Token token;
    token.startToken();
    token.setKind(kind);
    token.setLocation(where_);
    return token;
  }

  Token makeWord(llvm::StringRef word) const {
    clang::IdentifierInfo* identifier = preprocessor_.getIdentifierInfo(word);
    Token token = makeToken(identifier->getTokenID());
    token.setIdentifierInfo(identifier);
    return token;
  }

  void put(tok::TokenKind kind) { out_.push_back(makeToken(kind)); }
  void putWord(llvm::StringRef word) { out_.push_back(makeWord(word)); }
  void putLiteral(tok::TokenKind kind, const llvm::Twine& text) {
    Token token = makeToken(kind);
    preprocessor_.CreateString(text.str(), token, where_, where_);
    out_.push_back(token);
  }

  template <class Arguments>
  void putAttribute(llvm::StringRef name, const Arguments& putArguments) {
    putWord("__attribute__");
    put(tok::l_paren);
    put(tok::l_paren);
    putWord(name);
    put(tok::l_paren);
    putArguments();
    for (int i = 0; i < 3; ++i) put(tok::r_paren);
  }

  void putAnnotation(llvm::StringRef name, llvm::ArrayRef<Token> arguments = {}) {
    putAttribute("annotate", [&] {
      putLiteral(tok::string_literal, "\"" + kAttributePrefix + name + "\"");
      if (!arguments.empty()) put(tok::comma);
      out_.insert(out_.end(), arguments.begin(), arguments.end());
    });
  }

  void requireVersion(uint32_t version, const llvm::Twine& feature) {
    if (dialect_.strict) judge_.requireVersion(version, where_, feature);
  }

  void rejectIfForbidden(const Token& token) {
    if (token.is(tok::kw_noexcept) && dialect_.strict && !judge_.allowsInternals(where_))
      judge_.refuse(where_, "'noexcept' is not supported in Metal: remove it");
    const bool isLongLong = token.is(tok::kw_long) && at(next_ + 1).is(tok::kw_long);
    const bool isDelete = token.is(tok::kw_delete) && at(next_ - 1).isNot(tok::equal);
    if (isLongLong || isDelete ||
        token.isOneOf(tok::kw_double, tok::kw_goto, tok::kw_new, tok::kw_virtual, tok::kw_dynamic_cast, tok::kw_typeid,
                      tok::kw_try, tok::kw_throw, tok::kw_thread_local, tok::kw_asm))
      reportError(preprocessor_.getDiagnostics(), where_, "'{}' is not supported in Metal",
                  isLongLong ? "long long" : preprocessor_.getSpelling(token));
  }

  void copy(const Token& token) {
    out_.push_back(token);
    if (token.is(tok::l_paren)) ++parenDepth_;
    if (token.is(tok::r_paren)) --parenDepth_;
    if (token.isOneOf(tok::star, tok::amp, tok::ampamp)) {
      if (std::exchange(threadInBrackets_, false) || threadInStatement_) dialect_.threadDeclarators.insert(where_);
      if (std::exchange(threadJustBefore_, false)) dialect_.certainThreadDeclarators.insert(where_);
    }
    if (token.isOneOf(tok::comma, tok::r_paren, tok::semi, tok::l_brace, tok::less, tok::colon))
      threadJustBefore_ = false;
    if (token.is(tok::semi) && (threadInStatement_ || threadInBrackets_)) noteThreadAliases();
    if (token.isOneOf(tok::semi, tok::l_brace, tok::r_brace)) {
      statementStart_ = out_.size();
      threadInStatement_ = threadInBrackets_ = false;
    }
  }

  void noteThreadAliases() {
    const auto statement = llvm::ArrayRef(out_).drop_front(statementStart_);
    if (llvm::none_of(statement, [](const Token& each) { return each.isOneOf(tok::kw_typedef, tok::kw_using); }))
      return;
    for (const Token& each : statement)
      if (each.is(tok::identifier)) dialect_.threadAliases.insert(each.getLocation());
  }

  /// `[[a, b(c)]]`. Returns false for what only looks like one.
  bool lowerAttributeList() {
    const size_t end = closingBracket(next_ + 1);
    if (nameAt(next_ + 2).empty() || at(end + 1).isNot(tok::r_square)) return false;
    const size_t opening = next_;
    next_ = end + 1;
    // `name [[id(0)]] [4]`: Clang takes our spelling only after the bounds.
    while (at(next_ + 1).is(tok::l_square) && at(next_ + 2).isNot(tok::l_square))
      for (const size_t close = closingBracket(next_ + 1); next_ < close && at(next_ + 1).isNot(tok::eof);)
        copy(at(++next_));
    for (size_t first = opening + 2; first < end;) {
      size_t last = first;
      while (last < end && at(last).isNot(tok::comma))
        last = at(last).is(tok::l_paren) ? closingBracket(last) + 1 : last + 1;
      if (last > first) lowerAttribute(first, std::min(last, end));
      first = last + 1;
    }
    return true;
  }

  void lowerAttribute(size_t first, size_t last) {
    where_ = at(first).getLocation();
    const llvm::StringRef name = nameAt(first);
    const bool hasArguments = at(first + 1).is(tok::l_paren) && last >= first + 3;
    const auto arguments = hasArguments ? input_.slice(first + 2, last - first - 3) : llvm::ArrayRef<Token>();
    const AttributeKind kind = at(first + 1).is(tok::coloncolon) ? AttributeKind::standard : classifyAttribute(name);
    if (dialect_.strict && kind != AttributeKind::standard) checkAttribute(name, kind, arguments);
    switch (kind) {
      case AttributeKind::unknown:
        reportError(preprocessor_.getDiagnostics(), where_, "unknown attribute '{}'",
                    preprocessor_.getSpelling(at(first)));
        return;
      case AttributeKind::standard:
        // This one often follows one of ours, where only the GNU spelling may stand.
        if (name == "maybe_unused") return putAttribute("unused", [] {});
        put(tok::l_square);
        put(tok::l_square);
        out_.insert(out_.end(), input_.begin() + first, input_.begin() + last);
        put(tok::r_square);
        put(tok::r_square);
        return;
      case AttributeKind::graphics: return putAnnotation(name);
      case AttributeKind::compute:
        if (name == "function_constant") return lowerFunctionConstant(arguments);
        return putAnnotation(name, arguments);
    }
  }

  /// The cursor is at the end of the attribute's list.
  void checkAttribute(llvm::StringRef name, AttributeKind kind, llvm::ArrayRef<Token> arguments) {
    requireVersion(strict::versionOfAttribute(name), "attribute '" + name + "'");
    if (kind != AttributeKind::compute) return;
    if (takesArgument(name) == arguments.empty())
      judge_.refuse(where_, "attribute '{}' takes {}", name.str(),
                    takesArgument(name) ? "one argument" : "no arguments");
    if (at(next_ + 1).is(tok::l_brace) && !out_.empty() && out_.back().is(tok::r_paren) && describesFunction(name))
      judge_.refuse(where_, "attribute '{}' cannot follow the parameters: put it before the function", name.str());
  }

  void lowerFunctionConstant(llvm::ArrayRef<Token> arguments) {
    const auto statement = std::span(out_).subspan(statementStart_);
    const bool declaresConstant =
        parenDepth_ == 0 &&
        llvm::any_of(statement,
                     [](const Token& token) {
                       return token.is(tok::identifier) && token.getIdentifierInfo()->isStr("opencl_global_host");
                     }) &&
        llvm::none_of(statement, [](const Token& token) { return token.isOneOf(tok::star, tok::amp); });
    // On a parameter or a member it makes that optional. Only bindings that a kernel uses are required anyway.
    const bool leadsConstant = statement.empty() && parenDepth_ == 0 && nameAt(next_ + 1) == "constant";
    if (!declaresConstant && !leadsConstant) return putAnnotation("optional");

    const auto start = out_.begin() + static_cast<ptrdiff_t>(statementStart_);
    out_.erase(std::remove_if(
                   start, out_.end(),
                   [](const Token& token) { return token.isOneOf(tok::kw_static, tok::kw_constexpr, tok::kw_extern); }),
               out_.end());
    out_.insert(out_.begin() + static_cast<ptrdiff_t>(statementStart_), makeWord("extern"));
    putAnnotation("function_constant", arguments);
  }

  /// Whether the address space at the cursor stands after a method's parameter list.
  bool qualifiesMethod() const {
    size_t before = next_ - 1;
    size_t after = next_ + 1;
    while (before < input_.size() && at(before).isOneOf(tok::kw_const, tok::kw_volatile)) --before;
    while (at(after).isOneOf(tok::kw_const, tok::kw_volatile)) ++after;
    if (at(after).isOneOf(tok::amp, tok::ampamp)) ++after;
    return at(before).is(tok::r_paren) && at(after).isOneOf(tok::l_brace, tok::semi, tok::colon, tok::equal, tok::arrow,
                                                            tok::kw_noexcept, tok::kw___attribute, tok::l_square);
  }

  /// Whether a word that is also a common name, such as `vertex`, begins a function's declaration here.
  bool beginsFunction() const {
    const Token& following = at(next_ + 1);
    const bool typeFollows = !following.isAnnotation() && following.getIdentifierInfo();
    return typeFollows && parenDepth_ == 0 && at(next_ + 2).isOneOf(tok::identifier, tok::less, tok::coloncolon);
  }

  bool lowerKeyword(llvm::StringRef word) {
    if (word == "kernel" || ((word == "vertex" || word == "fragment") && beginsFunction())) {
      putAnnotation(word);
    } else if (word == "thread") {
      const bool beginsLoop = at(next_ - 2).is(tok::kw_for) || at(next_ - 3).is(tok::kw_for);
      (parenDepth_ == 0 || beginsLoop ? threadInStatement_ : threadInBrackets_) = true;
      threadJustBefore_ = !qualifiesMethod();
    } else if (word == "device" || word == "constant" || word == "threadgroup") {
      lowerAddressSpace(word);
    } else if (word == "coherent" &&
               (at(next_ + 1).is(tok::l_paren) ? isScope(nameAt(next_ + 2))
                                               : nameAt(next_ + 1) == "device" || nameAt(next_ - 1) == "device")) {
      requireVersion(strict::kCoherentVersion, "'coherent'");
      // Only read-only memory is ever cached incoherently, and fences cover the rest.
      if (at(next_ + 1).is(tok::l_paren)) next_ = closingBracket(next_ + 1);
    } else if (dialect_.strict && dialect_.version < strict::kBfloatVersion && strict::isBfloatName(word)) {
      putWord((strict::kHiddenPrefix + word).str());
    } else {
      return false;
    }
    return true;
  }

  static bool isScope(llvm::StringRef word) { return word == "device" || word == "system" || word == "threadgroup"; }

  void lowerAddressSpace(llvm::StringRef word) {
    if (qualifiesMethod()) {
      putWord("__restrict");  // a qualifier that may stand here; sema_hooks.cpp reads the real word from the source
    } else if (word == "constant") {
      putWord("const");
      putAttribute("opencl_global_host", [] {});
    } else {
      const unsigned space = word == "device" ? kDeviceSpace : kThreadgroupSpace;
      putAttribute("address_space", [&] { putLiteral(tok::numeric_constant, llvm::Twine(space)); });
    }
  }

  bool lowerLiteral(const Token& token) {
    llvm::SmallString<32> buffer;
    llvm::StringRef text = preprocessor_.getSpelling(token, buffer);
    const bool isFloat = text.find_first_of(text.starts_with_insensitive("0x") ? "pP" : ".eE") != llvm::StringRef::npos;
    if (!isFloat) {
      const size_t longLong = text.find_insensitive("ll");  // `long` is the one 64-bit type
      if (longLong != llvm::StringRef::npos)
        putLiteral(tok::numeric_constant, text.take_front(longLong) + text.substr(longLong + 1));
      return longLong != llvm::StringRef::npos;
    }
    if (text.consume_back_insensitive("bf")) {
      requireVersion(strict::kBfloatVersion, "a 'bfloat' literal");
      put(tok::l_paren);
      putWord("bfloat");
      put(tok::l_paren);
      putLiteral(tok::numeric_constant, text + "f");
      put(tok::r_paren);
      put(tok::r_paren);
    } else if (text.consume_back_insensitive("h")) {
      putLiteral(tok::numeric_constant, text + "f16");
    } else if (text.ends_with_insensitive("l")) {
      reportError(preprocessor_.getDiagnostics(), where_, "'long double' is not supported in Metal");
      return false;
    } else if (!text.contains_insensitive("f16") && (llvm::isDigit(text.back()) || text.back() == '.')) {
      putLiteral(tok::numeric_constant, text + "f");
    } else {
      return false;
    }
    return true;
  }

  clang::Preprocessor& preprocessor_;
  llvm::ArrayRef<Token> input_;
  Dialect& dialect_;
  strict::Judge judge_;
  size_t next_ = 0;
  clang::SourceLocation where_;
  std::vector<Token> out_;
  size_t statementStart_ = 0;  // in out_
  int parenDepth_ = 0;
  bool threadInStatement_ = false;  // covers each of the statement's declarators
  bool threadInBrackets_ = false;   // covers the next one
  bool threadJustBefore_ = false;   // only a type's name has come since
};

}  // namespace

std::vector<Token> lowerTokens(clang::Preprocessor& preprocessor, llvm::ArrayRef<Token> input, Dialect& dialect) {
  return Lowering(preprocessor, input, dialect).run();
}

}  // namespace smelt::msl
