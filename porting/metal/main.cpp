// Stands in for Apple's `metal` and `metallib` commands.
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <utility>

#include "command_line.hpp"
#include "launch/library.hpp"
#include "support/error.hpp"

namespace smelt::porting {
namespace {

namespace fs = std::filesystem;
using Goal = CommandLine::Goal;

constexpr const char* kHelp = R"(usage: metal [OPTION...] FILE...
Compiles Metal sources and links .air files for Smelt. "-" is standard input or output, and @FILE holds options.

  -c                     Write a .air file for each source, and do not link
  -o FILE                The output (default: NAME.air, or default.metallib)
  -working-directory DIR Take relative paths from there
  -I DIR, -include FILE  Search a folder; include a file first
  -D NAME[=VALUE], -U    Define a macro; take back a -D
  -std=metalX.Y          The language version (default: metal3.2)
  -f[no-]fast-math, -fmetal-math-mode=safe|relaxed|fast, -fmetal-math-fp32-functions=precise|fast,
  -ffp-contract=off|on|fast
  -Wno-c++11-narrowing   Allow narrowing inside braces
  -E [-P] [-C] [-dM]     Only preprocess
  -fsyntax-only, -w, -H  Only check; hide warnings; list the included files
  -M, -MD, -MF FILE, -MT TARGET, -MP
                         Write dependencies for make

Other flags for warnings, debugging, optimisation levels and deployment targets are accepted, and change nothing.
)";

/// A file appears whole or not at all, so that a failed step cannot look finished to make.
void writeOutput(const std::string& path, const std::string& bytes) {
  std::error_code problem;
  const fs::file_status existing = fs::symlink_status(path, problem);
  const bool inPlace = fs::exists(existing) && !fs::is_regular_file(existing);  // such as /dev/null
  const std::string draft = inPlace ? path : fmt::format("{}.{}.part", path, getpid());
  const bool written = path == "-"
                           ? std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() && !std::fflush(stdout)
                           : (std::ofstream(draft, std::ios::binary) << bytes).flush() &&
                                 (inPlace || std::rename(draft.c_str(), path.c_str()) == 0);
  if (written) return;
  const int reason = errno;
  if (!inPlace) fs::remove(draft, problem);
  fail(ErrorKind::misuse, "cannot write {}: {}", path == "-" ? "to standard output" : path, std::strerror(reason));
}

class Driver {
 public:
  explicit Driver(CommandLine line) : line_(std::move(line)) {}

  void run() {
    if (line_.goal == Goal::help) return writeOutput("-", kHelp);
    if (line_.goal == Goal::version) return writeOutput("-", "Smelt metal version " SMELT_VERSION "\n");
    if (!line_.workingDirectory.empty() && chdir(line_.workingDirectory.c_str()) != 0)
      fail(ErrorKind::misuse, "-working-directory {}: {}", line_.workingDirectory, std::strerror(errno));
    checkFiles();
    for (const std::string& input : line_.inputs) {
      add(input);
      if (line_.goal != Goal::compile) continue;
      finish(outputOr(fs::path(input).filename().replace_extension(".air")));
    }
    if (line_.goal == Goal::link) finish(outputOr("default.metallib"));
    if (line_.goal == Goal::listDependencies)
      writeOutput(line_.dependencies.file.empty() ? outputOr("-") : line_.dependencies.file, text_);
    if (line_.goal == Goal::preprocess) writeOutput(outputOr("-"), text_);
  }

 private:
  std::string outputOr(const std::string& otherwise) const { return line_.output.empty() ? otherwise : line_.output; }

  void checkFiles() const {
    if (line_.inputs.empty()) fail(ErrorKind::misuse, "no input files (see --help)");
    if (line_.goal == Goal::compile && line_.inputs.size() > 1 && !line_.output.empty())
      fail(ErrorKind::misuse, "-c writes a file for each of the {} inputs, so -o cannot name one", line_.inputs.size());
    std::error_code ignored;
    for (const std::string& input : line_.inputs)
      if (fs::is_regular_file(input, ignored) && fs::equivalent(input, line_.output, ignored))
        fail(ErrorKind::misuse, "{} is both an input and the output", input);
  }

