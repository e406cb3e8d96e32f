#pragma once

#include "metal/object.hpp"

namespace smelt::metal {

/// Only a file's URL can be opened.
struct UrlObject final : Object {
  SMELT_CLASS(NSURL)

  /// Takes a URL, or a path with no scheme.
  void parse(std::string_view text);

  bool equals(const Object& other) const override;
  size_t hash() const override { return std::hash<std::string>()(path); }
  /// The whole URL.
  std::string describe() const override;

  std::string scheme = "file";
  std::string host;
  std::string path;  // with no escapes
};
SMELT_HANDLE(NS::URL, UrlObject)

}  // namespace smelt::metal
