// The values that the command line can spell. Failures are thrown as Error.
#pragma once

#include <map>

#include "abi/launch.hpp"
#include "array.hpp"

namespace smelt::cli {

/// From NAME=VALUE items. `names` are those that `option` may be given.
std::map<std::string, std::string> parseAssignments(const std::vector<std::string>& items, std::string_view option,
                                                    const std::vector<std::string>& names);
/// X[,Y[,Z]].
backend::Size3 parseSize(std::string_view text, std::string_view option);
uint64_t parseCount(std::string_view text, uint64_t most);

/// Numbers with commas between them, laid out as values of `type`.
Array parseNumbers(std::string_view text, const msl::ValueType& type);

struct Value {
  Array array;
  bool isLiteral;
};

/// Any form of --arg, checked against the parameter's type.
Value parseValue(const std::string& text, const msl::Parameter& parameter, uint64_t seed);

/// "a, b, c", cut short if there are many.
std::string listOf(const std::vector<std::string>& names);
/// Such as "device const float* A".
std::string declaration(const msl::Parameter& parameter);

}  // namespace smelt::cli
