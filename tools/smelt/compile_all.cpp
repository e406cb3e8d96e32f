#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <optional>
#include <thread>

#include "json.hpp"
#include "source.hpp"

namespace smelt::cli {
namespace {

/// Workers take the kernels of the files that are open before they open another, so few are in memory at once.
class Batch {
 public:
  explicit Batch(const CompileOptions& options) : options_(options), request_(codeRequest(options)) {}

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return !tasks_.empty() || nextFile_ < options_.files.size() || opened_ == nextFile_; });
      if (!tasks_.empty()) {
        compileNext(lock);
      } else if (nextFile_ < options_.files.size()) {
        openNext(lock);
      } else {
        return;
      }
      drawProgress();
    }
  }

  int report(double seconds, bool json) const {
    clearProgress();
    if (json) {
      printJson({{"files", opened_},
                 {"kernels", kernels_},
                 {"compiled", compiled_},
                 {"unsupported", unsupported_},
                 {"failed", failed_},
                 {"seconds", seconds}});
    } else {
      fmt::print("Compiled {} of {} kernels in {} file{} in {:.1f} s; not supported: {}; failed: {}\n", compiled_,
                 kernels_, opened_, opened_ == 1 ? "" : "s", seconds, counts(unsupported_), counts(failed_));
    }
    return failed_.empty() ? kSuccess : kCompileError;
  }

 private:
  struct Task {
    std::optional<launch::Library> library;
    std::string file, kernel;
  };

  static std::string counts(const Json& problems) {
    const size_t files =
        std::count_if(problems.begin(), problems.end(), [](auto& entry) { return entry["kernel"].is_null(); });
    return files == 0 ? std::to_string(problems.size())
                      : fmt::format("{} and {} of the files", problems.size() - files, files);
  }

  /// Runs `step` without the lock, and records its failure.
  template <class Step>
  bool attempt(std::unique_lock<std::mutex>& lock, const Task& task, Step step) {
    lock.unlock();
    try {
      step();
    } catch (const std::exception& exception) {
      lock.lock();
      const auto* error = dynamic_cast<const Error*>(&exception);
      const bool unsupported = error != nullptr && error->kind() == ErrorKind::unsupported;
      (unsupported ? unsupported_ : failed_)
          .push_back({{"file", task.file},
                      {"kernel", task.library ? Json(task.kernel) : Json()},
                      {"error", exception.what()}});
      clearProgress();
      fmt::print(stderr, "{}: {}{}\n", unsupported ? "NOT SUPPORTED" : "FAILED", task.file,
                 task.library ? ", kernel " + task.kernel : "");
      printFailure(exception.what());
      return false;
    }
    lock.lock();
    return true;
  }

  void openNext(std::unique_lock<std::mutex>& lock) {
    const std::string& file = options_.files[nextFile_++];
    std::optional<launch::Library> library;
    if (attempt(lock, {std::nullopt, file}, [&] { library = openLibrary(file, options_.source); })) {
      for (const std::string& name : library->kernelNames()) tasks_.push_back({library, file, name});
      kernels_ += library->kernelNames().size();
    }
    ++opened_;
    changed_.notify_all();
  }

  void compileNext(std::unique_lock<std::mutex>& lock) {
    const Task task = std::move(tasks_.front());
    tasks_.pop_front();
    compiled_ += attempt(lock, task, [&] {
      launch::CodeRequest request = request_;
      const uint32_t most = task.library->signature(task.kernel).maxThreads;
      if (backend::volume(request.group) > most) request.group = {most, 1, 1};
      task.library->generate(task.kernel, {}, request);
    });
    ++finished_;
  }

  void clearProgress() const {
    if (onTerminal_) fmt::print(stderr, "\r\033[K");
  }

  void drawProgress() const {
    constexpr size_t kWidth = 30;
    if (!onTerminal_) return;
    const size_t filled = kWidth * finished_ * opened_ / (std::max<size_t>(kernels_, 1) * options_.files.size());
    fmt::print(stderr, "\r[{:{}}] {}/{} kernels, {}/{} files\033[K", std::string(filled, '#'), kWidth, finished_,
               kernels_, opened_, options_.files.size());
  }

  const CompileOptions& options_;
  const launch::CodeRequest request_;
  const bool onTerminal_ = isatty(STDERR_FILENO) != 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  size_t nextFile_ = 0, opened_ = 0, kernels_ = 0, finished_ = 0, compiled_ = 0;
  Json unsupported_ = Json::array(), failed_ = Json::array();
};

}  // namespace

int compileAll(const CompileOptions& options, bool json) {
  const auto start = std::chrono::steady_clock::now();
  cpu_set_t cores;
  const unsigned available = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  Batch batch(options);
  {
    std::vector<std::jthread> workers(options.jobs != 0 ? options.jobs : available);
    for (std::jthread& worker : workers) worker = std::jthread([&] { batch.work(); });
  }
  return batch.report(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), json);
}

}  // namespace smelt::cli
