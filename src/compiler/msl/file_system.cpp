#include "compiler/msl/file_system.hpp"

#include <llvm/Support/Path.h>

#include "compiler/msl/builtins.hpp"
#include "support/embedded.hpp"

namespace smelt::msl {
namespace {

namespace vfs = llvm::vfs;

/// Clang gets a copy of each file: it reads lines again for messages, long after the file may have changed.
struct Snapshot : vfs::File {
  Snapshot(vfs::Status found, llvm::StringRef text) : found(std::move(found)), text(text) {}
  llvm::ErrorOr<vfs::Status> status() override { return vfs::Status::copyWithNewSize(found, text.size()); }
  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> getBuffer(const llvm::Twine& name, int64_t, bool, bool) override {
    return llvm::MemoryBuffer::getMemBufferCopy(text, name);
  }
  std::error_code close() override { return {}; }

  vfs::Status found;
  std::string text;
};

PathKind kindOf(const llvm::ErrorOr<vfs::Status>& found) {
  if (!found) return PathKind::missing;
  return found->isRegularFile() ? PathKind::file : found->isDirectory() ? PathKind::folder : PathKind::other;
}

class RecordingFileSystem : public vfs::ProxyFileSystem {
 public:
  explicit RecordingFileSystem(Unit::Dependencies& dependencies)
      : ProxyFileSystem(vfs::createPhysicalFileSystem()), dependencies_(dependencies) {}

  llvm::ErrorOr<vfs::Status> status(const llvm::Twine& path) override {
    auto found = ProxyFileSystem::status(path);
    if (!path.str().starts_with(kStdlibDirectory)) dependencies_.lookedAt.emplace(path.str(), kindOf(found));
    return found;
  }

  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine& path) override {
    const auto found = status(path);
    if (!found) return found.getError();
    if (found->isDirectory()) return std::make_error_code(std::errc::is_a_directory);
    if (!found->isRegularFile()) return std::make_error_code(std::errc::invalid_argument);  // a pipe might never end
    if (found->getSize() > kLargestSource) return std::make_error_code(std::errc::file_too_large);

    const auto [known, isNew] = indices_.try_emplace(found->getUniqueID(), dependencies_.read.size());
    if (isNew) {
      const auto contents = getUnderlyingFS().getBufferForFile(path);
      if (!contents) {
        indices_.erase(known);
        return contents.getError();
      }
      dependencies_.read.push_back({{}, (*contents)->getBuffer().str()});
    }
    IncludedFile& file = dependencies_.read[known->second];
    if (!llvm::is_contained(file.paths, path.str())) file.paths.push_back(path.str());
    return std::make_unique<Snapshot>(*found, file.contents);
  }

 private:
  Unit::Dependencies& dependencies_;
  std::map<llvm::sys::fs::UniqueID, size_t> indices_;  // into dependencies_.read
};

/// Holds what a RecordingFileSystem read. Any other path is an empty folder, so that every search folder exists.
class StoredFileSystem : public vfs::ProxyFileSystem {
 public:
  explicit StoredFileSystem(std::vector<IncludedFile> files)
      : ProxyFileSystem(llvm::makeIntrusiveRefCnt<vfs::InMemoryFileSystem>()), files_(std::move(files)) {
    for (size_t index = 0; index < files_.size(); ++index) {
      for (const std::string& path : files_[index].paths) identities_[withoutDots(path)] = index;
    }
  }

  llvm::ErrorOr<vfs::Status> status(const llvm::Twine& path) override {
    namespace fs = llvm::sys::fs;
    constexpr uint64_t kDevice = 0x534D454C54;
    const size_t fresh = files_.size() + identities_.size();
    const size_t identity = identities_.try_emplace(withoutDots(path.str()), fresh).first->second;
    const bool isFile = identity < files_.size();
    return vfs::Status(path, {kDevice, identity}, {}, 0, 0, isFile ? files_[identity].contents.size() : 0,
                       isFile ? fs::file_type::regular_file : fs::file_type::directory_file, fs::all_read);
  }

  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine& path) override {
    const vfs::Status found = *status(path);
    if (found.isDirectory()) return std::make_error_code(std::errc::no_such_file_or_directory);
    return std::make_unique<Snapshot>(found, files_[found.getUniqueID().getFile()].contents);
  }

 private:
  /// Another Clang may spell a path otherwise. ".." stays, since it depends on symbolic links.
  static std::string withoutDots(llvm::StringRef path) {
    llvm::SmallString<256> plain(path);
    llvm::sys::path::remove_dots(plain);
    return plain.str().str();
  }

  std::vector<IncludedFile> files_;
  std::map<std::string, size_t> identities_;  // a file's index, or a larger number for a folder
};

}  // namespace

PathKind kindOf(const std::string& path) { return kindOf(vfs::getRealFileSystem()->status(path)); }

llvm::IntrusiveRefCntPtr<vfs::FileSystem> createFileSystem(const Source& source, Unit::Dependencies& dependencies) {
  const auto embedded = llvm::makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  for (const auto files : {stdlibHeaders(), precompiledStdlib()})
    for (const EmbeddedFile& file : files)
      embedded->addFileNoOwn(llvm::Twine(kStdlibDirectory) + file.name, 0,
                             llvm::MemoryBufferRef(file.contents, file.name));
  llvm::IntrusiveRefCntPtr<vfs::FileSystem> own;
  if (source.selfContained)
    own = llvm::makeIntrusiveRefCnt<StoredFileSystem>(source.files);
  else
    own = llvm::makeIntrusiveRefCnt<RecordingFileSystem>(dependencies);
  auto layers = llvm::makeIntrusiveRefCnt<vfs::OverlayFileSystem>(own);
  layers->pushOverlay(embedded);
  return layers;
}

}  // namespace smelt::msl
