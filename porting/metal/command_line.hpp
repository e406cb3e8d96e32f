#pragma once

#include <string>
#include <vector>

#include "compiler/msl/unit.hpp"

namespace smelt::porting {

/// What the flags of `metal` or `metallib` ask for.
struct CommandLine {
  enum class Goal : uint8_t { link, compile, check, preprocess, listDependencies, version, help };

  Goal goal = Goal::link;
  std::vector<std::string> inputs;  // "-" is standard input
  std::string output;               // "-" is standard output
  std::string workingDirectory;     // empty for the current one
  msl::Source settings;             // all but the text and the path
  std::vector<std::string> forcedIncludes;
  msl::PreprocessOptions preprocessing;
  bool showWarnings = true;
  bool allowsNarrowing = false;
  bool showIncludes = false;

  struct {
    bool wanted = false;
    bool phonyHeaders = false;
    std::string file;
    std::string targets;  // as make reads them
  } dependencies;
};

/// Throws Error for a flag that is unknown, or that asks for something that Smelt cannot do.
CommandLine parseCommandLine(const std::vector<std::string>& words);

/// A path as make reads it.
std::string escapeForMake(const std::string& path);

}  // namespace smelt::porting
