#include "runtime/memory/write_tracker.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "devices/fork.hpp"
#include "devices/host.hpp"
#include "support/switches.hpp"

namespace smelt::runtime {
namespace {

// Debian 12's kernel headers predate these.
constexpr uint64_t kFeatureProtectUnpopulated = 1 << 13;
constexpr uint64_t kFeatureProtectAsync = 1 << 15;
constexpr uint64_t kPageIsWritten = 1 << 1;
constexpr uint64_t kScanRequireAsync = 1 << 1;

struct PageRegion {
  uint64_t start, end, categories;
};

struct ScanRequest {
  uint64_t size, flags, start, end, walkEnd, regions, regionCount, maxPages;
  uint64_t categoriesInverted, categoriesRequired, categoriesAnyOf, categoriesReturned;
};
constexpr unsigned long kPagemapScan = _IOWR('f', 16, ScanRequest);

/// The system calls. Ranges are of addresses.
class Kernel {
 public:
  Kernel() {
    uffdio_api api{.api = UFFD_API, .features = kFeatureProtectAsync | kFeatureProtectUnpopulated};
    works_ = faults_ >= 0 && pagemap_ >= 0 && ioctl(faults_, UFFDIO_API, &api) == 0 && passesTrial();
  }

  bool works() const { return works_; }

  bool enrol(ByteRange pages) const {
    uffdio_register request{.range = {pages.begin, pages.size()}, .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(faults_, UFFDIO_REGISTER, &request) == 0;
  }

  void dismiss(ByteRange pages) const {
    uffdio_range range{pages.begin, pages.size()};
    ioctl(faults_, UFFDIO_UNREGISTER, &range);
  }

  bool setProtection(ByteRange pages, bool isProtected) const {
    uffdio_writeprotect request{.range = {pages.begin, pages.size()},
                                .mode = isProtected ? UFFDIO_WRITEPROTECT_MODE_WP : 0};
    return ioctl(faults_, UFFDIO_WRITEPROTECT, &request) == 0;
  }

  std::optional<std::vector<ByteRange>> written(ByteRange pages) const {
    std::array<PageRegion, 64> regions{};
    std::vector<ByteRange> written;
    for (uint64_t next = pages.begin; next < pages.end;) {
      ScanRequest request{.size = sizeof request,
                          .flags = kScanRequireAsync,
                          .start = next,
                          .end = pages.end,
                          .regions = reinterpret_cast<uint64_t>(regions.data()),
                          .regionCount = regions.size(),
                          .categoriesRequired = kPageIsWritten,
                          .categoriesReturned = kPageIsWritten};
      const int count = ioctl(pagemap_, kPagemapScan, &request);
      if (count < 0 || request.walkEnd <= next) return std::nullopt;
      for (const PageRegion& region : std::span(regions).first(count)) written.push_back({region.start, region.end});
      next = request.walkEnd;
    }
    return written;
  }

 private:
  /// Some sandboxes accept the calls without doing the work.
  bool passesTrial() const {
    using backend::kPageSize;
    const std::shared_ptr<void> memory = backend::mapPages(3 * kPageSize);
    const auto pages = ByteRange{0, 3 * kPageSize}.movedBy(reinterpret_cast<uint64_t>(memory.get()));
    if (!enrol(pages) || !setProtection(pages, true)) return false;
    static_cast<volatile std::byte*>(memory.get())[kPageSize] = std::byte{1};
    return written(pages) == std::vector<ByteRange>{{pages.begin + kPageSize, pages.end - kPageSize}};
  }

  int faults_ = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY));
  int pagemap_ = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  bool works_ = false;
};

const Kernel& kernel() {
  static const Kernel instance;
  return instance;
}

}  // namespace

// In a forked child, the descriptors still stand for the parent's memory.
bool canTrackWrites() { return !isOn(Switch::noTracking) && !backend::isForkedChild() && kernel().works(); }

WriteTracker::WriteTracker(std::byte* base, ByteRange pages) : base_(reinterpret_cast<uint64_t>(base)) {
  if (canTrackWrites() && kernel().enrol(pages.movedBy(base_))) pages_ = pages;
}

WriteTracker::~WriteTracker() {
  if (!pages_.empty() && !backend::isForkedChild()) kernel().dismiss(pages_.movedBy(base_));
}

bool WriteTracker::protect(ByteRange pages) const {
  return pages.common(pages_) == pages && kernel().setProtection(pages.movedBy(base_), true);
}

void WriteTracker::release(ByteRange pages) const {
  if (!backend::isForkedChild()) kernel().setProtection(pages.movedBy(base_), false);
}

std::vector<ByteRange> WriteTracker::written(ByteRange pages) const {
  auto found = kernel().written(pages.movedBy(base_));
  if (!found) return {pages};
  for (ByteRange& range : *found) range = range.movedBy(-base_);
  return std::move(*found);
}

}  // namespace smelt::runtime
