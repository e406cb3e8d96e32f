// From the command line's options to what the compiler takes. Failures are thrown as Error.
#pragma once

#include "commands.hpp"
#include "compiler/library/library.hpp"

namespace smelt::cli {

std::shared_ptr<runtime::Library> openLibrary(const std::string& path, const SourceOptions& options);
/// The values of --constant, each of which must be in `declared`.
runtime::ConstantValues parseConstants(const SourceOptions& options,
                                       const std::vector<msl::FunctionConstant>& declared);

backend::Target chooseTarget(const CompileOptions& options);
backend::Variant chooseVariant(const CompileOptions& options);

}  // namespace smelt::cli
