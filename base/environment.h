// The process's environment, in which an empty variable is as good as none.

#pragma once

#include <string>

namespace fauxband {

// If the program has cleared its environment, as servers do for their workers, a variable that is
// not set has the value that the process started with. Otherwise such a process would be alone on a
// fabric of its own. Unsetting single variables has its plain meaning.
std::string Variable(const char* name);

}  // namespace fauxband
