#pragma once

#include "boundary.hpp"

namespace smelt::python {

void bindGraphs(nb::module_& module);

}  // namespace smelt::python
