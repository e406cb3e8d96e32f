#include "launch.hpp"

#include "npy.hpp"
#include "source.hpp"

namespace smelt::cli {
namespace {

using Kind = launch::Argument::Kind;

std::string chooseKernel(const launch::Library& library, const LaunchOptions& options) {
  const std::vector<std::string>& names = library.kernelNames();
  const std::string& name = options.source.kernel;
  if (name.empty() && names.size() == 1) return names[0];
  if (std::ranges::count(names, name) != 0) return name;
  fail(ErrorKind::notFound, "{}; the kernels of {} are: {}",
       name.empty() ? "choose a kernel with --kernel" : fmt::format("there is no kernel '{}'", name), options.file,
       listOf(names));
}

launch::Kernel openKernel(const LaunchOptions& options) {
  const launch::Library library = openLibrary(options.file, options.source);
  fmt::print(stderr, "{}", library.warnings());
  const launch::Kernel general(library, chooseKernel(library, options));
  return {general, parseConstants(options.source, general.signature().constants)};
}

uint64_t parseThreadgroupBytes(const std::string& name, const std::string& text) try {
  return parseCount(text, backend::kMaxThreadgroupMemory);
} catch (const Error& error) {
  fail(error.kind(), "--threadgroup {}: {}", name, error.what());
}

}  // namespace

Array Launch::Argument::contents() const {
  Array array = initial;
  launch::copy(launch::hostMemory(array.bytes), memory);
  return array;
}

Launch::Launch(const LaunchOptions& options)
    : call_{.grid = parseSize(options.grid, "--grid")}, kernel_(openKernel(options)) {
  const std::string& group = options.source.group;
  call_.group = group.empty() ? launch::defaultGroup(call_.grid, maxThreads()) : parseSize(group, "--group");
  readArguments(options);
  device_ = &launch::chooseDevice();
  try {
    kernel_.pipeline(*device_);
  } catch (const Error& error) {
    throw PrintedError(error.kind(), error.what());
  }
  placeArrays();
}

void Launch::readArguments(const LaunchOptions& options) {
  const std::vector<msl::Parameter>& parameters = kernel_.signature().parameters;
  const std::vector<backend::ParameterUse> uses = kernel_.uses();
  std::vector<msl::Parameter> buffers, threadgroupArrays;
  for (const msl::Parameter& parameter : parameters) {
    (parameter.space == msl::Space::threadgroup ? threadgroupArrays : buffers).push_back(parameter);
  }
  const auto values = parseAssignments(options.arguments, "--arg", buffers);
  const auto sizes = parseAssignments(options.threadgroupMemory, "--threadgroup", threadgroupArrays);
  auto saves = parseAssignments(options.saves, "--save", buffers);

  std::vector<std::string> missing;
  call_.arguments.resize(parameters.size());
  for (size_t index = 0; index < parameters.size(); ++index) {
    const msl::Parameter& parameter = parameters[index];
    const backend::ParameterUse& use = uses[index];
    launch::Argument& bound = call_.arguments[index];
    if (const auto value = values.find(parameter.name); value != values.end()) {
      auto [array, isLiteral] = parseValue(value->second, parameter, options.seed);
      const std::string& savePath = saves[parameter.name];
      if (isLiteral && !use.written && savePath.empty() && array.bytes.size() <= launch::kMostBytesByValue) {
        bound = {.kind = Kind::value, .value = std::move(array.bytes)};
      } else {
        arguments_.push_back({index, parameter, use, std::move(array), savePath});
      }
    } else if (const auto size = sizes.find(parameter.name); size != sizes.end()) {
      bound = {.kind = Kind::threadgroupMemory, .memory = {.size = parseThreadgroupBytes(size->first, size->second)}};
    } else if ((use.used() && !use.optional) || saves.contains(parameter.name)) {
      const char* option = parameter.space == msl::Space::threadgroup ? "--threadgroup" : "--arg";
      missing.push_back(fmt::format("{} {} ({})", option, parameter.name, declarationOf(parameter)));
    }
  }
  if (!missing.empty()) fail(ErrorKind::misuse, "kernel '{}' is missing {}", kernelName(), listOf(missing));
}

// They stay on the device, so that no transfer falls between launches.
void Launch::placeArrays() {
  for (Argument& argument : arguments_) {
    argument.memory = launch::allocate(*device_, argument.initial.bytes.size());
    call_.arguments[argument.index] = {.kind = Kind::array, .memory = argument.memory};
  }
  reset();
}

double Launch::run(const backend::Size3& group) {
  const launch::Outcome outcome = launch::run(kernel_, {call_.arguments, call_.grid, group});
  if (outcome.failure) throw PrintedError(ErrorKind::pageFault, outcome.failure->what());
  return outcome.seconds[0];
}

void Launch::reset() {
  for (const Argument& argument : arguments_) launch::copy(argument.memory, launch::hostMemory(argument.initial.bytes));
}

void Launch::save() {
  for (const Argument& argument : arguments_) {
    if (!argument.savePath.empty()) writeNpy(argument.savePath, argument.contents());
  }
}

std::string toString(const backend::Size3& size) {
  if (size[2] != 1) return fmt::format("{}x{}x{}", size[0], size[1], size[2]);
  return size[1] != 1 ? fmt::format("{}x{}", size[0], size[1]) : std::to_string(size[0]);
}

}  // namespace smelt::cli
