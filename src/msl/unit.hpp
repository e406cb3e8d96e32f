// The front end's face: MSL source in, one LLVM module per kernel out.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "msl/reflection.hpp"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace smelt::msl {

/// `safe` may still fuse a multiply and an add; `exact`, from `#pragma METAL fp contract(off)`, may not.
enum class MathMode : uint8_t { safe, relaxed, fast, exact };

struct Source {
  std::string text;
  std::string path = "program_source";  // names it in messages; quoted includes start from its folder
  std::vector<std::string> includeDirectories;
  std::vector<std::string> macros;  // NAME or NAME=VALUE
  MathMode mathMode = MathMode::fast;
  bool fastFunctions = true;  // whether `exp` means fast::exp or precise::exp
  uint32_t languageVersion = 320;
};

/// How the user's code asked for floating-point arithmetic to be done.
struct MathSettings {
  MathMode mode = MathMode::fast;
  bool fastFunctions = true;
  /// Per file, the lines at which `#pragma METAL fp math_mode` changes the mode.
  std::map<std::string, std::map<unsigned, MathMode>> changes;
};

/// A parsed source file. Kernel templates are instantiated when first asked for. Not safe for concurrent use.
class Unit {
 public:
  /// Throws Error with the compiler's messages.
  explicit Unit(const Source& source);
  ~Unit();
  Unit(const Unit&) = delete;
  Unit& operator=(const Unit&) = delete;

  std::vector<std::string> kernelNames() const;
  /// Returns the warnings given since the last call.
  std::string takeWarnings();
  const MathSettings& math() const;
  /// Every file that an #include read or looked for, with what it held. A missing file has no entry in `read`.
  struct Dependencies {
    std::map<std::string, std::string> read;
    std::vector<std::string> missing;
  };
  const Dependencies& dependencies() const;

  /// Instantiates and checks the kernel. Throws Error.
  Signature signature(const std::string& kernel);
  /// The kernel and all it calls, in the form that msl/builtins.hpp describes. Throws Error.
  std::unique_ptr<llvm::Module> emit(const std::string& kernel, llvm::LLVMContext& context);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Writes the precompiled standard library. Only the build calls this.
void precompileStdlib(const std::string& outputPath);

}  // namespace smelt::msl
