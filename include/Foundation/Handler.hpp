// What the API takes where metal-cpp takes a std::function or a block.
#pragma once

#include "NSTypes.hpp"

#ifdef __BLOCKS__
extern "C" void* _Block_copy(const void* block);
extern "C" void _Block_release(const void* block);
#endif

// Converts between a plain pointer and one that ARC may manage, with no change of ownership.
#ifdef __has_feature
#if __has_feature(objc_arc)
#define SMELT_BRIDGE __bridge
#endif
#endif
#ifndef SMELT_BRIDGE
#define SMELT_BRIDGE
#endif

namespace NS::detail {

template <class Callable>
Callable keep(Callable callable) {
  return callable;
}

#ifdef __BLOCKS__
/// A block lives on its caller's stack until it is copied.
template <class Result, class... Arguments>
auto keep(Result (^block)(Arguments...)) {
  const std::shared_ptr<void> copy(_Block_copy((SMELT_BRIDGE const void*)block), _Block_release);
  return [copy](Arguments... arguments) { ((SMELT_BRIDGE Result(^)(Arguments...))copy.get())(arguments...); };
}
#endif

/// Shares a function, lambda or block. Unlike std::function, it is the same under libstdc++ and libc++.
template <class... Arguments>
class Handler {
 public:
  Handler(std::nullptr_t = nullptr) {}
  template <class Callable, class = std::enable_if_t<std::is_invocable_v<Callable&, Arguments...>>>
  Handler(Callable callable) {
    if (isEmpty(callable)) return;
    auto kept = detail::keep(std::move(callable));
    shared_ = new Holding<decltype(kept)>(std::move(kept));
  }
  Handler(const Handler& other) : shared_(other.shared_) {
    if (shared_) ++shared_->references;
  }
  Handler& operator=(Handler other) {
    std::swap(shared_, other.shared_);
    return *this;
  }
  ~Handler() {
    if (shared_ && --shared_->references == 0) delete shared_;
  }

  explicit operator bool() const { return shared_ != nullptr; }
  /// An empty one does nothing.
  void operator()(Arguments... arguments) const {
    if (shared_) shared_->call(arguments...);
  }

 private:
  struct Shared {
    virtual ~Shared() = default;
    virtual void call(Arguments... arguments) = 0;
    std::atomic<std::size_t> references{1};
  };
  template <class Callable>
  struct Holding final : Shared {
    explicit Holding(Callable kept) : callable(std::move(kept)) {}
    void call(Arguments... arguments) override { callable(arguments...); }
    Callable callable;
  };

  template <class Callable>
  static bool isEmpty(const Callable& callable) {
    // A lambda with no captures can be compared with null too, but not be made from it.
    if constexpr (std::is_convertible_v<std::nullptr_t, Callable>) {
      return !callable;
    } else {
      return false;
    }
  }

  Shared* shared_ = nullptr;
};

}  // namespace NS::detail
