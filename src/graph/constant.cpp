#include "graph/constant.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace smelt::graph {

// Without O_NONBLOCK, opening a pipe would wait for a writer.
File::File(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) invalid("cannot open '{}': {}", path_, std::strerror(errno));
  if (fstat(descriptor_, &opened_) == 0 && S_ISREG(opened_.st_mode)) return;
  close(descriptor_);
  invalid("'{}' is not a regular file", path_);
}

File::~File() { close(descriptor_); }

std::shared_ptr<const char> File::map() const {
  if (size() == 0) return nullptr;
  void* start = mmap(nullptr, size(), PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (start == MAP_FAILED) invalid("cannot read '{}': {}", path_, std::strerror(errno));
  return {static_cast<const char*>(start), [start, size = size()](const char*) { munmap(start, size); }};
}

void File::read(size_t offset, size_t size, char* destination) const {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = pread(descriptor_, destination + done, size - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) invalid("cannot read '{}': {}", path_, std::strerror(errno));
    if (count == 0) break;
    done += count;
  }
  struct stat now{};
  if (done < size || fstat(descriptor_, &now) != 0 || now.st_size != opened_.st_size ||
      now.st_mtim.tv_sec != opened_.st_mtim.tv_sec || now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
    invalid("'{}' has changed since the model was imported; import it again", path_);
  }
}

void Constant::read(char* destination) const {
  if (file) return file->read(offset, type.bytes(), destination);
  bytes.copy(destination, bytes.size());
}

}  // namespace smelt::graph
