#pragma once

#include <functional>
#include <optional>

#include "base/status.h"
#include "base/time.h"
#include "emu/emulator.h"

namespace fauxband::emu {

// Without a timeout, a wait on the real clock gives up after this long.
inline constexpr Time kDefaultPatience = std::chrono::seconds(30);

// Waits on any fabric until `done` holds, which is called with no lock held. DEADLINE_EXCEEDED
// after `timeout`. With none, a simulation answers FAILED_PRECONDITION if the wait cannot end.
absl::Status WaitUntil(Emulator& emulator, const std::function<bool()>& done,
                       std::optional<Time> timeout = std::nullopt)
    ABSL_LOCKS_EXCLUDED(kEmulatorLock);

}  // namespace fauxband::emu
