#include "msl/file_system.hpp"

#include "msl/builtins.hpp"
#include "support/embedded.hpp"

namespace smelt::msl {
namespace {

namespace vfs = llvm::vfs;

class RecordingFileSystem : public vfs::ProxyFileSystem {
 public:
  explicit RecordingFileSystem(Unit::Dependencies& dependencies)
      : ProxyFileSystem(vfs::createPhysicalFileSystem()), dependencies_(dependencies) {}

  llvm::ErrorOr<vfs::Status> status(const llvm::Twine& path) override {
    auto found = ProxyFileSystem::status(path);
    if (!found && !path.str().starts_with(kStdlibDirectory)) dependencies_.missing.push_back(path.str());
    return found;
  }

  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine& path) override {
    const auto found = status(path);
    if (!found) return found.getError();
    if (found->isDirectory()) return std::make_error_code(std::errc::is_a_directory);
    if (!found->isRegularFile()) return std::make_error_code(std::errc::invalid_argument);  // a pipe might never end
    if (found->getSize() > kLargestSource) return std::make_error_code(std::errc::file_too_large);
    const auto contents = getUnderlyingFS().getBufferForFile(path);
    if (!contents) return contents.getError();

    // Clang gets a copy: it reads lines again for messages, long after the file may have changed.
    dependencies_.read[path.str()] = (*contents)->getBuffer();
    return std::make_unique<Snapshot>(*found, dependencies_.read[path.str()]);
  }

 private:
  struct Snapshot : vfs::File {
    Snapshot(vfs::Status found, llvm::StringRef text) : found(std::move(found)), text(text) {}
    llvm::ErrorOr<vfs::Status> status() override { return vfs::Status::copyWithNewSize(found, text.size()); }
    llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> getBuffer(const llvm::Twine& name, int64_t, bool,
                                                                 bool) override {
      return llvm::MemoryBuffer::getMemBufferCopy(text, name);
    }
    std::error_code close() override { return {}; }

    vfs::Status found;
    std::string text;
  };

  Unit::Dependencies& dependencies_;
};

}  // namespace

llvm::IntrusiveRefCntPtr<vfs::FileSystem> createFileSystem(Unit::Dependencies& dependencies) {
  const auto embedded = llvm::makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  for (const auto files : {stdlibHeaders(), precompiledStdlib()})
    for (const EmbeddedFile& file : files)
      embedded->addFileNoOwn(llvm::Twine(kStdlibDirectory) + file.name, 0,
                             llvm::MemoryBufferRef(file.contents, file.name));
  auto layers =
      llvm::makeIntrusiveRefCnt<vfs::OverlayFileSystem>(llvm::makeIntrusiveRefCnt<RecordingFileSystem>(dependencies));
  layers->pushOverlay(embedded);
  return layers;
}

}  // namespace smelt::msl
