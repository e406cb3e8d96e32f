#pragma once

#include <memory>
#include <span>

#include "devices/device.hpp"

namespace smelt::cpu {

/// Links a compiled kernel into this process.
std::shared_ptr<backend::Executable> load(backend::Binary binary);

/// Runs a whole dispatch on the calling thread and the process's worker threads, and returns when it is done or has
/// seen Status::stop. `arguments` starts with a complete ArgumentHeader. Several threads may call this at once.
void run(const backend::Executable& executable, std::span<const std::byte> arguments);

}  // namespace smelt::cpu
