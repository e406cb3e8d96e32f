// The smelt command: its options, and how failures become exit statuses.
#include "json.hpp"
#include "smelt/options.hpp"
#include "subcommand.hpp"

namespace smelt::cli {
namespace {

constexpr const char* kExitHelp =
    R"(Exit status: 0 success, 1 the source does not compile, 2 bad arguments or input files,
3 the kernel failed, 4 the device is absent or failed, 5 a bug in Smelt.)";

constexpr const char* kValueHelp = R"(Values for --arg:
  a.npy               a NumPy file, whose element type must be the parameter's
  a.png  or  a.jpg    a picture, as rows of RGBA pixels
  rand:f32:64x64      generated: rand, zeros, ones or iota, then a type and a shape
  2048  or  1,2.5,3   numbers of the parameter's type
  u32:5,f32:0.5       the fields of a struct
  linear,repeat       the options of a sampler
Types: f32 f16 bf16 i8 u8 i16 u16 i32 u32 i64 u64 bool

Example:
  smelt run matmul.metal --grid 2048,2048 --group 32,32 --arg A=a.npy --arg B=rand:f32:2048x2048 \
      --arg C=zeros:f32:2048x2048 --arg N=2048 --save C=c.npy)";

std::vector<const Subcommand*>& subcommands() {
  static std::vector<const Subcommand*> all;
  return all;
}

void addSourceOptions(CLI::App& app, SourceOptions& source, Overrides& overrides) {
  app.add_option("-k,--kernel", source.kernel, "The kernel's name");
  addList(app, "-I", source.includeDirectories, "DIR", "Search this folder for included files");
  addList(app, "-D", source.macros, "NAME[=VALUE]", "Define a macro");
  addList(app, "--constant", source.constants, "NAME=VALUE", "Set a function constant");
  app.add_option("--language-version", source.languageVersion, "Of Metal's language (default: 3.2, or SMELT_PROFILE's)")
      ->type_name("X.Y");
  app.add_option("--math", source.mathMode, "The math mode (default: fast)")
      ->check(CLI::IsMember({"safe", "relaxed", "fast"}));
  app.add_flag("--precise-functions", source.preciseFunctions, "Make exp mean precise::exp, and so on");
  app.add_option("--group", source.group, "Threads in a threadgroup")->type_name("X[,Y[,Z]]");
  app.add_option("--check", overrides.check, "Checks on memory accesses (default: SMELT_CHECK, else bounds)")
      ->check(CLI::IsMember({"off", "bounds", "all"}));
}

void addCompileOptions(CLI::App& app, CompileOptions& compile, Overrides& overrides) {
  app.add_option("FILE", compile.files, "Metal source; several with --all-kernels")->required();
  addSourceOptions(app, compile.source, overrides);
  auto* list = app.add_flag("--list", compile.list, "Print the kernels and their parameters");
  auto* emit = app.add_option("--emit", compile.emit, "Print the optimised code")
                   ->check(CLI::IsMember({"llvm", "ptx", "asm"}))
                   ->excludes(list);
  app.add_option("-o,--output", compile.output, "Write that code to a file")->needs(emit);
  app.add_flag("--lines", compile.lines, "Give PTX the source's line numbers")->needs(emit);
  auto* resources = app.add_flag("--resources", compile.resources,
                                 "Print each kernel's threadgroup memory, and its registers on an NVIDIA GPU")
                        ->excludes(list, emit);
  app.add_flag("--all-kernels", compile.allKernels, "Take every kernel of every file to machine code or PTX")
      ->excludes(list, emit, resources, "--kernel", "--constant");
  app.add_option("--target", compile.target, "The back end (default: cpu, or cuda for --emit ptx)")
      ->check(CLI::IsMember({"cpu", "cuda"}));
  app.add_option("--arch", compile.architecture, "Such as sm_90 or znver4 (default: sm_80, or this CPU)");
  app.add_option("-j,--jobs", compile.jobs, "Threads for --all-kernels (default: all cores)")
      ->check(CLI::Range(1, 1024));
}

void addBenchOptions(CLI::App& app, BenchOptions& bench) {
  app.add_option("--samples", bench.samples, "Timed launches (default: 21)")->check(CLI::Range(1, 100000));
  app.add_flag("--cold", bench.cold, "Flush the device's caches before each launch");
  app.add_option("--bytes", bench.bytes, "Bytes that a launch moves (default: the sizes of the buffers it uses)")
      ->check(CLI::Range(int64_t{1}, INT64_MAX));
  auto* sweep = app.add_flag("--sweep", bench.sweep, "Try many threadgroup shapes and draw their times");
  app.add_option("--svg", bench.svg, "Also draw the sweep in this file")->needs(sweep);
}

ExitStatus statusOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::source:
    case ErrorKind::unsupported: return kCompileError;
    case ErrorKind::notFound:
    case ErrorKind::misuse: return kBadInput;
    case ErrorKind::outOfMemory:
    case ErrorKind::pageFault:
    case ErrorKind::finding:
    case ErrorKind::timeout: return kKernelFailed;
    case ErrorKind::device: return kDeviceError;
    default: return kInternalError;
  }
}

int report(ExitStatus status, const std::string& message, bool json, bool printed = false) {
  if (json) printJson({{"error", message}, {"status", status}});
  if (!printed) printFailure(message);
  return status;
}

