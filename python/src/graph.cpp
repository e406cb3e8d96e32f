#include "graph.hpp"
void smelt::python::bindGraphs(nb::module_&) {}
