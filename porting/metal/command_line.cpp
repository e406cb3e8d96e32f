#include "command_line.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "launch/library.hpp"
#include "support/error.hpp"

namespace smelt::porting {
namespace {

using Goal = CommandLine::Goal;

// These steer warnings, debugging, Apple's optimiser or the choice of platform, and so change nothing here.
// clang-format off
constexpr std::string_view kIgnoredPrefixes[] = {
    "-W", "-g", "-O", "-F", "-mmacos", "-mios", "-miphone", "-mtvos", "-mwatchos", "-mtargetos", "--target=",
    "--sysroot=", "-fmodule", "-fno-modules", "-frecord-sources", "-fdiagnostics", "-fno-diagnostics", "-fdebug-",
    "-ffile-prefix-map", "-ferror-limit", "-fmessage-length", "-fvisibility", "-ftemplate-depth", "-fbracket-depth"};
constexpr std::string_view kIgnoredFlags[] = {
    "-MO", "-pipe", "-pedantic", "-fcolor-diagnostics", "-fno-color-diagnostics", "-fmetal-enable-logging",
    "-fpreserve-invariance", "-fno-inline", "-funroll-loops", "-fno-unroll-loops", "-fno-exceptions", "-fno-rtti",
    "-fno-strict-aliasing", "-split-module"};
constexpr std::string_view kIgnoredWithValue[] = {
    "-target", "-arch", "-isysroot", "--sysroot", "-sdk", "-F", "-serialize-diagnostics", "-index-store-path"};
// clang-format on

/// Splits a response file at white space, minding quotes and backslashes.
std::vector<std::string> splitWords(const std::string& text) {
  std::vector<std::string> words;
  bool inWord = false;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (!quote && std::isspace(static_cast<unsigned char>(letter))) {
      inWord = false;
      continue;
    }
    if (!std::exchange(inWord, true)) words.emplace_back();
    if (letter == '\\' && at + 1 < text.size())
      words.back() += text[++at];
    else if (quote ? letter == quote : letter == '"' || letter == '\'')
      quote = quote ? 0 : letter;
    else
      words.back() += letter;
  }
  return words;
}

/// From "metal3.1", or an older form such as "macos-metal2.4".
uint32_t languageVersionOf(const std::string& standard) {
  std::string_view text = standard;
  for (const std::string_view platform : {"macos-", "osx-", "ios-"})
    if (text.starts_with(platform)) text.remove_prefix(platform.size());
  if (!text.starts_with("metal"))
    fail(ErrorKind::misuse, "-std={}: the language must be from metal1.0 to metal4.1", standard);
  const uint32_t version = launch::parseLanguageVersion(text.substr(5), "-std=" + standard);
  // The platforms have had one language since 3.0.
  if ((version < 300) == (text.size() == standard.size()))
    fail(ErrorKind::misuse, "-std={}: write -std={}{}", standard, version < 300 ? "macos-" : "", text);
  return version;
}

class Parser {
 public:
  explicit Parser(std::span<const std::string> words) : rest_(words) {}

  CommandLine parse() {
    while (!rest_.empty()) {
      word_ = next();
      if (word_ == "-" || !word_.starts_with('-'))
        line_.inputs.push_back(word_);
      else if (!parseGoal() && !parseDependencyFlag() && !parseMathFlag() && !parseSourceFlag() && !skipIgnored())
        fail(ErrorKind::misuse, "the option {} is not supported (see --help)", word_);
    }
    if (contraction_ != msl::MathMode::fast) line_.settings.mathMode = contraction_;
    return std::move(line_);
  }

 private:
  std::string next() {
    if (rest_.empty()) fail(ErrorKind::misuse, "{} needs a value", word_);
    return std::exchange(rest_, rest_.subspan(1)).front();
  }

  /// The value of a flag that is written as -Xvalue or as -X value.
  std::optional<std::string> value(std::string_view flag) {
    if (!word_.starts_with(flag)) return std::nullopt;
    return word_ == flag && !flag.ends_with('=') ? next() : word_.substr(flag.size());
  }

  template <class Field>
  bool sets(std::initializer_list<std::string_view> flags, Field& field, Field to) {
    const bool matches = std::ranges::find(flags, word_) != flags.end();
    if (matches) field = to;
    return matches;
  }

