// How the sanitizer keeps its records on the runtime's objects.
#pragma once

#include "runtime/memory/buffer.hpp"
#include "sanitizer/shadow.hpp"

namespace smelt::check {

/// Null until the first makeShadow, which alone uses `traits`.
BufferShadow* shadowOf(const runtime::Buffer& buffer);
BufferShadow& makeShadow(runtime::Buffer& buffer, BufferTraits traits = {});

}  // namespace smelt::check
