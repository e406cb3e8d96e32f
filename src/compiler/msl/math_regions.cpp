#include "compiler/msl/math_regions.hpp"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/Support/Path.h>

namespace smelt::msl {
namespace {

llvm::SmallString<256> joined(llvm::StringRef folder, llvm::StringRef name) {
  llvm::SmallString<256> path(folder);
  llvm::sys::path::append(path, name);
  llvm::sys::path::remove_dots(path);
  return path;
}

}  // namespace

void MathRegions::add(llvm::StringRef path, Place first, Place last, Latitude latitude) {
  files_[joined("", path)].push_back({first, last, latitude});
  least_ = std::min(least_, latitude);
  most_ = std::max(most_, latitude);
}

Latitude MathRegions::at(const llvm::DILocation* location) const {
  if (least_ >= most_ || !location) return least_;
  // A column past 65,535 is recorded as 0.
  const Place from{location->getLine(), location->getColumn()};
  const Place to{location->getLine(), location->getColumn() == 0 ? UINT_MAX : location->getColumn()};
  std::optional<Latitude> found;
  // Clang may have split the path that the source used into a folder and a name.
  for (const llvm::StringRef folder : {llvm::StringRef(), location->getDirectory()}) {
    const auto file = files_.find(joined(folder, location->getFilename()));
    if (file == files_.end()) continue;
    for (const Region& region : file->second)
      if (region.first <= to && from <= region.last) found = std::min(found.value_or(most_), region.latitude);
  }
  return found.value_or(least_);
}

}  // namespace smelt::msl
