#include "sanitizer/host/closed_pages.hpp"

#include "devices/host.hpp"

namespace smelt::check {
namespace {

using backend::kPageSize;
using runtime::ByteRange;

// A step takes two signals, or about 10 microseconds.
constexpr unsigned kMostStepsInPage = kPageSize;
constexpr unsigned kMostSteps = 1 << 15;

ByteRange pagesOf(ByteRange range) {
  return {range.begin / kPageSize * kPageSize, backend::roundUp(range.end, kPageSize)};
}

bool tryProtect(ByteRange pages, int rights) {
  return mprotect(reinterpret_cast<void*>(pages.begin), pages.size(), rights) == 0;
}

/// The rights from each address up to the next.
using Layout = std::map<uint64_t, int>;
constexpr int kUntouched = -1;

void paint(Layout& layout, ByteRange pages, int rights) {
  const int after = std::prev(layout.upper_bound(pages.end))->second;
  layout.erase(layout.lower_bound(pages.begin), layout.upper_bound(pages.end));
  layout[pages.begin] = rights;
  layout[pages.end] = after;
}

}  // namespace

// Linux limits the number of a process's mappings, and a change may need another.
void ClosedPages::protect(ByteRange pages, int rights) {
  ++generation_;
  if (!tryProtect(pages, rights)) openAll();
}

void ClosedPages::reset(const Ranges& wanted) {
  Layout closed{{0, kUntouched}};
  for (const auto& [range, rights] : wanted)
    if (!range.empty()) paint(closed, pagesOf(range), rights == kOpen ? kUntouched : rights);
  Layout changes{{0, kUntouched}};
  for (const auto& [pages, rights] : ranges_) paint(changes, pages, kOpen);
  Ranges ranges;
  for (auto part = closed.begin(); part != closed.end(); ++part)
    if (part->second != kUntouched) ranges.emplace_back(ByteRange{part->first, std::next(part)->first}, part->second);
  for (const auto& [pages, rights] : ranges) paint(changes, pages, rights);

  bool isDone = true;
  for (auto part = changes.begin(); part != changes.end(); ++part)
    if (part->second != kUntouched) isDone &= tryProtect({part->first, std::next(part)->first}, part->second);
  if (!isDone) {
    ranges_.insert(ranges_.end(), ranges.begin(), ranges.end());
    return openAll();
  }
  forget();
  ranges_ = std::move(ranges);
}

void ClosedPages::open(ByteRange range) {
  for (size_t index = 0, count = ranges_.size(); index < std::min(count, ranges_.size()); ++index) {
    const ByteRange common = ranges_[index].first.common(pagesOf(range));
    if (common.empty() || ranges_[index].second == kOpen) continue;
    changed_.erase(changed_.lower_bound(common.begin), changed_.lower_bound(common.end));
    ranges_.emplace_back(common, kOpen);
    protect(common, kOpen);
  }
}

void ClosedPages::openAll() {
  for (const auto& [pages, rights] : ranges_)
    if (rights != kOpen) tryProtect(pages, kOpen);
  forget();
}

void ClosedPages::forget() {
  generation_ += ranges_.size();
  ranges_.clear();
  changed_.clear();
  steps_.clear();
  allSteps_ = 0;
}

bool ClosedPages::meets(ByteRange range) const {
  return !range.empty() &&
         std::ranges::any_of(ranges_, [&](const auto& closed) { return closed.first.overlaps(range); });
}

int ClosedPages::rightsAt(uint64_t page) const {
  if (const auto found = changed_.find(page); found != changed_.end()) return found->second;
  for (size_t index = ranges_.size(); index-- > 0;)
    if (ranges_[index].first.overlaps({page, page + 1})) return ranges_[index].second;
  return kOpen;
}

void ClosedPages::setRights(uint64_t page, int rights) {
  changed_[page] = rights;
  protect({page, page + kPageSize}, rights);
}

bool ClosedPages::openBriefly(uint64_t page) {
  const bool isBrief = ++steps_[page] <= kMostStepsInPage && ++allSteps_ <= kMostSteps;
  isBrief ? protect({page, page + kPageSize}, kOpen) : setRights(page, kOpen);
  return isBrief;
}

void ClosedPages::closeAgain(uint64_t page) {
  if (const int rights = rightsAt(page); rights != kOpen) protect({page, page + kPageSize}, rights);
}

}  // namespace smelt::check
