#include "launch/library.hpp"

#include <utility>

#include "compiler/library/compile.hpp"
#include "compiler/library/library.hpp"
#include "metal/from_source.hpp"
#include "runtime/trace.hpp"
#include "support/error.hpp"

namespace smelt::launch {
namespace {

runtime::ConstantValues valuesOf(const Constants& constants) {
  runtime::ConstantValues values;
  for (const auto& [declared, bytes] : constants) {
    const msl::ValueType& type = declared.type;
    values.byIndex[declared.index] = {type.scalar + (type.components > 1 ? std::to_string(type.components) : ""),
                                      bytes};
  }
  return values;
}

template <class Read>
std::shared_ptr<runtime::Library> open(const Read& read) {
  options();  // starts the trace, if there is one
  const runtime::trace::Scope scope("compile", "library");
  return std::make_shared<runtime::Library>(read());
}

}  // namespace

std::string readInput(const std::string& path) { return runtime::readInput(path); }

bool isCompiled(std::string_view bytes) { return runtime::isCompiled(bytes); }

uint32_t parseLanguageVersion(std::string_view text, std::string_view option) {
  const bool isWellFormed = text.size() == 3 && text[1] == '.' && std::isdigit(text[2]);
  const int version = isWellFormed ? (text[0] - '0') * 100 + (text[2] - '0') * 10 : 0;
  if (version < 100 || version > 410)
    fail(ErrorKind::misuse, "{}: the language's version must be from 1.0 to 4.1", option);
  return version;
}

msl::Preprocessed preprocess(const msl::Source& source, const msl::PreprocessOptions& options) {
  return msl::preprocessOnly(source, options);
}

Library::Library(msl::Source source) : library_(open([&] { return std::move(source); })) {}

Library::Library(std::string_view compiled, std::string_view name)
    : library_(open([&] { return runtime::readMetallib(compiled, name); })) {}

const std::vector<std::string>& Library::kernelNames() const { return library_->kernelNames(); }

const std::string& Library::warnings() const { return library_->warnings(); }

msl::Signature Library::signature(const std::string& kernel) const { return library_->signature(kernel); }

std::vector<backend::ParameterUse> Library::uses(const std::string& kernel, const Constants& constants) const {
  const auto compiled = library_->kernel(kernel, valuesOf(constants));
  return compiled->faithful ? compiled->faithful->uses : compiled->uses;
}

std::string Library::generate(const std::string& kernel, const Constants& constants, const CodeRequest& request) const {
  runtime::ConstantValues values = valuesOf(constants);
  values.missing = runtime::ConstantValues::Missing::one;
  const backend::Variant variant = runtime::plainVariant(options().check, request.group);
  return runtime::compile(*library_->kernel(kernel, values), variant, request.target, request.output).code;
}

uint64_t Library::threadgroupBytes(const std::string& kernel, const Constants& constants) const {
  runtime::ConstantValues values = valuesOf(constants);
  values.missing = runtime::ConstantValues::Missing::one;
  return library_->kernel(kernel, values)->staticThreadgroupBytes;
}

MTL::Function* Library::newFunction(MTL::Device* device, const std::string& kernel, const Constants& constants) const {
  return metal::newFunction(device, library_, kernel, valuesOf(constants));
}

Linker::Linker() = default;
Linker::~Linker() = default;

std::string Linker::addSource(msl::Source source) {
  std::string warnings;
  units_.push_back(runtime::storeUnit(std::move(source), warnings));
  return warnings;
}

void Linker::addCompiled(std::string_view compiled, std::string_view name) {
  std::ranges::move(runtime::readMetallib(compiled, name), std::back_inserter(units_));
}

std::string Linker::finish() { return runtime::writeMetallib(std::exchange(units_, {})); }

}  // namespace smelt::launch
