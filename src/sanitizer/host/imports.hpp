#pragma once

#include <string_view>

namespace smelt::check {

/// Changes where the loaded programs and libraries, other than Smelt, find functions of other libraries.
/// `replacementOf` gives null for those that stay. Does nothing if nothing has been loaded since the last call.
void replaceImports(void* (*replacementOf)(std::string_view name));

/// The definition that the program would otherwise call.
void* definitionOf(const char* name);

}  // namespace smelt::check