  void add(const std::string& input) {
    const std::string bytes = launch::readInput(input == "-" ? "/dev/stdin" : input);
    const fs::path extension = fs::path(input).extension();
    if (input != "-") read_.insert(input);
    if (launch::isCompiled(bytes) || extension == ".air" || extension == ".metallib") {
      if (line_.goal > Goal::compile) fail(ErrorKind::misuse, "{} is not a source file", input);
      linker_.addCompiled(bytes, input);
      return;
    }
    // An earlier command of the pipe has failed, and its status would be lost.
    if (input == "-" && bytes.empty() && line_.goal == Goal::link) fail(ErrorKind::misuse, "standard input is empty");

    msl::Source source = sourceOf(input, bytes);
    if (line_.goal >= Goal::preprocess || line_.showIncludes || line_.dependencies.wanted) preprocess(source);
    if (line_.goal >= Goal::preprocess) return;
    warn(linker_.addSource(std::move(source)));
  }

  msl::Source sourceOf(const std::string& input, const std::string& text) const {
    msl::Source source = line_.settings;
    source.path = input == "-" ? "<stdin>" : input;
    if (line_.allowsNarrowing) source.text = "#pragma clang diagnostic ignored \"-Wc++11-narrowing\"\n#line 1\n";
    for (const std::string& header : line_.forcedIncludes) {
      if (header.find_first_of("\"\r\n") != std::string::npos)
        fail(ErrorKind::misuse, "-include {}: the name cannot hold a quote or a line break", header);
      source.text +=
          fmt::format("#include \"{}\"\n#line 1\n", fs::exists(header) ? fs::absolute(header).string() : header);
    }
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    source.text.append(text, text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
    return source;
  }

  void preprocess(const msl::Source& source) {
    const msl::Preprocessed result = launch::preprocess(source, line_.preprocessing);
    for (const auto& [path, depth] : result.includes) {
      if (line_.showIncludes) fmt::print(stderr, "{} {}\n", std::string(depth, '.'), path);
      headers_.insert(path);
    }
    if (line_.goal < Goal::preprocess) return;
    warn(result.warnings);
    const std::string object = fs::path(source.path).filename().replace_extension(".air");
    text_ += line_.goal == Goal::preprocess ? result.text : takeRule(object);
  }

  void warn(const std::string& warnings) const {
    if (line_.showWarnings) fmt::print(stderr, "{}", warnings);
  }

  /// The rule for make that covers all that was read since the last one.
  std::string takeRule(const std::string& output) {
    std::string rule = line_.dependencies.targets.empty() ? escapeForMake(output) : line_.dependencies.targets;
    rule += ':';
    for (const auto* files : {&read_, &headers_})
      for (const std::string& path : *files) rule += " \\\n  " + escapeForMake(path);
    rule += '\n';
    for (const std::string& header : headers_)
      if (line_.dependencies.phonyHeaders) rule += escapeForMake(header) + ":\n";
    read_.clear();
    headers_.clear();
    return rule;
  }

  void finish(const std::string& output) {
    const std::string bytes = linker_.finish();
    if (const std::string& file = line_.dependencies.file; line_.dependencies.wanted)
      writeOutput(file.empty() ? fs::path(output).replace_extension(".d").string() : file, takeRule(output));
    writeOutput(output, bytes);
  }

  const CommandLine line_;
  launch::Linker linker_;
  std::set<std::string> read_, headers_;
  std::string text_;
};

}  // namespace
}  // namespace smelt::porting

int main(int argc, char** argv) {
  using namespace smelt::porting;
  try {
    Driver(parseCommandLine({argv + 1, argv + argc})).run();
    return 0;
  } catch (const std::exception& error) {
    // The compiler's messages start with their place, and end their own lines.
    const std::string_view text = error.what();
    const bool isLocated = text.find(": error: ") != std::string_view::npos;
    fmt::print(stderr, "{}{}{}", isLocated ? "" : "metal: error: ", text, text.ends_with('\n') ? "" : "\n");
    return 1;
  }
}
