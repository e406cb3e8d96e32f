// The host may poll a place that a kernel writes atomically, or it may read a result there too soon. Since the work
// has already run, either would take one look. So the first looks are shown what the place held before, as they could
// be on a Mac, and a thread that does not come back has taken that for the result. Safe to use from several threads.
#pragma once

#include "sanitizer/host/races.hpp"

namespace smelt::check {

/// Returns whether it is to see the race's old value. If not, the host polls.
bool countLook(const HostRace& race);
/// The host has written there itself, and must not be shown anything older.
void endLooks(const HostRace& race);
void locateLook(const HostRace& race, HostStack stack);

/// The host has polled for these, so its looks at them were no mistakes.
void excuseLooks(const Clock& clock);
/// The host has waited for these in another way.
void settleLooks(const Clock& clock);
/// For the end of the process.
void reportLooks();

}  // namespace smelt::check
