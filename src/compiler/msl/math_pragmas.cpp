#include "compiler/msl/math_pragmas.hpp"

#include <clang/Basic/DiagnosticLex.h>

#include "compiler/msl/diagnostics.hpp"

namespace smelt::msl {
namespace {

namespace tok = clang::tok;

/// Takes `name(on)` or `name(off)` from the front of `text`.
bool consumeSwitch(llvm::StringRef& text, const std::string& name, bool& isOn) {
  const bool on = text.consume_front(name + "(on)");
  if (!on && !text.consume_front(name + "(off)")) return false;
  isOn = on;
  return true;
}

}  // namespace

class MathPragmas::Handler : public clang::PragmaHandler {
 public:
  using Follow = bool (MathPragmas::*)(llvm::StringRef);

  Handler(MathPragmas& owner, llvm::StringRef name, Follow follow, const char* forms)
      : PragmaHandler(name), owner_(owner), follow_(follow), forms_(forms) {}

  void HandlePragma(clang::Preprocessor& preprocessor, clang::PragmaIntroducer introducer, clang::Token&) override {
    const bool expandsMacros = getName() != "FP_CONTRACT";  // as the C standard has it
    std::string text;
    for (clang::Token token;; text += preprocessor.getSpelling(token)) {
      expandsMacros ? preprocessor.Lex(token) : preprocessor.LexUnexpandedToken(token);
      if (token.is(tok::eod)) break;
    }
    if (getName() == "METAL" && !text.starts_with("fp")) {
      if (text.starts_with("internals"))
        owner_.dialect_.internals.push_back({introducer.Loc, text.ends_with("enable")});
      else
        preprocessor.Diag(introducer.Loc, clang::diag::warn_pragma_ignored);
    } else if (!(owner_.*follow_)(text)) {
      reportError(preprocessor.getDiagnostics(), introducer.Loc, "this pragma is not supported: write {}", forms_);
    }
  }

 private:
  MathPragmas& owner_;
  Follow follow_;
  const char* forms_;
};

/// An #include or a #line makes the next token's place unrelated to the last one's.
class MathPragmas::FileChanges : public clang::PPCallbacks {
 public:
  explicit FileChanges(MathPragmas& owner) : owner_(owner) {}
  void FileChanged(clang::SourceLocation, FileChangeReason, clang::SrcMgr::CharacteristicKind, clang::FileID) override {
    owner_.endRegion();
  }

