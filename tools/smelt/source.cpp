#include "source.hpp"

#include "arguments.hpp"
#include "compiler/library/compile.hpp"

namespace smelt::cli {

std::shared_ptr<runtime::Library> openLibrary(const std::string& path, const SourceOptions& options) {
  std::string bytes = runtime::readInput(path);
  if (runtime::isCompiled(bytes) || path.ends_with(".metallib") || path.ends_with(".air")) {
    if (!options.includeDirectories.empty() || !options.macros.empty() || options.mathMode != "fast" ||
        options.preciseFunctions)
      fail(ErrorKind::misuse, "{} is compiled already, so -I, -D and the math options cannot apply", path);
    return std::make_shared<runtime::Library>(runtime::readMetallib(bytes, path));
  }
  using enum msl::MathMode;
  const msl::MathMode mode = options.mathMode == "safe" ? safe : options.mathMode == "relaxed" ? relaxed : fast;
  return std::make_shared<runtime::Library>(
      msl::Source{std::move(bytes), path, options.includeDirectories, options.macros, mode, !options.preciseFunctions});
}

runtime::ConstantValues parseConstants(const SourceOptions& options,
                                       const std::vector<msl::FunctionConstant>& declared) {
  std::vector<std::string> names;
  names.reserve(declared.size());
  for (const msl::FunctionConstant& constant : declared) names.push_back(constant.name);
  const auto given = parseAssignments(options.constants, "--constant", names);
  runtime::ConstantValues values;
  for (const msl::FunctionConstant& constant : declared) {
    const auto text = given.find(constant.name);
    if (text == given.end()) continue;
    try {
      const Array array = parseNumbers(text->second, constant.type);
      if (array.bytes.size() > constant.type.size)
        fail(ErrorKind::misuse, "too many numbers for {}", constant.type.name);
      values.byIndex[constant.index] = {constant.type.name, array.bytes};
    } catch (const Error& error) {
      fail(error.kind(), "--constant {}: {}", constant.name, error.what());
    }
  }
  return values;
}

backend::Target chooseTarget(const CompileOptions& options) {
  if (options.emit == "ptx" && options.target == "cpu") fail(ErrorKind::misuse, "--emit ptx needs --target cuda");
  if (options.emit != "ptx" && options.target != "cuda") return {backend::Target::Kind::cpu, options.architecture};
  return {backend::Target::Kind::cuda, options.architecture.empty() ? "sm_80" : options.architecture};
}

backend::Variant chooseVariant(const CompileOptions& compile) {
  const Check check = options().check;
  if (compile.source.group.empty()) return runtime::plainVariant(check);
  const backend::Size3 group = parseSize(compile.source.group, "--group");
  if (double(group[0]) * group[1] * group[2] > msl::kMaxThreadsPerThreadgroup) {
    fail(ErrorKind::misuse, "--group {}: the limit is {} threads", compile.source.group,
         msl::kMaxThreadsPerThreadgroup);
  }
  return runtime::plainVariant(check, group);
}

}  // namespace smelt::cli
