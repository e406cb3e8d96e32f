// From the command line's options to what the compiler takes. Failures are thrown as Error.
#pragma once

#include "commands.hpp"
#include "launch/library.hpp"

namespace smelt::cli {

launch::Library openLibrary(const std::string& path, const SourceOptions& options);
/// The values of --constant, each of which must be in `declared`.
launch::Constants parseConstants(const SourceOptions& options, const std::vector<msl::FunctionConstant>& declared);

launch::CodeRequest codeRequest(const CompileOptions& options);

}  // namespace smelt::cli
