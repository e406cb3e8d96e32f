#pragma once

#include "NSObject.hpp"

namespace NS {

/// The path of a file.
class URL : public Copying<URL> {
 public:
  static URL* fileURLWithPath(const String* path);

  static URL* alloc();
  URL* initFileURLWithPath(const String* path);

  const char* fileSystemRepresentation() const;
};

}  // namespace NS
