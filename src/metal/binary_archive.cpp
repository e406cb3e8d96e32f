// An archive's file is a line that names the format, then a line with the digest of each kernel.
#include "metal/binary_archive.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "compiler/library/metallib.hpp"
#include "compiler/passes/digest.hpp"
#include "metal/pipeline.hpp"

namespace smelt::metal {
namespace {

constexpr std::string_view kFirstLine = "Smelt binary archive 1";

struct ArchiveDescriptorObject final : Descriptor<ArchiveDescriptorObject> {
  SMELT_CLASS(MTLBinaryArchiveDescriptor)
  Ref<NS::URL> url;
};

std::string digestOf(const backend::Kernel& kernel) { return passes::digest({kernel.signature.name, kernel.bitcode}); }

class ArchiveObject final : public DeviceChild {
 public:
  SMELT_CLASS(MTLBinaryArchive)
  using DeviceChild::DeviceChild;

  void add(const backend::Kernel& kernel) {
    const std::lock_guard lock(mutex_);
    digests_.insert(digestOf(kernel));
  }

  bool contains(const backend::Kernel& kernel) {
    const std::lock_guard lock(mutex_);
    return digests_.contains(digestOf(kernel));
  }

  void read(const std::string& path) {
    std::istringstream words(runtime::readInput(path));
    std::string word(kFirstLine.size(), ' ');
    if (!words.read(word.data(), std::ssize(word)) || word != kFirstLine)
      fail(ErrorKind::misuse, "{} is not a binary archive that Smelt wrote; delete it, and make it again", path);
    while (words >> word) {
      if (word.size() != passes::kDigestLength) fail(ErrorKind::misuse, "the binary archive {} is damaged", path);
      digests_.insert(word);
    }
  }

  /// The file is replaced whole, or not at all.
  void write(const std::string& path) {
    const std::lock_guard lock(mutex_);
    const std::string temporary = fmt::format("{}.{}.tmp", path, gettid());
    std::ofstream file(temporary);
    file << kFirstLine << '\n';
    for (const std::string& digest : digests_) file << digest << '\n';
    file.close();
    if (file && std::rename(temporary.c_str(), path.c_str()) == 0) return;
    const int problem = errno;
    std::remove(temporary.c_str());
    fail(ErrorKind::misuse, "cannot write {}: {}", path, std::strerror(problem));
  }

 private:
  std::mutex mutex_;
  std::set<std::string> digests_;
};

template <class Work>
auto archiving(std::string_view call, MTL::BinaryArchiveError code, NS::Error** error, const Work& work) {
  return reporting(call, error, MTL::BinaryArchiveDomain, [=](ErrorKind) { return code; }, work);
}

}  // namespace

SMELT_HANDLE(MTL::BinaryArchiveDescriptor, ArchiveDescriptorObject)
SMELT_HANDLE(MTL::BinaryArchive, ArchiveObject)

bool isArchived(const backend::Kernel& kernel, const NS::Array* archives) {
  for (size_t index = 0; index < archives->count(); ++index) {
    if (impl(required(archives->object<MTL::BinaryArchive>(index), "binary archive"))->contains(kernel)) return true;
  }
  return false;
}

}  // namespace smelt::metal

namespace MTL {

using namespace smelt::metal;

SMELT_ALLOC_INIT(BinaryArchiveDescriptor)
SMELT_PROPERTY(BinaryArchiveDescriptor, const NS::URL*, url, setUrl)

BinaryArchive* Device::newBinaryArchive(const BinaryArchiveDescriptor* descriptor, NS::Error** error) {
  return archiving("newBinaryArchive", BinaryArchiveErrorInvalidFile, error, [&] {
    auto archive = std::make_unique<ArchiveObject>(required(this, "device"));
    if (const NS::URL* url = descriptor->url()) archive->read(url->fileSystemRepresentation());
    return handle(archive.release());
  });
}

SMELT_LABEL(BinaryArchive)
SMELT_GETTER(BinaryArchive, device, self->device)

bool BinaryArchive::addComputePipelineFunctions(const ComputePipelineDescriptor* descriptor, NS::Error** error) {
  return impl(this) && archiving("addComputePipelineFunctions", BinaryArchiveErrorCompilationFailure, error, [&] {
           impl(this)->add(PipelineObject(device(), *required(descriptor, "descriptor")).pipeline->kernel());
           return this;
         });
}

bool BinaryArchive::serializeToURL(const NS::URL* url, NS::Error** error) {
  return impl(this) && archiving("serializeToURL", BinaryArchiveErrorInternalError, error, [&] {
           impl(this)->write(required(url, "URL")->fileSystemRepresentation());
           return this;
         });
}

}  // namespace MTL
