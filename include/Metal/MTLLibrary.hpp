#pragma once

#include "MTLArgument.hpp"
#include "MTLFunctionConstantValues.hpp"

namespace MTL {

enum LanguageVersion : NS::UInteger {
  LanguageVersion1_0 = 0x10000,
  LanguageVersion1_1 = 0x10001,
  LanguageVersion1_2 = 0x10002,
  LanguageVersion2_0 = 0x20000,
  LanguageVersion2_1 = 0x20001,
  LanguageVersion2_2 = 0x20002,
  LanguageVersion2_3 = 0x20003,
  LanguageVersion2_4 = 0x20004,
  LanguageVersion3_0 = 0x30000,
  LanguageVersion3_1 = 0x30001,
  LanguageVersion3_2 = 0x30002,
  LanguageVersion4_0 = 0x40000,
  LanguageVersion4_1 = 0x40001,
};

enum MathMode : NS::Integer { MathModeSafe, MathModeRelaxed, MathModeFast };
enum MathFloatingPointFunctions : NS::Integer { MathFloatingPointFunctionsFast, MathFloatingPointFunctionsPrecise };
enum LibraryOptimizationLevel : NS::Integer { LibraryOptimizationLevelDefault, LibraryOptimizationLevelSize };
enum LibraryType : NS::Integer { LibraryTypeExecutable, LibraryTypeDynamic };
enum FunctionType : NS::UInteger { FunctionTypeVertex = 1, FunctionTypeFragment, FunctionTypeKernel };

enum LibraryError : NS::UInteger {
  LibraryErrorUnsupported = 1,
  LibraryErrorInternal,
  LibraryErrorCompileFailure,
  LibraryErrorCompileWarning,
  LibraryErrorFunctionNotFound,
  LibraryErrorFileNotFound,
};

inline NS::String* const LibraryErrorDomain = MTLSTR("MTLLibraryErrorDomain");

class CompileOptions : public NS::Copying<CompileOptions> {
 public:
  static CompileOptions* alloc();
  CompileOptions* init();

  /// From strings to strings or numbers.
  NS::Dictionary* preprocessorMacros() const;
  void setPreprocessorMacros(const NS::Dictionary* value);
  LanguageVersion languageVersion() const;
  void setLanguageVersion(LanguageVersion value);
  /// Stands for both the math mode and the choice of functions.
  bool fastMathEnabled() const;
  void setFastMathEnabled(bool value);
  MathMode mathMode() const;
  void setMathMode(MathMode value);
  MathFloatingPointFunctions mathFloatingPointFunctions() const;
  void setMathFloatingPointFunctions(MathFloatingPointFunctions value);
  NS::UInteger maxTotalThreadsPerThreadgroup() const;
  void setMaxTotalThreadsPerThreadgroup(NS::UInteger value);

  /// A dynamic library is refused.
  LibraryType libraryType() const;
  void setLibraryType(LibraryType value);

  // These are kept, and change no kernel.
  bool enableLogging() const;
  void setEnableLogging(bool value);
  bool preserveInvariance() const;
  void setPreserveInvariance(bool value);
  LibraryOptimizationLevel optimizationLevel() const;
  void setOptimizationLevel(LibraryOptimizationLevel value);
};

class FunctionDescriptor : public NS::Copying<FunctionDescriptor> {
 public:
  static FunctionDescriptor* functionDescriptor();
  static FunctionDescriptor* alloc();
  FunctionDescriptor* init();

  NS::String* name() const;
  void setName(const NS::String* value);
  NS::String* specializedName() const;
  void setSpecializedName(const NS::String* value);
  FunctionConstantValues* constantValues() const;
  void setConstantValues(const FunctionConstantValues* value);
};

class FunctionConstant : public NS::Referencing<FunctionConstant> {
 public:
  NS::String* name() const;
  NS::UInteger index() const;
  DataType type() const;
};

class Function : public NS::Referencing<Function> {
 public:
  Device* device() const;
  NS::String* label() const;
  void setLabel(const NS::String* label);

  NS::String* name() const;
  FunctionType functionType() const;
  /// From names to FunctionConstant objects.
  NS::Dictionary* functionConstantsDictionary() const;

  ArgumentEncoder* newArgumentEncoder(NS::UInteger bufferIndex);
  ArgumentEncoder* newArgumentEncoder(NS::UInteger bufferIndex, const AutoreleasedArgument* reflection);
};

using FunctionCompletionHandlerFunction = std::function<void(Function*, NS::Error*)>;

class Library : public NS::Referencing<Library> {
 public:
  Device* device() const;
  NS::String* label() const;
  void setLabel(const NS::String* label);

  LibraryType type() const;
  NS::Array* functionNames() const;
  Function* newFunction(const NS::String* name);
  Function* newFunction(const NS::String* name, const FunctionConstantValues* constants, NS::Error** error);
  Function* newFunction(const FunctionDescriptor* descriptor, NS::Error** error);
  void newFunction(const NS::String* name, const FunctionConstantValues* constants,
                   const NS::detail::Handler<Function*, NS::Error*>& handler);
  void newFunction(const FunctionDescriptor* descriptor, const NS::detail::Handler<Function*, NS::Error*>& handler);
};

}  // namespace MTL