 private:
  MathPragmas& owner_;
};

MathPragmas::MathPragmas(clang::Preprocessor& preprocessor, MathMode mode, MathRegions& regions, Dialect& dialect)
    : preprocessor_(preprocessor), regions_(regions), dialect_(dialect), blocks_(1) {
  blocks_[0].isSafe = mode == MathMode::safe || mode == MathMode::exact;
  if (mode == MathMode::exact) blocks_[0].contraction = defaultContraction_ = Latitude::none;

  preprocessor.addPPCallbacks(std::make_unique<FileChanges>(*this));
  preprocessor.AddPragmaHandler(new Handler(*this, "METAL", &MathPragmas::followMetal,  // takes ownership
                                            "'METAL fp math_mode(safe|relaxed|fast)' or "
                                            "'METAL fp contract(off|on|fast)'"));
  // A handler is removed by its name, and not freed. The parser does that to these when it ends.
  const auto replace = [&](llvm::StringRef space, llvm::StringRef name, Handler::Follow follow, const char* forms) {
    clang::PragmaHandler* handler =
        replacements_.emplace_back(std::make_unique<Handler>(*this, name, follow, forms)).get();
    preprocessor.RemovePragmaHandler(space, handler);
    preprocessor.AddPragmaHandler(space, handler);
  };
  replace("STDC", "FP_CONTRACT", &MathPragmas::followStandard, "'STDC FP_CONTRACT ON|OFF|DEFAULT'");
  replace("clang", "fp", &MathPragmas::followClang,
          "'clang fp' with contract(off|on|fast), reassociate(on|off) or reciprocal(on|off)");
  replace("clang", "optimize", &MathPragmas::followOptimize, "'clang optimize on|off'");
  replace("", "float_control", &MathPragmas::followFloatControl,
          "'float_control(precise, on|off[, push])' or 'float_control(push|pop)'");
}

bool MathPragmas::followContraction(llvm::StringRef& text) {
  constexpr std::pair<const char*, Latitude> kForms[] = {{"contract(off)", Latitude::none},
                                                         {"contract(on)", Latitude::fuseInExpression},
                                                         {"contract(fast)", Latitude::reorder}};
  for (const auto& [form, most] : kForms) {
    if (!text.consume_front(form)) continue;
    blocks_.back().contraction = most;
    return true;
  }
  return false;
}

bool MathPragmas::followMetal(llvm::StringRef text) {
  text.consume_front("fp");
  do {
    if (text.consume_front("math_mode(safe)"))
      blocks_.back().isSafe = true;
    else if (text.consume_front("math_mode(relaxed)") || text.consume_front("math_mode(fast)"))
      blocks_.back().isSafe = false;
    else if (!followContraction(text))
      return false;
  } while (!text.empty());
  return true;
}

bool MathPragmas::followStandard(llvm::StringRef text) {
  if (text == "OFF") blocks_.back().contraction = Latitude::none;
  if (text == "ON") blocks_.back().contraction = Latitude::fuseInExpression;
  if (text == "DEFAULT") blocks_.back().contraction = defaultContraction_;
  return text == "OFF" || text == "ON" || text == "DEFAULT";
}

bool MathPragmas::followClang(llvm::StringRef text) {
  do {
    if (!followContraction(text) && !consumeSwitch(text, "reassociate", blocks_.back().reassociates) &&
        !consumeSwitch(text, "reciprocal", blocks_.back().usesReciprocals) &&
        !text.consume_front("exceptions(ignore)") && !text.consume_front("eval_method(source)"))
      return false;
  } while (!text.empty());
  return true;
}

bool MathPragmas::followFloatControl(llvm::StringRef text) {
  if (!text.consume_front("(") || !text.consume_back(")")) return false;
  if (text == "pop") {
    if (pushed_.empty()) return false;
    blocks_.back() = pushed_.back();
    pushed_.pop_back();
    return true;
  }
  if (text == "push" || text.consume_back(",push")) pushed_.push_back(blocks_.back());
  if (text == "push" || text == "except,off") return true;
  blocks_.back().isSafe = text != "precise,off";
  return text == "precise" || text == "precise,on" || text == "precise,off";
}

bool MathPragmas::followOptimize(llvm::StringRef text) {
  optimizes_ = text == "on";
  return optimizes_ || text == "off";
}

Latitude MathPragmas::latitude() const {
  if (!optimizes_) return Latitude::none;
  const Requests& asked = blocks_.back();
  const Latitude most = asked.contraction.value_or(asked.isSafe ? Latitude::fuseInExpression : Latitude::reorder);
  return !asked.isSafe && asked.reassociates && asked.usesReciprocals ? most : std::min(most, Latitude::fuse);
}

void MathPragmas::observe(const clang::Token& token) {
  if (token.is(tok::eof)) return endRegion();
  if (latitude() != regionLatitude_) endRegion();
  if (region_.getBegin().isInvalid()) {
    region_.setBegin(token.getLocation());
    regionLatitude_ = latitude();
  }
  region_.setEnd(token.getLocation());
  if (token.is(tok::l_brace)) blocks_.push_back(blocks_.back());
  if (token.is(tok::r_brace) && blocks_.size() > 1) blocks_.pop_back();
}

void MathPragmas::endRegion() {
  const clang::SourceRange tokens = std::exchange(region_, {});
  if (tokens.isInvalid()) return;
  // All of a macro's use belongs to each region that its expansion touches.
  const clang::SourceManager& sources = preprocessor_.getSourceManager();
  const clang::PresumedLoc first = sources.getPresumedLoc(tokens.getBegin());
  const clang::PresumedLoc last = sources.getPresumedLoc(sources.getExpansionRange(tokens.getEnd()).getEnd());
  if (first.isValid() && last.isValid())
    regions_.add(first.getFilename(), {first.getLine(), first.getColumn()}, {last.getLine(), last.getColumn()},
                 regionLatitude_);
}

}  // namespace smelt::msl
