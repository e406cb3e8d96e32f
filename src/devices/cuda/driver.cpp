#include "devices/cuda/driver.hpp"

#include <dlfcn.h>

#include "support/error.hpp"

namespace smelt::cuda {
namespace {

void* openLibrary() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) fail(ErrorKind::notFound, "no NVIDIA driver was found ({})", dlerror());
  return library;
}

}  // namespace

void* findSymbol(const char* name) {
  static void* const library = openLibrary();
  void* symbol = dlsym(library, name);
  if (!symbol) fail(ErrorKind::device, "the NVIDIA driver is too old: it lacks {}", name);
  return symbol;
}

void throwFailure(const char* call, CUresult result) {
  static const Call<CUresult, const char**> getErrorString = "cuGetErrorString";
  const char* text = nullptr;
  if (getErrorString.unchecked(result, &text) != kSuccess || !text) text = "unknown error";
  if (result == kIllegalAddress || result == kMisalignedAddress) {
    fail(ErrorKind::pageFault,
         "the GPU faulted ({}, CUDA error {} from {}), and this process can no longer use it. SMELT_CHECK=bounds "
         "stops and names an access outside a buffer",
         text, result, call);
  }
  fail(result == kOutOfMemory ? ErrorKind::outOfMemory : ErrorKind::device, "{} failed: {} (CUDA error {})", call, text,
       result);
}

const Driver& driver() {
  static const Driver instance;
  return instance;
}

}  // namespace smelt::cuda
