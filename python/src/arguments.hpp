// Python's arguments, checked against a kernel's declarations. Use these with the GIL.
#pragma once

#include "launch/kernel.hpp"
#include "view.hpp"

namespace smelt::python {

using launch::Kernel;

struct BoundCall {
  launch::Call call;
  std::vector<std::shared_ptr<void>> loans;  // keep the arrays' memory where it is
};

/// `grid` and `group` may be None.
BoundCall bindCall(const Kernel& kernel, const nb::args& positional, const nb::kwargs& named, nb::handle grid,
                   nb::handle group);

launch::Constants bindConstants(const Kernel& kernel, const nb::kwargs& named);

}  // namespace smelt::python
