#pragma once

#include <cerrno>
#include <chrono>
#include <thread>

#include "base/guest_scope.h"

namespace fauxband {

// How long something may be lacking before that counts as a failure.
inline constexpr std::chrono::seconds kShortagePatience(10);

// Makes a system call again while the kernel lacks the memory for it, for kShortagePatience at
// most. Only for shortages that pass without the help of this process or another.
template <typename Call>
auto RetryShortage(Call call) {
  constexpr std::chrono::milliseconds kPause(1);
  for (auto tries = kShortagePatience / kPause;; --tries) {
    const auto result = call();
    const bool is_shortage =
        result < 0 && (errno == ENOMEM || errno == ENOBUFS || errno == ENOLCK || errno == EINTR);
    if (!is_shortage || tries == 0) return result;
    const GuestScope guest;
    std::this_thread::sleep_for(kPause);
  }
}

}  // namespace fauxband
