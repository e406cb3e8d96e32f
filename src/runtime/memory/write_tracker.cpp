#include "runtime/memory/write_tracker.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <optional>

#include "devices/host.hpp"

namespace smelt::runtime {
namespace {

// Debian 12's kernel headers predate these.
constexpr uint64_t kFeatureProtectUnpopulated = 1 << 13;
constexpr uint64_t kFeatureProtectAsync = 1 << 15;
constexpr uint64_t kPageIsWritten = 1 << 1;
constexpr uint64_t kScanProtectMatching = 1 << 0;
constexpr uint64_t kScanRequireAsync = 1 << 1;

struct PageRegion {
  uint64_t start, end, categories;
};

struct ScanRequest {
  uint64_t size, flags, start, end, walkEnd, regions, regionCount, maxPages;
  uint64_t categoriesInverted, categoriesRequired, categoriesAnyOf, categoriesReturned;
};
constexpr unsigned long kPagemapScan = _IOWR('f', 16, ScanRequest);

class Tracker {
 public:
  Tracker() {
    uffdio_api api{.api = UFFD_API, .features = kFeatureProtectAsync | kFeatureProtectUnpopulated};
    works_ = faults_ >= 0 && pagemap_ >= 0 && ioctl(faults_, UFFDIO_API, &api) == 0 && passesTrial();
  }

  bool works() const { return works_; }

  bool track(std::span<std::byte> pages) const {
    uffdio_register request{.range = {reinterpret_cast<uint64_t>(pages.data()), pages.size()},
                            .mode = UFFDIO_REGISTER_MODE_WP};
    uffdio_writeprotect protection{.range = request.range, .mode = UFFDIO_WRITEPROTECT_MODE_WP};
    return ioctl(faults_, UFFDIO_REGISTER, &request) == 0 && ioctl(faults_, UFFDIO_WRITEPROTECT, &protection) == 0;
  }

  std::optional<std::vector<ByteRange>> takeWritten(std::span<std::byte> pages) const {
    const auto base = reinterpret_cast<uint64_t>(pages.data());
    std::array<PageRegion, 256> regions{};
    std::vector<ByteRange> written;
    for (uint64_t next = base; next < base + pages.size();) {
      ScanRequest request{.size = sizeof request,
                          .flags = kScanProtectMatching | kScanRequireAsync,
                          .start = next,
                          .end = base + pages.size(),
                          .regions = reinterpret_cast<uint64_t>(regions.data()),
                          .regionCount = regions.size(),
                          .categoriesRequired = kPageIsWritten,
                          .categoriesReturned = kPageIsWritten};
      const int count = ioctl(pagemap_, kPagemapScan, &request);
      if (count < 0 || request.walkEnd <= next) return std::nullopt;
      for (const PageRegion& region : std::span(regions).first(count)) {
        written.push_back({region.start - base, region.end - base});
      }
      next = request.walkEnd;
    }
    return written;
  }

 private:
  /// Some sandboxes accept the calls without doing the work.
  bool passesTrial() const {
    using backend::kPageSize;
    const std::shared_ptr<void> memory = backend::mapPages(3 * kPageSize);
    const std::span pages(static_cast<std::byte*>(memory.get()), 3 * kPageSize);
    if (!track(pages)) return false;
    pages[kPageSize] = std::byte{1};
    const std::vector<ByteRange> middlePage{{kPageSize, 2 * kPageSize}};
    if (takeWritten(pages) != middlePage) return false;
    return takeWritten(pages) == std::vector<ByteRange>();
  }

  int faults_ = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY));
  int pagemap_ = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  bool works_ = false;
};

const Tracker& tracker() {
  static const Tracker instance;
  return instance;
}

}  // namespace

bool trackWrites(std::span<std::byte> pages) { return tracker().works() && tracker().track(pages); }

std::vector<ByteRange> takeWrittenPages(std::span<std::byte> pages) {
  auto written = tracker().takeWritten(pages);
  if (!written) fail(ErrorKind::internal, "cannot find the pages that the host wrote: {}", std::strerror(errno));
  return std::move(*written);
}

}  // namespace smelt::runtime
