#include "support/large_stack.hpp"

#include <pthread.h>

#include <cstring>

#include "support/caught.hpp"

namespace smelt {

void runOnLargeStack(const std::function<void()>& work) {
  constexpr size_t kStackBytes = size_t{1} << 30;  // address space only: pages arrive as they are touched
  struct Job {
    const std::function<void()>& work;
    std::optional<Error> thrown;
  } job{work, std::nullopt};
  const auto run = [](void* pointer) -> void* {
    Job& running = *static_cast<Job*>(pointer);
    running.thrown = caught(running.work);
    return nullptr;
  };

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, run, &job);
  pthread_attr_destroy(&attributes);
  if (status != 0) fail(ErrorKind::outOfMemory, "cannot start the compiler's thread: {}", std::strerror(status));
  pthread_join(thread, nullptr);
  rethrow(job.thrown);
}

}  // namespace smelt
