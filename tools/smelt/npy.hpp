// NumPy's .npy files. Failures are thrown as Error.
#pragma once

#include "array.hpp"

namespace smelt::cli {

/// Reads versions 1 to 3, in either byte order, row-major or column-major.
Array readNpy(const std::string& path);
void writeNpy(const std::string& path, const Array& array);

}  // namespace smelt::cli
