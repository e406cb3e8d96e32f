#pragma once

#include <sys/wait.h>

#include "launch/library.hpp"
#include "support/device_test.hpp"
#include "support/error.hpp"
#include "support/scratch_directory.hpp"

namespace smelt::test {

/// A scratch directory in which scripts run under `smelt env`.
class Project : public ScratchDirectory {
 public:
  std::string read(const std::string& name) const { return launch::readInput(path() / name); }

  /// What the script prints. Throws if it fails.
  std::string output(const std::string& script) const {
    if (run(script) != 0) throw std::runtime_error(script + ": " + read("stderr"));
    return read("stdout");
  }

  testing::AssertionResult refuses(const std::string& script, const std::string& message) const {
    const int status = run(script);
    if (status == 0 || status > 127) return testing::AssertionFailure() << script << " gave status " << status;
    return contains(read("stderr"), message);
  }

 private:
  int run(const std::string& script) const {
    write("script", script);
    const std::filesystem::path smelt = std::filesystem::read_symlink("/proc/self/exe").replace_filename("smelt");
    const std::string line = fmt::format("cd '{}' && '{}' env -- bash -eo pipefail script >stdout 2>stderr",
                                         path().string(), smelt.string());
    return WEXITSTATUS(std::system(line.c_str()));  // NOLINT(bugprone-command-processor)
  }
};

}  // namespace smelt::test
