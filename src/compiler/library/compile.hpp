#pragma once

#include <functional>

#include "abi/binary.hpp"

namespace smelt::runtime {

using backend::Output;

/// Takes a kernel to a target; Binary::code holds the output. Needs no device, and uses the disk cache.
backend::Binary compile(const backend::Kernel& kernel, const backend::Variant& variant, const backend::Target& target,
                        Output output = Output::code);

/// What `assemble` makes of some code, by way of the disk cache, which keeps no empty result. `assembler` names all
/// else that decides it.
std::string assembled(const std::string& code, const std::string& assembler,
                      const std::function<std::string()>& assemble);

/// The variant for threadgroups of one shape and bindings about which nothing is known.
backend::Variant plainVariant(Check check, const backend::Size3& group = {256, 1, 1});

}  // namespace smelt::runtime
