#include "shadow.hpp"

#include <cstring>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "support/error.hpp"

namespace smelt::porting {
namespace {

namespace fs = std::filesystem;
using Texts = std::map<fs::path, std::string>;

/// Follows links to folders, but not round a loop.
void findChanges(const fs::path& folder, const Shadow::Change& change, std::set<fs::path>& inside, Texts& changed) {
  std::error_code unreadable;
  const fs::path real = fs::canonical(folder, unreadable);
  if (!inside.insert(real).second) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const fs::path& path = entry.path();
    if (entry.is_directory(unreadable)) {
      const bool isBuildOutput = fs::exists(path / "CACHEDIR.TAG", unreadable);
      if (!isBuildOutput && path.filename() != ".git") findChanges(path, change, inside, changed);
    } else if (path.extension() == ".rs" && entry.is_regular_file(unreadable)) {
      const std::string text = readText(path);
      if (std::string result = change(path, text); result != text) changed[path] = std::move(result);
    }
  }
  inside.erase(real);
}

}  // namespace

std::string readText(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) fail(ErrorKind::notFound, "cannot read {}: {}", path.string(), std::strerror(errno));
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void writeText(const fs::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text).flush()) fail(ErrorKind::misuse, "cannot write {}: {}", path.string(), std::strerror(errno));
}

Shadow::Shadow(fs::path root, const fs::path& package, const Change& change) : root_(std::move(root)) {
  fs::remove_all(root_);  // of a run that was interrupted
  Texts changed;
  std::set<fs::path> inside;
  findChanges(package, change, inside, changed);

  std::set<fs::path> folders;
  for (const auto& [file, text] : changed) {
    fs::create_directories(pathOf(file).parent_path());
    writeText(pathOf(file), text);
    for (fs::path folder = file.parent_path(); folders.insert(folder).second;) folder = folder.parent_path();
  }
  for (const fs::path& folder : folders) {
    std::error_code unreadable;
    for (const fs::path& entry : fs::directory_iterator(folder, unreadable))
      if (!folders.contains(entry) && !changed.contains(entry)) fs::create_symlink(entry, pathOf(entry));
  }
  exists_ = !changed.empty();
}

Shadow::~Shadow() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

}  // namespace smelt::porting
