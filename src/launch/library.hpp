// Compiling with settings that MTL::CompileOptions lacks, and with no device. Failures are thrown as Error.
#pragma once

#include "abi/binary.hpp"
#include "compiler/msl/unit.hpp"

namespace MTL {
class Device;
class Function;
}  // namespace MTL

namespace smelt::runtime {
class Library;
struct StoredUnit;
}  // namespace smelt::runtime

namespace smelt::launch {

/// All of a file or pipe. ErrorKind::notFound if there is none.
std::string readInput(const std::string& path);
/// Whether these bytes start as an .air or .metallib file does.
bool isCompiled(std::string_view bytes);
/// From a version such as "3.1", in the form of __METAL_VERSION__. `option` is what a message calls the text.
uint32_t parseLanguageVersion(std::string_view text, std::string_view option);
msl::Preprocessed preprocess(const msl::Source& source, const msl::PreprocessOptions& options);

struct Constant {
  msl::FunctionConstant declared;
  std::string bytes;
};
/// Of two values for one constant, the later holds.
using Constants = std::vector<Constant>;

struct CodeRequest {
  backend::Target target;
  backend::Size3 group{256, 1, 1};
  backend::Output output = backend::Output::code;
};

/// Copies are the same library. Safe to use from several threads.
class Library {
 public:
  explicit Library(msl::Source source);
  /// From an .air or .metallib file, which messages call `name`.
  Library(std::string_view compiled, std::string_view name);

  /// Sorted.
  const std::vector<std::string>& kernelNames() const;
  const std::string& warnings() const;
  msl::Signature signature(const std::string& kernel) const;
  /// What the kernel does with each parameter, under the current checks.
  std::vector<backend::ParameterUse> uses(const std::string& kernel, const Constants& constants) const;
  /// For bindings about which nothing is known. A constant that has no value is 1.
  std::string generate(const std::string& kernel, const Constants& constants, const CodeRequest& request) const;
  /// What the kernel declares, without its parameters in threadgroup memory. Likewise.
  uint64_t threadgroupBytes(const std::string& kernel, const Constants& constants) const;
  /// The caller owns the result.
  MTL::Function* newFunction(MTL::Device* device, const std::string& kernel, const Constants& constants) const;

 private:
  std::shared_ptr<runtime::Library> library_;
};

/// Gathers sources and compiled files into one .air or .metallib file.
class Linker {
 public:
  Linker();
  ~Linker();

  /// Returns the compiler's warnings.
  std::string addSource(msl::Source source);
  void addCompiled(std::string_view compiled, std::string_view name);
  /// Returns the file, and starts another.
  std::string finish();

 private:
  std::vector<runtime::StoredUnit> units_;
};

}  // namespace smelt::launch
