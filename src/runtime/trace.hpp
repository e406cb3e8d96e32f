// Writes the trace that SMELT_TRACE asks for, as JSON that Perfetto and Chrome open. Times are on the host's clock.
#pragma once

#include <string>
#include <string_view>

#include "devices/device.hpp"

namespace smelt::runtime::trace {

/// Starts a new trace, unless it is the current file. Empty: stops tracing. Throws Error if it cannot be written.
void writeTo(const std::string& path);
/// The functions below do nothing unless this holds.
bool enabled();

/// A row of the timeline that is not a host thread.
struct Track {
  uint64_t id = 0;  // 0 for the calling thread
  std::string name;
};
Track newTrack(std::string name);

struct Slice {
  const char* category = "";
  std::string_view name;
  backend::TimeSpan time;
  uint64_t bytes = 0;
  std::string_view detail;
};
void add(const Slice& slice, const Track& track = {});

/// An arrow between the slices that cover two moments.
void addArrow(const Track& from, uint64_t fromTime, const Track& to, uint64_t toTime);
/// Stands for the calling thread when another draws an arrow from it.
Track thisThread();

enum class Mark : char { begin = 'B', end = 'E', instant = 'i' };
void addMark(Mark mark, std::string_view name);

/// Adds a slice for its own lifetime to the calling thread. `name` must outlive it.
class Scope {
 public:
  Scope(const char* category, std::string_view name, uint64_t bytes = 0);
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  Slice slice_;
};

}  // namespace smelt::runtime::trace
