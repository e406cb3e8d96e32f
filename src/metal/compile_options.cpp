// The descriptors that steer a compile.
#include "metal/data_type.hpp"
#include "metal/library.hpp"

namespace smelt::metal {
namespace {

/// A bad profile is refused with the device, before anything can be compiled.
MTL::LanguageVersion defaultVersion() {
  uint32_t version = 0;
  caught([&] { version = macModel().languageVersion; });
  return static_cast<MTL::LanguageVersion>(version / 100 << 16 | version / 10 % 10);
}

struct CompileOptionsObject final : Descriptor<CompileOptionsObject> {
  SMELT_CLASS(MTLCompileOptions)
  Ref<NS::Dictionary> preprocessorMacros;
  MTL::LanguageVersion languageVersion = defaultVersion();
  MTL::MathMode mathMode = MTL::MathModeFast;
  MTL::MathFloatingPointFunctions mathFloatingPointFunctions = MTL::MathFloatingPointFunctionsFast;
  NS::UInteger maxTotalThreadsPerThreadgroup = 0;
  MTL::LibraryType libraryType = MTL::LibraryTypeExecutable;
  bool enableLogging = false;
  bool preserveInvariance = false;
  MTL::LibraryOptimizationLevel optimizationLevel = MTL::LibraryOptimizationLevelDefault;
};

struct ConstantValuesObject final : Descriptor<ConstantValuesObject> {
  SMELT_CLASS(MTLFunctionConstantValues)
  /// Runs a setter. It has no way to fail, so its mistake is kept for newFunction.
  template <class Setter>
  void edit(const Setter& setter) {
    if (!mistake) mistake = caught(setter);
  }

