#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace smelt::cli {

using Json = nlohmann::ordered_json;

/// Paths and compiler messages may hold bytes that are not UTF-8; those are replaced.
inline void printJson(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace smelt::cli
