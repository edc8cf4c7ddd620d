#pragma once

#include <algorithm>
#include <array>
#include <csignal>

namespace fauxband {

// Those that a program dies of through its own fault, and not because another sent them.
inline constexpr std::array kCrashSignals = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV};

constexpr bool IsCrashSignal(int signal) { return std::ranges::count(kCrashSignals, signal) > 0; }

}  // namespace fauxband
