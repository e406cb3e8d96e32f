// Failures that wait, or cross to another thread, are kept as an Error and never as a std::exception_ptr. That belongs
// to libstdc++, and would crash in a program that brings libc++'s exception handling with it.
#pragma once

#include <new>
#include <optional>

#include "support/error.hpp"

namespace smelt {

/// Runs `work`, and returns what it threw as an Error.
template <class Function>
std::optional<Error> caught(const Function& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return Error(ErrorKind::outOfMemory, "out of host memory");
  } catch (const std::exception& error) {
    return Error(ErrorKind::internal, error.what());
  }
}

inline void rethrow(const std::optional<Error>& failure) {
  if (failure) throw Error(*failure);
}

}  // namespace smelt
