#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "runtime/observer.hpp"
#include "runtime/settings.hpp"
#include "runtime/trace.hpp"
#include "support/error.hpp"
#include "support/mac_model.hpp"
#include "support/workers.hpp"

namespace smelt {
namespace {

constexpr double kTimeoutWhileChecking = 600;

struct Current {
  std::mutex mutex;
  std::optional<Options> options;
};

Current& current() {
  static auto* const instance = new Current;
  return *instance;
}

std::atomic<Check> currentCheck = Check::bounds;
std::atomic<double> currentTimeout = 0;
std::atomic<bool> currentNan = false;
std::atomic<bool> currentProfiling = false;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

bool isDeviceName(std::string_view name) {
  if (name.empty() || name == "cpu" || name == "cuda") return true;
  constexpr std::string_view kPrefix = "cuda:";
  return name.starts_with(kPrefix) && name != kPrefix &&
         name.find_first_not_of("0123456789", kPrefix.size()) == std::string_view::npos;
}

Check parseCheck(const std::string& text) {
  if (text == "off") return Check::off;
  if (text == "bounds") return Check::bounds;
  if (text == "all") return Check::all;
  fail(ErrorKind::misuse, "SMELT_CHECK is '{}', but must be off, bounds or all", text);
}

CompileMode parseMode(const std::string& text) {
  if (text.empty() || text == "lazy") return CompileMode::lazy;
  if (text == "eager") return CompileMode::eager;
  if (text == "exact") return CompileMode::exact;
  fail(ErrorKind::misuse, "SMELT_COMPILE is '{}', but must be lazy, eager or exact", text);
}

std::atomic<CompileMode>& currentMode() {
  static std::atomic mode = parseMode(variable("SMELT_COMPILE"));
  return mode;
}

bool isSet(const char* name) {
  const std::string text = variable(name);
  if (!text.empty() && text != "0" && text != "1")
    fail(ErrorKind::misuse, "{} is '{}', but must be 0 or 1", name, text);
  return text == "1";
}

double parseTimeout(const std::string& text) {
  double seconds = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (failure != std::errc() || end != text.data() + text.size()) {
    fail(ErrorKind::misuse, "SMELT_TIMEOUT is '{}', but must be a number of seconds, or 0 for no limit", text);
  }
  return seconds;
}

std::string cacheDirectory() {
  if (const char* chosen = std::getenv("SMELT_CACHE_DIR")) return chosen;
  if (const std::string caches = variable("XDG_CACHE_HOME"); caches.starts_with('/')) return caches + "/smelt";
  const std::string home = variable("HOME");
  return home.empty() ? "" : home + "/.cache/smelt";
}

Options fromEnvironment() {
  // So that their bad values are refused with the others.
  threadCount();
  currentMode();
  macModel();
  runtime::keepsLines();
  Options options{.device = variable("SMELT_DEVICE"),
                  .trace = variable("SMELT_TRACE"),
                  .cacheDirectory = cacheDirectory(),
                  .checkNan = isSet("SMELT_CHECK_NAN"),
                  .suppressions = variable("SMELT_CHECK_SUPPRESS"),
                  .findings = variable("SMELT_CHECK_FINDINGS"),
                  .counts = variable("SMELT_CHECK_COUNTS")};
  if (const std::string text = variable("SMELT_CHECK"); !text.empty()) options.check = parseCheck(text);
  if (options.check == Check::all) options.timeout = kTimeoutWhileChecking;
  if (const std::string text = variable("SMELT_TIMEOUT"); !text.empty()) options.timeout = parseTimeout(text);
  return options;
}

void apply(const Options& options) {
  if (!isDeviceName(options.device)) {
    fail(ErrorKind::misuse, "the device (SMELT_DEVICE) is '{}', but must be cpu, cuda or cuda:N", options.device);
  }
  if (!std::isfinite(options.timeout) || options.timeout < 0) {
    fail(ErrorKind::misuse, "the timeout (SMELT_TIMEOUT) is {}, but must be a number of seconds, or 0 for no limit",
         options.timeout);
  }
  runtime::observer().apply(options);
  runtime::trace::writeTo(options.trace);
  currentNan = options.checkNan;
  currentProfiling = !options.counts.empty();
  currentCheck = options.check;
  currentTimeout = options.timeout;
  current().options = options;
}

/// Those that lie within the first `size` bytes. The rest of either may not exist.
void copyFields(Options& to, const Options& from, size_t size) {
  const auto copy = [&](auto... fields) {
    const auto exists = [&](auto field) {
      return reinterpret_cast<const char*>(&(to.*field)) < reinterpret_cast<const char*>(&to) + size;
    };
    ((exists(fields) ? void(to.*fields = from.*fields) : void()), ...);
  };
  copy(&Options::device, &Options::check, &Options::timeout, &Options::trace, &Options::cacheDirectory,
       &Options::checkNan, &Options::suppressions, &Options::findings, &Options::counts);
  static_assert(offsetof(Options, counts) + sizeof(std::string) == sizeof(Options));
}

}  // namespace

void detail::readOptions(Options& options, size_t size) {
  const std::lock_guard lock(current().mutex);
  if (!current().options) apply(fromEnvironment());
  copyFields(options, *current().options, size);
}

void detail::writeOptions(const Options& options, size_t size) {
  const std::lock_guard lock(current().mutex);
  Options whole = current().options.value_or(Options());
  copyFields(whole, options, size);
  apply(whole);
}

CompileMode compileMode() { return currentMode(); }
void setCompileMode(CompileMode mode) { currentMode() = mode; }

void runtime::noteTiming() {
  CompileMode lazy = CompileMode::lazy;
  currentMode().compare_exchange_strong(lazy, CompileMode::eager);
}

// No command exists without a device, and the API hands out none before it has read the options.
Check runtime::checkLevel() { return currentCheck; }
bool runtime::keepsLines() { return isSet("SMELT_LINE_INFO"); }
bool runtime::isProfiling() { return currentProfiling; }
bool runtime::checksNans() { return currentNan; }
double runtime::timeoutSeconds() { return currentTimeout; }

double runtime::patienceSeconds() {
  constexpr double kLongest = 10;
  const double timeout = currentTimeout;
  return timeout == 0 ? kLongest : std::min(timeout, kLongest);
}

}  // namespace smelt
