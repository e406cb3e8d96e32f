#include "launch.hpp"

#include "image.hpp"
#include "launch/textures.hpp"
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

/// Throws unless the value can be saved as a picture, so that no run is wasted.
void checkPicture(const std::string& path, const Value& value) try {
  checkImageShape(value.array);
  if (!value.texture) return;
  const backend::PixelFormat& format = *value.texture->format;
  if (!holdsPixelsOf(format, *value.array.type) || value.texture->type != backend::TextureType::plane)
    fail(ErrorKind::misuse, "a {} of {} is no picture: save it as .npy", spelling(value.texture->type), format.name);
} catch (const Error& error) {
  fail(error.kind(), "cannot save {}: {}", path, error.what());
}

}  // namespace

Array Launch::Argument::contents() const {
  Array array = initial;
  launch::copy(launch::hostMemory(array.bytes), memory);
  return array;
}

Launch::Launch(const LaunchOptions& options)
    : call_{.grid = options.grid.empty() ? backend::Size3{} : parseSize(options.grid, "--grid")},
      kernel_(openKernel(options)) {
  if (!options.source.group.empty()) call_.group = parseSize(options.source.group, "--group");
  readArguments(options);
  if (!call_.group) call_.group = launch::defaultGroup(call_.grid, maxThreads());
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
  const auto assignments = [&](const std::vector<std::string>& items, const char* option,
                               std::initializer_list<msl::Table> tables) {
    std::vector<msl::Parameter> declared = parameters;
    std::erase_if(declared, [&](const msl::Parameter& each) { return std::ranges::count(tables, each.table()) == 0; });
    return parseAssignments(items, option, declared);
  };
  using enum msl::Table;
  const auto values = assignments(options.arguments, "--arg", {buffer, texture, sampler});
  const auto sizes = assignments(options.threadgroupMemory, "--threadgroup", {threadgroup});
  auto formats = assignments(options.formats, "--format", {texture});
  auto saves = assignments(options.saves, "--save", {buffer, texture});

  std::vector<std::string> missing;
  std::vector<size_t> blanks;
  const ElementType* firstTexels = nullptr;
  call_.arguments.resize(parameters.size());
  for (size_t index = 0; index < parameters.size(); ++index) {
    const msl::Parameter& parameter = parameters[index];
    const backend::ParameterUse& use = uses[index];
    launch::Argument& bound = call_.arguments[index];
    if (const auto value = values.find(parameter.name); value != values.end()) {
      Value parsed = parseValue(value->second, parameter, options.seed, formats[parameter.name]);
      if (parsed.texture && !firstTexels) firstTexels = parsed.array.type;
      add(index, use, std::move(parsed), saves[parameter.name]);
    } else if (parameter.isTexture() && parameter.type.texture.isWritable && saves.contains(parameter.name)) {
      blanks.push_back(index);
    } else if (const auto size = sizes.find(parameter.name); size != sizes.end()) {
      bound = {.kind = Kind::threadgroupMemory, .memory = {.size = parseThreadgroupBytes(size->first, size->second)}};
    } else if ((use.used() && !use.optional) || saves.contains(parameter.name)) {
      const char* option = parameter.space == msl::Space::threadgroup ? "--threadgroup" : "--arg";
      missing.push_back(fmt::format("{} {} ({})", option, parameter.name, declarationOf(parameter)));
    }
  }
  const auto overTextures = launch::gridOverTextures(parameters, call_.arguments);
  if (options.grid.empty() && !overTextures &&
      (missing.empty() || std::ranges::none_of(parameters, &msl::Parameter::isTexture)))
    fail(ErrorKind::misuse, "--grid is required, since no texture gives a size (see --help)");
  if (!missing.empty()) fail(ErrorKind::misuse, "kernel '{}' is missing {}", kernelName(), listOf(missing));
  if (options.grid.empty()) call_.grid = *overTextures;
  for (const size_t index : blanks) {
    const std::string& name = parameters[index].name;
    add(index, uses[index], blankTexture(parameters[index], call_.grid, saves[name], firstTexels, formats[name]),
        saves[name]);
  }
}

void Launch::add(size_t index, const backend::ParameterUse& use, Value value, const std::string& savePath) {
  const msl::Parameter& parameter = kernel_.signature().parameters[index];
  if (value.isLiteral && !use.written && savePath.empty() && value.array.bytes.size() <= launch::kMostBytesByValue) {
    call_.arguments[index] = {.kind = Kind::value, .value = std::move(value.array.bytes)};
    return;
  }
  if (isImageName(savePath))
    checkPicture(savePath, value);
  else if (value.texture && !savePath.empty() && !savePath.ends_with(".npy"))
    fail(ErrorKind::misuse, "cannot save {}: a texture is saved as .png, .jpg or .npy", savePath);
  call_.arguments[index] = {.kind = Kind::array, .texture = value.texture, .tensor = value.tensor};
  arguments_.push_back({index, parameter, use, std::move(value.array), savePath});
}

// They stay on the device, so that no transfer falls between launches.
void Launch::placeArrays() {
  for (Argument& argument : arguments_) {
    argument.memory = launch::allocate(*device_, argument.initial.bytes.size());
    call_.arguments[argument.index].memory = argument.memory;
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
    if (isImageName(argument.savePath)) {
      const auto& texture = call_.arguments[argument.index].texture;
      const bool isSwapped = texture && texture->format->channels == "bgra";
      writeImage(argument.savePath,
                 isSwapped ? withChannels(argument.contents(), "bgra", "rgba") : argument.contents());
    } else if (!argument.savePath.empty()) {
      writeNpy(argument.savePath, argument.contents());
    }
  }
}

std::string toString(const backend::Size3& size) {
  if (size[2] != 1) return fmt::format("{}x{}x{}", size[0], size[1], size[2]);
  return size[1] != 1 ? fmt::format("{}x{}", size[0], size[1]) : std::to_string(size[0]);
}

}  // namespace smelt::cli
