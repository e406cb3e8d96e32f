// Crossing from Python into Smelt and back: the GIL, signals, exceptions and the runtime's messages.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <string_view>

namespace smelt::python {

namespace nb = nanobind;

/// Call once, when the module loads.
void installBoundary();

/// Runs `work` without the GIL. The warnings and logs that it causes then go to this Python thread, and its failures
/// are not printed, since `work` throws them.
void withoutGil(const std::function<void()>& work);

/// A compiler's message may quote part of a character.
nb::object toText(std::string_view bytes);

}  // namespace smelt::python
