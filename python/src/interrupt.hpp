#pragma once

namespace smelt::python {

/// How long a wait may go without a look for Ctrl-C.
constexpr double kInterruptSeconds = 0.02;

/// Runs Python's signal handlers, and throws what they raise. Call it without the GIL.
void checkInterrupt();

}  // namespace smelt::python
