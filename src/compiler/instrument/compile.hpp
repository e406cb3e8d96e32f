#pragma once

#include "compiler/passes/prepare.hpp"

namespace smelt::check {

/// Makes a faithful kernel. The source and its includes give reports their text.
backend::Kernel prepare(passes::EmittedKernel& kernel, const std::map<uint32_t, std::string>& constants,
                        const msl::Source& source, const msl::Unit::Dependencies& dependencies);

/// Instruments a faithful kernel, and compiles it for the CPU.
backend::Binary compile(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Target& target,
                        backend::Output output);

}  // namespace smelt::check
