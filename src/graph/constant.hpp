// A constant's bytes, in memory or still in their file.
#pragma once

#include <sys/stat.h>

#include "graph/types.hpp"

namespace smelt::graph {

/// An open regular file.
class File {
 public:
  explicit File(std::string path);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const std::string& path() const { return path_; }
  size_t size() const { return opened_.st_size; }
  /// The whole file, mapped for as long as the result lives.
  std::shared_ptr<const char> map() const;
  /// Throws if the file has changed since it was opened.
  void read(size_t offset, size_t size, char* destination) const;

 private:
  std::string path_;
  int descriptor_;
  struct stat opened_{};
};

struct Constant {
  TensorType type;
  std::string bytes;  // if there is no file
  std::shared_ptr<const File> file;
  size_t offset = 0;

  void read(char* destination) const;
};

}  // namespace smelt::graph
