#pragma once

#include "devices/cuda/allocator.hpp"

namespace smelt::cuda {

class Executable final : public backend::Executable {
 public:
  Executable(Context& context, backend::Binary code)
      : backend::Executable(std::move(code)), library_(context.assemble(binary().code)) {}

  void load(Context& context) {
    kernel_ = library_ ? context.loadKernel(library_, backend::Binary::kEntry)
                       : context.loadKernel(binary().code, backend::Binary::kEntry);
    kernel_.name = binary().kernelName;
    // The driver allows more than 48 KiB only on request.
    if (binary().cuda.tileBytes != 0)
      context.allowSharedBytes(kernel_, binary().cuda.sharedBytes(binary().cuda.mostThreadgroupBytes));
  }
  const LoadedKernel& kernel() const { return kernel_; }

 private:
  Owned<CUlibrary> library_;
  LoadedKernel kernel_;
};

std::unique_ptr<backend::Stream> makeStream(Context& context, Allocator& allocator, backend::Stream* sibling);

}  // namespace smelt::cuda