  bool parseGoal() {
    Goal goal = Goal::link;
    if (sets({"-c"}, goal, Goal::compile) || sets({"-fsyntax-only"}, goal, Goal::check) ||
        sets({"-E"}, goal, Goal::preprocess) || sets({"-M", "-MM"}, goal, Goal::listDependencies) ||
        sets({"--version", "-version"}, goal, Goal::version) || sets({"--help", "-help", "-h"}, goal, Goal::help)) {
      line_.goal = std::max(line_.goal, goal);  // the earliest stage wins
      return true;
    }
    if (const auto output = value("-o")) return line_.output = *output, true;
    for (const std::string_view flag : {"-working-directory=", "-working-directory"})
      if (const auto folder = value(flag)) return line_.workingDirectory = *folder, true;
    if (word_ == "-v") return line_.inputs.empty() && rest_.empty() ? (line_.goal = Goal::version, true) : true;
    if (sets({"-Wno-c++11-narrowing", "-Wno-narrowing", "-Wno-error=c++11-narrowing", "-Wno-everything"},
             line_.allowsNarrowing, true))
      return true;
    return sets({"-w"}, line_.showWarnings, false) || sets({"-H"}, line_.showIncludes, true) ||
           sets({"-P"}, line_.preprocessing.lineMarkers, false) ||
           sets({"-C", "-CC"}, line_.preprocessing.comments, true) ||
           sets({"-dM"}, line_.preprocessing.macrosOnly, true);
  }

  bool parseDependencyFlag() {
    auto& dependencies = line_.dependencies;
    if (const auto file = value("-MF")) {
      dependencies.file = *file;
    } else if (const auto implying = value("-dependency-file")) {
      dependencies.file = *implying;
      dependencies.wanted = true;
    } else if (const auto target = value("-MT")) {
      dependencies.targets += (dependencies.targets.empty() ? "" : " ") + *target;
    } else if (const auto plain = value("-MQ")) {
      dependencies.targets += (dependencies.targets.empty() ? "" : " ") + escapeForMake(*plain);
    } else {
      return sets({"-MD", "-MMD"}, dependencies.wanted, true) || sets({"-MP"}, dependencies.phonyHeaders, true);
    }
    return true;
  }

  bool parseMathFlag() {
    using enum msl::MathMode;
    msl::Source& settings = line_.settings;
    if (sets({"-ffast-math"}, settings.mathMode, fast) || sets({"-fno-fast-math"}, settings.mathMode, safe)) {
      settings.fastFunctions = settings.mathMode == fast;
      return true;
    }
    return sets({"-fmetal-math-mode=fast"}, settings.mathMode, fast) ||
           sets({"-fmetal-math-mode=relaxed"}, settings.mathMode, relaxed) ||
           sets({"-fmetal-math-mode=safe"}, settings.mathMode, safe) ||
           sets({"-fmetal-math-fp32-functions=fast"}, settings.fastFunctions, true) ||
           sets({"-fmetal-math-fp32-functions=precise"}, settings.fastFunctions, false) ||
           sets({"-ffp-contract=off"}, contraction_, exact) || sets({"-ffp-contract=on"}, contraction_, safe) ||
           sets({"-ffp-contract=fast"}, contraction_, fast);
  }

  bool parseSourceFlag() {
    msl::Source& settings = line_.settings;
    for (const std::string_view flag : {"-I", "-iquote", "-isystem", "-idirafter"})
      if (const auto directory = value(flag)) return settings.includeDirectories.push_back(*directory), true;
    if (const auto macro = value("-D")) {
      settings.macros.push_back(*macro);
    } else if (const auto name = value("-U")) {
      std::erase_if(settings.macros,
                    [&](const auto& each) { return each.substr(0, each.find_first_of("=(")) == *name; });
    } else if (const auto header = value("-include")) {
      line_.forcedIncludes.push_back(*header);
    } else if (const auto standard = value(word_.starts_with("--") ? "--std=" : "-std=")) {
      settings.languageVersion = languageVersionOf(*standard);
    } else if (const auto language = value("-x")) {
      if (*language != "metal") fail(ErrorKind::misuse, "-x {}: the only language is metal", *language);
    } else {
      return false;
    }
    return true;
  }

  bool skipIgnored() {
    if (word_ == "-Xclang") return true;  // the flag that it passes on is judged by itself
    if (std::ranges::count(kIgnoredWithValue, word_) != 0) return next(), true;
    return std::ranges::count(kIgnoredFlags, word_) != 0 ||
           std::ranges::any_of(kIgnoredPrefixes, [&](std::string_view prefix) { return word_.starts_with(prefix); });
  }

  std::span<const std::string> rest_;
  std::string word_;
  CommandLine line_;
  msl::MathMode contraction_ = msl::MathMode::fast;  // the mode that fuses as much as -ffp-contract allows
};

}  // namespace

CommandLine parseCommandLine(const std::vector<std::string>& words) {
  std::vector<std::string> expanded;
  for (const std::string& word : words) {
    if (word.starts_with('@'))
      std::ranges::move(splitWords(launch::readInput(word.substr(1))), std::back_inserter(expanded));
    else if (!word.empty())  // build files leave these where a variable was empty
      expanded.push_back(word);
  }
  return Parser(expanded).parse();
}

std::string escapeForMake(const std::string& path) {
  std::string escaped;
  for (const char letter : path) {
    if (letter == ' ' || letter == '\t' || letter == '#') escaped += '\\';
    if (letter == '$') escaped += '$';
    escaped += letter;
  }
  return escaped;
}

}  // namespace smelt::porting