int execute(int argc, char** argv) {
  Overrides overrides;
  CompileOptions compileOptions;
  LaunchOptions launchOptions;
  BenchOptions benchOptions;
  TraceOptions traceOptions;
  bool json = false;

  CLI::App app("Smelt runs Metal compute kernels on NVIDIA GPUs and on CPUs.", "smelt");
  app.set_version_flag("--version", "smelt " SMELT_VERSION);
  app.require_subcommand(0, 1);
  app.footer(kExitHelp);
  const auto add = [&](const char* name, const char* description) -> CLI::App& {
    CLI::App* command = app.add_subcommand(name, description);
    command->add_flag("--json", json, "Print the result, or the error, as JSON");
    return *command;
  };
  const CLI::App& devicesCommand = add("devices", "List the devices");
  CLI::App& compileCommand = add("compile", "Check a source file, list its kernels or print their code; needs no GPU");
  addCompileOptions(compileCommand, compileOptions, overrides);
  CLI::App& runCommand = add("run", "Launch a kernel once");
  addLaunchOptions(runCommand, launchOptions, overrides);
  CLI::App& benchCommand = add("bench", "Time a kernel by the device's clock");
  addLaunchOptions(benchCommand, launchOptions, overrides);
  addBenchOptions(benchCommand, benchOptions);
  CLI::App& traceCommand = add("trace", "Run a program, and record what it has Smelt do as a trace for Perfetto");
  traceCommand.add_option("-o,--output", traceOptions.output, "The trace file (default: trace.json)");
  traceCommand.add_option("PROGRAM", traceOptions.command, "The program and its arguments, after --")->required();
  traceCommand.footer("The exit status is the program's.");
  std::map<std::string, Subcommand::Action> actions;
  for (const Subcommand* command : subcommands())
    actions[command->name] = command->describe(add(command->name, command->description), overrides);

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      fmt::print(stderr, "{}", app.help());
      return kBadInput;
    }
    if (traceCommand) return trace(traceOptions, json);
    overrides.apply();
    if (const auto action = actions.find(app.get_subcommands()[0]->get_name()); action != actions.end())
      return action->second(json);
    if (devicesCommand) return devices(json);
    if (compileCommand) return (compileOptions.allKernels ? compileAll : compile)(compileOptions, json);
    return runCommand ? run(launchOptions, json) : bench(launchOptions, benchOptions, json);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    json = std::find(argv, argv + argc, std::string_view("--json")) != argv + argc;
    return report(kBadInput, fmt::format("{} (see --help)", error.what()), json);
  } catch (const PrintedError& error) {
    return report(statusOf(error.kind()), error.what(), json, true);
  } catch (const Error& error) {
    return report(statusOf(error.kind()), error.what(), json);
  } catch (const std::system_error& error) {  // as when standard output is full
    return report(kBadInput, error.what(), false);
  } catch (const std::bad_alloc&) {
    return report(kKernelFailed, "out of memory", json);
  } catch (const std::exception& error) {
    return report(kInternalError, error.what(), json);
  }
}

}  // namespace

void Overrides::apply() const {
  Options settings;
  try {
    settings = options();
  } catch (const std::runtime_error& error) {
    throw Error(ErrorKind::misuse, error.what());
  }
  if (!device.empty()) settings.device = device;
  if (!check.empty()) settings.check = check == "off" ? Check::off : check == "all" ? Check::all : Check::bounds;
  if (timeout >= 0) settings.timeout = timeout;
  setOptions(settings);
}

void addList(CLI::App& app, const char* name, std::vector<std::string>& values, const char* form, const char* help) {
  app.add_option(name, values, help)->allow_extra_args(false)->type_name(form);
}

void addDeviceOptions(CLI::App& app, Overrides& overrides) {
  app.add_option("--device", overrides.device, "cpu, cuda or cuda:N (default: SMELT_DEVICE, else the best one)");
  app.add_option("--timeout", overrides.timeout, "Seconds for one launch, 0 for no limit (default: 60)")
      ->check(CLI::Range(0.0, 1e6));
}

void addLaunchOptions(CLI::App& app, LaunchOptions& launch, Overrides& overrides) {
  app.add_option("FILE", launch.file, "Metal source")->required();
  addSourceOptions(app, launch.source, overrides);
  app.add_option("--grid", launch.grid, "Threads in the whole grid (default: one for each texel of a texture)")
      ->type_name("X[,Y[,Z]]");
  addList(app, "--arg", launch.arguments, "NAME=VALUE", "Give a parameter its value");
  addList(app, "--threadgroup", launch.threadgroupMemory, "NAME=BYTES", "Size a parameter in threadgroup memory");
  addList(app, "--format", launch.formats, "NAME=FORMAT", "Give a texture a pixel format, such as RGBA8Unorm_sRGB");
  addList(app, "--save", launch.saves, "NAME=FILE",
          "Write a parameter's contents after one launch as .npy, .png or .jpg");
  app.add_option("--seed", launch.seed, "Seed for rand values (default: 0)");
  addDeviceOptions(app, overrides);
  app.footer(kValueHelp);
}

Subcommand::Subcommand(const char* name, const char* description, Describe describe)
    : name(name), description(description), describe(describe) {
  subcommands().push_back(this);
}

void printFailure(const std::string& message) {
  // The compiler's messages start with their place, where editors look for it.
  if (message.find(": error: ") == std::string::npos && message.find(": fatal error: ") == std::string::npos) {
    return printMessage("error", message);
  }
  fmt::print(stderr, "{}{}", message, message.ends_with('\n') ? "" : "\n");
}

}  // namespace smelt::cli

int main(int argc, char** argv) {
  const int status = smelt::cli::execute(argc, argv);
  if (std::fflush(stdout) == 0) return status;
  smelt::printMessage("error", "cannot write to standard output");
  return smelt::cli::kBadInput;
}
