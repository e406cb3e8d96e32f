#include "abi/patterns.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

namespace smelt::backend {

bool matchesPattern(const std::string& pattern, const std::string& kernel, std::span<const Place> places) {
  std::vector<std::string> names = {kernel};
  for (const Place& place : places) {
    names.push_back(place.function);
    for (const std::string& file : {place.file, place.file.substr(place.file.rfind('/') + 1)})
      names.insert(names.end(), {file, fmt::format("{}:{}", file, place.line)});
  }
  return std::ranges::any_of(names,
                             [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
}

}  // namespace smelt::backend
