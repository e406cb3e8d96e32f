#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace smelt::porting {

std::string readText(const std::filesystem::path& path);
void writeText(const std::filesystem::path& path, std::string_view text);

/// A folder that shows a package with some of its Rust files changed. All else in it is a link to the real thing, and
/// it lies at the package's own path below `root`, so that paths which lead out of the package work too.
class Shadow {
 public:
  using Change = std::function<std::string(const std::filesystem::path& file, const std::string& text)>;

  Shadow(std::filesystem::path root, const std::filesystem::path& package, const Change& change);
  Shadow(const Shadow&) = delete;
  Shadow& operator=(const Shadow&) = delete;
  /// Removes it: a tool that follows links would otherwise wander over the whole disk.
  ~Shadow();

  /// False if no file differs. There is then no folder.
  bool exists() const { return exists_; }
  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path pathOf(const std::filesystem::path& real) const { return root_ / real.relative_path(); }

 private:
  std::filesystem::path root_;
  bool exists_ = false;
};

}  // namespace smelt::porting
