// The subcommands. Each returns the exit status, or throws Error.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/error.hpp"

namespace smelt::cli {

enum ExitStatus : uint8_t { kSuccess, kCompileError, kBadInput, kKernelFailed, kDeviceError, kInternalError };

/// A failure that the library has already written to standard error.
class PrintedError : public Error {
  using Error::Error;
};

void printFailure(const std::string& message);

struct SourceOptions {
  std::vector<std::string> includeDirectories;
  std::vector<std::string> macros;
  std::vector<std::string> constants;
  std::string languageVersion;
  std::string mathMode = "fast";
  bool preciseFunctions = false;
  std::string kernel;
  std::string group;
};

struct CompileOptions {
  SourceOptions source;
  std::vector<std::string> files;
  std::string emit;
  std::string output;
  std::string target;
  std::string architecture;
  bool list = false;
  bool lines = false;
  bool resources = false;
  bool allKernels = false;
  unsigned jobs = 0;  // 0: one for each core
};

struct LaunchOptions {
  SourceOptions source;
  std::string file;
  std::string grid;
  std::vector<std::string> arguments;
  std::vector<std::string> threadgroupMemory;
  std::vector<std::string> formats;
  std::vector<std::string> saves;
  uint64_t seed = 0;
};

struct BenchOptions {
  unsigned samples = 21;
  bool cold = false;
  bool sweep = false;
  uint64_t bytes = 0;  // 0: taken from the buffers' sizes
  std::string svg;
};

struct TraceOptions {
  std::string output = "trace.json";
  std::vector<std::string> command;
};

int devices(bool json);
int compile(const CompileOptions& options, bool json);
int compileAll(const CompileOptions& options, bool json);
int run(const LaunchOptions& options, bool json);
int bench(const LaunchOptions& options, const BenchOptions& timing, bool json);
int trace(const TraceOptions& options, bool json);

}  // namespace smelt::cli