  runtime::ConstantValues values;
  std::optional<Error> mistake;
};

struct FunctionDescriptorObject final : Descriptor<FunctionDescriptorObject> {
  SMELT_CLASS(MTLFunctionDescriptor)
  Ref<NS::String> name;
  Ref<NS::String> specializedName;
  Ref<MTL::FunctionConstantValues> constantValues;
};

runtime::ConstantValue readConstant(const void* values, MTL::DataType dataType, size_t index) {
  const std::optional<msl::ValueType> type = valueTypeOf(dataType);
  if (!type) {
    fail(ErrorKind::misuse, "a function constant was given MTL::DataType {}, but must be a scalar or a vector",
         static_cast<uint64_t>(dataType));
  }
  const char* first = static_cast<const char*>(required(values, "value of a function constant")) + index * type->size;
  // The caller may hold three components without their padding.
  std::string bytes(first, type->components == 3 ? type->size / 4 * 3 : type->size);
  bytes.resize(type->size);
  return {type->name, std::move(bytes)};
}

}  // namespace

SMELT_HANDLE(MTL::CompileOptions, CompileOptionsObject)
SMELT_HANDLE(MTL::FunctionConstantValues, ConstantValuesObject)
SMELT_HANDLE(MTL::FunctionDescriptor, FunctionDescriptorObject)

runtime::ConstantValues valuesOf(const MTL::FunctionConstantValues& values) {
  if (impl(&values)->mistake) throw Error(*impl(&values)->mistake);
  runtime::ConstantValues given = impl(&values)->values;
  given.missing = runtime::ConstantValues::Missing::zero;
  return given;
}

msl::Source sourceOf(const NS::String& text, const MTL::CompileOptions* options) {
  msl::Source source{.text = textOf(&text)};
  if (!options) return source;
  if (options->libraryType() != MTL::LibraryTypeExecutable)
    fail(ErrorKind::unsupported, "dynamic libraries are not supported");
  const MTL::LanguageVersion version = options->languageVersion();
  const uint64_t major = version >> 16;
  const uint64_t minor = version & 0xFFFF;
  if (version < MTL::LanguageVersion1_0 || version > MTL::LanguageVersion4_1 || minor > 9) {
    fail(ErrorKind::unsupported, "the language version is {}.{}, but must be from 1.0 to 4.1", major, minor);
  }
  source.languageVersion = major * 100 + minor * 10;
  source.mathMode = options->mathMode() == MTL::MathModeFast      ? msl::MathMode::fast
                    : options->mathMode() == MTL::MathModeRelaxed ? msl::MathMode::relaxed
                                                                  : msl::MathMode::safe;
  source.fastFunctions = options->mathFloatingPointFunctions() == MTL::MathFloatingPointFunctionsFast;
  if (const NS::Dictionary* macros = options->preprocessorMacros()) {
    for (const auto& [name, value] : entriesOf(*macros)) {
      source.macros.push_back(describe(required(name.get(), "name of a macro")) + "=" +
                              describe(required(value.get(), "value of a macro")));
    }
  }
  return source;
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

SMELT_ALLOC_INIT(CompileOptions)
SMELT_PROPERTY(CompileOptions, const NS::Dictionary*, preprocessorMacros, setPreprocessorMacros)
SMELT_PROPERTY(CompileOptions, LanguageVersion, languageVersion, setLanguageVersion)
SMELT_PROPERTY(CompileOptions, MathMode, mathMode, setMathMode)
SMELT_PROPERTY(CompileOptions, MathFloatingPointFunctions, mathFloatingPointFunctions, setMathFloatingPointFunctions)
SMELT_PROPERTY(CompileOptions, NS::UInteger, maxTotalThreadsPerThreadgroup, setMaxTotalThreadsPerThreadgroup)
SMELT_PROPERTY(CompileOptions, LibraryType, libraryType, setLibraryType)
SMELT_PROPERTY(CompileOptions, bool, enableLogging, setEnableLogging)
SMELT_PROPERTY(CompileOptions, bool, preserveInvariance, setPreserveInvariance)
SMELT_PROPERTY(CompileOptions, LibraryOptimizationLevel, optimizationLevel, setOptimizationLevel)
SMELT_GETTER(CompileOptions, fastMathEnabled, self->mathMode == MathModeFast)

void CompileOptions::setFastMathEnabled(bool value) {
  setMathMode(value ? MathModeFast : MathModeSafe);
  setMathFloatingPointFunctions(value ? MathFloatingPointFunctionsFast : MathFloatingPointFunctionsPrecise);
}

SMELT_ALLOC_INIT(FunctionConstantValues)

void FunctionConstantValues::setConstantValue(const void* value, DataType type, NS::UInteger index) {
  setConstantValues(value, type, {index, 1});
}

void FunctionConstantValues::setConstantValue(const void* value, DataType type, const NS::String* name) {
  if (auto* self = impl(this)) {
    self->edit([&] {
      self->values.byName[textOf(required(name, "name of a function constant"))] = readConstant(value, type, 0);
    });
  }
}

void FunctionConstantValues::setConstantValues(const void* values, DataType type, NS::Range range) {
  auto* self = impl(this);
  if (!self) return;
  self->edit([&] {
    constexpr uint64_t kIndices = 65536;
    if (range.location >= kIndices || range.length > kIndices - range.location) {
      smelt::fail(smelt::ErrorKind::misuse, "{} function constants were set from index {}, but the last index is {}",
                  range.length, range.location, kIndices - 1);
    }
    for (size_t index = 0; index < range.length; ++index) {
      self->values.byIndex[range.location + index] = readConstant(values, type, index);
    }
  });
}

void FunctionConstantValues::reset() {
  if (auto* self = impl(this)) {
    self->values = {};
    self->mistake.reset();
  }
}

SMELT_ALLOC_INIT(FunctionDescriptor)
SMELT_PROPERTY(FunctionDescriptor, const NS::String*, name, setName)
SMELT_PROPERTY(FunctionDescriptor, const NS::String*, specializedName, setSpecializedName)
SMELT_GETTER(FunctionDescriptor, constantValues, self->constantValues)

FunctionDescriptor* FunctionDescriptor::functionDescriptor() { return autoreleased(alloc()); }

void FunctionDescriptor::setConstantValues(const FunctionConstantValues* value) {
  if (impl(this)) impl(this)->constantValues = NS::TransferPtr(value->copy());
}

}  // namespace MTL
