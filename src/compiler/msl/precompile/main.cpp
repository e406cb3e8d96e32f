// Build step: precompiles the standard library for embedding in libsmelt.so.
#include <cstdio>

#include "compiler/msl/unit.hpp"
#include "support/embedded.hpp"
#include "support/error.hpp"

std::span<const smelt::EmbeddedFile> smelt::precompiledStdlib() { return {}; }

int main(int count, char** arguments) {
  try {
    if (count != 2) smelt::fail(smelt::ErrorKind::misuse, "usage: smelt-precompile OUTPUT\n");
    smelt::msl::precompileStdlib(arguments[1]);
    return 0;
  } catch (const smelt::Error& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
