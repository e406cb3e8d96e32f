#pragma once

#include <dlfcn.h>

#include "support/error.hpp"

namespace smelt::bench {

/// A peer's library, opened at run time so that one binary starts on every machine. It is never closed.
class SharedLibrary {
 public:
  explicit SharedLibrary(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (handle_ == nullptr) handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
    if (handle_ == nullptr) fail(ErrorKind::notFound, "{} is not installed", *names.begin());
  }

  template <class Function>
  Function* function(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr) fail(ErrorKind::notFound, "{} was not found", name);
    return reinterpret_cast<Function*>(address);
  }

  /// Calls a function that returns 0 for success. The arguments must have the parameters' types.
  template <class... Args>
  void call(const char* name, Args... args) const {
    require(function<int(Args...)>(name)(args...), name);
  }

  static void require(int status, const char* name) {
    if (status != 0) fail(ErrorKind::device, "{} failed with status {}", name, status);
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace smelt::bench
