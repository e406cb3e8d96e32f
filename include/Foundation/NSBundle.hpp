#pragma once

#include "NSString.hpp"
#include "NSURL.hpp"

namespace NS {

/// A folder of resources. The main bundle is the one that holds the executable.
class Bundle : public Referencing<Bundle> {
 public:
  static Bundle* mainBundle();
  // Null if there is no such folder.
  static Bundle* bundle(const String* path);
  static Bundle* bundle(const URL* url);

  String* bundlePath() const;
  URL* bundleURL() const;
  String* resourcePath() const;
  URL* resourceURL() const;
};

}  // namespace NS
