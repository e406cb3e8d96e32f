// What the dispatches of one command list refer to. They own none of it, so that a long list is quick to record and to
// free, and two threads do not contend for the counts of its buffers.
#pragma once

#include "runtime/memory/buffer.hpp"
#include "runtime/specialize/pipeline.hpp"

namespace smelt::runtime {

/// What a parameter is bound to: a buffer, bytes or threadgroup memory. None, if the kernel does not use it.
struct Binding {
  Buffer* buffer = nullptr;
  uint64_t offset = 0;       // into the buffer
  uint64_t end = 0;          // of a texture or tensor in it
  ByteRange bytes;           // in the Store
  bool needsMemory = false;  // the bytes cannot travel in the argument block
  uint32_t threadgroupBytes = 0;
};

class Store {
 public:
  Store() = default;
  Store(Store&&) = default;
  Store& operator=(Store&&) = default;

  ByteRange addBytes(std::span<const std::byte> bytes);
  std::span<const std::byte> bytes(const ByteRange& range) const {
    return std::span(bytes_).subspan(range.begin, range.size());
  }

  // The results of these last as long as the store, even if it is moved.
  std::span<Binding> addBindings(size_t count);
  Buffer* hold(const std::shared_ptr<Buffer>& buffer);
  Pipeline* hold(const std::shared_ptr<Pipeline>& pipeline);

 private:
  std::vector<std::byte> bytes_;
  std::vector<std::vector<Binding>> blocks_;  // none outgrows its capacity
  std::vector<std::shared_ptr<Buffer>> buffers_;
  std::vector<std::shared_ptr<Pipeline>> pipelines_;
};

}  // namespace smelt::runtime
