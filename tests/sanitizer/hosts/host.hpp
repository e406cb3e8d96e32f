// Small host programs, each with a mistake and its mend. hosts_test.cpp runs them under `smelt check`:
//   sanitizer-hosts               lists them
//   sanitizer-hosts TITLE [mended]
// A title ends with the public report that the case is after, if there is one.
#pragma once

#include <Metal/Metal.hpp>
#include <functional>
#include <string>
#include <vector>

namespace smelt::test {

/// The numbers that a kernel's thread reads or writes, and the size of most buffers.
constexpr size_t kCount = 16;
constexpr size_t kBytes = kCount * sizeof(int);

/// Ends the program with a message unless `holds`.
void require(bool holds);
inline int* numbersOf(MTL::Buffer* buffer) { return static_cast<int*>(buffer->contents()); }
NS::String* text(const std::string& characters);

struct Host {
  /// One of the kernels in host.cpp.
  MTL::ComputePipelineState* pipeline(const char* name) const;
  MTL::Library* library() const;
  MTL::Buffer* buffer(size_t bytes = kBytes, MTL::ResourceOptions options = MTL::ResourceStorageModeShared) const;

  // These give a command buffer that has yet to be committed.
  MTL::CommandBuffer* compute(const char* kernel, const std::function<void(MTL::ComputeCommandEncoder*)>& encode) const;
  MTL::CommandBuffer* blit(const std::function<void(MTL::BlitCommandEncoder*)>& encode) const;
  MTL::CommandBuffer* launch(const char* kernel, const std::vector<MTL::Buffer*>& buffers, size_t threads = kCount,
                             size_t offset = 0) const;

  bool isMended = false;
  MTL::Device* device = MTL::CreateSystemDefaultDevice();
  MTL::CommandQueue* queue = device->newCommandQueue();
};

void dispatch(MTL::ComputeCommandEncoder* encoder, size_t threads = 1);
MTL::CommandBuffer* committed(MTL::CommandBuffer* commands);
void finish(MTL::CommandBuffer* commands);

/// The mistake must give findings of one kind, and one of them must have `words` in its report and a line of the host's
/// that ends with "// here" in its stacks, if `isPlaced`. A case with no kind has no mistake.
struct Case {
  const char* title;
  const char* kind;
  const char* words;
  void (*run)(Host& host);
  bool isPlaced = true;
  /// What it gives without the sanitizer, if that is tested: "warning" or "error".
  const char* byDefault = "";
  /// Runs before the first call of Metal.
  void (*prepare)() = nullptr;
};

/// Adds cases to the program.
struct Cases {
  Cases(std::initializer_list<Case> cases) noexcept;
};

}  // namespace smelt::test
