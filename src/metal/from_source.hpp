// For src/launch, which compiles with settings that MTL::CompileOptions lacks.
#pragma once

#include "Metal/Metal.hpp"
#include "compiler/library/library.hpp"

namespace smelt::metal {

/// The caller owns the result. Throws Error, and prints nothing.
MTL::Function* newFunction(MTL::Device* device, std::shared_ptr<runtime::Library> library, const std::string& name,
                           const runtime::ConstantValues& constants);

}  // namespace smelt::metal
