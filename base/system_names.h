// The names of errnos and signals. glibc has them only from 2.32.

#pragma once

#include <string>

namespace fauxband {

// "ENOMEM", or null if the number is no errno.
const char* ErrnoName(int error);

// "SIGSEGV", or "signal 40" for one that has no name.
std::string SignalName(int signal);

}  // namespace fauxband
