#include <cerrno>
#include <cstring>
#include <fstream>

#include "arguments.hpp"
#include "json.hpp"
#include "resources.hpp"
#include "source.hpp"

namespace smelt::cli {
namespace {

Json toJson(const msl::Signature& signature) {
  Json json = {{"name", signature.name}, {"max_threads", signature.maxThreads}};
  json["parameters"] = json["constants"] = Json::array();
  for (const msl::Parameter& parameter : signature.parameters) {
    json["parameters"].push_back({{"name", parameter.name},
                                  {"type", parameter.type.name},
                                  {"space", parameter.isTensor()                    ? "tensor"
                                            : parameter.handle == msl::Handle::none ? spelling(parameter.space)
                                                                                    : spelling(parameter.table())},
                                  {"index", parameter.slot},
                                  {"const", parameter.isConst},
                                  {"reference", parameter.isReference}});
  }
  for (const msl::FunctionConstant& constant : signature.constants) {
    json["constants"].push_back({{"name", constant.name}, {"type", constant.type.name}, {"index", constant.index}});
  }
  return json;
}

void print(const msl::Signature& signature) {
  fmt::print("{}\n", signature.name);
  for (const msl::Parameter& parameter : signature.parameters) {
    fmt::print("  {} [[{}({})]]\n", declarationOf(parameter), spelling(parameter.table()), parameter.slot);
  }
  for (const msl::FunctionConstant& constant : signature.constants) {
    fmt::print("  constant {} {} [[function_constant({})]]\n", constant.type.name, constant.name, constant.index);
  }
}

launch::Constants constantsFor(const std::vector<msl::Signature>& signatures, const CompileOptions& options) {
  std::vector<msl::FunctionConstant> declared;
  for (const auto& signature : signatures)
    declared.insert(declared.end(), signature.constants.begin(), signature.constants.end());
  return parseConstants(options.source, declared);
}

/// Adds each kernel's code to its entry in `kernels`, and returns all of it.
std::string emit(const launch::Library& library, const std::vector<msl::Signature>& signatures,
                 const CompileOptions& options, Json& kernels) {
  const launch::Constants constants = constantsFor(signatures, options);
  launch::CodeRequest request = codeRequest(options);
  request.target.hasLines = options.lines;
  if (options.lines && request.target.kind != backend::Target::Kind::cuda)
    fail(ErrorKind::misuse, "--lines is for the cuda target");
  request.output = options.emit == "llvm" ? backend::Output::llvm : backend::Output::assembly;
  const char* comment = options.emit == "llvm" ? ";" : request.target.kind == backend::Target::Kind::cuda ? "//" : "#";
  std::string text;
  for (Json& kernel : kernels) {
    const std::string name = kernel["name"];
    const std::string code = library.generate(name, constants, request);
    text +=
        fmt::format("{} kernel {}\n{}", comment, Json(name).dump(-1, ' ', true, Json::error_handler_t::replace), code);
    kernel["code"] = code;
  }
  return text;
}

}  // namespace

int compile(const CompileOptions& options, bool json) {
  if (options.files.size() != 1)
    fail(ErrorKind::misuse, "{} files were given: several need --all-kernels", options.files.size());
  if (!options.source.constants.empty() && options.emit.empty() && !options.resources)
    fail(ErrorKind::misuse, "--constant requires --emit or --resources");
  const auto library = openLibrary(options.files[0], options.source);
  fmt::print(stderr, "{}", library.warnings());

  // A template is checked only when it is instantiated, and one bad kernel should not hide the others.
  std::vector<msl::Signature> signatures;
  Json kernels = Json::array(), errors = Json::array();
  const std::string& only = options.source.kernel;
  for (const std::string& name : only.empty() ? library.kernelNames() : std::vector{only}) {
    try {
      kernels.push_back(toJson(signatures.emplace_back(library.signature(name))));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::source && error.kind() != ErrorKind::unsupported) throw;
      printFailure(error.what());
      errors.push_back({{"kernel", name}, {"error", error.what()}});
    }
  }

  const std::string code = options.emit.empty() ? "" : emit(library, signatures, options, kernels);
  const std::string resources =
      options.resources ? addResources(library, constantsFor(signatures, options), options, kernels) : "";
  if (!options.output.empty() && !(std::ofstream(options.output) << code).flush()) {
    fail(ErrorKind::misuse, "cannot write {}: {}", options.output, std::strerror(errno));
  }
  if (json) {
    printJson({{"file", options.files[0]}, {"kernels", kernels}, {"errors", errors}, {"warnings", library.warnings()}});
  } else if (options.resources) {
    fmt::print("{}", resources);
  } else if (options.list) {
    std::ranges::for_each(signatures, print);
  } else if (options.emit.empty()) {
    fmt::print("{}: {} kernel{} checked{}\n", options.files[0], signatures.size(), signatures.size() == 1 ? "" : "s",
               errors.empty() ? "" : fmt::format(", {} with errors", errors.size()));
  } else if (options.output.empty()) {
    fmt::print("{}", code);
  }
  return errors.empty() ? kSuccess : kCompileError;
}

}  // namespace smelt::cli
