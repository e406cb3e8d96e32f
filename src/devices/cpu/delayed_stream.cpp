#include "devices/cpu/delayed_stream.hpp"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>
#include <utility>

#include "support/caught.hpp"

namespace smelt::cpu {
namespace {

/// Runs steps in order.
class Engine {
 public:
  Engine() : thread_([this] { serve(); }) {}
  ~Engine() { post(nullptr); }
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  /// Returns its number.
  uint64_t post(std::function<void()> step) {
    const std::lock_guard lock(mutex_);
    steps_.push_back(std::move(step));
    changed_.notify_all();
    return ++posted_;
  }

  bool hasRun(uint64_t number) const { return finished_ >= number; }

  void waitFor(uint64_t number) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return hasRun(number); });
  }

 private:
  void serve() {
    for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
      changed_.wait(lock, [&] { return !steps_.empty(); });
      const std::function<void()> step = std::move(steps_.front());
      steps_.pop_front();
      if (!step) return;
      lock.unlock();
      step();
      lock.lock();
      ++finished_;
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> steps_;
  uint64_t posted_ = 0;
  std::atomic<uint64_t> finished_ = 0;
  std::jthread thread_;
};

class DelayedStream final : public backend::Stream {
 public:
  DelayedStream(std::unique_ptr<backend::Stream> inner, const DelayedStream* sibling)
      : inner_(std::move(inner)), engine_(sibling ? sibling->engine_ : std::make_shared<Engine>()) {}
  ~DelayedStream() override { engine_->waitFor(last_); }
  DelayedStream(const DelayedStream&) = delete;
  DelayedStream& operator=(const DelayedStream&) = delete;

  void upload(uint64_t destination, std::span<const std::byte> bytes) override {
    post([=, this, copy = std::vector(bytes.begin(), bytes.end())] { inner_->upload(destination, copy); });
  }
  void begin(const backend::Outline& outline) override {
    post([=, this] { inner_->begin(outline); });
  }
  void launch(const backend::Executable& executable, std::span<std::byte> arguments, backend::Wave wave) override {
    post([&executable, wave, this, copy = std::vector(arguments.begin(), arguments.end())]() mutable {
      inner_->launch(executable, copy, wave);
    });
    // The sanitizer's record of the dispatch lasts only for this call.
    if (reinterpret_cast<const backend::ArgumentHeader*>(arguments.data())->checker != 0) engine_->waitFor(last_);
  }
  void copy(uint64_t destination, uint64_t source, uint64_t size, const backend::Rows& rows) override {
    post([=, this] { inner_->copy(destination, source, size, rows); });
  }
  void fill(uint64_t destination, uint64_t size, uint8_t value) override {
    post([=, this] { inner_->fill(destination, size, value); });
  }
  void timestamp(size_t index) override {
    post([=, this] { inner_->timestamp(index); });
  }
  void submit() override {
    post([this] { inner_->submit(); });
  }

  bool isDone() override { return engine_->hasRun(last_); }
  backend::TimeSpan finish() override {
    engine_->waitFor(last_);
    rethrow(std::exchange(failure_, std::nullopt));
    return inner_->finish();
  }

  const uint64_t* timestamps() const override { return inner_->timestamps(); }
  backend::Reports& reports() override { return inner_->reports(); }
  uint64_t reportsAddress() const override { return inner_->reportsAddress(); }
  uint64_t statusAddress() const override { return inner_->statusAddress(); }
  std::optional<uint32_t> runningDispatch() override { return inner_->runningDispatch(); }
  void stop() override { inner_->stop(); }

 private:
  void post(std::function<void()> step) {
    last_ = engine_->post([this, step = std::move(step)] {
      if (const std::optional<Error> failure = caught(step); !failure_) failure_ = failure;
    });
  }

  std::unique_ptr<backend::Stream> inner_;
  std::shared_ptr<Engine> engine_;
  uint64_t last_ = 0;
  std::optional<Error> failure_;
};

}  // namespace

std::unique_ptr<backend::Stream> delayed(std::unique_ptr<backend::Stream> inner, backend::Stream* sibling) {
  return std::make_unique<DelayedStream>(std::move(inner), static_cast<DelayedStream*>(sibling));
}

}  // namespace smelt::cpu
