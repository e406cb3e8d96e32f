// The front end's face: MSL source in, one LLVM module per kernel out.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "abi/reflection.hpp"
#include "support/mac_model.hpp"

namespace llvm {
class LLVMContext;
class Module;
}  // namespace llvm

namespace smelt::msl {

/// `safe` may still fuse a multiply and an add in one expression; `exact`, from `-ffp-contract=off`, may not.
enum class MathMode : uint8_t { safe, relaxed, fast, exact };

/// A file that a source includes. Every path that led to it is listed, so that `#pragma once` knows them to be one.
struct IncludedFile {
  std::vector<std::string> paths;
  std::string contents;
};

enum class PathKind : uint8_t { missing, file, folder, other };
PathKind kindOf(const std::string& path);

struct Source {
  std::string text;
  std::string path = "program_source";  // names it in messages; quoted includes start from its folder
  std::vector<std::string> includeDirectories;
  std::vector<std::string> macros;  // NAME or NAME=VALUE
  MathMode mathMode = MathMode::fast;
  bool fastFunctions = true;  // whether `exp` means fast::exp or precise::exp
  uint32_t languageVersion = macModel().languageVersion;
  /// Whether to reject what Apple's compiler does. Off only for a library that was stored before Smelt did.
  bool strict = true;
  /// Whether the library's functions can be used without an #include, which Apple's compiler needs.
  bool impliesInclude = false;
  /// If set, includes come from `files`, and the disk is never read.
  bool selfContained = false;
  std::vector<IncludedFile> files;
  /// Other sources, which define functions and constants that this one only declares.
  std::vector<Source> linked;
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
  /// The qualified names of what the source declares for other files to define, and of what it defines for them.
  std::vector<std::string> imports() const;
  std::vector<std::string> exports() const;
  /// Returns the warnings given since the last call.
  std::string takeWarnings();
  /// What the search for included files saw.
  struct Dependencies {
    std::vector<IncludedFile> read;
    std::map<std::string, PathKind> lookedAt;
  };
  const Dependencies& dependencies() const;

  /// Instantiates the first few kernels that come from templates, and throws any Error that is a mistake in the source.
  void checkTemplates();
  /// Instantiates and checks the kernel. Throws Error.
  Signature signature(const std::string& kernel);
  /// The kernel and all it calls, in the form that compiler/msl/builtins.hpp describes. Throws Error.
  std::unique_ptr<llvm::Module> emit(const std::string& kernel, llvm::LLVMContext& context);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct PreprocessOptions {
  bool lineMarkers = true;
  bool comments = false;
  bool macrosOnly = false;
};

struct Preprocessed {
  struct Include {
    std::string path;
    unsigned depth;  // 1 for a file that the source itself includes
  };

  std::string text;
  std::vector<Include> includes;  // in the order entered, without the standard library's
  std::string warnings;
};

/// Runs only the preprocessor. Throws Error with its messages.
Preprocessed preprocessOnly(const Source& source, const PreprocessOptions& options);

/// Writes the precompiled standard library. Only the build calls this.
void precompileStdlib(const std::string& outputPath);

}  // namespace smelt::msl
