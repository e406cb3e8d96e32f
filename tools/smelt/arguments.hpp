// The values that the command line can spell. Failures are thrown as Error.
#pragma once

#include <map>

#include "abi/launch.hpp"
#include "abi/tensor.hpp"
#include "abi/texture_shape.hpp"
#include "array.hpp"
#include "launch/parameters.hpp"

namespace smelt::cli {

using launch::declarationOf;
using launch::listOf;

/// From NAME=VALUE items.
std::map<std::string, std::string> parseAssignments(const std::vector<std::string>& items, std::string_view option);

/// The same, where each name must be among the parameters or function constants that `option` may be given.
template <class Declaration>
std::map<std::string, std::string> parseAssignments(const std::vector<std::string>& items, std::string_view option,
                                                    const std::vector<Declaration>& declared) {
  auto values = parseAssignments(items, option);
  for (const auto& [name, value] : values)
    launch::indexOf(declared, name, [&] { return fmt::format("{}: the kernel has no", option); });
  return values;
}

/// X[,Y[,Z]].
backend::Size3 parseSize(std::string_view text, std::string_view option);
uint64_t parseCount(std::string_view text, uint64_t most);

/// Numbers with commas between them, laid out as values of `type`, or just one.
Array parseNumbers(std::string_view text, const msl::ValueType& type, bool justOne);

struct Value {
  Array array;
  bool isLiteral = false;
  std::optional<backend::TextureShape> texture;
  std::shared_ptr<const backend::TensorLayout> tensor;
};

/// Any form of --arg, checked against the parameter's type. `format` is a texture's, and may be empty.
Value parseValue(const std::string& text, const msl::Parameter& parameter, uint64_t seed, std::string_view format = {});
/// For a texture that is saved and has no --arg: zeros, with a texel for each thread. `likeness` is the type of the
/// first texture that was given, if any.
Value blankTexture(const msl::Parameter& parameter, const backend::Size3& grid, const std::string& savePath,
                   const ElementType* likeness, std::string_view format);

}  // namespace smelt::cli
