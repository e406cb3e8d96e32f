#pragma once

#include <llvm/ADT/StringMap.h>

#include <cstdint>
#include <vector>

namespace llvm {
class DILocation;
}

namespace smelt::msl {

/// What the compiler may do to floating-point arithmetic. Each allows all that the one before it does.
enum class Latitude : uint8_t { none, fuseInExpression, fuse, reorder };

/// The latitude at each place in a source and its headers. Where a place has several, as in a header that is included
/// twice, or is not known, the answer is the least that might apply.
class MathRegions {
 public:
  using Place = std::pair<unsigned, unsigned>;  // a line and a column

  void add(llvm::StringRef path, Place first, Place last, Latitude latitude);
  /// `location` may be null.
  Latitude at(const llvm::DILocation* location) const;

 private:
  struct Region {
    Place first, last;
    Latitude latitude;
  };

  llvm::StringMap<std::vector<Region>> files_;
  Latitude least_ = Latitude::reorder;
  Latitude most_ = Latitude::none;
};

}  // namespace smelt::msl
