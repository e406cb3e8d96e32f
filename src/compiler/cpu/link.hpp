#pragma once

#include <memory>
#include <string>

#include "devices/cpu/calls.hpp"

namespace smelt::cpu {

struct Linked {
  KernelFunction kernel = nullptr;
  std::shared_ptr<void> code;  // unloads it when released
};

/// Makes an object file from `compile` callable.
Linked link(const std::string& object);

}  // namespace smelt::cpu
