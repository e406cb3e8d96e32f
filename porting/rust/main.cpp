// Cargo's RUSTC_WRAPPER. The crates that speak to Apple's libraries, and those that use them, are compiled from a
// shadow folder in which they see a Mac. Other crates stay as they are, and no file of the user's is changed. Under the
// name rustc-wrapper-macos it shows a Mac to Cargo too.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <regex>
#include <vector>

#include "shadow.hpp"
#include "support/error.hpp"
#include "translate.hpp"

namespace smelt::porting {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

/// Those whose users are Mac programs.
constexpr const char* kBindings = "metal|objc|objc2([-_][-_a-z0-9]*)?|dispatch2?";
/// Those that the bindings stand on, and that portable crates use too.
constexpr const char* kSupport = "block2?|objc[-_]exception|core[-_](foundation|graphics)([-_][-_a-z]*)?";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

int run(const Words& command) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  pid_t child = 0;
  if (const int problem = posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ))
    fail(ErrorKind::notFound, "cannot run {}: {}", command[0], std::strerror(problem));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

/// One run of rustc on one crate.
class Compile {
 public:
  Compile(Words command, fs::path kit) : command_(std::move(command)), kit_(std::move(kit)) {
    for (const std::string& option : values("-C"))
      if (option.starts_with("extra-filename=")) stem_ += option.substr(option.find('=') + 1);
  }

  bool isFromCargo() const { return source() != command_.end() && !package_.empty() && !value("--out-dir").empty(); }

  int perform(bool cargoSeesMac) {
    const bool isMacProgram = matches(kBindings, packageName_) || usesBindings();
    const bool seesMac = isMacProgram || matches(kSupport, packageName_);
    const fs::path main = fs::absolute(*source());
    const auto change = [&](const fs::path& file, const std::string& text) {
      return seesMac ? translateForMac(text) : file == main ? text + readText(kit_ / "libc-additions.rs") : text;
    };

    const fs::path mark = output_ / ("lib" + stem_ + ".mac");
    if (isMacProgram && !isBuildScript()) writeText(mark, "");
    if (!isMacProgram) fs::remove(mark);
    addLinking(seesMac);
    const int status = seesMac || value("--crate-name") == "libc" ? runInShadow(change) : run(command_);
    if (status == 0 && isBuildScript() && (isMacProgram || cargoSeesMac)) setScriptsTarget(isMacProgram);
    return status;
  }

 private:
  Words values(std::string_view flag) const {
    Words found;
    for (size_t at = 1; at < command_.size(); ++at) {
      if (command_[at - 1] == flag) found.push_back(command_[at]);
      if (command_[at].starts_with(std::string(flag) + "=")) found.push_back(command_[at].substr(flag.size() + 1));
    }
    return found;
  }
  std::string value(std::string_view flag) const { return values(flag).empty() ? "" : values(flag)[0]; }

  Words::const_iterator source() const {
    return std::ranges::find_if(command_,
                                [](const auto& word) { return word.ends_with(".rs") && !word.starts_with('-'); });
  }
  bool isBuildScript() const { return value("--crate-name").starts_with("build_script_"); }
  static bool matches(const char* pattern, const std::string& name) {
    return std::regex_match(name, std::regex(pattern));
  }

  /// A crate that sees a Mac leaves a mark beside its library. A build script has only its manifest to go by.
  bool usesBindings() const {
    if (isBuildScript()) {
      const std::regex dependency(R"((^|\n|dependencies\.)[ \t]*(metal|objc2-metal)[ \t]*[\].=])");
      return std::regex_search(readText(package_ / "Cargo.toml"), dependency);
    }
    return std::ranges::any_of(values("--extern"), [](const std::string& crate) {
      return fs::exists(fs::path(crate.substr(crate.find('=') + 1)).replace_extension(".mac"));
    });
  }

  void addLinking(bool seesMac) {
    for (std::string& word : command_)
      if (word.starts_with("framework=")) word.replace(0, word.find('='), "dylib");
    if (seesMac) command_.insert(command_.end(), {"-L", "native=" + (kit_ / "frameworks").string()});
    // The kit's cc adds the run path, and keeps Objective-C's sections.
    const auto choosesLinker = [](const std::string& option) { return option.starts_with("linker="); };
    if (std::ranges::none_of(values("-C"), choosesLinker))
      command_.insert(command_.end(), {"-C", "linker=" + (kit_ / "bin/cc").string()});
  }

  int runInShadow(const Shadow::Change& change) {
    const Shadow shadow(output_ / (stem_ + ".shadow"), package_, change);
    if (!shadow.exists()) return run(command_);
    const fs::path given = *source();
    command_[source() - command_.begin()] = shadow.pathOf(fs::absolute(given));
    // Messages then name the real files, as Cargo gave them. The last match wins.
    command_.push_back("--remap-path-prefix=" + shadow.root().string() + "=/");
    if (given.is_relative())
      command_.push_back("--remap-path-prefix=" + shadow.pathOf(fs::current_path()).string() + "=");
    const int status = run(command_);
    // Or Cargo would watch the shadow, and miss the user's edits.
    if (const fs::path inputs = output_ / (stem_ + ".d"); fs::exists(inputs))
      writeText(inputs, replaced(readText(inputs), replaced(shadow.root(), " ", "\\ "), ""));
    return status;
  }

  /// Cargo tells all build scripts the same. This puts a shell script in the program's place, which corrects that.
  void setScriptsTarget(bool isMac) const {
    const fs::path program = output_ / stem_;
    if (!fs::exists(program)) return;
    fs::rename(program, output_ / "build-script.real");
    writeText(program, fmt::format("#!/bin/sh\nCARGO_CFG_TARGET_OS={} CARGO_CFG_TARGET_VENDOR={} "
                                   "exec \"${{0%/*}}/build-script.real\" \"$@\"\n",
                                   isMac ? "macos" : "linux", isMac ? "apple" : "unknown"));
    fs::permissions(program, fs::status(output_ / "build-script.real").permissions());
  }

  Words command_;
  const fs::path kit_;
  const fs::path package_ = variable("CARGO_MANIFEST_DIR");
  const std::string packageName_ = variable("CARGO_PKG_NAME");
  const fs::path output_ = value("--out-dir");
  std::string stem_ = value("--crate-name");
};

int wrap(const fs::path& self, const Words& command) {
  if (command.empty()) fail(ErrorKind::misuse, "this is for Cargo to run; use `smelt env -- cargo ...`");
  const bool cargoSeesMac = self.filename() == "rustc-wrapper-macos";
  Compile compile(command, self.parent_path().parent_path());
  if (compile.isFromCargo()) return compile.perform(cargoSeesMac);
  const int status = run(command);
  if (cargoSeesMac && std::ranges::count(command, "--print=cfg") != 0)
    fmt::print("target_os=\"macos\"\ntarget_vendor=\"apple\"\n");
  return status;
}

}  // namespace
}  // namespace smelt::porting

int main(int argc, char** argv) {
  try {
    return smelt::porting::wrap(std::filesystem::read_symlink("/proc/self/exe"), {argv + 1, argv + argc});
  } catch (const std::exception& error) {
    smelt::printMessage("error", error.what());
    return 1;
  }
}
