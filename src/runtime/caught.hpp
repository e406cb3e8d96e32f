#pragma once

#include <new>
#include <optional>

#include "support/error.hpp"

namespace smelt::runtime {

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

}  // namespace smelt::runtime
