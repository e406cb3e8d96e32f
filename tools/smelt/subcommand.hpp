// Lets a subcommand keep its options beside its code.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "commands.hpp"

namespace smelt::cli {

/// What overrides the SMELT_* variables.
struct Overrides {
  std::string device;
  std::string check;
  double timeout = -1;

  void apply() const;
};

/// An option that may be repeated, and takes one value each time so that it cannot swallow a file name.
void addList(CLI::App& app, const char* name, std::vector<std::string>& values, const char* form, const char* help);
/// --device and --timeout.
void addDeviceOptions(CLI::App& app, Overrides& overrides);
/// Those of `smelt run`.
void addLaunchOptions(CLI::App& app, LaunchOptions& launch, Overrides& overrides);

/// Defining one at namespace scope adds it to the command.
struct Subcommand {
  /// Runs once the overrides are in force. It returns the exit status, or throws Error.
  using Action = std::function<int(bool json)>;
  using Describe = Action (*)(CLI::App& app, Overrides& overrides);

  Subcommand(const char* name, const char* description, Describe describe);

  const char* name;
  const char* description;
  Describe describe;
};

}  // namespace smelt::cli
