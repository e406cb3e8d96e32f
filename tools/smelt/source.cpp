#include "source.hpp"

#include "arguments.hpp"

namespace smelt::cli {
namespace {

backend::Target chooseTarget(const CompileOptions& options) {
  if (options.emit == "ptx" && options.target == "cpu") fail(ErrorKind::misuse, "--emit ptx needs --target cuda");
  if (options.emit != "ptx" && options.target != "cuda") return {backend::Target::Kind::cpu, options.architecture};
  return {backend::Target::Kind::cuda, options.architecture.empty() ? "sm_80" : options.architecture};
}

}  // namespace

launch::Library openLibrary(const std::string& path, const SourceOptions& options) {
  std::string bytes = launch::readInput(path);
  if (launch::isCompiled(bytes) || path.ends_with(".metallib") || path.ends_with(".air")) {
    if (!options.includeDirectories.empty() || !options.macros.empty() || options.mathMode != "fast" ||
        options.preciseFunctions || !options.languageVersion.empty())
      fail(ErrorKind::misuse, "{} is compiled already, so -I, -D and the math and language options cannot apply", path);
    return {bytes, path};
  }
  using enum msl::MathMode;
  const msl::MathMode mode = options.mathMode == "safe" ? safe : options.mathMode == "relaxed" ? relaxed : fast;
  msl::Source source{.text = std::move(bytes),
                     .path = path,
                     .includeDirectories = options.includeDirectories,
                     .macros = options.macros,
                     .mathMode = mode,
                     .fastFunctions = !options.preciseFunctions,
                     .impliesInclude = true};
  if (const std::string& version = options.languageVersion; !version.empty())
    source.languageVersion = launch::parseLanguageVersion(version, "--language-version " + version);
  return launch::Library(std::move(source));
}

launch::Constants parseConstants(const SourceOptions& options, const std::vector<msl::FunctionConstant>& declared) {
  const auto given = parseAssignments(options.constants, "--constant", declared);
  launch::Constants values;
  for (const msl::FunctionConstant& constant : declared) {
    const auto text = given.find(constant.name);
    if (text == given.end()) continue;
    try {
      values.push_back({constant, parseNumbers(text->second, constant.type, /*justOne=*/true).bytes});
    } catch (const Error& error) {
      fail(error.kind(), "--constant {}: {}", constant.name, error.what());
    }
  }
  return values;
}

launch::CodeRequest codeRequest(const CompileOptions& options) {
  launch::CodeRequest request{.target = chooseTarget(options)};
  if (options.source.group.empty()) return request;
  const backend::Size3& group = request.group = parseSize(options.source.group, "--group");
  if (double(group[0]) * group[1] * group[2] > msl::kMaxThreadsPerThreadgroup) {
    fail(ErrorKind::misuse, "--group {}: the limit is {} threads", options.source.group,
         msl::kMaxThreadsPerThreadgroup);
  }
  return request;
}

}  // namespace smelt::cli
